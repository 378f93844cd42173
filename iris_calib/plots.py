"""Plots of scores and rules. Each draws on `ax`, or on a new figure, and returns the axes."""

from iris_calib.views.plots.cuts import threshold
from iris_calib.views.plots.drift import drift
from iris_calib.views.plots.estimates import forest, trend
from iris_calib.views.plots.grades import grades
from iris_calib.views.plots.scores import distribution, overlap, precision_recall, roc, sweep
from iris_calib.views.plots.tradeoffs import cascade, review

__all__ = [
    "cascade",
    "distribution",
    "drift",
    "forest",
    "grades",
    "overlap",
    "precision_recall",
    "review",
    "roc",
    "sweep",
    "threshold",
    "trend",
]
