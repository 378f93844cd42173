"""Running a scorecard's rules over a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Unpack

import numpy as np
import pandas as pd

from iris_calib.data import labelfile
from iris_calib.data.raw import BATCH_ROWS
from iris_calib.data.reading import Reading, read, read_batches
from iris_calib.data.table import Table, whole
from iris_calib.display import progress
from iris_calib.errors import InputError
from iris_calib.files import PathLike
from iris_calib.rules.batch import Batch
from iris_calib.rules.kind import Measured
from iris_calib.scoring import stored
from iris_calib.scoring.choosing import (
    as_scorecard,
    as_written,
    check_columns,
    column_rules,
    require_readable,
    scorecard_for,
    with_scores,
)
from iris_calib.scoring.hierarchy import Hierarchy
from iris_calib.scoring.measurements import Measurements
from iris_calib.scoring.rolling import gather, roll_up, wants_sessions, with_levels
from iris_calib.scoring.rule import Rule
from iris_calib.scoring.scorecard import Scorecard
from iris_calib.scoring.steps import Steps

if TYPE_CHECKING:
    from iris_calib.rules.judge_client import Judge

Data: TypeAlias = PathLike | pd.DataFrame | Table | Measurements


def measure(
    data: Data,
    scorecard: Scorecard | PathLike | None = None,
    *,
    scores: Sequence[str] | str = (),
    judge: "Judge | None" = None,
    **reading: Unpack[Reading],
) -> Measurements:
    """Run the rules over every row, once.

    A long table of sessions, or a scorecard with levels, gives a row per session: see `rollup`.

    Args:
        data: A DataFrame, a file, "dataset:NAME", or earlier measurements, in which case only
            the rules that they lack are run.
        scorecard: The rules to run. By default the built-in ones, or those already measured.
        scores: Columns to add as rules of weight 1. Patterns work: "*" is every numeric column
            that has no role.
        judge: Lets the scorecard's judge rules send rows to a language model.
        **reading: How to read the data, such as `columns={"output": "answer"}`.
    """
    return measure_as(data, scorecard, scores, reading, judge, sessions=False)


def measure_as(
    data: Data,
    scorecard: Scorecard | PathLike | None,
    scores: Sequence[str] | str,
    reading: Reading,
    judge: "Judge | None",
    *,
    sessions: bool,
) -> Measurements:
    """What `measure` and `rollup` do. They differ only in whether sessions are a must."""
    given = None if scorecard is None else as_scorecard(scorecard)
    if stored.holds_measurements(data):
        data = _with_saved_labels(stored.load(data), reading)  # type: ignore[arg-type]
        reading = reading | {"label_file": None}
    if isinstance(data, Measurements):
        if any(v is not None and (isinstance(v, pd.DataFrame) or v) for v in reading.values()):
            raise InputError("These rows are already read and measured: drop the reading options.")
        columns = data.steps.hierarchy.header if data.steps else data.table
        card = with_scores(given or data.scorecard, columns, scores, data.source)
        if data.lowest is None and (sessions or card.rolls_up):
            hierarchy = Hierarchy(Table(data.table, data.source))
            return _with_saved_labels(_sessions(hierarchy, card, judge, data), {})
        return _remeasure(data, card, judge)

    reading = reading | as_written(given, scores=scores)
    table = read(data, **reading)
    if not (sessions or wants_sessions(table.frame, given)):
        runs = run_rules(table, scorecard_for(table, given, scores), judge=judge)
        require_readable(table, runs.scorecard)
        return runs
    if "label_row" in table.frame:  # Labels given to spans in the workbench aren't a session's.
        table = whole(read_batches(data, **reading))
    hierarchy = Hierarchy(table)
    header = Table(hierarchy.header, table.source)
    if given is None and hierarchy.metrics and "output" not in table.frame:
        scores = scores or list(hierarchy.metrics)
        card = Scorecard(rules=column_rules({}, header.frame, scores, table.source))
    else:
        card = scorecard_for(header, given, scores)
    require_readable(header, card)
    return _with_saved_labels(_sessions(hierarchy, card, judge), reading)


def run_rules(
    table: Table,
    card: Scorecard,
    names: Iterable[str] | None = None,
    judge: "Judge | None" = None,
) -> Measurements:
    """Measure the named rules, or all, in batches whose derived texts fit in memory."""
    rules = {name: card.rules[name] for name in names or card.rules}
    if table.frame.index.empty:
        raise InputError(f"{table.source.name} has no rows to measure.")
    starts = range(0, len(table.frame), BATCH_ROWS)
    batches = (
        Batch(table.frame.iloc[start : start + BATCH_ROWS], table.source.name, judge=judge)
        for start in (progress(starts, desc="Measuring") if len(starts) > 1 else starts)
    )
    return collect(table, card, [measure_batch(batch, rules) for batch in batches])


def measure_batch(batch: Batch, rules: Mapping[str, Rule]) -> dict[str, Measured]:
    return {name: rule.measure(batch) for name, rule in rules.items()}


def collect(table: Table, card: Scorecard, batches: list[dict[str, Measured]]) -> Measurements:
    """Join the batches' results, in order, into the table's measurements."""
    names, index = list(batches[0]), table.frame.index

    def skips(name: str) -> pd.Categorical:
        codes, start = np.full(len(index), -1, np.int32), 0
        reasons: dict[str, int] = {}
        for batch in batches:
            for reason, rows in batch[name].skips.items():
                codes[start + rows] = reasons.setdefault(reason, len(reasons))
            start += len(batch[name].values)
        return pd.Categorical.from_codes(
            codes, pd.Index(list(reasons), dtype="str"), validate=False
        )

    reasons = pd.DataFrame({name: skips(name) for name in names}, index)
    values, failed = (matrix(batches, part, index) for part in ("values", "failed"))
    return Measurements(table.frame, values, reasons, failed, card, table.source)


def matrix(batches: list[dict[str, Measured]], part: str, index: pd.Index) -> pd.DataFrame:
    cells = np.hstack([[getattr(each, part) for each in batch.values()] for batch in batches])
    return pd.DataFrame(cells.T, index, list(batches[0]), copy=False)


def _with_saved_labels(runs: Measurements, reading: Reading) -> Measurements:
    table = labelfile.joined(
        Table(runs.table, runs.source),
        reading.get("label_file"),
        sessions=runs.lowest is not None,
        keys=lambda: runs.keys,
    )
    return runs._with(table=table.frame, source=table.source)


def _sessions(
    hierarchy: Hierarchy, card: Scorecard, judge: "Judge | None", rows: Measurements | None = None
) -> Measurements:
    """Roll a table up. `rows` are its measurements row by row, where it has some already."""
    check_columns(card.rules, hierarchy.header, hierarchy.where)

    def measure_rows(names: list[str]) -> Measurements:
        if rows is None:
            return run_rules(hierarchy.table, card, names, judge)
        return _remeasure(rows, card, judge)

    steps = gather(Steps(hierarchy, {}), card, measure_rows)
    return roll_up(steps, with_levels(card, steps), hierarchy.session_table())


def _roll_again(runs: Measurements, card: Scorecard, judge: "Judge | None") -> Measurements:
    if runs.steps is None:
        raise InputError(
            f"{runs.source.path} holds sessions without their spans, and they weren't rolled up "
            "by this scorecard's rules. Roll up the original data with this scorecard."
        )
    hierarchy = runs.steps.hierarchy
    check_columns(card.rules, hierarchy.header, hierarchy.where)

    def measure_rows(names: list[str]) -> Measurements:
        stored.require_texts(runs, {name: card.rules[name] for name in names})
        return run_rules(hierarchy.table, card, names, judge)

    return roll_up(gather(runs.steps, card, measure_rows), card, runs.table)


def _remeasure(runs: Measurements, card: Scorecard, judge: "Judge | None") -> Measurements:
    """The same rows under another scorecard, running only the rules that are new."""
    if card is runs.scorecard:
        return runs
    known = runs.scorecard.rules
    new = {n: r for n, r in card.rules.items() if n not in known or not r.measures_like(known[n])}
    if runs.lowest is not None and (
        new
        or any(
            rule.aggregate != known[name].aggregate or not rule.rolls_like(known[name])
            for name, rule in card.rules.items()
        )
    ):
        return _roll_again(runs, card, judge)
    if not new and list(known) == list(card.rules):
        return runs._with(scorecard=card)
    check_columns(new, runs.table, runs.source.name)
    stored.require_texts(runs, new)
    parts = {part: getattr(runs, part) for part in ("values", "skips", "failed")}
    if new:
        added = run_rules(Table(runs.table, runs.source), card, new, judge)
        for part, old in parts.items():
            kept = old.drop(columns=list(new), errors="ignore")
            parts[part] = pd.concat([kept, getattr(added, part)], axis=1)
    return runs._with(scorecard=card, **{n: part[list(card.rules)] for n, part in parts.items()})
