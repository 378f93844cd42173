"""Verdicts judged by the goal that their scorecard was tuned for, and the baselines to beat."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib.analysis.sample import Sample
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import measure
from iris_calib.stats.agreement import VerdictSummary
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.tuning.objectives.verdict import VerdictObjective
from iris_calib.tuning.plan import Plan, plan_of


@dataclass(frozen=True)
class Goal:
    """Each method takes verdicts for all of the sample's rows, and the rows to judge them on."""

    sample: Sample

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.sample.runs.scorecard)

    @property
    def name(self) -> str:
        return self.plan.goal_name

    @property
    def heading(self) -> str:
        """The name without its explanation, for a table."""
        return self.name.partition(" (")[0]

    @property
    def is_agreement(self) -> bool:
        return self.name == "agreement"

    @cached_property
    def headline(self) -> Estimate:
        """The goal's figure, from held-out verdicts if there are any."""
        sample = self.sample
        if self.is_agreement:
            return sample.held_out_summary(sample.judged).agreement
        return sample.for_saved(partial(self.attained, rows=sample.judged), sample.verdicts)

    def attained(self, passed: np.ndarray, rows: np.ndarray, level: float) -> Estimate:
        return self._undefined(rows) or self._objective.estimate(self._on(rows, passed), level)

    def lead_on(self, other: np.ndarray, rows: np.ndarray) -> Estimate:
        """How far the sample's own verdicts are ahead of others, paired row by row."""
        return self.gain(self.sample.verdicts, other, rows)

    def gain(self, better: np.ndarray, worse: np.ndarray, rows: np.ndarray) -> Estimate:
        ours, theirs = self._on(rows, better), self._on(rows, worse)
        return self._undefined(rows) or self._objective.gain(ours, theirs, self.sample.level)

    @cached_property
    def _objective(self) -> VerdictObjective:
        return VerdictObjective(self.sample.runs, self.plan)

    def _on(self, rows: np.ndarray, passed: np.ndarray) -> pd.Series:
        return pd.Series(passed, self.sample.runs.table.index, "boolean").where(rows)

    def _undefined(self, rows: np.ndarray) -> Estimate | None:
        if self.plan.goal == "balanced" and len(set(self.sample.accepted[rows])) < 2:
            return Estimate.undefined("the labels aren't of both kinds")
        return None


@dataclass(frozen=True)
class Baseline:
    """Another way to reach a verdict, on the same rows.

    Attributes:
        lead: The scorecard's figure minus `attained`, paired row by row.
        attained: Its figure for the goal that the scorecard was tuned for. By default, agreement.
    """

    summary: VerdictSummary
    lead: Estimate
    attained: Estimate

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return self.summary.to_dict() | figures_of(self, "lead", "attained")


def baselines(sample: Sample) -> dict[str, Baseline]:
    """The majority-class baseline, the default scorecard, and each `verdict.<tool>` column."""
    if not sample.judged.any():
        return {}
    sample = sample.take(sample.judged)
    accepted, table, goal = sample.accepted, sample.runs.table, Goal(sample)
    weights = sample.design.weights
    # The better of the two for the goal or, where that gives both a half, the larger class.
    shares = [np.average(accepted, weights=weights * goal.plan.costs(accepted, weights))]
    shares.append(np.average(accepted, weights=weights))
    majority = bool(next((share > 0.5 for share in shares if abs(share - 0.5) > 1e-9), True))
    rivals = {"always pass" if majority else "always fail": np.full(len(accepted), majority)}
    if (default := _default_verdicts(sample)) is not None:
        rivals["default scorecard"] = default
    rivals |= {name: table[name] for name in table if name.startswith("verdict.")}

    found = {}
    for name, verdicts in rivals.items():
        given = pd.array(verdicts, "boolean")
        passed, rows = given.to_numpy(bool, na_value=False), ~given.isna()
        if rows.any():
            summary = sample.summary(passed, rows)
            attained = summary.agreement
            if not goal.is_agreement:
                attained = goal.attained(passed, rows, sample.confidence)
            found[name] = Baseline(summary, goal.lead_on(passed, rows), attained)
    return found


def _default_verdicts(sample: Sample) -> np.ndarray | None:
    """None where the default scorecard is the one being judged, or has nothing to read."""
    default = Scorecard.default()
    counted = default.replace(rules={name: default.rules[name] for name in default.counted})
    with suppress(InputError):  # Saved measurements may lack these rules, and hold no texts.
        scores = Scores(measure(sample.runs, counted))
        ours = sample.scores
        same = np.array_equal(scores.score, ours.score, equal_nan=True)
        if not (scores.undecided.all() or (same and (scores.passed == ours.passed).all())):
            return scores.passed
    return None
