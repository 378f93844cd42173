"""Scoring a file of any size into another, a batch at a time and on all cores."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Unpack

import pandas as pd

from iris_calib._utils.display import Shown, progress
from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike, protect
from iris_calib._utils.signatures import spelled_out
from iris_calib.data.io.result_tables import SCORES
from iris_calib.data.io.writing import side_files, table_writer
from iris_calib.data.options import Reading
from iris_calib.data.reading import checked
from iris_calib.data.table import Table
from iris_calib.rules.judge.client import Judge
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.preferences import Preferences
from iris_calib.scorecard.ranges import require_ramps
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.batches import map_batches
from iris_calib.scoring.dask_cluster import on_cluster
from iris_calib.scoring.departures import Departures
from iris_calib.scoring.measure import Card, Data, on_criterion
from iris_calib.scoring.rule_selection import as_scorecard


@dataclass(repr=False)
class ScoredFile(Shown):
    """What `score_file` returns: counts of the verdicts that it wrote.

    Attributes:
        source: The data's name.
        output: The file that was written.
        notes: How the data was read.
        rows: How many rows were scored.
        passed: How many pass.
        undecided: How many are undecided.
        critical_failures: How many rows each critical rule vetoed.
        failed_criteria: How many rows didn't pass each criterion.
        failed_to_run: The rows on which a rule applied but couldn't run, by rule and reason.
        lacking: How many rows each rule left undecided, for want of its value.
        review: How many rows go to a person, or None without a review band.
        deferred: On how many the deferred rule was consulted, or None without a cascade.
        preferred: For pairs, in how many each of a, b and tie is preferred. `passed` is then 0.
        warnings: How the data is grossly unlike that of the calibration.
    """

    source: str = ""
    output: str = ""
    notes: tuple[str, ...] = ()
    rows: int = 0
    passed: int = 0
    undecided: int = 0
    critical_failures: Counter[str] = field(default_factory=Counter)
    failed_criteria: Counter[str] = field(default_factory=Counter)
    failed_to_run: dict[str, Counter[str]] = field(default_factory=dict)
    lacking: Counter[str] = field(default_factory=Counter)
    review: int | None = None
    deferred: int | None = None
    preferred: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    @property
    def failed(self) -> int:
        """How many rows fail, apart from the undecided."""
        return 0 if self.preferred else self.rows - self.passed - self.undecided

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        counts = {name: value for name, value in vars(self).items() if name != "warnings"}
        counts |= {"failed": self.failed, "warnings": self.warnings}
        absent = ("passed", "failed") if self.preferred else ("preferred",)
        return {name: value for name, value in counts.items() if name not in absent}

    def add(self, other: "ScoredFile") -> None:
        """Count another batch in."""
        self.source, self.notes = other.source, other.notes
        self.rows += other.rows
        self.passed += other.passed
        self.undecided += other.undecided
        self.critical_failures += other.critical_failures
        self.failed_criteria.update(other.failed_criteria)
        self.lacking += other.lacking
        self.preferred += other.preferred
        if other.review is not None:
            self.review = (self.review or 0) + other.review
        if other.deferred is not None:
            self.deferred = (self.deferred or 0) + other.deferred
        for name, reasons in other.failed_to_run.items():
            self.failed_to_run.setdefault(name, Counter()).update(reasons)


@spelled_out
def score_file(
    data: Data,
    output: PathLike,
    scorecard: Card = None,
    *,
    scores: Sequence[str] | str = (),
    criterion: str | None = None,
    judge: Judge | None = None,
    local_models: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    force: bool = False,
    **reading: Unpack[Reading],
) -> ScoredFile:
    """Write a row of scores for each row of the data, in order. The data may exceed memory.

    Args:
        data: Files, a folder of Parquet files, a DataFrame, "dataset:NAME" or measurements.
        output: A .csv, .jsonl or .parquet file, which appears only once it is whole.
        scorecard: A scorecard or its file. By default the built-in rules, or those already
            measured.
        criterion: Write this criterion's score and verdict in place of the overall ones.
        workers: How many cores to use. By default all, or one for small data.
        cluster: A Dask client or a scheduler's address, whose workers then share out the files
            of a folder of Parquet files.
        force: Replace `output` even if it holds anything but earlier scores.

    Example:
        >>> pd.DataFrame({"judge": [0.9, 0.4]}).to_csv("rows.csv", index=False)
        >>> ic.score_file("rows.csv", "scored.csv", scores="judge").rows
        2
        >>> pd.read_csv("scored.csv")["passed"].tolist()
        [True, False]
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers is {workers}. It should be at least 1.")
    source = data.source.paths if isinstance(data, Measurements | Table) else data
    protect(output, source, scorecard, side_files(reading))
    given = None if scorecard is None else as_scorecard(scorecard)
    options: Any = {"scores": scores, "judge": judge, "local_models": local_models}
    keep = partial(_score_batch, criterion=criterion)
    if cluster is None:
        batches = map_batches(keep, data, given, workers, **options, **checked(reading))
    elif local_models:
        raise InputError("Local models and their cache stay on this machine. Drop the cluster.")
    elif judge is not None:
        raise InputError("A judge's key, cap and cache stay on this machine. Drop the cluster.")
    else:
        batches = on_cluster(keep, cluster, data, given, scores, reading)

    summary, departures = ScoredFile(output=str(output)), Departures()
    bar = progress(desc="Scoring", unit=" rows", unit_scale=True)
    with bar, table_writer(output, SCORES.objection, force) as write, closing(batches):
        for frame, counts, batch_departures in batches:
            write(frame)
            summary.add(counts)
            departures.add(batch_departures)
            bar.update(len(frame))
    summary.warnings = departures.messages(summary.source)
    departures.warn(summary.source)
    return summary


def _score_batch(
    runs: Measurements, criterion: str | None = None
) -> tuple[pd.DataFrame, ScoredFile, Departures]:
    """All that a worker sends back: the rows to write, their counts and their departures."""
    runs = on_criterion(runs, criterion)
    if isinstance(runs, Pairs):
        scored, (_, counts, departures) = Preferences(runs), _score_batch(runs.outputs)
        counts.rows, counts.passed, counts.undecided = len(runs), 0, int(scored.undecided.sum())
        counts.preferred, counts.lacking = Counter(scored.preferred), Counter()
        return scored.to_frame(), counts, departures
    require_ramps(runs)
    scores, source, card = Scores(runs), runs.source, runs.scorecard
    failed = {name: rows & scores.asked(name) for name, rows in runs.failures.items()}
    counts = ScoredFile(
        source=source.name,
        notes=tuple(filter(None, [*source.notes, scores.caveat])),
        rows=len(runs),
        passed=int(scores.passed.sum()),
        undecided=int(scores.undecided.sum()),
        critical_failures=Counter({name: int(v.sum()) for name, v in scores.vetoes.items()}),
        failed_criteria=Counter({n: int(v.sum()) for n, v in scores.failed_criteria.items()}),
        failed_to_run={
            name: Counter(runs.skips[name][rows].dropna().tolist())
            for name, rows in failed.items()
            if rows.any()
        },
        lacking=Counter({name: int(rows.sum()) for name, rows in scores.lacking.items()}),
        review=int(scores.review.sum()) if card.has_review else None,
        deferred=int(scores.deferred.sum()) if card.cascade else None,
    )
    return scores.to_frame(), counts, Departures.of(runs)
