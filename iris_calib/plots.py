"""Plots of scores and rules. Each draws on `ax`, or on a new figure, and returns the axes."""

from iris_calib.views.plots import distribution, overlap, precision_recall, roc, sweep

__all__ = ["distribution", "overlap", "precision_recall", "roc", "sweep"]
