"""From a scorecard and its labelled rows to the smooth model, and back."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from iris_calib.scorecard.gaps import unknown
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.false_discoveries import discoveries
from iris_calib.stats.ranks import centred_ranks
from iris_calib.stats.rounding import ANY, Range, rounded, simplest
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.required import with_required
from iris_calib.tuning.verdict.model import FLIP_RANGE, Model, varying

NARROWEST = 0.01  # a ramp's width, as a share of its rule's range
# With more free rules than MOST_FITTED, only those that predict the labels singly are fitted.
FEWEST_FITTED, MOST_FITTED = 10, 100


@dataclass(frozen=True)
class Axis:
    """A rule's measurements laid from 0, the bad end of their range, to 1, the good end."""

    bad: float
    good: float

    def place(self, values: np.ndarray) -> np.ndarray:
        return (values - self.bad) / (self.good - self.bad)

    def value(self, place: np.ndarray) -> np.ndarray:
        return self.bad + place * (self.good - self.bad)


class Problem:
    """What there is to fit: the rules that may count, on the labelled rows that no veto decides.

    Attributes:
        names: The rules that may count and that have a value on some row.
        varied: The rules whose values differ between rows.
        axes: For each rule whose ramp is fitted, the range and direction of its values.
    """

    def __init__(self, runs: Measurements, plan: Plan) -> None:
        self.plan, self.limits = plan, Limits(plan, runs.scorecard)
        self.card = with_required(self.limits.moved_inside(), plan.required)
        runs = runs.with_scorecard(self.card)
        scores, accepted = Scores(runs), runs.labels.to_numpy(bool)
        # Counted rules that never fired on an accepted row: the labels have nothing against them.
        self.untested = {n for n in self.card.counted if not scores.fired(n)[accepted].any()}
        decided = ~scores.blocked
        self.runs = runs if decided.all() else runs.take(decided)
        self.labels = self.runs.labels.to_numpy(bool)
        self.sample_weights = plan.sample_weights(runs)[decided]
        self.values = self.runs.arrays
        self.unknown = {name: unknown(self.runs, name) for name in self.values}
        self.varied = {name for name, v in self.values.items() if varying(v, ~np.isnan(v))}
        self.weights = {
            name: self.limits.weight(name) if name in self.varied else (self.idle_weight(name),) * 2
            for name in self.card.rules
        }
        self.names = [n for n in self.values if self.weights[n][1] > 0 and n in self.runs.ran]
        self.ranks = {n: centred_ranks(self.values[n]) for n in self.names if n in self.varied}
        self.axes: dict[str, Axis] = {}
        self._ranges: dict[str, Range] = {}

    def shaped_by(self, rows: np.ndarray) -> Self:
        """The problem with the rules and directions that the labels of these rows choose."""
        labels = self.labels[rows] - self.labels[rows].mean()
        z = {
            name: ranks[rows] @ labels / (np.linalg.norm(ranks[rows]) * labels.std() + 1e-9)
            for name, ranks in self.ranks.items()
        }
        shaped, dropped = copy(self), self._screened_out(z)
        shaped.names = [name for name in self.names if name not in dropped]
        shaped.untested = self.untested - dropped
        shaped.axes = {
            name: self._axis(name, z[name])
            for name in shaped.names
            if name in self.varied and self.limits.may_reshape(name)
        }
        return shaped

    @property
    def dimensions(self) -> list[str]:
        used = {self.card.rules[name].dimension for name in self.names}
        return [name for name in self.card.dimensions if name in used]

    def idle_weight(self, name: str) -> float:
        """The weight of a rule that the labels show no use for. An untested one keeps its own."""
        rule = self.card.rules[name]
        kept = name in self.untested or (rule.critical and name not in self.varied)
        return float(np.clip(rule.weight * kept, *self.limits.weight(name)))

    def model(self) -> Model:
        """Weights and ramps are free, as far as the limits allow."""
        rules = [self.card.rules[name] for name in self.names]
        values = np.array(
            [
                (self.axes[name].place if name in self.axes else rule.scores)(self.values[name])
                for name, rule in zip(self.names, rules, strict=True)
            ]
        )
        # A verdict takes an unknown value at its worst, so the weights must allow for that.
        for row, name in zip(values, self.names, strict=True):
            if name in self.varied:
                row[self.unknown[name]] = -1 if name in self.axes else 0
        members = np.equal.outer(np.array(self.dimensions, str), [rule.dimension for rule in rules])
        ranges = np.array([self.weights[name] for name in self.names])
        # Free weights start even, at their old total, so that the first guesses bias nothing.
        weights = np.array([rule.weight for rule in rules], float)
        for peers in members if self.dimensions else [True]:
            if (free := peers & (ranges[:, 0] < ranges[:, 1])).any():
                weights[free] = weights[free].mean() or 1
        weights = np.clip(weights, *ranges.T)
        dimensions = [self._dimension_parameter(name) for name in self.dimensions]
        sharpness = np.log(2 / (sum(start for start, _, _ in dimensions) or weights.sum()))
        parameters = [
            *zip(weights, *ranges.T, strict=True),
            *dimensions,
            (sharpness, sharpness - 3, sharpness + 9),
            *((0.5, *self._centre_range(name)) for name in self.names),
            *((0, np.log(NARROWEST) * (name in self.axes), 0) for name in self.names),
            (0.5, *np.minimum(self.limits.threshold, 1)),
            (0.03, *FLIP_RANGE),
        ]
        initial, *bounds = np.array(parameters).T
        return Model(
            values=np.clip(np.nan_to_num(values), -1e3, 1e3),
            ran=~np.isnan(values),
            shaped=np.array([name in self.axes for name in self.names]),
            labels=self.labels,
            sample_weights=self.sample_weights,
            members=members.astype(float),
            initial=initial,
            bounds=np.array(bounds),
        )

    def with_fitted_ramps(self, model: Model, x: np.ndarray) -> dict[str, Rule]:
        """Every rule, with the fitted ramps in the rules' own units."""
        centres, log_widths = x[model.blocks.centres], x[model.blocks.log_widths]
        rules = dict(self.card.rules)
        fitted = zip(self.names, model.effects(x), centres, np.exp(log_widths), strict=True)
        for name, effect, centre, width in fitted:
            if name in self.axes and effect > 0:
                # A ramp with rounded corners matches a sharp one that is a little wider.
                ends = self.axes[name].value(centre + np.array([-0.55, 0.55]) * width)
                rules[name] = self._with_ramp(name, ends)
            elif name in self.axes and np.nanmin(rules[name].scores(self.values[name])) < 1:
                # If it stays as an untested rule, its slope would only add noise.
                rules[name] = rules[name].replace(ramp=self._flat_ramp(name))
        return rules

    def with_fixed_ramps(self, model: Model, rules: dict[str, Rule]) -> Model:
        """The model with these rules' ramps, which no longer move."""
        scores = [rules[name].scores(self.values[name]) for name in self.names]
        return replace(model, values=np.nan_to_num(scores), shaped=model.shaped & False)

    def scores(self, card: Scorecard) -> np.ndarray:
        return Scores(self.runs.with_scorecard(card)).passes_up_to

    def _dimension_parameter(self, dimension: str) -> tuple[float, float, float]:
        start, (low, high) = self.card.dimensions[dimension], self.limits.dimension(dimension)
        members = {name for name in self.names if self.card.rules[name].dimension == dimension}
        if members.isdisjoint(self.varied):
            low = high = float(np.clip(start, low, high))
        elif not members.isdisjoint(self.untested):  # An untested rule needs it above 0.
            low = float(np.clip(start / 20, low, high))
        return start or 0.1, low, high

    def _screened_out(self, z: dict[str, float]) -> set[str]:
        """Sure independence screening, since a fit's cost grows with the cube of its rules."""
        free = [name for name in z if not self.weights[name][0]]
        if len(free) <= MOST_FITTED:
            return set()
        p_values = 2 * ndtr(-np.abs([z[name] for name in free]))
        kept = np.clip(discoveries(p_values, 0.2).sum(), FEWEST_FITTED, MOST_FITTED)
        return set(sorted(free, key=lambda name: -abs(z[name]))[kept:])

    def _axis(self, name: str, z: float) -> Axis:
        if name not in self._ranges:
            values = self.values[name][~np.isnan(self.values[name])]
            low, high = np.quantile(values, [0.01, 0.99])
            self._ranges[name] = (low, high) if low < high else (values.min(), values.max())
        sign = self.card.rules[name].sign
        if self.limits.may_reverse(name) and abs(z) > 1e-9:
            sign = 1 if z > 0 else -1
        return Axis(*map(float, self._ranges[name][::sign]))

    def _centre_range(self, name: str) -> Range:
        if name not in self.axes:
            return 0.5, 0.5
        allowed = self.limits.bounds.get(f"{name}.threshold", ANY)
        low, high = np.clip([0, 1], *sorted(self.axes[name].place(np.array(allowed))))
        return low, high

    def _flat_ramp(self, name: str) -> Range:
        """A ramp that scores these rows as a step at the rule's threshold would."""
        rule, span = self.card.rules[name], self.limits.bounds.get(f"{name}.ramp", ANY)
        values = self.values[name][~np.isnan(self.values[name])]
        passes = rule.passes(values)
        if passes.any() and not passes.all():
            cut = np.min(values[passes] * rule.sign) + np.max(values[~passes] * rule.sign)
            zero, one = _across_gap(values, cut * rule.sign / 2, span)[:: rule.sign]
            return zero, one
        (zero, one), end = rule.ramp, rule.threshold
        if passes.any():
            zero, one = zero if (end - zero) * rule.sign > 0 else end - (one - zero), end
        else:
            zero, one = end, end + (one - zero)
        return float(np.clip(zero, *span)), float(np.clip(one, *span))

    def _with_ramp(self, name: str, ends: np.ndarray) -> Rule:
        start, values = self.card.rules[name], self.values[name]
        span = self.limits.bounds.get(f"{name}.ramp", ANY)
        sign, slack = 1 if ends[1] > ends[0] else -1, abs(ends[1] - ends[0]) / 25
        seen = np.clip([np.nanmin(values), np.nanmax(values)], *span)
        zero, one = (rounded(end, slack, seen) for end in np.clip(ends, *seen))
        if not ((values > min(zero, one)) & (values < max(zero, one))).any():  # nothing slopes
            zero, one = _across_gap(values, (zero + one) / 2, span)[::sign]
        rule = start.replace(direction="higher" if sign > 0 else "lower", ramp=(zero, one))
        unmoved = np.array_equal(rule.scores(values), start.scores(values), equal_nan=True)
        return start if unmoved else rule


def _across_gap(values: np.ndarray, cut: float, within: Range) -> Range:
    """A ramp between the values beside `cut`. Unlike a step, it leaves the threshold free."""
    below, above = values[values < cut], values[values >= cut]
    if not len(below):
        below, above = above[above == above.min()], above[above > above.min()]
    elif not len(above):
        below, above = below[below < below.max()], below[below == below.max()]
    low, high = np.clip([below.max(), above.min()], *within)
    return simplest(low, low + (high - low) / 4), simplest(high - (high - low) / 4, high)
