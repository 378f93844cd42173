"""Running rules over a table's rows, or over the steps of its sessions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib._utils.display import counted, progress
from iris_calib._utils.errors import InputError, warn
from iris_calib.data.raw import BATCH_ROWS
from iris_calib.data.table import SIDE, TEXTS, Table
from iris_calib.rules.batch import NOTHING_COSTLY, Allowed, Batch
from iris_calib.rules.judge.shown import refuse_raters_columns
from iris_calib.rules.kind import Absent, Measured
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.unsure import NOT_DEFERRED
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.needed_columns import check_columns, is_idle_default, require_texts
from iris_calib.sessions.aggregation import roll_up, with_levels, with_steps
from iris_calib.sessions.hierarchy import LEVELS, Hierarchy
from iris_calib.sessions.joining import join_steps
from iris_calib.sessions.steps import (
    Steps,
    column_metric,
    joined_metric,
    measured_metric,
    warn_of_unread,
)

# The words of a batch take about 20 times the memory of its texts.
TEXT_BYTES = 2**21
# A row's first bytes don't count towards that, so that short rows still fill whole batches.
FREE_BYTES = 400


def run_rules(
    table: Table,
    card: Scorecard,
    names: Iterable[str] | None = None,
    allowed: Allowed = NOTHING_COSTLY,
    *,
    quiet: bool = False,
) -> Measurements:
    """Measure the named rules, or all, in batches whose derived texts fit in memory.

    A costly deferred rule waits for all the others. Among `names`, it is left for `consult`.
    """
    late = costly_deferred(card)
    every = card.rules_to_run
    rules = {name: every[name] for name in names or every}
    if table.frame.index.empty:
        raise InputError(f"{table.source.name} has no rows to measure.")
    require_texts(table.source, rules)
    for rule in rules.values():
        if rule.is_judge and allowed.judge:
            refuse_raters_columns(table.frame, rule.reads)
    parts = _batch_slices(table.frame)
    # Even a disabled bar takes a lock, which a stopped worker would leave behind.
    if len(parts) > 1 and not quiet:
        parts = progress(parts, desc="Measuring")
    batches = (Batch(table.frame.iloc[part], table.source.name, allowed) for part in parts)
    runs = _collect(table, card, [measure_batch(batch, rules, late) for batch in batches])
    if late and names is None:
        return consult(runs, late, _needed(runs, late), allowed, quiet=quiet)
    return runs


def costly_deferred(card: Scorecard) -> str | None:
    """The deferred rule, if it is costly. A free one is simply measured on every row."""
    name = card.cascade.rule if card.cascade else None
    return name if name and card.rules[name].definition.costly else None


def _needed(runs: Measurements, name: str) -> np.ndarray:
    """The rows to consult a rule on. A fitted rule's out-of-fold values may defer further ones."""
    scores = Scores(runs)
    return scores.asked(name) | scores.out_of_fold().asked(name)


def consult(
    runs: Measurements, name: str, rows: np.ndarray, allowed: Allowed, *, quiet: bool = False
) -> Measurements:
    """Run a rule on those of these rows where it was left out as not deferred."""
    rows = rows & runs.skipped_for(name, [NOT_DEFERRED])
    if not rows.any():
        return runs
    card = runs.scorecard
    table = Table(runs.table[rows], runs.source)
    found = run_rules(table, card.replace(cascade=None), [name], allowed, quiet=quiet)
    return runs.with_measured(name, rows, found)


def refuse_deferring_sessions(card: Scorecard) -> None:
    if name := costly_deferred(card):
        raise InputError(
            f"The rule {name!r} runs on each step, so it can't be deferred for whole sessions. "
            "Defer a column of its scores, or score single rows."
        )


