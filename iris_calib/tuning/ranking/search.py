"""One fit: choose the rules, fit their ramps and weights, round, and set the threshold."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from iris_calib._utils.threads import one_thread
from iris_calib.scorecard.defaults import without_unrun_weights
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.ranks import midranks
from iris_calib.stats.rounding import ANY, Range, rounded
from iris_calib.tuning.best_threshold import with_best_threshold
from iris_calib.tuning.blending.weighing import fit_with_learned
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.ranking.model import RankModel, Settings
from iris_calib.tuning.ranking.selection import Regression, select
from iris_calib.tuning.required import required_where_deciding
from iris_calib.validation.folds import Folds
from iris_calib.validation.training_rows import labelled

# Unless the user allows more: a longer scorecard is hard to read, and gains little.
MOST_RULES = 12
ENOUGH_ROWS = 10_000  # more don't change the rounded settings
# A ramp starts over the middle of its rule's values, so that outliers don't flatten it.
FIRST_RAMP = (0.05, 0.95)
# The most that one free weight may be of another, and the least share that is worth a line.
WEIGHT_RATIO, LEAST_SHARE = 100, 0.015
ROUNDING = 1 / 16  # of a weight, at most


@one_thread()
def fit_ranking(runs: Measurements, plan: Plan, search: "type[Search]") -> Scorecard:
    """The scorecard that suits these ratings. Labels, if there are any, set its threshold."""
    card, allowed = fit_with_learned(search.fit, runs, plan), Limits(plan, runs.scorecard).threshold
    if runs.labels.nunique() < 2:
        return card.replace(threshold=float(np.clip(card.threshold, *allowed)))
    runs = labelled(runs).with_scorecard(card)
    return with_best_threshold(runs, plan.sample_weights(runs), allowed)


class Search:
    """The weights and ramps for rows that all have a rating."""

    def __init__(self, runs: Measurements, plan: Plan, limits: Limits) -> None:
        self.runs, self.plan, self.limits, self.card = runs, plan, limits, limits.moved_inside()
        self.rules = {
            name: self._with_first_ramp(name)
            for name, rule in self.card.rules.items()
            if limits.weight(name)[1] > 0
            and (not self.card.dimensions or limits.dimension(rule.dimension)[1] > 0)
            and name in runs.ran
        }

    @classmethod
    def fit(cls, runs: Measurements, plan: Plan) -> Scorecard:
        limits = Limits(plan, runs.scorecard)
        card = cls(cls.rows_of(runs, plan), plan, limits).scorecard()
        card = without_unrun_weights(card, runs.ran, limits.must_count)
        return required_where_deciding(card, plan.required)

    @staticmethod
    def rows_of(runs: Measurements, plan: Plan) -> Measurements:
        rows = np.flatnonzero(runs.label_sample.given_ratings().notna())
        if len(rows) > ENOUGH_ROWS:
            rows = runs.shuffled(rows, plan.seed)[:ENOUGH_ROWS]
        return runs.take(rows)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.runs.label_sample.weights / self.runs.label_sample.weights.mean()

    @cached_property
    def target(self) -> np.ndarray:
        ranks = midranks(self.runs.label_sample.given_ratings().to_numpy(), self.weights)
        return standardised(ranks, self.weights)

    def inner_folds(self) -> Folds:
        return Folds.by_rating(self.runs, f"inner {self.plan.seed}")

    def predictors(self, scores: np.ndarray) -> np.ndarray:
        """What the target is regressed on, given a row of scores for each rule."""
        return scores

    def merits(self, predictors: np.ndarray, related: np.ndarray, used: np.ndarray) -> np.ndarray:
        """What each rule could do for the rows that the `used` ones leave without a score."""
        ran = ~np.isnan(predictors)
        return related * ran[:, ~ran[used].any(axis=0)].sum(axis=1)

    def model(self, places: np.ndarray, members: np.ndarray, penalty: float) -> RankModel:
        return RankModel(places, members, self.target, self.weights, penalty)

    def scorecard(self) -> Scorecard:
        weights, penalty = self._selected()
        if not weights:
            weights = self.limits.starting_weights(self.rules)
            return self.limits.with_weights(self.card, weights, {}, {}, ROUNDING)
        weights, dimensions = self._fitted(weights, penalty, reshape=True)
        weights, dimensions = self._fitted(self._without_negligible(weights, dimensions), penalty)
        for dimension in dimensions or [None]:
            peers = [n for n in weights if dimension in (None, self.rules[n].dimension)]
            idle = [n for n in self.limits.must_count if n not in weights]
            if not idle and all(self.limits.weight(name) == (0, np.inf) for name in peers):
                most = max(weights[name] for name in peers)
                tenths = {name: weights[name] * 10 / most for name in peers}
                weights |= {n: round(w) if w > 1.5 else w for n, w in tenths.items()}
        return self._card(weights, dimensions)

    def _with_first_ramp(self, name: str) -> Rule:
        rule, values = self.card.rules[name], self.runs.arrays[name]
        if not self.limits.may_reshape(name) or not np.nanmin(values) < np.nanmax(values):
            return rule
        ends = np.nanquantile(values, FIRST_RAMP, method="nearest")
        if len(np.unique(values[~np.isnan(values)])) <= 10 or ends[0] == ends[1]:
            ends = np.array([np.nanmin(values), np.nanmax(values)])
        return self._with_ramp(name, *ends[:: rule.sign])

    def _with_ramp(self, name: str, zero: float, one: float) -> Rule:
        """The rule with this ramp, rounded and within its bounds. Its threshold stays on it."""
        allowed, span = (self.limits.bounds.get(f"{name}.{s}", ANY) for s in ("threshold", "ramp"))
        values, direction = self.runs.arrays[name], "higher" if one > zero else "lower"
        seen = np.clip([np.nanmin(values), np.nanmax(values)], *span)
        ends = np.clip([zero, one], *seen)
        counts = np.ptp(ends) > 2 and not np.nan_to_num(values % 1).any()
        zero, one = (rounded(end, max(np.ptp(ends) / 25, counts / 2), span) for end in ends)
        start = self.card.rules[name]
        threshold, sign = start.threshold, start.sign
        if not zero * sign < threshold * sign <= one * sign:
            threshold = rounded((zero + one) / 2, abs(one - zero) / 10, allowed)
        return start.replace(direction=direction, threshold=threshold, ramp=(zero, one))

    def _selected(self) -> tuple[dict[str, float], float]:
        """The rules to count, with first weights, and the penalty. It reverses some rules."""
        names, limits = list(self.rules), self.limits
        if not names or not self.target.any():
            return {}, 0
        scores = np.array([self.rules[name].scores(self.runs.arrays[name]) for name in names])
        scores = self.predictors(scores)
        problem = Regression(
            np.array([standardised(row, self.weights) for row in scores]),
            self.target,
            self.weights,
            reversible=np.array([limits.may_reverse(name) for name in names]),
            required=np.isin(names, limits.must_count),
        )
        room = max((self.plan.max_rules or MOST_RULES) - len(limits.must_count), 0)
        effects, penalty = select(problem, self.inner_folds(), min(room, len(names)))
        related = problem.scores @ (self.weights * self.target)
        turned = problem.reversible & (related < 0)
        signs = np.where(turned, -1, 1)
        merits = partial(self.merits, signs[:, None] * scores, signs * related)
        effects = _covering(np.abs(effects), merits, problem.required, room)
        weights = {}
        for name, effect, turn, row in zip(names, effects, turned, scores, strict=True):
            if effect or name in limits.must_count:
                weights[name] = effect / (np.nanstd(row) or 1) or 1e-3
                if turn and np.nanstd(row) > 0:
                    self.rules[name] = self._with_ramp(name, *self.rules[name].ramp[::-1])
        return weights, penalty

    def _fitted(
        self, weights: dict[str, float], penalty: float, reshape: bool = False
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The rules' and the dimensions' weights. With `reshape`, the ramps move too."""
        rules = {name: self.rules[name] for name in weights}
        used = [d for d in self.card.dimensions if any(r.dimension == d for r in rules.values())]
        members = np.array([[r.dimension == d for r in rules.values()] for d in used], float)
        members = members if used else np.ones((1, len(rules)))
        shaped = np.array([reshape and self._has_slope(name) for name in rules])
        places = [
            (self.runs.arrays[name] - rule.ramp[0]) / (rule.ramp[1] - rule.ramp[0])
            if moves
            else rule.scores(self.runs.arrays[name])
            for (name, rule), moves in zip(rules.items(), shaped, strict=True)
        ]
        first = np.array(list(weights.values()))
        blocks = [
            _logarithms(first, [self.limits.weight(name) for name in rules]),
            _logarithms(members @ first, [self.limits.dimension(d) for d in used] or [(1, 1)]),
            0.5 + np.outer([0, -1, 1], shaped),
            np.outer([0, -3, 2], shaped),
        ]
        model = self.model(np.array(places), members, penalty)
        fit = model.fit(*(Settings(*block) for block in zip(*blocks, strict=True)))
        for name, centre, width, moves in zip(rules, *fit[2:], shaped, strict=True):
            (zero, one), ends = rules[name].ramp, centre + np.array([-0.5, 0.5]) * np.exp(width)
            moved = self._with_ramp(name, *zero + ends * (one - zero)) if moves else rules[name]
            self.rules[name] = moved if moved.ramp[0] != moved.ramp[1] else rules[name]
        found = zip(rules, np.exp(fit.weights), strict=True)
        return dict(found), dict(zip(used, np.exp(fit.dimensions), strict=False))

    def _has_slope(self, name: str) -> bool:
        zero, one = self.rules[name].ramp
        may_move = self.limits.may_reshape(name) and not self.rules[name].compares
        return zero != one and may_move and self.runs.values[name].nunique() > 2

    def _without_negligible(
        self, weights: dict[str, float], dimensions: dict[str, float]
    ) -> dict[str, float]:
        """Without the rules that have next to no share in any row's score."""
        card = self._card(weights, dimensions)
        shares = Scores(self.runs.with_scorecard(card)).shares()
        kept = [n for n in weights if n in self.limits.must_count or shares[n].max() >= LEAST_SHARE]
        return {name: shares[name].mean() for name in kept or weights}

    def _card(self, weights: dict[str, float], dimensions: dict[str, float]) -> Scorecard:
        fitted = {name: self.rules[name] for name in weights}
        return self.limits.with_weights(self.card, weights, dimensions, fitted, ROUNDING)


