"""Intervals for shares, means and paired differences. docs/intervals.md gives the methods.

`groups` holds a small integer code per row, from `pd.factorize`, or is None for independent rows.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from iris_calib.errors import InputError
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
    tail = tail_of(confidence)
    hits, sizes = hits[sizes > 0], sizes[sizes > 0]
    if not (rows := int(sizes.sum())):
        return Estimate.undefined(if_empty)
    share = float(hits.sum() / rows)
    n = effective_size(hits - share * sizes, sizes, share * (1 - share), confidence)
    low, short = (_lower_limit(p * n, n, tail, exact) for p in (share, 1 - share))
    return Estimate(share, low, 1 - short, rows)


def mean(
    values: ArrayLike,
    groups: Groups = None,
    confidence: float = 0.95,
    *,
    bounds: tuple[float, float] = (0, 1),
    if_empty: str = "there are no rows",
) -> Estimate:
    """The mean of the values that aren't NaN, which can lie anywhere within `bounds`."""
    tail, values = tail_of(confidence), np.asarray(values, float)
    known = ~np.isnan(values)
    if not known.any():
        return Estimate.undefined(if_empty)
    sums, sizes = totals(values[known], subset(groups, known))
    bounds = min(bounds[0], values[known].min()), max(bounds[1], values[known].max())

    def limit(bound: float, side: int) -> float:
        # One imagined row at the bound stands for the rare extreme that a sample easily misses.
        weight = typical_size(sizes) ** 0.5
        more, rows = np.append(sums, weight * bound), np.append(sizes, weight)
        centre = more.sum() / rows.sum()
        error = np.sqrt(scatter(more - centre * rows, rows)) / rows.sum()
        return float(np.clip(centre + side * stdtrit(freedom(sizes), 1 - tail) * error, *bounds))

    value = float(sums.sum() / sizes.sum())
    return Estimate(
        value, limit(bounds[0], -1), limit(bounds[1], 1), int(known.sum()), unit="number"
    )


def difference(
    a: ArrayLike, b: ArrayLike, groups: Groups = None, confidence: float = 0.95
) -> Estimate:
    """The mean of a − b over the rows that have both. Each is a yes or no, or from 0 to 1."""
    a, b = np.asarray(a), np.asarray(b)
    change = mean(a.astype(float) - b.astype(float), groups, confidence, bounds=(-1, 1))
    return replace(change, unit="points" if a.dtype == bool else "change")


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


def typical_size(sizes: np.ndarray) -> float:
    """The size of the group that the average row is in."""
    return float(sizes @ sizes / sizes.sum())


def freedom(sizes: np.ndarray) -> float:
    """Degrees of freedom: a few large groups among small ones count as few."""
    return max(sizes.sum() / typical_size(sizes) - 1, 1)


def scatter(residuals: np.ndarray, sizes: np.ndarray) -> float:
    """The variance of a total, from its groups' residuals, each corrected for its leverage."""
    return float((residuals**2 / np.maximum(1 - sizes / sizes.sum(), 1e-9)).sum())


def effective_size(
    residuals: np.ndarray, sizes: np.ndarray, row_variance: float, confidence: float
) -> float:
    """How many independent rows would say as much as these groups do."""
    rows, worst = float(sizes.sum()), typical_size(sizes)
    if worst == 1 or len(sizes) == 1:
        return rows / worst
    # Few events can't show how alike a group's rows are, so start from their being copies.
    effect = (scatter(residuals, sizes) + worst) / (rows * row_variance + 1)
    level = 1 - tail_of(confidence)
    doubt = (ndtri(level) / stdtrit(freedom(sizes), level)) ** 2
    return float(max(rows / np.clip(effect, 1, worst) * doubt, 1))


def _lower_limit(hits: float, n: float, tail: float, exact: bool) -> float:
    if hits <= 0:
        return 0.0
    if exact:
        return float(betaincinv(hits, n - hits + 1, tail))
    z = ndtri(1 - tail)
    wilson = (hits + z**2 / 2 - z * np.sqrt(hits * (1 - hits / n) + z**2 / 4)) / (n + z**2)
    # Brown, Cai and DasGupta's Poisson limit, where Wilson's is known to be too high.
    return float(min(wilson, gammaincinv(hits, 2 * tail) / n) if hits < 3 + 1e-9 else wilson)
