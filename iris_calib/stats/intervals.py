"""Intervals for shares, means and paired differences. docs/intervals.md gives the methods.

`groups` holds a small integer code per row, from `pd.factorize`, or is None for independent rows.
"""

from dataclasses import replace
from math import hypot

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, ndtr, ndtri, stdtrit

from iris_calib._utils.errors import InputError
from iris_calib.stats.estimate import Estimate

Groups = np.ndarray | None


def proportion(
    hits: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    exact: bool = False,
    if_empty: str = "there are no rows",
) -> Estimate:
    """The share of hits, with Wilson's or the exact interval on the effective sample size."""
    hits = np.asarray(hits, bool)
    return share_of(*totals(hits, groups), confidence, exact=exact, if_empty=if_empty)


def share_of(
    hits: np.ndarray,
    sizes: np.ndarray,
    confidence: float,
    *,
    exact: bool = False,
    if_empty: str = "there are no rows",
) -> Estimate:
    """`proportion`, from each group's number of hits and of rows."""
    hits, sizes = hits[sizes > 0], sizes[sizes > 0]
    if not (rows := int(sizes.sum())):
        return Estimate.undefined(if_empty)
    share = float(hits.sum() / rows)
    n = effective_size(hits - share * sizes, sizes, share * (1 - share), confidence)
    return Estimate(share, *binomial_limits(share, n, confidence, exact), rows)


def binomial_limits(
    share: float, n: float, confidence: float, exact: bool = False
) -> tuple[float, float]:
    """The limits for a share of `n` independent rows. `n` needn't be whole."""
    low, short = (_lower_limit(p * n, n, tail_of(confidence), exact) for p in (share, 1 - share))
    return max(low, 0.0), min(1 - short, 1.0)


def mean(
    values: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    bounds: tuple[float, float] = (0, 1),
    if_empty: str = "there are no rows",
) -> Estimate:
    """The mean of the values that aren't NaN, which can lie anywhere within `bounds`."""
    values = np.asarray(values, float)
    known = ~np.isnan(values)
    if not (rows := int(known.sum())):
        return Estimate.undefined(if_empty)
    sums, sizes = totals(values[known], subset(groups, known))
    bounds = min(bounds[0], values[known].min()), max(bounds[1], values[known].max())
    value = float(sums.sum() / rows)
    residuals = sums - value * sizes
    limits = limits_within(bounds, value, residuals, sizes, values[known].var(), confidence)
    return Estimate(value, *limits, rows, unit="number")


def limits_within(
    bounds: tuple[float, float],
    value: float,
    residuals: np.ndarray,
    sizes: np.ndarray,
    row_variance: float,
    confidence: float,
) -> tuple[float, float]:
    """Student's interval for a bounded figure, from each group's residual and size.

    Each limit allows for one more effective row at that bound: the rare extreme that a sample
    easily misses.
    """
    weight = design_effect(residuals, sizes, row_variance)
    rows = sizes.sum() + weight
    shifts = (np.array(bounds) - value) * weight / rows
    variance = scatter(residuals, sizes) / rows**2 * student_penalty(sizes, confidence)
    reach = ndtri(1 - tail_of(confidence)) * np.sqrt(variance + shifts**2)
    low, high = np.clip(value + shifts + [-1, 1] * reach, *bounds)
    return float(low), float(high)


def difference(
    a: ArrayLike, b: ArrayLike, groups: Groups = None, confidence: float = 0.95
) -> Estimate:
    """The mean of a − b over the rows that have both. Each is a yes or no, or from 0 to 1."""
    a, b = np.asarray(a), np.asarray(b)
    change = mean(a.astype(float) - b.astype(float), groups, confidence, bounds=(-1, 1))
    return replace(change, unit="points" if a.dtype == bool else "change")


def unpaired_difference(a: Estimate, b: Estimate) -> Estimate:
    """a − b for independent estimates, by Newcombe's squaring and adding of their margins."""
    if a.value is None or b.value is None:
        return Estimate.undefined(a.reason or b.reason or "")
    (a_down, a_up), (b_down, b_up), gap = a.margins, b.margins, a.value - b.value
    low, high = gap - hypot(a_down, b_up), gap + hypot(a_up, b_down)
    return Estimate(gap, low, high, a.n + b.n, unit="points" if a.unit == "share" else "change")