def _covering(
    effects: np.ndarray, merits: Callable[[np.ndarray], np.ndarray], required: np.ndarray, room: int
) -> np.ndarray:
    """Add a small weight on further rules, while there is room and one has some merit."""
    effects = effects.copy()
    while effects.any() and np.count_nonzero(effects[~required]) < room:
        merit = merits((effects > 0) | required)
        if merit.max() <= 0:
            break
        effects[merit.argmax()] = effects.max() / 20
    return effects


def standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a variance of 1, and 0 where missing or constant."""
    known = ~np.isnan(values)
    if not known.any() or np.ptp(values[known]) == 0:
        return np.zeros(len(values))
    apart = np.nan_to_num(values - np.average(values[known], weights=weights[known]))
    return apart / np.sqrt(np.average(apart[known] ** 2, weights=weights[known]))


def _logarithms(weights: np.ndarray, ranges: list[Range]) -> np.ndarray:
    """The logarithms of the first, lowest and highest weights. Only their ratios matter."""
    low, high = np.array(ranges, float).T
    scale = low.max() or min(high.min(), 1)
    lowest = np.where(low > 0, low, np.minimum(scale, high) / WEIGHT_RATIO)
    highest = np.minimum(high, scale * WEIGHT_RATIO)
    return np.log([(weights / weights.max() * scale).clip(lowest, highest), lowest, highest])
