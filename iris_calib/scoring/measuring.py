"""Running a scorecard's rules over a table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from iris_calib.data.reading import Reading, read
from iris_calib.data.table import Source, Table, has_role, holds_labels
from iris_calib.display import listed, progress
from iris_calib.errors import InputError, nearest, warn
from iris_calib.files import PathLike
from iris_calib.rules.batch import Batch
from iris_calib.rules.kind import Measured
from iris_calib.scoring import stored
from iris_calib.scoring.hierarchy import Hierarchy
from iris_calib.scoring.measurements import Measurements
from iris_calib.scoring.rolling import gather, roll_up, wants_sessions, with_levels
from iris_calib.scoring.rule import Rule
from iris_calib.scoring.scorecard import Scorecard
from iris_calib.scoring.steps import Steps

if TYPE_CHECKING:
    from iris_calib.rules.judge_client import Judge

Data: TypeAlias = PathLike | pd.DataFrame | Table | Measurements
BATCH_ROWS = 20_000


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
        data = stored.load(data)  # type: ignore[arg-type]
    if isinstance(data, Measurements):
        if any(reading.values()):
            raise InputError("These rows are already read and measured: drop the reading options.")
        columns = data.steps.hierarchy.header if data.steps else data.table
        card = with_scores(given or data.scorecard, columns, scores, data.source)
        if data.lowest is None and (sessions or card.rolls_up):
            return _sessions(Hierarchy(Table(data.table, data.source)), card, judge, data)
        return _remeasure(data, card, judge)

    table = read(data, **reading | as_written(given))
    if not (sessions or wants_sessions(table.frame, given)):
        runs = run_rules(table, scorecard_for(table, given, scores), judge=judge)
        require_values(runs)
        return runs
    hierarchy = Hierarchy(table)
    header = Table(hierarchy.header, table.source)
    if given is None and hierarchy.metrics and "output" not in table.frame:
        scores = scores or list(hierarchy.metrics)
        card = Scorecard(rules=_column_rules({}, header.frame, scores, table.source))
    else:
        card = scorecard_for(header, given, scores)
    _require_something(header, card)
    return _sessions(hierarchy, card, judge)


def as_scorecard(given: Scorecard | PathLike) -> Scorecard:
    if not isinstance(given, Scorecard | str | os.PathLike):
        raise InputError(f"Give a Scorecard or its file's path, not a {type(given).__name__}.")
    return given if isinstance(given, Scorecard) else Scorecard.load(given)


def as_written(*cards: Scorecard | None) -> Reading:
    """The reading option that leaves "72%" for a rule's scale to tell from 0.72."""
    names = [
        r.column for card in cards if card for r in card.rules.values() if r.scale and r.column
    ]
    return Reading(as_written=names) if names else {}


def scorecard_for(table: Table, given: Scorecard | None, scores: Sequence[str] | str) -> Scorecard:
    """The scorecard that a user's arguments stand for, checked against the table's columns."""
    card = given or with_scores(Scorecard.default(), table.frame, table.source.scores, table.source)
    card = with_scores(card, table.frame, scores, table.source)
    _check_columns(card.rules, table.frame, table.source.name)
    return card


def with_scores(
    card: Scorecard, frame: pd.DataFrame, patterns: Sequence[str] | str, source: Source
) -> Scorecard:
    added = _column_rules(card.rules, frame, patterns, source) if len(patterns) else {}
    return card.replace(rules=card.rules | added) if added else card


def _column_rules(
    known: Mapping[str, Rule], frame: pd.DataFrame, patterns: Sequence[str] | str, source: Source
) -> dict[str, Any]:
    numeric = [c for c in frame if not has_role(c) and pd.api.types.is_numeric_dtype(frame[c])]
    taken, marks = {rule.column for rule in known.values()}, dict(source.thresholds)
    rules: dict[str, Any] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        columns = [pattern] if pattern in frame else [c for c in numeric if fnmatchcase(c, pattern)]
        if not columns:
            raise InputError(
                f"{source.name} has no score column {pattern!r}. "
                + nearest(pattern, numeric or frame)
            )
        for column in columns:
            if column not in taken:
                rule = {"kind": "column", "column": column}
                mark = {"threshold": marks[column]} if column in marks else {}
                rules[f"column.{column}" if column in known else column] = rule | mark
    return rules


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
        Batch(
            table.frame.iloc[start : start + BATCH_ROWS],
            table.source.name,
            **{"judge": judge} if judge else {},
        )
        for start in (progress(starts, desc="Measuring") if len(starts) > 1 else starts)
    )
    return collect(table, card, [measure_batch(batch, rules) for batch in batches])