def _batch_slices(frame: pd.DataFrame) -> list[slice]:
    """Stretches of rows that are limited in number and, where texts are long, in bytes."""
    sizes = np.zeros(len(frame), np.int64)
    for name in filter(frame.__contains__, TEXTS):
        cells = pa.array(frame[name])
        cells = pc.binary_join(cells, "") if name == "expected" else cells
        sizes += np.asarray(pc.binary_length(cells).fill_null(0))
    ends, parts, start = (sizes - FREE_BYTES).clip(0).cumsum(), [], 0
    while start < len(frame):
        fitting = int(ends.searchsorted(ends[start] + TEXT_BYTES, "right"))
        stop = min(fitting, start + BATCH_ROWS)
        if SIDE in frame:
            stop += stop % 2  # A pair's two outputs stay together.
        parts.append(slice(start, stop))
        start = stop
    return parts


def measure_batch(
    batch: Batch, rules: Mapping[str, Rule], late: str | None = None
) -> dict[str, Measured]:
    """Each rule's results. The deferred rule `late` is skipped until others show it is needed."""
    return {
        name: Measured.skipped(len(batch), NOT_DEFERRED) if name == late else rule.measure(batch)
        for name, rule in rules.items()
    }


def _collect(table: Table, card: Scorecard, batches: list[dict[str, Measured]]) -> Measurements:
    """Join the batches' results, in order, into the table's measurements."""
    names, index = list(batches[0]), table.frame.index

    def skips(name: str) -> pd.Categorical:
        codes, start = np.full(len(index), -1, np.int32), 0
        reasons: dict[str, int] = {}
        for batch in batches:
            for reason, rows in batch[name].skips.items():
                codes[start + rows] = reasons.setdefault(reason, len(reasons))
            start += len(batch[name].values)
        return pd.Categorical.from_codes(codes, dtype=_one_of(tuple(reasons)), validate=False)

    def matrix(part: str) -> pd.DataFrame:
        cells = np.hstack([[getattr(each, part) for each in batch.values()] for batch in batches])
        return pd.DataFrame(cells.T, index, names, copy=False)

    reasons = pd.DataFrame({name: skips(name) for name in names}, index)
    models = {(name, model) for batch in batches for name in names for model in batch[name].models}
    models |= {pair for pair in table.source.judge_models if pair[0] not in names}
    source = replace(table.source, judge_models=tuple(sorted(models)))
    replies = {
        name: _replies([batch[name] for batch in batches], index)
        for name in names
        if card.rules[name].is_judge
    }
    values, failed = matrix("values"), matrix("failed")
    return Measurements(table.frame, values, reasons, failed, card, source, replies=replies)


@lru_cache
def _one_of(reasons: tuple[str, ...]) -> pd.CategoricalDtype:
    """Most rules skip for the same few reasons, or for none."""
    return pd.CategoricalDtype(pd.Index(reasons, dtype="str"))


def _replies(batches: list[Measured], index: pd.Index) -> pd.DataFrame:
    """A judge's reasons and draws. They are kept since it isn't asked again just to show a row."""
    rows = [
        (each.notes.get(row), each.draws.get(row))
        for each in batches
        for row in range(len(each.values))
    ]
    replies = pd.DataFrame(rows, index, ["reason", "draws"]).astype({"reason": "str"})
    return replies[~index.duplicated()]


def run_on_sessions(
    hierarchy: Hierarchy, card: Scorecard, allowed: Allowed, by_row: Measurements | None = None
) -> Measurements:
    """Measure a table's steps and roll them up. `by_row` are its rows' earlier measurements."""
    steps = _run_on_steps(Steps(hierarchy, {}), card, allowed, by_row)
    return roll_up(steps, with_levels(card, steps))


