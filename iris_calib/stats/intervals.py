"""Intervals for shares, means and paired differences.

docs/reference/intervals.md gives the methods.

`weights` is a `Design`, or just a weight per row. Equal weights are the same as none.
"""

from dataclasses import replace
from math import sqrt
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from iris_calib.stats.binomial import binomial_limits, paired_limits, stretched_level, z_of
from iris_calib.stats.clusters import (
    Groups,
    design_effect,
    effective_size,
    jackknife_variance,
    student_penalty,
    subset,
    totals,
)
from iris_calib.stats.design import Weights
from iris_calib.stats.estimate import Estimate, Unit
from iris_calib.stats.weighted import WeightedRows

# This many changed scores show how far a score can change. Fewer may have missed a large change.
ENOUGH_CHANGES = 20

# An estimate, or a dataclass that holds some.
Figures = TypeVar("Figures", bound=Any)


def proportion(
    hits: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    weights: Weights = None,
    exact: bool = False,
    if_empty: str = "there is no data",
) -> Estimate:
    """The share of hits, with Wilson's or the exact interval on the effective sample size."""
    hits = np.asarray(hits, bool)
    if weighted := WeightedRows.of(weights, groups, confidence):
        return weighted.share(hits, ~hits, exact)
    return share_of(*totals(hits, groups), confidence, exact=exact, if_empty=if_empty)


def share_of(
    hits: np.ndarray,
    sizes: np.ndarray,
    confidence: float,
    *,
    exact: bool = False,
    if_empty: str = "there is no data",
) -> Estimate:
    """`proportion`, from each group's number of hits and of rows."""
    hits, sizes = hits[sizes > 0], sizes[sizes > 0]
    if not (rows := int(sizes.sum())):
        return Estimate.undefined(if_empty)
    share = float(hits.sum() / rows)
    n = effective_size(hits - share * sizes, sizes, share * (1 - share), confidence)
    return Estimate(share, *binomial_limits(share, n, confidence, exact), rows)


def mean(
    values: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    weights: Weights = None,
    bounds: tuple[float, float] = (0, 1),
    if_empty: str = "there is no data",
) -> Estimate:
    """The mean of the values that aren't NaN, which can lie anywhere within `bounds`.

    The interval is Student's. Each limit allows for one more effective row at its bound: the rare
    extreme that a sample easily misses.
    """
    values = np.asarray(values, float)
    known = ~np.isnan(values)
    if not (rows := int(known.sum())):
        return Estimate.undefined(if_empty)
    bounds = min(bounds[0], values[known].min()), max(bounds[1], values[known].max())
    if weighted := WeightedRows.of(weights, groups, confidence, known):
        return weighted.mean(values[known], bounds)
    sums, sizes = totals(values[known], subset(groups, known))
    value = float(sums.sum() / rows)
    residuals = sums - value * sizes
    unseen = design_effect(residuals, sizes, values[known].var())
    total = rows + unseen
    shifts = (np.array(bounds) - value) * unseen / total
    variance = jackknife_variance(residuals, sizes) / total**2 * student_penalty(sizes, confidence)
    reach = z_of(confidence) * np.sqrt(variance + shifts**2)
    low, high = map(float, np.clip(value + shifts + [-1, 1] * reach, *bounds))
    return Estimate(value, low, high, rows, unit="number")


def share_with_ties(
    results: np.ndarray,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    weights: Weights = None,
    if_empty: str = "there is no data",
) -> Estimate:
    """The share of 1s among 1s and 0s, in which a 0.5 counts half."""
    estimate = proportion if np.isin(results, (0, 1)).all() else mean
    found = estimate(results, groups, confidence, weights=weights, if_empty=if_empty)
    return replace(found, unit="share")


def difference(
    a: ArrayLike,
    b: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    weights: Weights = None,
    among: np.ndarray | None = None,
) -> Estimate:
    """The mean of a − b over the rows that have both. Each is a yes or no, or from 0 to 1.

    `among` keeps the rows of one label. Unlike slicing, it lets the interval allow for a stratum
    that happened to show none of them.
    """
    a, b = np.asarray(a), np.asarray(b)
    changes = a.astype(float) - b.astype(float)
    if among is not None:
        changes[~among] = np.nan
    known = ~np.isnan(changes)
    if not known.any() or not np.isin([a[known], b[known]], (0, 1)).all():
        sizes = np.abs(changes[known])
        reach = sizes.max() if np.count_nonzero(sizes > 1e-9) >= ENOUGH_CHANGES else 1
        change = mean(changes, groups, confidence, weights=weights, bounds=(-reach, reach))
    elif weighted := WeightedRows.of(weights, groups, confidence, known, among is not None):
        change = weighted.paired(changes[known])
    else:
        change = _paired(changes[known], subset(groups, known), confidence)
    return replace(change, unit="points" if a.dtype == bool else "change")


def _paired(changes: np.ndarray, groups: Groups, confidence: float) -> Estimate:
    value, (sums, sizes) = float(changes.mean()), totals(changes, groups)
    n = effective_size(sums - value * sizes, sizes, changes.var(), confidence)
    gains, losses = (n * float(np.mean(changes == sign)) for sign in (1, -1))
    return Estimate(value, *paired_limits(gains, losses, n, confidence), len(changes))


def unpaired_difference(a: Estimate, b: Estimate, correlation: float = 0) -> Estimate:
    """a − b on different rows, by Newcombe's squaring and adding of their margins.

    The `correlation` of their errors counts only where it widens the interval.
    """
    if a.value is None or b.value is None:
        return Estimate.undefined(a.reason or b.reason or "")
    (a_down, a_up), (b_down, b_up), gap = a.margins, b.margins, a.value - b.value
    down, up = (
        sqrt(x**2 + y**2 - 2 * min(correlation, 0) * x * y)
        for x, y in ((a_down, b_up), (a_up, b_down))
    )
    unit: Unit = "points" if a.unit == "share" else "change"
    return Estimate(gap, gap - down, gap + up, a.n + b.n, unit=unit)


def widened(confidence: float, labels: np.ndarray, held_out: np.ndarray, own: np.ndarray) -> float:
    """The confidence level at which a cross-validated interval holds for the saved scorecard.

    An ordinary interval allows for sampling error, but not for each fold's scorecard differing
    from the saved one. The share of `held_out` verdicts that differ from the saved scorecard's
    `own` measures that, and adds to the variance. The factor of 2 was set by simulation.
    """
    if np.array_equal(held_out, own):
        return confidence
    wrong = (np.sum(held_out != labels) + 1) / (len(labels) + 2)
    factor = np.sqrt(1 + 2 * np.mean(held_out != own) / (wrong * (1 - wrong)))
    return stretched_level(confidence, factor)


def spanning(held_out: Figures, own: Figures) -> Figures:
    """Extend a held-out interval to cover the in-sample interval of what was saved too.

    `widened` allows for folds that scatter around the saved scorecard, and this for folds that all
    lie to one side of it. Cuts of nearly equal MCC trade precision for recall, and an aligned judge
    has the best of the folds' prompts.
    """
    if not isinstance(held_out, Estimate):
        names = [name for name, each in vars(held_out).items() if isinstance(each, Estimate)]
        return replace(held_out, **{n: spanning(vars(held_out)[n], vars(own)[n]) for n in names})
    if held_out.low is None or held_out.high is None or own.low is None or own.high is None:
        return held_out
    return replace(held_out, low=min(held_out.low, own.low), high=max(held_out.high, own.high))
