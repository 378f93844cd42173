"""The area under the ROC curve, with its confidence interval."""

import numpy as np
import pandas as pd

from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import limits_within


def auc(
    values: np.ndarray, high: np.ndarray, groups: np.ndarray, confidence: float, if_undefined: str
) -> Estimate:
    """The chance that a `high` row has a larger value than another. Ties count half."""
    highs, lows = int(high.sum()), int((~high).sum())
    if not highs or not lows:
        return Estimate.undefined(if_undefined, len(values))
    # DeLong's placements: the share of the other kind that each row is rightly ordered with.
    ranks = pd.Series(values)
    beaten = (ranks.rank() - ranks.groupby(high).rank()).to_numpy()
    placements = np.where(high, beaten / lows, 1 - beaten / highs)
    value = float(placements[high].mean())
    # The rarer kind sets the precision, so sizes are counted in its rows.
    rare = high if highs < lows else ~high
    errors = (placements - value) * rare.sum() / np.where(high, highs, lows)
    residuals, sizes = np.bincount(groups, errors), np.bincount(groups, rare)
    limits = limits_within(
        (0, 1), value, residuals, sizes, errors @ errors / rare.sum(), confidence
    )
    return Estimate(value, *limits, len(values), unit="number")
