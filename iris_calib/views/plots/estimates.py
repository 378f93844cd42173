"""Plots of estimates with confidence intervals. Each draws on `ax`, or on a new figure."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from iris_calib._utils.errors import InputError, nearest
from iris_calib.analysis.accuracy import Accuracy
from iris_calib.analysis.rates import Rates
from iris_calib.analysis.slices import BLANK
from iris_calib.stats.estimate import Estimate
from iris_calib.views import style

Figure = Literal["precision", "recall", "specificity", "f1", "auc"]
Measure = Literal["pass_rate", "mean_score", "corrected_pass_rate"]


def forest(
    accuracy: Accuracy,
    of: Figure = "precision",
    *,
    rules: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One figure of each rule, with its confidence interval.

    A hollow point is a rule judged against the overall label, for want of its own.

    Args:
        accuracy: What `ic.accuracy` returned.
        of: "precision", "recall", "specificity", "f1" or "auc".
        rules: The rules to show. By default all that ran on a labelled row.
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Example:
        >>> ic.plots.forest(ic.accuracy("dataset:support"), "recall").get_xlabel()
        'recall'
    """
    _require(of, get_args(Figure))
    names = [n for n, rule in accuracy.rules.items() if rule.judged] if rules is None else rules
    ax, key = style.axes(ax, (6, forest_height(len(names)))), {}
    for row, name in enumerate(names):
        _require(name, list(accuracy.rules))
        found, own = getattr(accuracy.rules[name], of), accuracy.rules[name].against != "label"
        if found.value is None:
            ax.text(0.5, row, "undefined", color=style.NEUTRAL, ha="center", va="center")
            continue
        ax.plot(
            [found.low, found.high],
            [row, row],
            color=style.ACCEPTED,
            lw=3,
            alpha=0.4,
            solid_capstyle="butt",
        )
        (key["own label" if own else "overall label"],) = ax.plot(
            found.value, row, "o", color=style.ACCEPTED, mfc=None if own else "none", ms=5.5
        )
    if key:
        style.legend(ax, dict(sorted(key.items())))
    ax.set_yticks(range(len(names)), [style.plain(name, 26) for name in names])
    ax.set(xlim=(-0.03, 1.03), ylim=(max(len(names), 1) - 0.4, -0.6), xticks=[0, 0.5, 1])
    optimistic = any(accuracy.rules[name].optimistic for name in names)
    ax.set_xlabel(f"{of}, optimistic" if optimistic else of)
    if of not in ("f1", "auc"):
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="x", color=style.NEUTRAL, alpha=0.25)
    ax.spines.left.set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def forest_height(rules: int) -> float:
    return 0.9 + 0.23 * rules


def trend(rates: Rates, of: Measure = "pass_rate", *, ax: Axes | None = None) -> Axes:
    """A result of `rates` by period, with a line per slice if it is also by a column.

    A dashed line marks the period in which a flagged decline began, and a dotted one a rise.

    Args:
        rates: What `ic.rates` returned, by "day", "week" or "month".
        of: "pass_rate", "mean_score" or "corrected_pass_rate".
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Example:
        >>> ic.plots.trend(ic.rates("dataset:support", by="week")).get_ylabel()
        'pass rate'
    """
    _require(of, get_args(Measure))
    if rates.period is None:
        raise InputError("A trend needs rates over time, such as ic.rates(runs, by='week').")
    ax, lines = style.axes(ax), {}
    for number, (name, series) in enumerate(rates.series().items()):
        colour = style.PALETTE[number % len(style.PALETTE)]
        dates = pd.to_datetime([date for date in series if date != BLANK])
        found: list[Estimate] = [getattr(r, of) for date, r in series.items() if date != BLANK]
        value, low, high = (
            np.array([(e.value, e.low, e.high) for e in found], float).reshape(-1, 3).T
        )
        ax.fill_between(dates, low, high, color=colour, alpha=0.16, linewidth=0)
        (lines[style.plain(name, 20)],) = ax.plot(dates, value, ".-", color=colour)
    if len(lines) == 1:
        lines = {}
    for change in rates.changes:
        name, dashes = ("rise", ":") if change.rose else ("decline", "--")
        lines[name] = ax.axvline(pd.Timestamp(change.since), color=style.ink(), ls=dashes, lw=1)
    if lines:
        style.legend(ax, lines)
    ax.set_xticks(*_date_ticks(rates))
    ax.set_ylabel(of.replace("_", " "))
    if of != "mean_score":
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y", color=style.NEUTRAL, alpha=0.25)
    return ax


def _date_ticks(rates: Rates) -> tuple[pd.DatetimeIndex, list[str]]:
    """At most five, each on a period's first day."""
    dates = pd.to_datetime(
        sorted({d for series in rates.series().values() for d in series} - {BLANK})
    )
    dates = dates[:: len(dates) // 5 + 1]
    return dates, list(dates.strftime("%b\n%Y" if rates.period == "month" else "%d %b\n%Y"))


def _require(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise InputError(f"There is no {name!r} to plot. {nearest(name, known)}")
