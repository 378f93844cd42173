"""CSV, TSV and workbooks, as people save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, count, islice
from operator import length_hint
from pathlib import Path
from typing import Any, TextIO
from zipfile import ZipFile

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError, nearest, warn
from iris_calib.data import earlier, roles
from iris_calib.data.options import Reading
from iris_calib.data.parsing.cells import readings
from iris_calib.data.raw import batched, column_of, headers
from iris_calib.data.remembered import remembered
from iris_calib.data.table import TEXTS

Row = Sequence[Any]
# The header is looked for among this many rows.
TOP = 30
TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")


def delimited(file: TextIO, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    # The default refuses cells over 128 kB, which a long context can pass.
    csv.field_size_limit(max(csv.field_size_limit(), 2**28))
    top = list(islice(file, 10 * TOP))
    marks = "\t,;|" if where.lower().endswith((".tsv", ".tsv.gz")) else ",\t;|"
    tables = {mark: _table_in(top, mark, reading) for mark in marks}
    delimiter = max(marks, key=lambda mark: _fit(tables[mark], reading))
    # Typed by hand: "id, output, label".
    spaced = {name[:1] for name in tables[delimiter][0][1:]} == {" "}
    yield from _frames(_parsed(chain(top, file), delimiter, spaced, where), where, reading)


def _parsed(lines: Iterator[str], delimiter: str, spaced: bool, where: str) -> Iterator[Row]:
    again: deque[str] = deque()
    record: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            record.append(line)
            yield line

    done, width = 0, 0
    while True:
        try:
            # Strict, or a stray quote would swallow the rows after it.
            for row in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True
            ):
                yield row
                done, width = done + len(record), len(row) or width
                record.clear()
            return
        except csv.Error as error:
            # Many programs write TSV with no quoting at all, so its quotes are just text.
            row = record[0].rstrip("\n").split("\t")
            if delimiter != "\t" or len(row) != width:
                raise InputError(
                    f"{where}, line {done + 1}: a quoted cell isn't closed where it should be "
                    f"({error}). Quote the whole cell, and double the quotes inside it."
                ) from None
            yield row
            again.extendleft(reversed(record[1:]))
            record.clear()
            done += 1


def _table_in(lines: list[str], delimiter: str, reading: Reading) -> list[Row]:
    """The header and the first rows, if this is the delimiter."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(islice(filter(_filled, csv.reader(lines, delimiter=delimiter)), TOP))
    return rows[_header_row(rows, reading) :] if rows else [[]]


def _fit(table: list[Row], reading: Reading) -> tuple[int, float, int]:
    header, *body = table
    even = sum(len(row) == len(header) for row in body) / max(len(body), 1)
    return _recognised(header, reading), even * (len(header) > 1), len(header)