def measure_batch(batch: Batch, rules: Mapping[str, Rule]) -> dict[str, Measured]:
    return {name: rule.measure(batch) for name, rule in rules.items()}


def collect(table: Table, card: Scorecard, batches: list[dict[str, Measured]]) -> Measurements:
    """Join the batches' results, in order, into the table's measurements."""
    names, index = list(batches[0]), table.frame.index

    def matrix(part: str) -> pd.DataFrame:
        cells = np.hstack([[getattr(batch[name], part) for name in names] for batch in batches])
        return pd.DataFrame(cells.T, index, names, copy=False)

    def skips(name: str) -> pd.Categorical:
        codes, start = np.full(len(index), -1, np.int32), 0
        reasons: dict[str, int] = {}
        for batch in batches:
            for reason, rows in batch[name].skips.items():
                codes[start + rows] = reasons.setdefault(reason, len(reasons))
            start += len(batch[name].values)
        return pd.Categorical.from_codes(codes, dtype=_categories(tuple(reasons)), validate=False)

    reasons = pd.DataFrame({name: skips(name) for name in names}, index)
    return Measurements(
        table.frame, matrix("values"), reasons, matrix("failed"), card, table.source
    )


def require_values(runs: Measurements) -> None:
    """Refuse a table in which no rule has anything to read."""
    _require_something(Table(runs.table, runs.source), runs.scorecard)


def _require_something(table: Table, card: Scorecard) -> None:
    if "output" in table.frame:
        return
    if not any(rule.definition.needs is None for rule in card.rules.values()):
        raise InputError(
            f"{table.source.name} has nothing to measure among {listed(list(table.frame), 12)}. "
            "Name the answers with --column output=NAME, or a score with --score NAME "
            "(in Python: columns= and scores=)."
        )
    # A table of scores alone is usual. One with a request has probably lost its answer.
    unchecked = [n for n, r in card.rules.items() if r.critical and r.definition.needs is not None]
    if unchecked and "input" in table.frame:
        warn(
            f"{table.source.name} has no output, so the critical rules {listed(unchecked)} check "
            "nothing. Name the answers with --column output=NAME (in Python, columns=)."
        )


def _check_columns(rules: Mapping[str, Rule], frame: pd.DataFrame, source: str) -> None:
    for name, rule in rules.items():
        if rule.column is None:
            continue
        if holds_labels(rule.column):
            raise InputError(f"{rule.column!r} holds labels, so it can't be a rule as well.")
        if rule.column not in frame and (rule.weight or rule.critical):
            known = [*Scorecard.default().rules, *frame] if name == rule.column else frame
            raise InputError(
                f"The rule {name!r} needs a column {rule.column!r}, which {source} lacks. "
                + nearest(rule.column, (other for other in known if other != rule.column))
            )


def _sessions(
    hierarchy: Hierarchy, card: Scorecard, judge: "Judge | None", rows: Measurements | None = None
) -> Measurements:
    """Roll a table up. `rows` are its measurements row by row, where it has some already."""
    _check_columns(card.rules, hierarchy.header, hierarchy.where)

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
    _check_columns(card.rules, hierarchy.header, hierarchy.where)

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
    _check_columns(new, runs.table, runs.source.name)
    stored.require_texts(runs, new)
    parts = {part: getattr(runs, part) for part in ("values", "skips", "failed")}
    if new:
        added = run_rules(Table(runs.table, runs.source), card, new, judge)
        for part, old in parts.items():
            kept = old.drop(columns=list(new), errors="ignore")
            parts[part] = pd.concat([kept, getattr(added, part)], axis=1)
    return runs._with(scorecard=card, **{n: part[list(card.rules)] for n, part in parts.items()})


@lru_cache
def _categories(reasons: tuple[str, ...]) -> pd.CategoricalDtype:
    """Cached because building these is much of the time that one `evaluate` takes."""
    return pd.CategoricalDtype(pd.Index(reasons, dtype="str"))
