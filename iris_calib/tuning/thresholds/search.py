"""Searching for each rule's best threshold, and testing whether it clearly beats the present one.

A cut is a place between two neighbouring values of a rule, given by its index. All the thresholds
within one cut make the rule fire on the same labelled rows.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iris_calib.data.votes import label_question
from iris_calib.rules.kind import step
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule, at_least
from iris_calib.stats.binomial import stretched_level, z_of
from iris_calib.stats.cutoffs import Cutoffs, Floors
from iris_calib.stats.false_discoveries import discoveries
from iris_calib.stats.rounding import ANY, rounded, simplest, without_rounding_error
from iris_calib.tuning.limits import Limits

BEST_MCC = Floors()
NEGLIGIBLE = 0.4  # of the MCC's standard error: what a rounder threshold may cost


class Suggestion(NamedTuple):
    """A rule's best direction and threshold, with the threshold's confidence interval."""

    sign: int
    threshold: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Side:
    """A rule's cuts in one direction. Its values are signed so that higher is better."""

    sign: int
    values: np.ndarray
    cutoffs: Cutoffs

    def cut_at(self, threshold: float) -> int:
        fired = ~at_least(self.values, threshold * self.sign)
        return int(self.cutoffs.level[fired].max(initial=-1)) + 1

    def best(self, cutoffs: Cutoffs) -> int:
        """The cut with the highest MCC, or one beside it at a round number that does as well."""
        best = cutoffs.best(cutoffs.allowed)
        rounder = np.intersect1d(list(self._round), cutoffs.allowed)
        place = np.searchsorted(rounder, best)
        if best in rounder or not len(beside := rounder[max(place - 1, 0) : place + 1]):
            return best
        rival, top = cutoffs.best(beside), cutoffs.mcc[best]
        error = np.sqrt(max(1 - top**2, 0) / len(cutoffs.bad))
        return rival if top - cutoffs.mcc[rival] <= NEGLIGIBLE * error else best

    def threshold(self, cut: int) -> float:
        """A simple number clear of the values on both sides. Counts and grades get a whole one."""
        low, high = np.clip(self.cutoffs.levels[cut - 1 : cut + 1], *self.cutoffs.within)
        # A hair above the middle, so that 0.25 rounds up.
        value = rounded(low + (high - low) * 0.500001, (high - low) / 4)
        if self._whole:
            value = min(np.ceil(value), high)
        elif value != round(value, self._digits):
            value = self._round.get(cut, value)
        return self.sign * float(value) + 0.0

    def span(self, first: int, last: int) -> list[float]:
        """The lowest and highest threshold that gives one of these cuts, rounded outward."""
        low, high = self.cutoffs.levels[[first - 1, last]]
        if self._whole:
            low += 1
        else:
            slack, dust = (high - low) / 25, 1e-11 * max(abs(low), abs(high))
            low, high = simplest(low - slack, low + dust), simplest(high - dust, high + slack)
        return sorted((self.sign * np.clip([low, high], *self.cutoffs.within) + 0.0).tolist())

    @cached_property
    def _digits(self) -> int:
        """As many as split the values' range into about a hundred steps."""
        return 2 - round(np.log10(np.ptp(self.cutoffs.levels)))

    @cached_property
    def _round(self) -> dict[int, float]:
        """The cuts that a round threshold gives. None ties with a value."""
        levels, (low, high) = self.cutoffs.levels, self.cutoffs.within
        numbers = np.unique(levels.round(self._digits))
        numbers = numbers[(numbers >= low) & (numbers <= high) & ~np.isin(numbers, levels)]
        return dict(zip(np.searchsorted(levels, numbers).tolist(), numbers.tolist(), strict=True))

    @cached_property
    def _whole(self) -> bool:
        return bool((self.cutoffs.levels % 1 == 0).all())


