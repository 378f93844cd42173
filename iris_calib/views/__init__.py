"""Plots, the report and the workbench: they draw results and compute none."""
