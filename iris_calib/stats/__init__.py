"""Intervals, accuracy, raters and rates."""
