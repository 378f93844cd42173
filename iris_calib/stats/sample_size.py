"""How many rows make the confidence interval of a share narrow enough."""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil

from iris_calib.stats.binomial import binomial_limits
from iris_calib.stats.estimate import Estimate

MOST_LABELS = 10**9


def labels_until(
    enough: Callable[[float, float], bool], share: Estimate, labels: int, confidence: float
) -> int | None:
    """How many labels give limits that are `enough`, if `labels` of them gave this `share`."""
    if share.value is None:
        return None
    width = share.width + 1e-12
    worth = independent_rows(share.value, lambda low, high: high - low <= width, confidence)
    wanted = independent_rows(share.value, enough, confidence)
    return ceil(labels * wanted / worth) if wanted and worth else None


def independent_rows(
    rate: float, enough: Callable[[float, float], bool], level: float
) -> int | None:
    sizes = range(1, MOST_LABELS)
    place = bisect_left(sizes, True, key=lambda n: enough(*binomial_limits(rate, n, level)))
    return sizes[place] if place < len(sizes) else None
