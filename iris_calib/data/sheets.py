"""CSV, TSV and workbooks, as people save them."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import length_hint
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from iris_calib.data import roles
from iris_calib.data.cells import readings
from iris_calib.data.options import Reading
from iris_calib.data.raw import batched, column_of, headers
from iris_calib.errors import InputError, nearest, warn

Row = Sequence[Any]
# The header is looked for among this many rows.
TOP = 30


def delimited(file: TextIO, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    # The default refuses cells over 128 kB, which a long context can pass.
    csv.field_size_limit(max(csv.field_size_limit(), 2**28))
    top = list(islice(file, 10 * TOP))
    marks = "\t,;|" if where.lower().endswith(".tsv") else ",\t;|"
    delimiter = max(marks, key=lambda mark: _fit(top, mark, reading))
    rows = _parsed(chain(top, file), delimiter, where)
    yield from _frames(rows, where, reading)


def _parsed(lines: Iterator[str], delimiter: str, where: str) -> Iterator[Row]:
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
            for row in csv.reader(feed(), delimiter=delimiter, strict=True):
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


def _fit(lines: list[str], delimiter: str, reading: Reading) -> tuple[int, float, int]:
    """How much like a table the lines look when they are split at this delimiter."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(islice(filter(_filled, csv.reader(lines, delimiter=delimiter)), TOP))
    if not rows:
        return 0, 0, 0
    header, *body = rows[_header_row(rows, reading) :]
    even = sum(len(row) == len(header) for row in body) / max(len(body), 1)
    return _recognised(header, reading), even * (len(header) > 1), len(header)


def workbook(path: Path, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{where} can't be opened as a workbook: {error}.") from None
    name = reading.get("sheet") or _data_sheet(sheets, where, reading)
    if name not in sheets:
        raise InputError(f"{where} has no sheet {name!r}. {nearest(name, sheets)}")
    rows = ([None if cell == "" else cell for cell in row] for row in sheets[name])
    yield from _frames(rows, where, reading)


def _data_sheet(sheets: dict[str, Any], where: str, reading: Reading) -> str:
    used = [name for name, rows in sheets.items() if any(map(_filled, rows))] or list(sheets)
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
    chosen = [str(name) for name in (reading.get("columns") or {}).values()]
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
    rows = (row for row in chain(top[place + 1 :], rows) if row != header)
    done = 0
    for batch in batched(rows, lambda row: sum(map(length_hint, row))):
        if set(map(len, batch)) != {len(names)}:
            batch = _squared(batch, len(names), where, done)
        columns = zip(names, header, zip(*batch, strict=True), strict=True)
        yield pd.DataFrame(
            {name: column_of(cells) for name, given, cells in columns if given or _filled(cells)}
        )
        done += len(batch)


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
