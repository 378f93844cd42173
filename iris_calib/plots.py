"""Plots of scores and rules. Each draws on `ax`, or on a new figure, and returns the axes."""

from iris_calib.views.plots import distribution, overlap, precision_recall, roc, sweep
from iris_calib.views.report_plots import forest, trend

__all__ = ["distribution", "forest", "overlap", "precision_recall", "roc", "sweep", "trend"]
