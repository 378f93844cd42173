"""A scorecard made smooth, so that all its numbers can be fitted to labels at once.

A row passes when the sum, over the rules that ran, of weight × (score − threshold) is at least 0.
That sum, times a sharpness, is taken as the log-odds that people accept the row, except that some
share of the labels is flipped at random. Arrays have a row per rule and a column per labelled row.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from iris_calib.tuning.newton import minimise

# The last parameters. Before them come the blocks of `Model.blocks`.
THRESHOLD, FLIPS = -2, -1
FLIP_RANGE = (0.001, 0.3)
RARE_FLIPS = 10  # the penalty on the share of flipped labels
CORNER = 0.1  # how far a ramp's corners are rounded, as a share of its width
CHUNK = 4096  # rows at a time, so that the work stays in the processor's cache
MOVING = 24  # ramps that move in one step: those of the weightiest rules
TINY = 1e-9


class Penalty(NamedTuple):
    """How strongly a fit favours few rules (L1), even weights (L2), and wide, central ramps."""

    few: float
    even: float
    ramps: float


class Blocks(NamedTuple):
    weights: slice
    dimensions: slice
    log_sharpness: slice
    centres: slice
    log_widths: slice


class Terms(NamedTuple):
    """What each rule adds to the log-odds of a chunk of rows."""

    rows: slice
    # 0 where it skipped, 1 where it ran, and more where it takes over a skipped rule's weight.
    part: np.ndarray
    # part × (score − threshold), which its effect multiplies.
    lift: np.ndarray
    # Where the value lies on its ramp, from -0.5 to 0.5.
    place: np.ndarray


@dataclass(frozen=True)
class Model:
    # For a rule in `shaped`, its measurement from 0 (bad) to 1 (good). For the others, its score.
    values: np.ndarray
    ran: np.ndarray
    shaped: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    # Which rules are in each weighted dimension. It has no rows where dimensions aren't weighted.
    members: np.ndarray
    # The parameters that the prior centres on, and the lowest and highest allowed.
    initial: np.ndarray
    bounds: np.ndarray

    @cached_property
    def blocks(self) -> Blocks:
        rules, dimensions = len(self.values), len(self.members)
        ends = list(accumulate([0, rules, dimensions, 1, rules, rules]))
        return Blocks(*map(slice, ends, ends[1:]))

    @cached_property
    def varies(self) -> np.ndarray:
        return varying(self.values, self.ran)

    def within(self, weights: np.ndarray) -> Self:
        """The model with another lowest and highest weight for each rule."""
        bounds = self.bounds.copy()
        bounds[:, self.blocks.weights] = weights.T
        return replace(self, bounds=bounds)

    def take(self, rows: np.ndarray) -> Self:
        values, ran = self.values.take(rows, axis=1), self.ran.take(rows, axis=1)
        labels, weights = self.labels[rows], self.sample_weights[rows]
        return replace(self, values=values, ran=ran, labels=labels, sample_weights=weights)

    def fit(self, start: np.ndarray, penalty: Penalty) -> np.ndarray:
        precisions = np.zeros(len(start))
        precisions[self.blocks.centres] = 8 * penalty.ramps
        precisions[self.blocks.log_widths] = penalty.ramps
        precisions[THRESHOLD] = 0.1
        prior = np.diag(precisions) + self._totals.T @ self._totals
        few, even = penalty.few * self.varies, penalty.even * self.varies
        rare = np.append(np.zeros(len(start) - 1), RARE_FLIPS)
        weighing = np.arange(self.blocks.centres.start)

        # Cached, since the optimiser asks for the derivatives where it last took the loss.
        @lru_cache(maxsize=1)
        def terms(x: bytes) -> list[Terms]:
            return list(self._terms(np.frombuffer(x)))

        def loss(x: np.ndarray) -> float:
            effects, away = self.effects(x), x - self.initial
            chance = accepted(_logits(effects, terms(x.tobytes())), x[FLIPS])
            log_loss = -self.sample_weights @ np.log(np.where(self.labels, chance, 1 - chance))
            return (
                log_loss + (few + even * effects / 2) @ effects + away @ prior @ away / 2 + rare @ x
            )

        def derivatives(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            effects = self.effects(x)
            (live,) = (self.shaped & (effects > 0)).nonzero()
            live = live[(-effects[live]).argsort(kind="stable")]
            moving, waiting = live[:MOVING], live[MOVING:]
            gradient, curvature = self._derivatives(x, moving, terms(x.tobytes()))
            rules = np.arange(len(effects))
            gradient[rules] += few + even * effects
            curvature[rules, rules] += even

            # From derivatives in the effects to derivatives in the weights that make them.
            used = np.concatenate([weighing, self._ramps(moving), [THRESHOLD, FLIPS]])
            chain = np.eye(len(gradient), len(used), len(used) - len(gradient))
            chain[: len(rules), : len(weighing)] = self._effect_derivatives(x)
            total, hessian = prior @ (x - self.initial) + rare, prior.copy()
            total[used] += gradient @ chain
            total[self._ramps(waiting)] = 0
            hessian[used[:, None], used] += chain.T @ curvature @ chain
            return total, hessian

        return minimise(
            loss, derivatives, start, self.bounds, 0.05 * max(1, len(self.labels) / 500)
        )

    def logits(self, x: np.ndarray) -> np.ndarray:
        return _logits(self.effects(x), self._terms(x))

    def effects(self, x: np.ndarray) -> np.ndarray:
        """Each rule's log-odds per unit of its score, on a row where no rule skips."""
        return x[self.blocks.weights] * self._scale(x)

    def information(self, x: np.ndarray) -> np.ndarray:
        """How much the labels say about the effects and the threshold, with the ramps as given."""
        return self._derivatives(x, np.array([], int), self._terms(x))[1][:-1, :-1]

    def _scale(self, x: np.ndarray) -> np.ndarray:
        """What turns each weight into an effect."""
        sharpness = np.exp(x[self.blocks.log_sharpness])
        if not len(self.members):
            return sharpness.repeat(len(self.values))
        weights, dimensions = x[self.blocks.weights], x[self.blocks.dimensions]
        return sharpness * dimensions / (self.members @ weights + TINY) @ self.members

    def _effect_derivatives(self, x: np.ndarray) -> np.ndarray:
        """How the effects change with the weights, the dimensions' weights and the sharpness."""
        weights, scale = x[self.blocks.weights], self._scale(x)
        if not len(self.members):
            return np.column_stack([np.diag(scale), weights * scale])
        shares = self.members.T * weights[:, None] / (self.members @ weights + TINY)
        by_weight = np.diag(scale) - shares @ self.members * scale
        by_dimension = shares * np.exp(x[self.blocks.log_sharpness])
        return np.column_stack([by_weight, by_dimension, weights * scale])

    def _ramps(self, rules: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self.blocks.centres.start + rules, self.blocks.log_widths.start + rules]
        )

    def _terms(self, x: np.ndarray) -> Iterator[Terms]:
        centres = x[self.blocks.centres][self.shaped, None]
        widths = np.exp(x[self.blocks.log_widths])[self.shaped, None]
        effects = self.effects(x) + TINY if len(self.members) else None
        for start in range(0, len(self.labels), CHUNK):
            rows = slice(start, start + CHUNK)
            scores, part = self.values[:, rows].copy(), self.ran[:, rows].astype(float)
            place = (scores[self.shaped] - centres) / widths
            scores[self.shaped] = (_smooth_abs(place + 0.5) - _smooth_abs(place - 0.5) + 1) / 2
            if effects is not None:  # a skipped rule leaves its weight to its dimension's others
                within = self.members * effects
                part *= self.members.T @ (within.sum(1)[:, None] / (within @ part + TINY**2))
            yield Terms(rows, part, part * (scores - x[THRESHOLD]), place)

    def _derivatives(
        self, x: np.ndarray, moving: np.ndarray, terms: Iterable[Terms]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gradient and Fisher information in: effects, some ramps, the threshold, the flip rate."""
        effects, flips = self.effects(x), x[FLIPS]
        widths = np.exp(x[self.blocks.log_widths])[moving, None]
        size = len(effects) + 2 * len(moving) + 2
        gradient, information = np.zeros(size), np.zeros((size, size))
        for rows, part, by_effect, place in terms:
            clean = expit(effects @ by_effect)
            if len(self.members):
                within = self.members * effects
                means = within @ by_effect / (within.sum(1)[:, None] + TINY)
                by_effect = by_effect + (self.members.T @ means) * (1 - part)
            place = place[self.shaped.cumsum()[moving] - 1]
            past_start, past_end = place + 0.5, place - 0.5
            rise = past_start / _smooth_abs(past_start) - past_end / _smooth_abs(past_end)
            rise *= part[moving] * effects[moving, None] / -2
            derivatives = np.concatenate(
                [by_effect, rise / widths, rise * place, (-effects @ part)[None], clean[None]]
            )
            derivatives *= (1 - 2 * flips) * clean * (1 - clean)
            derivatives[-1] = 1 - 2 * clean
            chance = flips + (1 - 2 * flips) * clean
            precision = self.sample_weights[rows] / (chance * (1 - chance))
            gradient += derivatives @ ((chance - self.labels[rows]) * precision)
            derivatives *= np.sqrt(precision)
            information += derivatives @ derivatives.T
        return gradient, information

    @cached_property
    def _totals(self) -> np.ndarray:
        """Only the weights' ratios matter, so each set is drawn to the total it began with."""
        sets = np.zeros((len(self.members) + 1, len(self.initial)))
        sets[:-1, self.blocks.weights] = self.members
        sets[-1, self.blocks.dimensions if len(self.members) else self.blocks.weights] = 1
        return sets / (sets @ self.initial + TINY)[:, None]


def varying(values: np.ndarray, ran: np.ndarray) -> np.ndarray:
    highest = np.max(values, axis=-1, where=ran, initial=-np.inf)
    return highest > np.min(values, axis=-1, where=ran, initial=np.inf)


def accepted(logits: np.ndarray, flips: float | np.ndarray) -> np.ndarray:
    """The chance that people accept each row."""
    return flips + (1 - 2 * flips) * expit(logits)


def _logits(effects: np.ndarray, terms: Iterable[Terms]) -> np.ndarray:
    return np.concatenate([effects @ chunk.lift for chunk in terms])


def _smooth_abs(values: np.ndarray) -> np.ndarray:
    """The absolute value, with its corner rounded."""
    return np.sqrt(values * values + CORNER**2)