@dataclass(frozen=True, eq=False)
class ThresholdSearch:
    """What the labels say of one rule's threshold.

    Attributes:
        rule: The rule as it stands.
        against: The column of labels that it is judged by.
        rows: Where it ran and has such a label.
        sides: Its cuts in its own direction, then in the other if it may turn.
        floors: What a cut must show.
        confidence: How surely.
        turned: Whether the rule's threshold was set for the other direction, and so means nothing.
        related: Whether some cut beats chance, allowing for all the rules that were tried.
    """

    rule: Rule
    against: str
    rows: np.ndarray
    sides: list[Side]
    floors: Floors
    confidence: float
    turned: bool
    related: bool = False

    @property
    def p_value(self) -> float:
        return min(len(self.sides) * min(side.cutoffs.p_value for side in self.sides), 1.0)

    @cached_property
    def side(self) -> Side:
        if not self.related:
            return self.sides[0]
        return min(self.sides, key=lambda side: side.cutoffs.p_value)

    @cached_property
    def best(self) -> int | None:
        """The best cut on `side`, unless none is allowed or shows the floors."""
        cutoffs = self.side.cutoffs
        if not len(cutoffs.allowed):
            return None
        if self.floors.given:
            return cutoffs.showing(self.floors, self.confidence)
        return self.side.best(cutoffs)

    @property
    def found(self) -> bool:
        """Whether the labels show a best cut."""
        return self.related and self.best is not None

    @cached_property
    def moves(self) -> bool:
        """Whether the best cut is clearly better than the rule's own."""
        own, now = self.sides[0].cutoffs, self.sides[0].cut_at(self.rule.threshold)
        if not self.related or self.best is None or self.side.cutoffs.mcc[self.best] <= 0:
            return False
        if self.side is not self.sides[0]:
            # Under no relation, an MCC's standard error is at most 1 / √groups.
            doubt = z_of(self.confidence) / np.sqrt(len(np.unique(own.groups)))
            return own.mcc[now] <= 0 or self.side.cutoffs.mcc[self.best] - own.mcc[now] > doubt
        if self.floors.given or self.turned:
            return self.best != now
        return own.mcc[now] <= 0 or own.clearly_behind(now, self.best, self.confidence)

    @cached_property
    def placed(self) -> Rule:
        """The rule with the threshold that the labels give it."""
        if self.best is None or not self.moves:
            return self.rule
        return with_threshold(self.rule, self.side.sign, self.side.threshold(self.best))

    def suggestion(self, cut: int) -> Suggestion:
        """The threshold of the best `cut`, with its confidence interval."""
        side, cutoffs = self.side, self.side.cutoffs
        if self.floors.given:
            first, last = cutoffs.near_floors(self.floors, cut, self.confidence)
        elif self.related:
            first, last = cutoffs.near_best(cut, self.confidence)
        else:
            first, last = cutoffs.allowed[[0, -1]]
        return Suggestion(side.sign, side.threshold(cut), *side.span(first, last))

    def without(self, held: np.ndarray) -> tuple[int, float]:
        """The direction and threshold that do best on the rows outside a fold."""
        seen, options = ~held[self.rows], []
        # As sure as on all the rows, or each fold would be more cautious than the saved cut.
        level = stretched_level(self.confidence, np.sqrt(seen.mean() if len(seen) else 1))
        for side in self.sides:
            if not len(side.cutoffs.allowed) or not seen.any():
                continue
            cutoffs = side.cutoffs.take(seen)
            if self.floors.given:
                cut = cutoffs.showing(self.floors, max(level, 0.5))
                cut = cut or cutoffs.nearest(self.floors)
            else:
                cut = side.best(cutoffs)
            options.append((cutoffs.mcc.max(), side.sign, side.threshold(cut)))
        return max(options, default=(0, self.rule.sign, self.rule.threshold))[1:]


def with_threshold(rule: Rule, sign: int, threshold: float) -> Rule:
    """The rule with another threshold. Its ramp stays, unless it is a step or has to turn."""
    settings = {"threshold": threshold, "direction": "higher" if sign > 0 else "lower"}
    if rule.assumes_unit_range:
        return rule.replace(**settings)
    ramp = step(threshold) if rule.ramp[0] == rule.ramp[1] else rule.ramp[:: sign * rule.sign]
    return rule.replace(**settings, ramp=ramp)


def search_thresholds(
    runs: Measurements,
    limits: Limits,
    names: Iterable[str],
    may_turn: Collection[str],
    confidence: float,
    floors: Floors = BEST_MCC,
) -> dict[str, ThresholdSearch]:
    """Search these rules of `runs`. Those that `may_turn` are tried both ways, if limits allow."""
    sample, groups = runs.label_sample, runs.group_codes
    overall, searches = sample.random_sample(), {}
    for name in names:
        rule, values = runs.scorecard.rules[name], runs.judged(name)
        labels = (
            sample.for_rule(name) if label_question(name) in runs.votes.by_question else overall
        )
        rows = labels.notna().to_numpy() & ~np.isnan(values)
        if labels is not overall and name in runs.source.firings_only:
            rows[:] = False  # Labels given only to firings can't show what a cut misses.
        bad, design = ~labels.to_numpy(bool, na_value=False)[rows], sample.design_for(name)
        if not rows.all():  # Indexing copies the design, which is costly with many rules.
            design = design[rows]
        bounds, sides = limits.bounds.get(f"{name}.threshold", ANY), []
        both_ways = name in may_turn and limits.may_reverse(name)
        for sign in (rule.sign, -rule.sign) if both_ways else (rule.sign,):
            signed, (low, high) = values[rows] * sign, sorted(end * sign for end in bounds)
            levels, level = np.unique(without_rounding_error(signed), return_inverse=True)
            cutoffs = Cutoffs(levels, level, bad, groups[rows], design, (low, high))
            sides.append(Side(sign, signed, cutoffs))
        against, turned = str(labels.name), rule.sign != limits.card.rules[name].sign
        searches[name] = ThresholdSearch(rule, against, rows, sides, floors, confidence, turned)

    # Every rule that varies is a chance of a false find, also one that isn't asked about here.
    tried = {n: each.p_value for n, each in searches.items() if len(each.sides[0].cutoffs.grid)}
    others = runs.values.drop(columns=list(searches))
    p_values = [*tried.values(), *[1.0] * int((others.max() > others.min()).sum())]
    for name, related in zip(tried, discoveries(p_values, 1 - confidence).tolist(), strict=False):
        searches[name] = replace(searches[name], related=related)
    return searches