def _run_on_steps(
    steps: Steps, card: Scorecard, allowed: Allowed, by_row: Measurements | None = None
) -> Steps:
    """The steps with a metric for each of the scorecard's rules, running only those they lack."""
    hierarchy, metrics = steps.hierarchy, dict(steps.metrics)
    refuse_deferring_sessions(card)
    check_columns(card.rules_to_run, hierarchy.header, hierarchy.where)
    new = {
        name: rule
        for name, rule in card.rules.items()
        if name not in metrics or not rule.rolls_like(metrics[name].rule)
    }
    metrics |= {n: column_metric(hierarchy, n, rule) for n, rule in new.items() if rule.column}

    across = {name: rule for name, rule in new.items() if rule.definition.across_steps}
    for level, word in enumerate(LEVELS):
        if rules := {n: rule for n, rule in across.items() if (rule.level or "session") == word}:
            joined = run_rules(join_steps(hierarchy, level, rules.values()), card, rules, allowed)
            metrics |= {name: joined_metric(hierarchy, name, level, joined) for name in rules}

    models = [pair for pair in steps.judge_models if pair[0] not in new]
    if on_text := [name for name, rule in new.items() if not rule.column and name not in across]:
        if by_row is None:
            by_row = run_rules(hierarchy.table, card, on_text, allowed)
        else:
            by_row = run_new_rules(by_row, card, allowed)
        models += [pair for pair in by_row.source.judge_models if pair[0] in new]
        metrics |= {name: measured_metric(hierarchy, name, by_row) for name in on_text}
        warn_of_unread(hierarchy, metrics.values())
    return Steps(hierarchy, metrics, tuple(models))


def run_new_rules(runs: Measurements, card: Scorecard, allowed: Allowed) -> Measurements:
    """The same rows under another scorecard, running only the rules that are new."""
    if card is runs.scorecard:
        return runs
    if runs.of_sessions and not runs.steps:
        runs = _with_idle_rules(runs, card)
    known = runs.scorecard.rules
    alike = (
        name in known and rule.aggregate == known[name].aggregate and rule.rolls_like(known[name])
        for name, rule in card.rules.items()
    )
    if runs.of_sessions and not all(alike):
        if runs.steps is None:
            raise InputError(
                f"{runs.source.path} holds sessions without their spans, and they weren't rolled "
                "up by this scorecard's rules. Roll up the original data with this scorecard."
            )
        return with_steps(runs, _run_on_steps(runs.steps, card, allowed), card)

    rules = card.rules_to_run
    new = {n: r for n, r in rules.items() if n not in known or not r.measures_like(known[n])}
    matrices, source = runs.matrices, runs.source
    replies = {name: each for name, each in runs.replies.items() if name not in new}
    if new:
        check_columns(new, runs.table, source.name)
        added = run_rules(runs.as_table(), card, new, allowed)
        source, replies = added.source, {**replies, **added.replies}
        for part, old in matrices.items():
            kept = old.drop(columns=list(new), errors="ignore")
            matrices[part] = pd.concat([kept, added.matrices[part]], axis=1)
    if new or list(known) != list(card.rules):
        matrices = {part: frame[list(card.rules)] for part, frame in matrices.items()}
    runs = replace(runs, scorecard=card, source=source, replies=replies, **matrices)
    if (late := costly_deferred(card)) and late in new:
        runs = consult(runs, late, _needed(runs, late), allowed)
    return _consult_where_needed(runs, allowed)


def _consult_where_needed(runs: Measurements, allowed: Allowed) -> Measurements:
    """A new scorecard may need a costly rule on rows that the last one didn't defer to it."""
    for name, rule in runs.scorecard.rules.items():
        if not rule.definition.costly:
            continue
        rows = runs.skipped_for(name, [NOT_DEFERRED])
        if not rows.any() or not (rows := rows & _needed(runs, name)).any():
            continue
        try:
            if runs.source.texts_dropped:
                raise Absent("Measure the original data with this scorecard.")
            runs = consult(runs, name, rows, allowed)
        except Absent as advice:
            if rule.acts:
                warn(f"The rule {name!r} is needed on {counted(rows.sum(), 'more row')}. {advice}")
    return runs


def _with_idle_rules(runs: Measurements, card: Scorecard) -> Measurements:
    """Saved sessions, with the uncounted default rules that they lack marked as not measured."""
    known = runs.scorecard.rules
    idle = {
        n: rule for n, rule in card.rules.items() if n not in known and is_idle_default(n, rule)
    }
    if not idle:
        return runs
    blanks = {"skips": pd.Categorical(["not measured"] * len(runs)), "failed": False, "gaps": 0.0}
    matrices = {
        part: frame.assign(**dict.fromkeys(idle, blanks.get(part, np.nan)))
        for part, frame in runs.matrices.items()
    }
    return replace(runs, scorecard=runs.scorecard.replace(rules={**known, **idle}), **matrices)
