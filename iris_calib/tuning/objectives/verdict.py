"""The objective of a verdict that agrees with people's labels, and the simpler ways to one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.agreement import VerdictSummary
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import widened
from iris_calib.tuning.best_threshold import best_threshold
from iris_calib.tuning.objectives.labelled_rows import LabelledRows
from iris_calib.tuning.objectives.objective import CrossValidation, Objective, given_rules
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.verdict.cascade import Stages
from iris_calib.tuning.verdict.search import fit_scorecard
from iris_calib.validation.folds import Folds
from iris_calib.validation.training_rows import labelled, no_labels, rule_rows

NEGLIGIBLE = 0.02  # of the goal's figure
# A simple way to a verdict. It learns from the first rows, and says which of the second pass.
Baseline = Callable[[Measurements, Measurements, Plan], np.ndarray]


class VerdictObjective(Objective):
    """Its predictions say whether each row passes. All labels train, and random ones estimate."""

    judgements, figure = "labels", "agreement"

    @staticmethod
    def training_rows(all_rows: Measurements) -> Measurements:
        runs = labelled(all_rows)
        accepted, groups = int(runs.labels.sum()), runs.groups.nunique()
        if not len(runs) and all_rows.label_sample.given_ratings().count():
            raise InputError(
                f"{runs.source.name} has no pass or fail labels. Tune to its ratings with "
                f"{option('--goal ranking')}, or make labels of them with "
                f"{option('--label-cutoff')}."
            )
        if not len(runs):
            raise no_labels(runs, " to tune on")
        if accepted in (0, len(runs)) or groups < 2:
            raise InputError(
                f"Tuning needs accepted and rejected {runs.noun}s, in two groups or more. "
                f"{runs.source.name} has {accepted:,} accepted and {len(runs) - accepted:,} "
                f"rejected, in {counted(groups, 'group')}."
            )
        return runs

    @staticmethod
    def targets(runs: Measurements, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return runs.labels.iloc[rows].to_numpy(float)

    def folds_of(self, runs: Measurements) -> Folds:
        return Folds.by_label(runs, self.plan.seed)

    def rows_to_record(self) -> tuple[Measurements, Folds]:
        runs = rule_rows(self.all_rows)
        if self.plan.folds:
            return runs, Folds.by_group(runs, self.plan.folds)
        return runs, Folds.by_any_label(runs, self.plan.seed)

    def fit(self, runs: Measurements) -> Scorecard:
        if self.plan.defer:
            return Stages.of(runs, self.plan).scorecard
        return fit_scorecard(runs, self.plan)

    def pooled(self, fold_scores: Sequence[Scores]) -> pd.Series:
        return self.verdicts(fold_scores)

    def baselines(self, start: Measurements) -> dict[str, pd.Series]:
        simpler = self.simpler(threshold_only, best_rule, majority)
        given = {name: start.table[name] for name in start.table if name.startswith("verdict.")}
        return {"start": starting_verdicts(start)} | simpler | given

    def simpler(self, *baselines: Baseline) -> dict[str, pd.Series]:
        """The out-of-fold verdicts of these baselines, by their names."""
        parts = [
            np.column_stack([baseline(train, test, self.plan) for baseline in baselines])
            for train, test in zip(self.training_sets(), self.test_sets(), strict=True)
        ]
        return {
            each.__name__: pd.Series(passed, self.runs.table.index, "boolean")
            for each, passed in zip(baselines, self.folds.join(parts).T, strict=True)
        }

    def summary(self, predictions: pd.Series, confidence: float) -> VerdictSummary:
        sample, (passed,) = self._sample(predictions)
        return sample.summary(passed, confidence)

    def estimate(self, predictions: pd.Series, confidence: float) -> Estimate:
        sample, (passed,) = self._sample(predictions)
        if not len(sample.labels):
            return self._no_sample
        return sample.for_goal(self.plan).agreement(passed, confidence)

    def gain(self, better: pd.Series, worse: pd.Series, confidence: float) -> Estimate:
        sample, (first, second) = self._sample(better, worse)
        if not len(sample.labels):
            return self._no_sample
        return sample.for_goal(self.plan).gain(first, second, confidence)

    def level(self, predictions: pd.Series, saved: Scorecard) -> float:
        sample, verdicts = self._sample(predictions, pd.Series(self.scores(saved).passed))
        return widened(self.plan.confidence, sample.labels, *(v[sample.rows] for v in verdicts))

    @property
    def _no_sample(self) -> Estimate:
        if self.flattered.any():
            return Estimate.undefined(f"no labelled {self.runs.noun} is held out")
        return Estimate.undefined(f"no randomly chosen {self.runs.noun} is labelled")

    def _sample(self, *verdicts: pd.Series) -> tuple[LabelledRows, list[np.ndarray]]:
        """The randomly chosen rows that have a label and all these verdicts, and the verdicts."""
        sample = self.runs.label_sample
        labels = sample.random_sample()
        rows = np.all([column.notna().to_numpy() for column in (labels, *verdicts)], axis=0)
        rows &= ~self.flattered
        groups = pd.factorize(self.runs.groups[rows])[0]
        found = LabelledRows(rows, labels[rows].to_numpy(bool), groups, sample.design[rows])
        return found, [column.to_numpy(bool, na_value=False) for column in verdicts]


def starting_verdicts(runs: Measurements) -> pd.Series:
    """The scorecard's verdicts as it stands: the held-out ones, where it has recorded any."""
    scores = Scores(runs).out_of_fold()
    return scores.held_out.fillna(pd.Series(scores.passed, runs.table.index))


