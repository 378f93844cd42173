"""Where to cut one score so that it finds the bad rows, and how sure that is.

A cut fires on the values below it. docs/reference/thresholds.md gives the methods.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, xlogy

from iris_calib.stats.binomial import z_of
from iris_calib.stats.clusters import student_penalty
from iris_calib.stats.confusion import FN, FP, TN, TP
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import proportion, widened
from iris_calib.stats.ranks import centred_ranks
from iris_calib.stats.rounding import Range

GRID = 60  # where there are many values, try this many cuts among the rows of each label
MAX_CLUSTERS = 1000  # beyond this, groups are pooled: a variance needs no more
# In standard errors, for the winner's curse of the best of many cuts. Set by simulation.
SELECTION_ALLOWANCE = 0.3


class Floors(NamedTuple):
    """The least precision and recall that a cut must show. With neither, the aim is the MCC."""

    precision: float | None = None
    recall: float | None = None

    @property
    def given(self) -> dict[str, float]:
        return {name: floor for name, floor in self._asdict().items() if floor is not None}


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Every cut of some labelled values. Cut `k` fires on the `k` lowest of the `levels`.

    Attributes:
        levels: The distinct values, rising.
        level: Each row's place among them.
        within: The lowest and highest threshold that may be chosen.
    """

    levels: np.ndarray
    level: np.ndarray
    bad: np.ndarray
    groups: np.ndarray
    design: Design
    within: Range

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows, with the cuts numbered as they were."""
        level, bad, groups = self.level[rows], self.bad[rows], self.groups[rows]
        return replace(self, level=level, bad=bad, groups=groups, design=self.design[rows])

    @cached_property
    def allowed(self) -> np.ndarray:
        """The cuts that split the rows, and lie `within` the bounds."""
        first, last = np.searchsorted(self.levels, self.within)
        return np.arange(max(first, 1), min(last + 1, len(self.levels)))

    @cached_property
    def weights(self) -> np.ndarray:
        return self.design.weights * len(self.bad) / (self.design.weights.sum() or 1)

    @cached_property
    def cells(self) -> np.ndarray:
        """The weight in TP, FP, FN and TN, with a column per cut."""
        tp, fp = (
            np.r_[0, np.bincount(self.level, self.weights * side, len(self.levels)).cumsum()]
            for side in (self.bad, ~self.bad)
        )
        return np.array([tp, fp, tp[-1] - tp, fp[-1] - fp])

    @cached_property
    def mcc(self) -> np.ndarray:
        """Of each cut. One that fires always or never does as well as chance, which is 0."""
        return _mcc(self.cells)

    @cached_property
    def grid(self) -> np.ndarray:
        """The cuts that split the rows, thinned to some among each label's."""
        if len(self.levels) <= 2 * GRID:
            return np.arange(1, len(self.levels))
        sides = (np.sort(self.level[side]) for side in (self.bad, ~self.bad) if side.any())
        some = [side[np.linspace(0, len(side) - 1, GRID).astype(int)] for side in sides]
        cuts = np.unique(np.r_[np.concatenate(some), np.concatenate(some[:1]) + 1])
        return cuts[(cuts > 0) & (cuts < len(self.levels))]

    def best(self, among: np.ndarray) -> int:
        """The cut with the highest MCC, and the middle one of a tie."""
        ties = among[self.mcc[among] >= self.mcc[among].max() - 1e-9]
        return int(ties[len(ties) // 2])

    @cached_property
    def p_value(self) -> float:
        """Test whether the labels are related to the values, by two tests with Bonferroni's factor.

        Ranks find a weak trend, and the best cut finds a rule that only catches a few extremes.
        """
        if not len(self.grid) or self.bad.all() or not self.bad.any():
            return 1.0
        return min(2 * self._trend_p_value(), 2 * self._best_cut_p_value(), 1.0)

    def _trend_p_value(self) -> float:
        """Of the rank correlation with the labels, with the larger of its possible variances."""
        ranks, bad = (
            each - np.average(each, weights=self.weights)
            for each in (centred_ranks(self.level), self.bad * 1.0)
        )
        terms = self.weights * ranks * bad
        by_group = np.bincount(self.groups, terms)
        shuffled = np.mean(ranks**2 * self.weights) * np.sum(bad**2 * self.weights)
        return float(ndtr(terms.sum() / np.sqrt(max(by_group @ by_group, terms @ terms, shuffled))))

    def _best_cut_p_value(self) -> float:
        """Of the largest likelihood ratio, by Hunter and Worsley's bound for correlated tests."""
        cells, rows = self.cells[:, self.grid], len(self.bad)
        fired, bad = cells[:2].sum(axis=0) / rows, self.cells[2, 0] / rows
        expected = rows * np.array([fired, fired, 1 - fired, 1 - fired])
        expected *= np.array([bad, 1 - bad, bad, 1 - bad])[:, None]
        ratios = 2 * xlogy(cells, cells / np.maximum(expected, 1e-12)).sum(axis=0)
        ratios *= self.mcc[self.grid] > 0
        if ratios[top := ratios.argmax()] <= 1e-9:
            return 1.0
        terms = (self.bad - bad) * ((self.level < self.grid[top]) - fired[top])
        by_group = np.bincount(self.groups, self.weights * terms)
        by_row = self.weights * terms
        effect = max(by_group @ by_group, by_row @ by_row) / (by_row @ terms)
        z = np.sqrt(ratios[top] / effect)
        # A cut's statistic is correlated with the next one's by the cosine of this angle.
        odds = fired / (1 - fired)
        angles = np.arccos(np.sqrt(odds[:-1] / odds[1:]).clip(max=1))
        return float(min(ndtr(-z) + np.exp(-z * z / 2) * angles.sum() / (2 * np.pi), 1))

    def clearly_behind(self, cut: int, best: int, confidence: float) -> bool:
        return bool(self._behind(np.array([cut]), best, confidence, SELECTION_ALLOWANCE)[0])

    def _behind(self, cuts: np.ndarray, best: int, confidence: float, more: float) -> np.ndarray:
        """Which cuts have a lower MCC than `best`, by z + `more` delta-method standard errors."""
        influence = self._influence(np.r_[best, cuts])
        errors = np.linalg.norm(influence[:, 1:] - influence[:, :1], axis=0)
        errors = np.hypot(errors, self._unseen_row(cuts, best))
        sizes = np.bincount(self.groups)
        errors *= np.sqrt(student_penalty(sizes[sizes > 0], confidence))
        return self.mcc[best] - self.mcc[cuts] > (z_of(confidence) + more) * errors + 1e-9

    def near_best(self, best: int, confidence: float) -> tuple[int, int]:
        """The first and last cut that isn't behind: the best cut's confidence interval."""
        tried = self._to_try(best)
        return _span(tried, ~self._behind(tried, best, confidence, 0))

    def share(self, name: str, cut: int, confidence: float) -> Estimate:
        """The "precision" or "recall" of a cut."""
        fired = self.level < cut
        hits, rows = (self.bad, fired) if name == "precision" else (fired, self.bad)
        return proportion(hits[rows], self.groups[rows], confidence, weights=self.design[rows])

    def showing(self, floors: Floors, confidence: float) -> int | None:
        """The best cut whose whole confidence intervals clear the floors, if there is one."""
        for cut in self._meeting(floors, self._to_try()):
            if all(self.share(name, cut, confidence).above(f) for name, f in floors.given.items()):
                return int(cut)
        return None

    def most_shown(self, name: str, confidence: float) -> float:
        """The highest floor on "precision" or "recall" that some cut shows."""
        cuts = np.intersect1d(self.grid, self.allowed)
        return max((self.share(name, cut, confidence).low or 0 for cut in cuts), default=0)

    def nearest(self, floors: Floors) -> int:
        """The cut that comes nearest to the floors, by Laplace-smoothed precision and recall."""
        tp, fp, fn, _ = self.cells[:, self.allowed]
        shares = {"precision": (tp + 1) / (tp + fp + 2), "recall": (tp + 1) / (tp + fn + 2)}
        margins = np.min([shares[name] - floor for name, floor in floors.given.items()], axis=0)
        return int(self.allowed[margins.argmax()])

    def near_floors(self, floors: Floors, cut: int, confidence: float) -> tuple[int, int]:
        """From `cut` to the furthest one that may yet meet the floors."""
        tried = self._to_try(cut)
        if floors.recall is None:
            tried = tried[tried >= cut]
        elif floors.precision is None:
            tried = tried[tried <= cut]
        short = [
            any(self.share(name, each, confidence).below(f) for name, f in floors.given.items())
            for each in tried
        ]
        return _span(tried, ~np.array(short))

    def _to_try(self, *cuts: int) -> np.ndarray:
        """The allowed cuts of the grid, with the first and last allowed one and these."""
        return np.union1d(np.intersect1d(self.grid, self.allowed), [*self.allowed[[0, -1]], *cuts])

    def _meeting(self, floors: Floors, cuts: np.ndarray) -> np.ndarray:
        """The cuts whose plain figures meet the floors, the most wanted first."""
        tp, fp, fn, _ = self.cells[:, cuts]
        precision, recall = tp / np.maximum(tp + fp, 1e-12), tp / np.maximum(tp + fn, 1e-12)
        if floors.recall is None:
            order = np.lexsort([precision, recall])
        else:
            order = np.lexsort([recall, precision if floors.precision is None else self.mcc[cuts]])
        met = (precision >= (floors.precision or 0)) & (recall >= (floors.recall or 0))
        return cuts[order[met[order]]][::-1]

    def _influence(self, cuts: np.ndarray) -> np.ndarray:
        """How much each group moves each cut's MCC."""
        order, back = np.unique(cuts, return_inverse=True)
        clusters = self.groups % MAX_CLUSTERS
        shape = int(clusters.max()) + 1, len(order) + 1
        places = clusters * shape[1] + np.searchsorted(order, self.level, "right")
        bad, good = (
            np.bincount(places, self.weights * side, shape[0] * shape[1]).reshape(shape).cumsum(1)
            for side in (self.bad, ~self.bad)
        )
        own = bad[:, :-1], good[:, :-1], bad[:, -1:] - bad[:, :-1], good[:, -1:] - good[:, :-1]
        return np.einsum("ck,cgk->gk", self._derivatives(order), np.array(own))[:, back]

    def _unseen_row(self, cuts: np.ndarray, best: int) -> np.ndarray:
        """Under uneven weights: how far a heavy row that the sample missed would cut each lead."""
        both, extra = np.r_[best, cuts], self.weights - self.weights.min()
        bad, good = (extra[side].max(initial=0) for side in (self.bad, ~self.bad))
        # An accepted row that `best` only just fires on, or a rejected one that it just misses.
        rows = np.zeros((2, 4, len(both)))
        rows[0, np.where(both >= best, FP, TN), range(len(both))] = good
        rows[1, np.where(both > best, TP, FN), range(len(both))] = bad
        changes = np.array([_mcc(self.cells[:, both] + row) - self.mcc[both] for row in rows])
        return np.linalg.norm(changes[:, 1:] - changes[:, :1], axis=0)

    def _derivatives(self, cuts: np.ndarray) -> np.ndarray:
        """Of each cut's MCC, by its four cells."""
        tp, fp, fn, tn = cells = self.cells[:, cuts]
        margins = np.array([[tp + fp, tp + fp, tn + fn, tn + fn], [tp + fn, fp + tn] * 2])
        derivatives = np.array([tn, -fn, -fp, tp]) / _mcc_denominator(cells)
        return derivatives - self.mcc[cuts] / 2 * (1 / np.maximum(margins, 1e-9)).sum(axis=0)


def held_out_level(
    confidence: float, bad: np.ndarray, held_out: np.ndarray, own: np.ndarray
) -> float:
    """`widened` for a rule's firings: the widest level among accuracy, recall and precision."""
    parts = slice(None), bad, held_out | own
    return max(widened(confidence, bad[rows], held_out[rows], own[rows]) for rows in parts)


def _mcc(cells: np.ndarray) -> np.ndarray:
    tp, fp, fn, tn = cells
    return (tp * tn - fp * fn) / _mcc_denominator(cells)


def _mcc_denominator(cells: np.ndarray) -> np.ndarray:
    """Infinite in place of 0, so that the MCC is then 0."""
    tp, fp, fn, tn = cells
    product = (tp + fp) * (fp + tn) * (tp + fn) * (fn + tn)
    return np.where(product > 1e-9, np.sqrt(np.abs(product)), np.inf)


def _span(tried: np.ndarray, kept: np.ndarray) -> tuple[int, int]:
    """The ends of what is kept, with the untried cuts beside them."""
    first, last = np.flatnonzero(kept)[[0, -1]]
    low = tried[first - 1] + 1 if first else tried[0]
    return int(low), int(tried[last + 1] - 1 if last + 1 < len(tried) else tried[-1])
