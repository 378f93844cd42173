"""Running a scorecard's rules over a table."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Unpack

import numpy as np
import pandas as pd

from iris_calib.data.reading import Reading, read
from iris_calib.data.table import Table, has_role, holds_labels
from iris_calib.display import listed, progress
from iris_calib.errors import InputError, nearest
from iris_calib.files import PathLike
from iris_calib.rules.batch import Batch
from iris_calib.rules.kind import Measured
from iris_calib.scoring import stored
from iris_calib.scoring.measurements import Measurements
from iris_calib.scoring.rule import Rule
from iris_calib.scoring.scorecard import Scorecard

Data = PathLike | pd.DataFrame | Table | Measurements
BATCH_ROWS = 20_000


def measure(
    data: Data,
    scorecard: Scorecard | PathLike | None = None,
    *,
    scores: Sequence[str] | str = (),
    **reading: Unpack[Reading],
) -> Measurements:
    """Run the rules over every row, once.

    Args:
        data: A DataFrame, a file, "dataset:NAME", or earlier measurements, in which case only
            the rules that they lack are run.
        scorecard: The rules to run. By default the built-in ones, or those already measured.
        scores: Columns to add as rules of weight 1. Patterns work: "*" is every numeric column
            that has no role.
        **reading: How to read the data, such as `columns={"output": "answer"}`.
    """
    if scorecard is not None and not isinstance(scorecard, Scorecard):
        scorecard = Scorecard.load(scorecard)
    if stored.holds_measurements(data):
        data = stored.load(data)  # type: ignore[arg-type]
    if isinstance(data, Measurements):
        if any(reading.values()):
            raise InputError("These rows are already read and measured: drop the reading options.")
        card = with_scores(scorecard or data.scorecard, data.table, scores, data.source.name)
        return _remeasure(data, card)
    table = read(data, **reading)
    runs = run_rules(table, scorecard_for(table, scorecard, scores))
    require_values(runs)
    return runs


def scorecard_for(table: Table, given: Scorecard | None, scores: Sequence[str] | str) -> Scorecard:
    """The scorecard that a user's arguments stand for, checked against the table's columns."""
    if given is None and not scores:
        scores = table.source.scores
    card = with_scores(given or Scorecard.default(), table.frame, scores, table.source.name)
    _check_columns(card.rules, table.frame, table.source.name)
    return card


def with_scores(
    card: Scorecard, frame: pd.DataFrame, patterns: Sequence[str] | str, source: str
) -> Scorecard:
    if not patterns:
        return card
    numeric = [c for c in frame if not has_role(c) and pd.api.types.is_numeric_dtype(frame[c])]
    rules: dict[str, object] = dict(card.rules)
    taken = {rule.column for rule in card.rules.values()}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        columns = [pattern] if pattern in frame else [c for c in numeric if fnmatchcase(c, pattern)]
        if not columns:
            raise InputError(
                f"{source} has no score column {pattern!r}. {nearest(pattern, numeric or frame)}"
            )
        for column in columns:
            if column not in taken:
                name = f"column.{column}" if column in card.rules else column
                rules[name] = {"kind": "column", "column": column}
    return card.replace(rules=rules)


def run_rules(table: Table, card: Scorecard, names: Iterable[str] | None = None) -> Measurements:
    """Measure the named rules, or all, in batches whose derived texts fit in memory."""
    rules = {name: card.rules[name] for name in names or card.rules}
    starts = range(0, len(table.frame), BATCH_ROWS)
    batches = (
        Batch(table.frame.iloc[start : start + BATCH_ROWS], table.source.name)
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
    if "output" not in runs.table and not any(r.column for r in runs.scorecard.rules.values()):
        raise InputError(
            f"{runs.source.name} has nothing to measure among {listed(list(runs.table), 12)}. "
            "Name the answers with --column output=NAME, or a score with --score NAME "
            "(in Python: columns= and scores=)."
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


def _remeasure(runs: Measurements, card: Scorecard) -> Measurements:
    """The same rows under another scorecard, running only the rules that are new."""
    if card is runs.scorecard:
        return runs
    known = runs.scorecard.rules
    new = {n: r for n, r in card.rules.items() if n not in known or not r.measures_like(known[n])}
    if not new and list(known) == list(card.rules):
        return runs._with(scorecard=card)
    _check_columns(new, runs.table, runs.source.name)
    stored.require_texts(runs, new)
    parts = {part: getattr(runs, part) for part in ("values", "skips", "failed")}
    if new:
        added = run_rules(Table(runs.table, runs.source), card, new)
        for part, old in parts.items():
            kept = old.drop(columns=list(new), errors="ignore")
            parts[part] = pd.concat([kept, getattr(added, part)], axis=1)
    return runs._with(scorecard=card, **{n: part[list(card.rules)] for n, part in parts.items()})


@lru_cache
def _categories(reasons: tuple[str, ...]) -> pd.CategoricalDtype:
    """Cached because building these is much of the time that one `evaluate` takes."""
    return pd.CategoricalDtype(pd.Index(reasons, dtype="str"))
