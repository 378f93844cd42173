"""Scoring a file of any size into another, a batch at a time and on all cores."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, TypeVar, Unpack

from iris_calib.data.reading import Reading, read_batches
from iris_calib.data.table import Table
from iris_calib.data.writing import table_writer
from iris_calib.display import Part, Shown, counted, listed, progress
from iris_calib.errors import InputError
from iris_calib.files import PathLike, protect
from iris_calib.rules.batch import Batch
from iris_calib.scoring import stored
from iris_calib.scoring.measurements import Measurements, require_ramps
from iris_calib.scoring.measuring import (
    Data,
    collect,
    measure,
    measure_batch,
    require_values,
    scorecard_for,
)
from iris_calib.scoring.scorecard import Scorecard
from iris_calib.scoring.verdict import Scores

T = TypeVar("T")
R = TypeVar("R")


@dataclass(repr=False)
class ScoredFile(Shown):
    """What `score_file` returns: counts of the verdicts that it wrote."""

    source: str = ""
    output: str = ""
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    passed: int = 0
    undecided: int = 0
    critical_failures: Counter[str] = field(default_factory=Counter)
    # Rows on which a rule applied but couldn't run, by rule and reason.
    failed_to_run: dict[str, Counter[str]] = field(default_factory=dict)

    @property
    def failed(self) -> int:
        return self.rows - self.passed - self.undecided

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"failed": self.failed}

    def _add(self, scores: Scores) -> None:
        runs = scores.runs
        self.source, self.notes = runs.source.name, list(runs.source.notes)
        self.notes += filter(None, [runs.source.caveat])
        self.rows += len(runs)
        self.passed += int(scores.passed.sum())
        self.undecided += int(scores.undecided.sum())
        self.critical_failures += Counter({n: int(v.sum()) for n, v in scores.vetoes.items()})
        for name in runs.failed.columns[runs.failed.any()]:
            reasons = runs.skips[name][runs.failed[name]]
            self.failed_to_run.setdefault(name, Counter()).update(reasons)

    def _parts(self) -> list[Part]:
        parts: list[Part] = [
            f"{self.source}: {counted(self.rows, 'row')} scored into {self.output}. "
            f"{self.passed:,} pass, {self.failed:,} fail and {self.undecided:,} are undecided."
        ]
        if self.critical_failures:
            parts.append(f"Critical failures: {_tally(self.critical_failures)}.")
        for name, reasons in self.failed_to_run.items():
            parts.append(f"{name} skipped {counted(reasons.total(), 'row')}: {_tally(reasons)}.")
        return parts


def score_file(
    data: Data,
    output: PathLike,
    scorecard: Scorecard | PathLike | None = None,
    *,
    scores: Sequence[str] | str = (),
    workers: int | None = None,
    **reading: Unpack[Reading],
) -> ScoredFile:
    """Write a row of scores for each row of the data, in order. The data may exceed memory.

    Args:
        data: Whatever `measure` takes.
        output: A .csv, .jsonl or .parquet file, which appears only once it is whole.
        scorecard, scores, **reading: As for `measure`.
        workers: How many cores to use. By default, all.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers is {workers}. It should be at least 1.")
    inputs = (data, scorecard, reading.get("labels"))
    protect(output, *(given for given in inputs if isinstance(given, str | os.PathLike)))
    if scorecard is not None and not isinstance(scorecard, Scorecard):
        scorecard = Scorecard.load(scorecard)
    summary = ScoredFile(output=str(output))
    batches = _measured(data, scorecard, scores, workers or _cores(), reading)
    bar = progress(desc="Scoring", unit=" rows")
    with bar, table_writer(output) as write, closing(batches):
        for runs in batches:
            require_ramps(runs)
            scored = Scores(runs)
            write(scored.to_frame())
            summary._add(scored)
            bar.update(len(runs))
    return summary


def _measured(
    data: Data, given: Scorecard | None, scores: Sequence[str] | str, workers: int, reading: Reading
) -> Any:
    if isinstance(data, Measurements) or stored.holds_measurements(data):
        yield measure(data, given, scores=scores, **reading)
        return
    tables = read_batches(data, **reading)
    first = next(tables)
    card = scorecard_for(first, given, scores)
    with ThreadPoolExecutor(workers) as pool:
        yield from in_order(pool, partial(_measure, card), chain([first], tables), workers + 1)


def _measure(card: Scorecard, table: Table) -> Measurements:
    runs = collect(table, card, [measure_batch(Batch(table.frame, table.source.name), card.rules)])
    require_values(runs)
    return runs


def in_order(pool: Executor, work: Callable[[T], R], tasks: Iterable[T], ahead: int) -> Iterator[R]:
    """Like `pool.map`, which would take in all the tasks at once, but only so far ahead."""
    waiting: deque[Future[R]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(work, task))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tally(counts: Counter[str]) -> str:
    return listed([f"{name} ({number:,})" for name, number in counts.most_common()])
