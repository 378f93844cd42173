"""Agreement among any number of raters."""

from dataclasses import replace

import numpy as np

from iris_calib.stats.confusion import Confusion
from iris_calib.stats.design import Weights
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.weighted import WeightedRows
from iris_calib.stats.weighted_cells import WeightedCells


def alpha(
    yes: np.ndarray, no: np.ndarray, groups: np.ndarray, confidence: float, weights: Weights = None
) -> Estimate:
    """Krippendorff's alpha from each row's votes, of which there are at least two."""
    # Half the coincidence matrix, so that a row with two raters counts once.
    pairs = np.array([yes * (yes - 1), yes * no, yes * no, no * (no - 1)]) / (yes + no - 1) / 2
    cells = np.array([np.bincount(groups, cell) for cell in pairs])
    rows = WeightedRows.of(weights, groups, confidence)
    weighted = WeightedCells(rows, pairs) if rows else None
    pi = Confusion(cells, confidence, weighted=weighted).scotts_pi("every vote is the same")
    shrink = 1 - 1 / max(int((yes + no).sum()), 1)
    return replace(pi.mapped(lambda value: 1 - (1 - value) * shrink), n=len(yes))