def threshold_only(train: Measurements, test: Measurements, plan: Plan) -> np.ndarray:
    labels, costs = train.labels.to_numpy(bool), plan.sample_weights(train)
    threshold, _ = best_threshold(Scores(train).passes_up_to, labels, costs)
    return Scores(test).passes_up_to >= threshold


def best_rule(train: Measurements, test: Measurements, plan: Plan) -> np.ndarray:
    name, sign, threshold = single_rule(train, plan)
    return test.arrays[name] * sign >= threshold


def majority(train: Measurements, test: Measurements, plan: Plan) -> np.ndarray:
    labels = train.labels.to_numpy(bool)
    return np.full(len(test), plan.sample_weights(train) @ np.where(labels, 1, -1) >= -1e-9)


def single_rule(runs: Measurements, plan: Plan) -> tuple[str, int, float]:
    """The rule that does best alone, its direction, and its threshold."""
    labels, costs = runs.labels.to_numpy(bool), plan.sample_weights(runs)
    tries = {
        (name, sign): best_threshold(runs.arrays[name] * sign, labels, costs)
        for name, sign in given_rules(runs.scorecard)
    }
    ran = runs.values.notna().any()
    best = min(tries, key=lambda key: (round(tries[key][1], 9), not ran[key[0]]))
    return *best, tries[best][0]


class Rival(NamedTuple):
    """A simpler verdict: that of one `rule`, or else one that `passes` or fails every row."""

    attained: Estimate
    lead: Estimate  # of the scorecard over this rival
    rule: str | None = None
    passes: bool | None = None


def has_several_rules(card: Scorecard, runs: Measurements) -> bool:
    """Whether more than one counted rule varies. If not, nobody need hear that one will do."""
    return sum(runs.values[name].nunique() > 1 for name in card.counted) > 1


def simpler_rivals(validation: CrossValidation, one_rule: pd.Series | None) -> list[Rival]:
    """Which of a constant verdict and `one_rule`'s verdicts the scorecard doesn't clearly beat."""
    own, objective = validation.predictions, validation.objective
    constant = {passes: own.mask(own.notna(), passes) for passes in (True, False)}
    leads = {passes: validation.lead_on(verdicts) for passes, verdicts in constant.items()}
    passes = min(leads, key=lambda passes: round(leads[passes].value or 0, 9))
    rivals = []
    if not leads[passes].above(0):
        rivals.append(Rival(validation.estimate(constant[passes]), leads[passes], passes=passes))
    if one_rule is None:
        return rivals
    # A rule that is itself no better than a constant verdict isn't worth naming.
    if rivals and not objective.gain(one_rule, constant[passes], validation.level).above(0):
        return rivals
    if not (lead := validation.lead_on(one_rule)).above(0):
        name = single_rule(objective.runs, objective.plan)[0]
        if name != objective.plan.defer:  # Running that rule on every row is what a cascade avoids.
            rivals.append(Rival(validation.estimate(one_rule), lead, rule=name))
    return rivals


def is_behind(lead: Estimate) -> bool:
    """Whether a lead is negative by more than chance, or by enough to matter if it isn't chance."""
    return lead.below(0) or (lead.value or 0) < -NEGLIGIBLE