def subset(groups: Groups, rows: np.ndarray) -> Groups:
    return None if groups is None else groups[rows]


def totals(values: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the values, and the number of rows, in each group that has any."""
    if groups is None:
        return values.astype(float), np.ones(len(values))
    sizes = np.bincount(groups)
    return np.bincount(groups, values)[sizes > 0], sizes[sizes > 0].astype(float)


def tail_of(confidence: float) -> float:
    """The chance of missing on each side."""
    if not 0.5 <= confidence < 1:
        raise InputError(
            f"The confidence is {confidence:g}. Give a share from 0.5 to below 1, such as 0.95."
        )
    return (1 - confidence) / 2


def widened(confidence: float, labels: np.ndarray, held_out: np.ndarray, own: np.ndarray) -> float:
    """The level at which to draw intervals so that they hold for the saved scorecard.

    An ordinary interval allows for the luck of the rows, but not for each fold's scorecard being
    another than the saved one. The verdicts on which they differ (`own` are the saved
    scorecard's) measure that, and add to the variance. Simulation set the factor of 2.
    """
    if np.array_equal(held_out, own):
        return confidence
    wrong = (np.sum(held_out != labels) + 1) / (len(labels) + 2)
    factor = np.sqrt(1 + 2 * np.mean(held_out != own) / (wrong * (1 - wrong)))
    return min(float(2 * ndtr(ndtri(1 - tail_of(confidence)) * factor) - 1), 1 - 1e-9)


def typical_size(sizes: np.ndarray) -> float:
    """The size of the group that the average row is in."""
    return float(sizes @ sizes / sizes.sum())


def freedom(sizes: np.ndarray) -> float:
    """Degrees of freedom: a few large groups among small ones count as few."""
    return max(sizes.sum() / typical_size(sizes) - 1, 1)


def scatter(residuals: np.ndarray, sizes: np.ndarray) -> float:
    """The variance of a total, by the jackknife: leave out one group at a time."""
    left_out = residuals / np.maximum(1 - sizes / sizes.sum(), 1e-9)
    return float(left_out @ left_out * (1 - 1 / max(int(np.count_nonzero(sizes)), 2)))


def design_effect(residuals: np.ndarray, sizes: np.ndarray, row_variance: float) -> float:
    """How many of these rows say as much as one independent row."""
    worst = typical_size(sizes)
    if worst <= 1 or len(sizes) == 1:
        return max(worst, 1)
    # Few events can't show how alike a group's rows are, so start from their being copies.
    # That start weighs as one event, or as a twentieth of a group if that is more.
    prior = max(worst / 20, 1)
    effect = (scatter(residuals, sizes) + prior * worst) / (sizes.sum() * row_variance + prior)
    # The jackknife hangs on the largest groups. An analysis of variance hears the others too.
    used, spare = sizes > 0, sizes.sum() - np.count_nonzero(sizes)
    if row_variance > 1e-12 and spare > 0:
        between = residuals[used] ** 2 @ (1 / sizes[used]) / row_variance
        effect = max(effect, 1 + (worst - 1) * (between - used.sum() + 1) / spare)
    return float(np.clip(effect, 1, worst))


def effective_size(
    residuals: np.ndarray, sizes: np.ndarray, row_variance: float, confidence: float
) -> float:
    """How many independent rows would say as much as these groups do."""
    n = float(sizes.sum()) / design_effect(residuals, sizes, row_variance)
    return n if sizes.max() <= 1 else max(n / student_penalty(sizes, confidence), 1)


def student_penalty(sizes: np.ndarray, confidence: float) -> float:
    """By how much to divide an effective size for its being estimated from few groups."""
    level = 1 - tail_of(confidence)
    return float(stdtrit(freedom(sizes), level) / ndtri(level)) ** 2


def _lower_limit(hits: float, n: float, tail: float, exact: bool) -> float:
    if hits <= 0:
        return 0.0
    if exact:
        return float(betaincinv(hits, n - hits + 1, tail))
    z = ndtri(1 - tail)
    wilson = (hits + z**2 / 2 - z * np.sqrt(hits * (1 - hits / n) + z**2 / 4)) / (n + z**2)
    # Brown, Cai and DasGupta's Poisson limit, where Wilson's is known to be too high.
    return float(min(wilson, gammaincinv(hits, 2 * tail) / n) if hits < 3 + 1e-9 else wilson)
