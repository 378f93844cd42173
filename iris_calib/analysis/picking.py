"""Which rows are most worth a person's time. Labels picked like this are no fair sample."""

import numpy as np

from iris_calib.scorecard.verdict import Scores


def certainty(scores: Scores) -> np.ndarray:
    """How far each score lies from the threshold. A veto is as certain as a verdict gets."""
    distance = np.abs(scores.score - scores.scorecard.threshold)
    return np.where(scores.blocked | scores.undecided, 1, distance)


def informative(scores: Scores, rows: np.ndarray) -> np.ndarray:
    """These positions, with the closest calls first. Ties keep their order."""
    return rows[np.argsort(certainty(scores)[rows], kind="stable")]


def mislabelled(scores: Scores, rows: np.ndarray) -> np.ndarray:
    """Those of these positions where the verdict contradicts the label, the surest first."""
    labels = scores.runs.labels.to_numpy(float, na_value=np.nan)
    disputed = (labels == ~scores.passed) & ~scores.undecided
    return informative(scores, rows[disputed[rows]])[::-1]
