"""The rows that rules are measuring, and whatever has been derived from them so far."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib.data.parsing.cells import numbers
from iris_calib.data.table import UNKNOWN
from iris_calib.data.unknown import causes

P = ParamSpec("P")
T = TypeVar("T")
_EMPTY = pa.scalar("", pa.large_string())


class Allowed(NamedTuple):
    """What the user lets rules do. Only a call can allow these, and never a scorecard."""

    judge: Any = None
    local_models: bool = False
    # False skips them all, for work that needs the rows but no score.
    costly: bool = True

    @property
    def options(self) -> dict[str, Any]:
        """As a public call takes them."""
        return {"judge": self.judge, "local_models": self.local_models}


NOTHING_COSTLY = Allowed()


@dataclass
class Batch:
    """Rows of a table. Rules count them by position, from 0."""

    frame: pd.DataFrame
    source: str = "the data"
    allowed: Allowed = NOTHING_COSTLY
    derived: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def blank(self, column: str) -> np.ndarray:
        return self.frame[column].isna().to_numpy()

    def cells(self, column: str) -> pa.Array:
        return pa.chunked_array(pa.array(self.frame[column])).combine_chunks()

    def numbers(self, column: str) -> np.ndarray:
        return numbers(self.frame[column], self.source).to_numpy(float, na_value=np.nan)


def per_batch(derive: Callable[Concatenate[Batch, P], T]) -> Callable[Concatenate[Batch, P], T]:
    """Cache a result on its batch, so that it is computed once however many rules ask for it."""

    @wraps(derive)
    def cached(batch: Batch, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (derive, args, *kwargs.items())
        if (found := batch.derived.get(key)) is None:
            found = batch.derived[key] = derive(batch, *args, **kwargs)
        return found

    return cached


@per_batch
def missing(batch: Batch, column: str) -> np.ndarray:
    return batch.blank(column) if column in batch else np.ones(len(batch), bool)


@per_batch
def blank_rows(batch: Batch, column: str) -> np.ndarray:
    return missing(batch, column).nonzero()[0]


@per_batch
def unknown(batch: Batch) -> dict[str, dict[str, list[int]]]:
    """By column and cause, the rows whose value the file doesn't hold."""
    found = causes(batch.frame[UNKNOWN]) if UNKNOWN in batch else {}
    # The user may have left a column unused.
    return {column: rows for column, rows in found.items() if column in batch}


@per_batch
def text(batch: Batch, column: str) -> pa.Array:
    """A column of text as written, with "" where it is missing. References get a line each."""
    if column not in batch:
        return pa.repeat(_EMPTY, len(batch))
    cells = batch.cells(column)
    if pa.types.is_nested(cells.type):
        cells = pc.binary_join(cells, "\n")
    return cells.fill_null("") if cells.null_count else cells


@per_batch
def text_list(batch: Batch, column: str) -> list[str]:
    """The same as Python strings, for rules that take one row at a time."""
    return text(batch, column).to_pylist()