def workbook(path: Path, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: _unmerged(book.get_sheet_by_name(name)) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{where} can't be opened as a workbook: {error}.") from None
    if path.suffix.lower() == ".ods":
        _warn_of_merged_rows(path, where)
    name = reading.get("sheet") or _data_sheet(sheets, where, reading)
    if name not in sheets:
        raise InputError(f"{where} has no sheet {name!r}. {nearest(name, sheets)}")
    yield from _frames(iter(sheets[name]), where, reading)


class _Cells(list[Any]):
    """A workbook's row. `copied` are the places that a cell merged from above has filled."""

    copied: tuple[int, ...] = ()


def _unmerged(sheet: Any) -> list[_Cells]:
    """The sheet's rows, where a cell that is merged over several rows is in each of them."""
    rows = [_Cells(None if cell == "" else cell for cell in row) for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    # A row that is wholly merged into the one above is no row.
    filled = set(compress(count(top), map(_filled, rows)))
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first in filled and 0 <= column - left < sheet.width:
            for below in filled.intersection(range(first + 1, min(last + 1, top + len(rows)))):
                rows[below - top][column - left] = rows[first - top][column - left]
                rows[below - top].copied += (column - left,)
    return rows


def _warn_of_merged_rows(path: Path, where: str) -> None:
    """Calamine reports no merged cells for OpenDocument."""
    with ZipFile(path) as book:
        if re.search(rb'number-rows-spanned="(?!1")', book.read("content.xml")):
            warn(
                f"{where} has cells merged over several rows, and only the first of those rows "
                "gets the value. Save it as xlsx, where all of them do."
            )


def _data_sheet(sheets: dict[str, Any], where: str, reading: Reading) -> str:
    used = [name for name, rows in sheets.items() if any(map(_filled, rows))] or list(sheets)
    if (before := remembered(reading).sheet) and before in used:
        return before
    likely = [
        name for name in used if any(_recognised(row, reading) > 1 for row in sheets[name][:TOP])
    ] or used
    if len(likely) != 1:
        raise InputError(
            f"{where} has several sheets that could hold the data: {', '.join(likely)}. "
            "Name one with --sheet (in Python, sheet=)."
        )
    return likely[0]


def _spelt(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _filled(row: Row) -> bool:
    return any(cell.strip() if type(cell) is str else cell is not None for cell in row)


def _recognised(row: Row, reading: Reading) -> int:
    columns = {**remembered(reading).columns, **(reading.get("columns") or {})}
    chosen = [str(name) for name in columns.values() if name != ""]
    names = {name for name in map(_spelt, row) if 0 < len(name) < 100}
    return sum(bool(roles.usual_role(name) or roles.find(name, chosen)) for name in names)


def _header_row(rows: Sequence[Row], reading: Reading) -> int:
    """A title is narrower than the table, and a header names roles and holds no numbers."""
    widths = [sum(bool(_spelt(cell)) for cell in row) for row in rows]

    def likeness(place: int) -> tuple[int, bool, int]:
        row, width = rows[place], widths[place]
        wordy = not any(readings(_spelt(cell)) for cell in row)
        return _recognised(row, reading), wordy and 2 * width >= max(widths), width

    return max(range(widths.index(max(widths)) + 1), key=likeness)


def _frames(rows: Iterator[Row], where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    # A lone pair of quotes is how a table of one column writes a blank cell.
    rows = (row for row in rows if _filled(row) or row == [""])
    top = list(islice(rows, TOP))
    if not any(map(_filled, top)):
        return
    place = _header_row(top, reading)
    header = top[place]
    names = headers(map(_spelt, header), where)
    # Files that were joined end to end repeat their header.
    rows = (row for row in chain(top[place + 1 :], rows) if row != header or len(row) == 1)
    done = 0
    for batch in batched(rows, lambda row: sum(map(length_hint, row))):
        if set(map(len, batch)) != {len(names)}:
            batch = _squared(batch, len(names), where, done)
        if _is_total(batch[-1], names):
            warn(f"{where}, data row {done + len(batch)}: left out, as it is a row of totals.")
            batch.pop()
        columns = zip(names, header, zip(*batch, strict=True), strict=False)
        frame = pd.DataFrame(
            {name: column_of(cells) for name, given, cells in columns if given or _filled(cells)}
        )
        if isinstance(header, _Cells):
            copied = [getattr(row, "copied", ()) for row in batch]
            for at in set(chain.from_iterable(copied)):
                frame = earlier.with_blanks(frame, names[at], np.array([at in c for c in copied]))
        yield frame
        done += len(batch)


def _is_total(row: Row, names: list[str]) -> bool:
    """Whether the row is a word such as Total, then only numbers."""
    filled = [(name, text) for name, cell in zip(names, row, strict=True) if (text := _spelt(cell))]
    if len(filled) < 2 or roles.key(filled[0][1]) not in TOTALS:
        return False
    could_be_text = roles.usual_role(filled[0][0]) in TEXTS and len(filled) == len(names)
    return not could_be_text and all(readings(text) for _, text in filled[1:])


def _squared(rows: list[Row], width: int, where: str, done: int) -> list[Row]:
    for number, row in enumerate(rows, done + 1):
        if _filled(row[width:]):
            raise InputError(
                f"{where}, data row {number}: {len(row)} cells under a header of {width}. "
                "Put quotes around any cell that holds the separator."
            )
    if short := [number for number, row in enumerate(rows, done + 1) if len(row) < width]:
        warn(
            f"{where}, data row {short[0]}: fewer cells than the header's {width} "
            f"({len(short)} such in all). The last columns are read as blank."
        )
    return [[*row, *[""] * width][:width] for row in rows]
