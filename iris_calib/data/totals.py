"""Rows that sum up the others, as people add them to a spreadsheet. They aren't data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from iris_calib._utils.display import listed
from iris_calib._utils.errors import warn
from iris_calib.data.parsing import cells
from iris_calib.data.raw import BATCH_ROWS, column_of
from iris_calib.data.table import Source

_WORD = "(sub ?|grand ?)?totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert|moyenne|count"
# Such as "Total", "TOTAL (200 rows):", "Average score" or "Agent A Total".
_CAPTION = rf"(?i)^\s*(\S{{1,20}} ){{0,2}}({_WORD})\b[^\n]{{0,20}}$"
# Such as "154 pass".
_TALLY = re.compile(r"\d[\d.,/%]* \D{1,15}")
# A file with more such rows than this in a batch is about totals, and they are its data.
MOST_TOTALS = 100


def without_totals(
    batches: Iterable[tuple[pd.DataFrame, Source]],
) -> Iterator[tuple[pd.DataFrame, Source]]:
    """Leave out the rows that a caption calls totals, if their other cells bear that out."""
    data, done = pd.DataFrame(), dict[str, int]()
    for frame, source in batches:
        first = done.get(source.name, 0) + 1
        done[source.name] = first - 1 + len(frame)
        # Nobody types totals into the middle of a DataFrame that is longer than a file's batch.
        tail = _captioned(frame.iloc[-BATCH_ROWS:])
        captioned = np.pad(tail, (len(frame) - len(tail), 0))
        if not captioned.all():  # Else the batch before shows what the data is like.
            data = frame[~captioned] if captioned.any() else frame
        places = np.flatnonzero(captioned) if data.columns.equals(frame.columns) else ()
        if found := [at for at in places if _sums_up(frame.iloc[at], data)]:
            rows = listed([str(first + at) for at in found])
            warn(f"{source.name}, data row {rows}: left out, as totals or averages aren't data.")
            frame = _retyped(frame.iloc[np.delete(np.arange(len(frame)), found)])
        yield frame, source


def _captioned(frame: pd.DataFrame) -> np.ndarray:
    """The rows whose first text is a caption."""
    found, has_text = np.zeros(len(frame), bool), np.zeros(len(frame), bool)
    for _, column in frame.items():
        if has_text.all():
            break
        if column.dtype == object:
            column = _starts(column.where([isinstance(cell, str) for cell in column]))
        if isinstance(column.dtype, pd.StringDtype):
            if (worded := _has_letter(column)).any():
                found |= ~has_text & cells.matches(column, _CAPTION)
            has_text |= worded
    return found & (found.sum() <= MOST_TOTALS)


def _has_letter(column: pd.Series) -> np.ndarray:
    return cells.matches(column, "[A-Za-z]" if cells.is_ascii(column) else r"\pL")


def _sums_up(row: pd.Series, data: pd.DataFrame) -> bool:
    """Whether its figures are the others' sums and means, or it lacks what tells rows apart."""
    written = [cells.word(cell) for cell in row]
    figures, lacks_text, has_own_text = [], False, False
    for text, (_, column) in zip(written, data.items(), strict=True):
        if spelt := cells.readings(text):
            figures.append((spelt.values(), column))
        elif text and text not in cells.NO_VALUE and not _TALLY.fullmatch(text):
            has_own_text |= not re.search(_CAPTION, text)
        elif not lacks_text:
            others = _starts(column)
            is_worded = bool(_has_letter(others).all())
            lacks_text = is_worded and others.nunique() > len(others) / 2
    agreeing = sum(_is_aggregate(list(values), column) for values, column in figures)
    if has_own_text:
        return agreeing == len(figures) > 1
    return agreeing > len(figures) / 2 or (lacks_text and bool(figures))


def _is_aggregate(readings: list[float], column: pd.Series) -> bool:
    counts = _starts(column).value_counts()
    numbers = pd.Series(map(_number, counts.index), dtype=float).repeat(counts.to_numpy()).dropna()
    if len(numbers) < 2:
        return False
    # A sum that is out of date, or has other batches in it, is still far beyond any one row.
    sums = (np.isclose(v, numbers.sum()) or v > 3 * numbers.abs().max() for v in readings)
    # On a short scale, a whole number near the mean is more likely a grade.
    unlike_grades = (v for v in readings if v % 1 or numbers.max() - numbers.min() > 10)
    means = (abs(v - numbers.mean()) <= numbers.std() / 20 for v in unlike_grades)
    return numbers.nunique() > 1 and (any(sums) or any(means))


def _starts(column: pd.Series) -> pd.Series:
    """The start of each cell as text. Half an emoji, which JSON allows, becomes a question mark."""
    starts = column.map(lambda cell: str(cell)[:200].encode(errors="replace").decode(), "ignore")
    return starts.astype("str")


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return cells.number(cell)
    return None


def _retyped(frame: pd.DataFrame) -> pd.DataFrame:
    """A caption among numbers had made their column one of objects."""
    for place in np.flatnonzero(frame.dtypes.map(pd.api.types.is_object_dtype)):
        kept = [None if cells.blank(cell) else cell for cell in frame.iloc[:, place]]
        frame.isetitem(place, pd.Series(column_of(kept)).array)
    return frame
