"""Rolling steps up to a number per session and rule, which a scorecard then judges as usual."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.table import Table
from iris_calib.data.unknown import NOT_APPLICABLE
from iris_calib.scorecard.measurements import MATRICES, Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.sessions.hierarchy import LEVELS, Hierarchy, long_columns
from iris_calib.sessions.steps import Metric, Steps

# The rows of the steps that failed, the sessions that failed besides, and each session's reason.
Skipped = tuple[np.ndarray, np.ndarray, pd.Categorical]


def is_for_sessions(card: Scorecard, columns: Collection[str]) -> bool:
    """Whether the scorecard has levels, or was tuned on sessions and these rows name theirs."""
    return card.rolls_up or (card.data.sessions and "session" in columns)


def wants_sessions(table: Table, card: Scorecard | None) -> bool:
    """Whether the table's shape or the scorecard says that the rows are to be rolled up."""
    if table.source.turns or (card and is_for_sessions(card, table.frame)):
        return True
    if not (long := long_columns(table.frame)):
        return False
    # A rule that reads the `metric` or `value` column itself takes the table row by row.
    return card is None or not any(rule.column in long for rule in card.rules.values())


def roll_up(steps: Steps, card: Scorecard) -> Measurements:
    """The measurements of all the sessions."""
    table = steps.hierarchy.session_table()
    source = replace(steps.hierarchy.table.source, judge_models=steps.judge_models)
    matrices = _matrices(steps, card, table.index)
    return Measurements(table=table, scorecard=card, source=source, steps=steps, **matrices)


def with_steps(runs: Measurements, steps: Steps, card: Scorecard) -> Measurements:
    """The same sessions, with their labels, rolled up from other values or by other rules."""
    source = replace(runs.source, judge_models=steps.judge_models)
    matrices = _matrices(steps, card, runs.table.index)
    return replace(runs, scorecard=card, source=source, steps=steps, **matrices)


def with_levels(card: Scorecard, steps: Steps) -> Scorecard:
    """The scorecard with the levels found, so that once saved it asks for sessions by itself."""
    if card.rolls_up or steps.hierarchy.long:
        return card
    rules = {n: r.replace(level=LEVELS[steps.metrics[n].level]) for n, r in card.rules.items()}
    return card.replace(rules=rules)


def _matrices(steps: Steps, card: Scorecard, sessions: pd.Index) -> dict[str, Any]:
    """Each of the measurements' matrices, for the sessions with these numbers."""
    columns = {
        name: _aggregate(steps.hierarchy, steps.metrics[name], rule.aggregate)
        for name, rule in card.rules.items()
    }
    return {
        part: pd.DataFrame({name: column[part] for name, column in columns.items()})
        .take(sessions)
        .set_axis(sessions)
        for part in MATRICES
    }


def _aggregate(hierarchy: Hierarchy, metric: Metric, how: str) -> dict[str, object]:
    count, session = len(hierarchy.sessions), hierarchy.session[metric.rows]
    # A session's rows are mostly together, and a stretch is far quicker to reduce than its rows.
    starts = np.flatnonzero(np.append(len(session) > 0, session[1:] != session[:-1]))
    sizes = np.bincount(session[starts], np.diff(starts, append=len(session)), count)
    session = session[starts]
    sums = np.bincount(session, np.add.reduceat(metric.values, starts), count)
    lowest, highest = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(lowest, session, np.minimum.reduceat(metric.values, starts))
    np.maximum.at(highest, session, np.maximum.reduceat(metric.values, starts))
    empty = sizes == 0
    lowest[empty] = highest[empty] = np.nan
    # Clipped, so that the mean of equal values is that value to the last digit.
    mean = (sums / sizes.clip(1)).clip(lowest, highest)

    skipped = _skipped_column if metric.skips is None else _skipped_rule
    failures, failed, skips = skipped(hierarchy, metric, empty)
    failed[hierarchy.session[failures]] = True
    gaps = np.zeros(count)
    if len(failures):
        steps = np.unique(hierarchy.key(metric.level)[failures], return_index=True)[1]
        gaps += np.bincount(hierarchy.session[failures[steps]], minlength=count)
    values = {"mean": mean, "minimum": lowest, "maximum": highest}[how]
    return {
        "values": values,
        "skips": skips,
        "failed": failed,
        "lowest": lowest,
        "highest": highest,
        "gaps": gaps / (gaps + sizes).clip(1),
    }


def _skipped_column(hierarchy: Hierarchy, metric: Metric, empty: np.ndarray) -> Skipped:
    """A step has failed if the file says so, or if a long table lists its metric with no value.

    In a wide table, a blank beside other steps' values only means that the metric doesn't apply.
    """
    causes: dict[str, Any] = hierarchy.unknown.get(metric.rule.column or "", {}) | metric.causes
    failures, codes = metric.failures, empty - 1
    if exempt := causes.pop(NOT_APPLICABLE, None):
        failures = np.setdiff1d(failures, exempt)
        idle = np.setdiff1d(hierarchy.session[exempt], hierarchy.session[failures])
        codes[idle[empty[idle]]] = 1
    if metric.rule.column in hierarchy.metrics:
        codes[hierarchy.session[failures]] = 0
    for code, rows in enumerate(causes.values(), 2):
        failures = np.union1d(failures, rows)
        codes[hierarchy.session[rows]] = code
    skips = pd.Categorical.from_codes(codes, ["blank", NOT_APPLICABLE, *causes])
    return failures, codes == 0, skips


def _skipped_rule(hierarchy: Hierarchy, metric: Metric, empty: np.ndarray) -> Skipped:
    """The reason of a step that failed comes first, and stands beside the others' values."""
    given = pd.Series(metric.skips, dtype="str").dropna()
    ranks, reasons = pd.factorize(given.array, sort=True)
    ranks += len(reasons) * ~np.isin(given.index, metric.failures)
    first = np.full(len(empty), 2 * len(reasons))
    np.minimum.at(first, hierarchy.session[given.index], ranks)
    ranked = pd.array([*reasons, *reasons, f"no {LEVELS[metric.level]}"], "str")
    skips = ranked.take(np.where(empty | (first < len(reasons)), first, -1), allow_fill=True)
    return metric.failures, np.zeros(len(empty), bool), pd.Categorical(skips)
