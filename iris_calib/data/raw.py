"""Frames whose cells are still as the source gave them."""

import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from iris_calib._utils.errors import InputError
from iris_calib._utils.garbage import gc_paused

BATCH_ROWS = 20_000
BATCH_BYTES = 2**23
# An object with more keys than this is a lookup table, not a set of columns.
MAX_KEYS = 500
# Nobody names a column that lies deeper than this.
MAX_LEVELS = 20


class Spool:
    """A list of frames that moves to a private temporary file once it passes 64 MB."""

    def __enter__(self) -> Self:
        self.file, self.length = SpooledTemporaryFile(2**26), 0
        return self

    def __exit__(self, *error: object) -> None:
        self.file.close()

    def append(self, frame: pd.DataFrame) -> None:
        try:
            pickle.dump(frame, self.file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise InputError(
                f"Can't write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None
        self.length += 1

    def __iter__(self) -> Iterator[pd.DataFrame]:
        self.file.seek(0)
        return with_gc_paused(pickle.load(self.file) for _ in range(self.length))


def batched(rows: Iterable[Any], size: Callable[[Any], int]) -> Iterator[list[Any]]:
    """Batches that are limited in rows and, where texts are long, in bytes."""
    batch, held = [], 0
    for row in rows:
        batch.append(row)
        held += size(row)
        if held >= BATCH_BYTES or len(batch) == BATCH_ROWS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def with_gc_paused(batches: Iterator[Any]) -> Iterator[Any]:
    """Pause the garbage collector while each batch is made."""
    while True:
        with gc_paused():
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def column_of(values: Sequence[Any]) -> Any:
    """Typed where all the values are of one kind. No text is taken for a date or a number."""
    kinds = set(map(type, values)) - {type(None)}
    with suppress(UnicodeError, OverflowError):
        if kinds <= {str}:
            return pd.array(pa.array(values, pa.large_string()), dtype="str")
        if kinds == {bool}:
            return pd.array(values, dtype="boolean")
        if kinds == {int}:
            return pa.array(values, pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype())
        if kinds <= {int, float}:
            return np.array(values, dtype=float)
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)


def with_typed_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """Object columns that hold only text, in the type that is read a column at a time."""
    frame = frame.copy(deep=False)
    for place in np.flatnonzero(frame.dtypes.map(pd.api.types.is_object_dtype)):
        column = frame.iloc[:, place]
        if pd.api.types.infer_dtype(column) == "string":
            with suppress(UnicodeError):
                cells = pa.array(column, pa.large_string())
                frame.isetitem(place, pd.array(cells, dtype="str"))
    return frame


def from_records(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    names = dict.fromkeys(chain.from_iterable(records))
    columns = {name: column_of([record.get(name) for record in records]) for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(len(records)), copy=False)


def headers(given: Iterable[object], where: str) -> list[str]:
    """Column names as text. Two that are the same become "Score (1 of 2)" and "Score (2 of 2)"."""
    names = [
        str(name).strip().strip("\ufeff") or f"Unnamed: {place}" for place, name in enumerate(given)
    ]
    counts, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            names[place] = f"{name} ({seen[name]} of {counts[name]})"
    _refuse_repeats(names, where)
    return names


def repeated_headers(names: Iterable[str]) -> dict[str, str]:
    """Each header that `headers` has numbered, with how many columns had it."""
    found = (re.fullmatch(r"(?s)(.+) \(1 of (\d+)\)", name) for name in names)
    return {parts[1]: parts[2] for parts in found if parts}


def _refuse_repeats(names: Iterable[str], where: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{where} has {count} columns named {name!r}. Rename all but one.")


def with_prefix(frame: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The columns that are named `<prefix>/<name>`, by their names."""
    part = frame.loc[:, [name.startswith(f"{prefix}/") for name in frame]]
    return part.rename(columns=lambda name: name.removeprefix(f"{prefix}/"))


def flattened(
    frame: pd.DataFrame, stays_whole: Callable[[str], bool], levels: int = MAX_LEVELS
) -> pd.DataFrame:
    """Objects' fields as columns: {"scores": {"judge": 1}} gives `scores.judge`."""
    for name, dtype in frame.dtypes.items():
        plain = dtype.kind != "O" or isinstance(dtype, pd.StringDtype | pd.CategoricalDtype)
        if plain or not levels or stays_whole(name):
            continue
        filled = frame[name].dropna()
        if filled.empty or not all(isinstance(cell, dict) for cell in filled):
            continue
        if len(set(chain.from_iterable(filled))) <= MAX_KEYS:
            fields = from_records(filled.tolist()).set_axis(filled.index).add_prefix(f"{name}.")
            fields = flattened(fields, stays_whole, levels - 1).reindex(frame.index)
            frame = pd.concat([frame.drop(columns=name), fields], axis=1)
            _refuse_repeats(frame, f"With the fields of {name!r} as columns, the data")
    return frame
