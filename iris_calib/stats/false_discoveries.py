"""Control of the false discovery rate, without the slow import of `scipy.stats`."""

import numpy as np
from numpy.typing import ArrayLike


def levels(tests: int, rate: float, *, dependent: bool = False) -> np.ndarray:
    """Benjamini and Hochberg's limits for rising p-values, or Yekutieli's for `dependent` tests."""
    ranks = np.arange(1, tests + 1)
    return rate * ranks / (tests * (np.sum(1 / ranks) if dependent else 1))


def discoveries(p_values: ArrayLike, rate: float, *, dependent: bool = False) -> np.ndarray:
    """Which tests are significant."""
    ordered = np.sort(p_values)
    within = ordered <= levels(len(ordered), rate, dependent=dependent)
    return np.asarray(p_values) <= ordered[within].max(initial=-1)
