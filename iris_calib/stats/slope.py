"""A least-squares line through clustered rows."""

import numpy as np
from scipy.special import stdtrit

from iris_calib.stats.binomial import tail_of
from iris_calib.stats.estimate import Estimate

FEWEST_GROUPS = 10


def rise(x: np.ndarray, y: np.ndarray, groups: np.ndarray, confidence: float) -> Estimate:
    """How far the line climbs from the lowest x to the highest. `groups` are whole numbers.

    The standard error is cluster-robust, with each group's residual inflated by its leverage.
    """
    x, y, groups = (cells[~np.isnan(y)] for cells in (x, y, groups))
    if len(np.unique(groups)) < FEWEST_GROUPS or not np.ptp(x):
        return Estimate.undefined("too few groups, or only one period", len(y))
    x = (x - x.mean()) / np.ptp(x)
    pull = x / (x @ x)
    slope = float(pull @ y) if np.ptp(y) else 0.0
    share = np.bincount(groups, pull * x)
    leverage = np.minimum(share + np.bincount(groups) / len(y), 0.99)
    error = np.linalg.norm(np.bincount(groups, pull * (y - y.mean() - slope * x)) / (1 - leverage))
    # A few groups far out in time carry the slope, and leave few degrees of freedom.
    margin = float(stdtrit(max(1 / (share @ share) - 1, 1), 1 - tail_of(confidence)) * error)
    return Estimate(slope, slope - margin, slope + margin, len(y), unit="change")
