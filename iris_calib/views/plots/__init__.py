"""Plots of scores, rules and estimates."""
