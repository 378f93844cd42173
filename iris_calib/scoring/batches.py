"""Measuring data of any size a batch at a time, so that its texts are never all in memory."""

from collections.abc import Callable, Generator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import TypeVar, Unpack

import pandas as pd

from iris_calib._utils.files import files_in
from iris_calib.data.io.formats import PARQUET, parquet_files
from iris_calib.data.reading import read_batches
from iris_calib.data.table import Table, whole
from iris_calib.labels.attach import Labelled
from iris_calib.labels.votes import Votes
from iris_calib.rows.identity import RowIdentity
from iris_calib.rows.pairs import in_fixed_order
from iris_calib.rules.batch import NOTHING_COSTLY, Allowed
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scoring.measure import (
    Data,
    Measuring,
    allowed_by,
    for_measured,
    is_measured,
    measure,
    on_criterion,
    reading_of,
)
from iris_calib.scoring.needed_columns import allow_missing
from iris_calib.scoring.pairs import run_on_pairs, single_outputs
from iris_calib.scoring.rule_selection import as_written, scorecard_for_rows, with_local_rules
from iris_calib.scoring.running import run_rules
from iris_calib.scoring.workers import cores, in_order, processes
from iris_calib.sessions.aggregation import wants_sessions

R = TypeVar("R")
# Below this many bytes, starting other processes takes longer than they save.
WORTH_SHARING = 24_000_000


def map_batches(
    keep: Callable[[Measurements], R],
    data: Data,
    given: Scorecard | None,
    workers: int | None = None,
    **options: Unpack[Measuring],
) -> Generator[R, None, None]:
    """What `keep` makes of each batch's measurements, in order. No label file is read for them."""
    if is_measured(data):
        yield keep(measure(data, given, **options))
        return
    scores, allowed = options.get("scores"), allowed_by(options)
    scores = () if scores is None else scores
    # Costly rules stay in this process: a user's function may keep state, and a judge has one cap.
    rules = given.rules.values() if given else ()
    costly = allowed.judge or allowed.local_models or any(r.definition.costly for r in rules)
    workers = 1 if costly else workers or (cores() if _bytes(data) >= WORTH_SHARING else 1)
    with processes(workers) if workers > 1 else nullcontext() as pool:
        rest = read_batches(data, **reading_of(options) | as_written(given, scores=scores))
        if given and options.get("allow_missing"):
            rest = (allow_missing(table, given) for table in rest)
        first = next(rest)
        tables = chain([first], rest)
        if wants_sessions(first, given):
            # A session's rows may be anywhere in the file.
            yield keep(measure(whole(tables), given, **for_measured(options)))
            return
        card = with_local_rules(scorecard_for_rows(single_outputs(first), given, scores), allowed)
        work = partial(on_batch, keep, card, allowed=allowed, criterion=options.get("criterion"))
        yield from in_order(pool, work, tables, workers + 2) if pool else map(work, tables)


def on_batch(
    keep: Callable[[Measurements], R],
    card: Scorecard,
    table: Table,
    allowed: Allowed = NOTHING_COSTLY,
    criterion: str | None = None,
) -> R:
    runs: Measurements
    if table.source.pairs:
        table = in_fixed_order(table)
        identity = RowIdentity(table.frame)
        labelled = Labelled(table, identity, Votes(identity))
        runs = run_on_pairs(labelled, single_outputs(table), card, allowed, quiet=True)
    else:
        runs = run_rules(table, card, allowed=allowed, quiet=True)
    return keep(on_criterion(runs, criterion))


def _bytes(data: Data) -> int:
    """Roughly how much there is to read, and 0 for what reading will refuse."""
    if isinstance(data, Table | pd.DataFrame):
        return int((data.frame if isinstance(data, Table) else data).memory_usage().sum())
    try:
        files = [f for p in files_in(data) for f in (parquet_files(p) if p.is_dir() else [p])]
        # Parquet and gzip shrink text to about a quarter.
        return sum(f.stat().st_size * (4 if f.suffix in (*PARQUET, ".gz") else 1) for f in files)
    except OSError:
        return 0
