"""Fitting a cascade: the cheap rules alone, and then the deferred rule's say beside them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.unsure import Cascade
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.rounding import rounded
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.score_ranges import least_sure, traffic
from iris_calib.tuning.verdict.search import ROUNDING, fit_scorecard
from iris_calib.validation.training_rows import labelled

DEFER_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Stages:
    """The scorecards without and with the deferred rule. All other rules are the same in both."""

    plan: Plan
    cheap: Scorecard
    full: Scorecard
    # The rows that a share is counted on. Their labels play no part.
    traffic: Measurements

    @classmethod
    def of(cls, runs: Measurements, plan: Plan) -> Self:
        name, start = str(plan.defer), runs.scorecard
        undeferred, limits = replace(plan, defer=None), Limits(plan, start)
        # The user's own locks and bounds on the deferred rule wait for the second stage.
        first = replace(
            undeferred,
            lock=[*limits.locked, name],
            bounds={s: r for s, r in plan.bounds.items() if s != f"{name}.weight"},
            max_rules=plan.max_rules and plan.max_rules - 1,
        )
        cheap = fit_scorecard(runs.with_scorecard(_uncounted(runs, name)), first)

        # The deferred rule starts with as much weight as all the cheap rules together.
        rule, dimensions = start.rules[name], dict(cheap.dimensions)
        total = sum(cheap.rules[other].weight for other in cheap.counted)
        rule = rule.replace(weight=rounded(total, total * ROUNDING, limits.weight(name)))
        free = {"threshold", *(s for s in limits.settings if s.rpartition(".")[0] == name)}
        used = {cheap.rules[other].dimension for other in cheap.counted}
        if rule.dimension in dimensions.keys() - used:
            total = sum(dimensions[other] for other in used)
            allowed = limits.dimension(rule.dimension)
            dimensions[rule.dimension] = rounded(total, total * ROUNDING, allowed)
            free.add(f"dimension.{rule.dimension}")
        both = cheap.replace(rules=cheap.rules | {name: rule}, dimensions=dimensions)
        rows, all_rows = labelled(runs.with_scorecard(both)), plan.traffic or runs
        rows = rows.take(~np.isnan(rows.arrays[name]))
        if rows.labels.nunique() < 2 or not rule.weight:
            return cls(plan, cheap, both, all_rows)
        locked = [s for s in limits.settings if s not in free or s in limits.locked]
        second = replace(undeferred, lock=locked, max_rules=None, learn=False)
        return cls(plan, cheap, fit_scorecard(rows, second), all_rows)

    @property
    def scorecard(self) -> Scorecard:
        return self.deferring([self.plan.defer_share])[0]

    def deferring(self, shares: Iterable[float]) -> list[Scorecard]:
        """A scorecard for each share of the traffic."""
        runs, weights = traffic(self.traffic)
        scores, shares = Scores(runs.with_scorecard(self.cheap)), list(shares)
        ranges = least_sure(scores, weights, shares, never=scores.blocked)
        return [
            self.full.replace(
                # Kept within the deferred range, so that no other row's verdict changes.
                threshold=float(np.clip(self.full.threshold, each.low, each.high)),
                cascade=Cascade(rule=self.plan.defer, share=float(share), **dict(each)),
            )
            for share, (each,) in zip(shares, ranges, strict=True)
        ]


def check_deferrable(runs: Measurements, plan: Plan) -> None:
    """Refuse a cascade that can't be fitted to these labelled rows."""
    name, card = str(plan.defer), runs.scorecard
    if plan.max_rules == 1:
        raise InputError("A cascade counts at least 2 rules: a cheap one, and the deferred one.")
    if card.dimensions and card.rules[name].dimension not in card.dimensions:
        raise InputError(
            f"The rule {name!r} can't count: its dimension {card.rules[name].dimension!r} has no "
            "weight. Give it one under [dimensions]."
        )
    has_values = runs.values.notna().any() | runs.values.columns.isin(plan.refit)
    if not has_values[name]:
        raise InputError(
            f"The rule {name!r} has no value on any labelled row ({runs.skips[name].iloc[0]}), so "
            "nothing shows what to make of it. Tuning needs it on the labelled rows."
        )
    if not has_values.drop(name).any():
        raise InputError(
            f"No rule but {name!r} has anything to measure, so none could decide in its place. "
            f"Give the outputs, or a cheaper score with {option('--score')}."
        )


def _uncounted(runs: Measurements, name: str) -> Scorecard:
    """The scorecard without this rule's weight. If no other counts, those that ran all do."""
    card = runs.scorecard
    rules = card.rules | {name: card.rules[name].replace(weight=0)}
    dimensions = dict(card.dimensions)
    if card.counted == [name]:
        others = (set(runs.ran) - {name}) or (rules.keys() - {name})
        rules |= {other: rules[other].replace(weight=1) for other in others}
        dimensions = dimensions and {rule.dimension: 1.0 for rule in rules.values()}
    return card.replace(rules=rules, dimensions=dimensions)
