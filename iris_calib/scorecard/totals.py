"""The score: a weighted mean of the rules' scores, and how far missing values could move it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from iris_calib.scorecard.gaps import score_bound, unknown
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import at_least

RuleScores = Callable[[str], np.ndarray]
Figure = Callable[["Totals"], np.ndarray]


@dataclass(frozen=True, eq=False)
class Totals:
    """The arithmetic behind `Scores`. None of it depends on a label.

    Attributes:
        runs: The measurements, with their scorecard.
        lost: By rule, further rows whose value is unknown.
        deferred: The rows on which the scorecard's deferred rule counts.
        before_deferring: The totals of the other rules alone, which chose those rows.
    """

    runs: Measurements
    lost: Mapping[str, np.ndarray]
    deferred: np.ndarray
    before_deferring: "Totals | None" = None

    @cached_property
    def score(self) -> np.ndarray:
        if self.runs.scorecard.dimensions:
            return self._mean_of_dimensions(self.dimensions)
        return self._mean_of_rules(self.runs.scorecard.counted, self.rule_score)

    @cached_property
    def dimensions(self) -> dict[str, np.ndarray]:
        return self._by_dimension(self.rule_score)

    @cached_property
    def unknown(self) -> dict[str, np.ndarray]:
        """By rule, the rows whose verdict must hold whatever its value would have been."""
        return self._missing(even_if_optional=False)

    @cached_property
    def at_worst(self) -> np.ndarray:
        """The score with each unknown value at its worst."""
        return self._extreme(self.unknown, False, lambda totals: totals.at_worst)

    @cached_property
    def at_best(self) -> np.ndarray:
        return self._extreme(self.unknown, True, lambda totals: totals.at_best)

    @cached_property
    def widest_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The worst and best score if optional rules' failures count as unknown too.

        Such a row has a verdict, but not a sure one.
        """
        missing = self._missing(even_if_optional=True)
        return (
            self._extreme(missing, False, lambda totals: totals.widest_bounds[0]),
            self._extreme(missing, True, lambda totals: totals.widest_bounds[1]),
        )

    def values(self, name: str) -> np.ndarray:
        """A rule's values where they count: a deferred rule's only on the deferred rows."""
        values = self.runs.arrays[name]
        if self.runs.scorecard.defers(name):
            return np.where(self.deferred, values, np.nan)
        return values

    def rule_score(self, name: str) -> np.ndarray:
        """A rule's scores where they count."""
        return self.runs.scorecard.rules[name].scores(self.values(name))

    def _missing(self, even_if_optional: bool) -> dict[str, np.ndarray]:
        card, found = self.runs.scorecard, {}
        counted = set(card.counted)
        for name in (n for n, rule in card.rules.items() if n in counted or rule.critical):
            rows = unknown(self.runs, name, even_if_optional)
            if name in self.lost:
                rows = rows | self.lost[name]
            if card.defers(name):
                rows = rows & self.deferred
            if np.count_nonzero(rows):
                found[name] = rows
        return found

    def _extreme(self, missing: dict[str, np.ndarray], best: bool, same_of: Figure) -> np.ndarray:
        """The score with the missing values at their best or worst.

        `same_of` reads that same figure from a criterion's totals, or from those before deferring.
        """
        if not missing:
            return self.score
        card = self.runs.scorecard

        def scores(name: str) -> np.ndarray:
            if name not in missing:
                return self.rule_score(name)
            bound = score_bound(self.runs, name, missing[name], best)
            return np.where(self.deferred, bound, np.nan) if card.defers(name) else bound

        if card.dimensions:
            total = self._mean_of_dimensions(self._by_dimension(scores))
        else:
            total = self._mean_of_rules(card.counted, scores)
        if not (card.cascade and self.before_deferring and self.deferred.any()):
            return total
        # Had nothing been missing, the other rules might have decided alone.
        alone = same_of(self.before_deferring)
        if best:
            return np.where(at_least(alone, card.cascade.high), np.fmax(total, alone), total)
        return np.where(at_least(alone, card.cascade.low), total, np.fmin(total, alone))

    def _by_dimension(self, scores: RuleScores) -> dict[str, np.ndarray]:
        members: dict[str, list[str]] = {}
        for name, rule in self.runs.scorecard.rules.items():
            if rule.weight:
                members.setdefault(rule.dimension, []).append(name)
        return {name: self._mean_of_rules(names, scores) for name, names in members.items()}

    def _mean_of_dimensions(self, scores: dict[str, np.ndarray]) -> np.ndarray:
        weights = self.runs.scorecard.dimensions
        return self._mean((weights.get(name, 0), each) for name, each in scores.items())

    def _mean_of_rules(self, names: list[str], scores: RuleScores) -> np.ndarray:
        rules = self.runs.scorecard.rules
        return self._mean((rules[name].weight, scores(name)) for name in names)

    def _mean(self, weighted: Iterable[tuple[float, np.ndarray]]) -> np.ndarray:
        """The weighted mean of the scores that exist."""
        rows = len(self.deferred)
        if rows == 1:  # The same sums in the same order, without NumPy's cost per call.
            above = below = 0.0
            for weight, scores in weighted:
                if not math.isnan(score := scores.item()):
                    above, below = above + score * weight, below + weight
            return np.array([above / below if below else np.nan])
        # `fmax` is twice as quick against an array as against a number.
        total, weights, spare, zeros = np.zeros((4, rows))
        for weight, scores in weighted:
            ran = ~np.isnan(scores)
            total += np.fmax(np.multiply(scores, weight, out=spare), zeros, out=spare)
            weights += weight if ran.all() else np.multiply(ran, weight, out=spare)
        return np.divide(total, weights, out=np.full_like(total, np.nan), where=weights > 0)


@dataclass(frozen=True, eq=False)
class CriteriaTotals(Totals):
    """Where rules count only in criteria, the score is the mean of the criteria's."""

    criteria: list[Totals] = field(kw_only=True)

    @cached_property
    def score(self) -> np.ndarray:
        return self._mean((1, own.score) for own in self.criteria)

    def _extreme(self, missing: dict[str, np.ndarray], best: bool, same_of: Figure) -> np.ndarray:
        return self._mean((1, same_of(own)) for own in self.criteria)
