"""CSV, TSV and workbooks, as people save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import chain, islice
from operator import length_hint
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError, warn
from iris_calib.data import earlier, roles, unknown
from iris_calib.data.io.workbooks import Cells, is_filled, sheets_in
from iris_calib.data.options import Reading
from iris_calib.data.parsing.cells import MISSING, readings, word
from iris_calib.data.parsing.texts import MAX_TEXT_BYTES
from iris_calib.data.raw import batched, column_of, headers
from iris_calib.data.remembered import chosen_table, named_columns

Row = Sequence[Any]
# What a row under the header may say of a column of numbers, and of any column.
_RANGE = r"\d+ ?(?:-|–|to|\.\.) ?\d+"
UNIT = re.compile(rf"[$€£%]|[(\[].{{1,12}}[)\]]|usd|tokens|ms|s|sec(ond)?s?|points|{_RANGE}")
DESCRIPTION = re.compile(r"[(\[]?((free )?text|string|number|[a-z]{1,5}( ?/ ?[a-z]{1,5})+)[)\]]?")
# The header is looked for among this many rows.
HEADER_ROWS = 30
# This leaves room for several of the longest texts, or a chat with its images.
MAX_ROW_CHARACTERS = 50_000_000
# The delimiter is detected from this many characters.
SNIFFED_CHARACTERS = 2**20


def delimited(file: TextIO, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    # The default refuses cells over 128 kB, which a long context can pass.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    top = list(islice(StringIO(file.read(SNIFFED_CHARACTERS)), 10 * HEADER_ROWS))
    file.seek(0)
    marks = "\t,;|" if where.lower().endswith((".tsv", ".tsv.gz")) else ",\t;|"
    tables = {mark: _table_in(top, mark, reading) for mark in marks}
    delimiter = max(marks, key=lambda mark: _plausibility(tables[mark], reading))
    # Typed by hand: "id, output, label".
    spaced = {name[:1] for name in tables[delimiter][0][1:]} == {" "}
    yield from _frames(_parsed(file, delimiter, spaced, where), where, reading)


def _parsed(file: TextIO, delimiter: str, spaced: bool, where: str) -> Iterator[Row]:
    again: deque[str] = deque()
    record: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else file.readline(MAX_ROW_CHARACTERS + 1):
            size = len(line) + (size if record else 0)
            if size > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{where}, line {done + 1}: the row is over the limit of "
                    f"{MAX_ROW_CHARACTERS // 10**6} MB, and one text may be "
                    f"{MAX_TEXT_BYTES // 10**6} MB. Shorten or remove it, or close its quote if "
                    "one is left open."
                )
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
        rows.extend(islice(filter(is_filled, csv.reader(lines, delimiter=delimiter)), HEADER_ROWS))
    return rows[_header_row(rows, reading) :] if rows else [[]]


def _plausibility(table: list[Row], reading: Reading) -> tuple[int, float, int]:
    header, *body = table
    even = sum(len(row) == len(header) for row in body) / max(len(body), 1)
    return _known_names(header, reading), even * (len(header) > 1), len(header)


def workbook(path: Path, where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    sheets = sheets_in(path, where)
    used = [name for name, rows in sheets.items() if any(map(is_filled, rows))]
    likely = [
        n for n in used if any(_known_names(row, reading) > 1 for row in sheets[n][:HEADER_ROWS])
    ]
    if used:
        name = chosen_table(used, likely or used, "sheet", where, reading)
        yield from _frames(iter(sheets[name]), where, reading)


def _cell_text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _known_names(row: Row, reading: Reading) -> int:
    chosen = named_columns(reading)
    names = {name for name in map(_cell_text, row) if 0 < len(name) < 100}
    return sum(bool(roles.usual_role(name) or roles.find(name, chosen)) for name in names)


def _header_row(rows: Sequence[Row], reading: Reading) -> int:
    """Unlike a title, the header is as wide as the table, names roles and has no numbers."""
    widths = [sum(bool(_cell_text(cell)) for cell in row) for row in rows]

    def likeness(place: int) -> tuple[int, bool, int]:
        row, width = rows[place], widths[place]
        wordy = not any(readings(_cell_text(cell)) for cell in row)
        return _known_names(row, reading), wordy and 2 * width >= max(widths), width

    return max(range(widths.index(max(widths)) + 1), key=likeness)


def _frames(rows: Iterator[Row], where: str, reading: Reading) -> Iterator[pd.DataFrame]:
    # A lone pair of quotes is how a table of one column writes a blank cell.
    rows = (row for row in rows if is_filled(row) or row == [""])
    top = list(islice(rows, HEADER_ROWS))
    if not any(map(is_filled, top)):
        return
    place = _header_row(top, reading)
    header = top[place]
    names = headers(map(_cell_text, header), where)
    body = top[place + 1 :]
    if _holds_units(body, names):
        del body[0]
    # Files that were joined end to end repeat their header.
    rows = (row for row in chain(body, rows) if row != header or len(row) == 1)
    done = 0
    for batch in batched(rows, lambda row: sum(map(length_hint, row))):
        if set(map(len, batch)) != {len(names)}:
            # A table that was copied from a chat or a README ends with its code fence.
            batch = _padded([row for row in batch if row != ["```"]], len(names), where, done)
        columns = zip(names, header, zip(*batch, strict=True), strict=False)
        frame = pd.DataFrame(
            {name: column_of(cells) for name, given, cells in columns if given or is_filled(cells)}
        )
        if isinstance(header, Cells):
            copied = [getattr(row, "copied", ()) for row in batch]
            for at in set(chain.from_iterable(copied)):
                frame = earlier.with_blanks(frame, names[at], np.array([at in c for c in copied]))
            failed = [getattr(row, "failed", ()) for row in batch]
            for at in sorted(set(chain.from_iterable(failed))):
                if names[at] in frame and frame[names[at]].dtype.kind in "if":
                    unknown.note_failed_formulas(frame, names[at], [at in f for f in failed])
        yield frame
        done += len(batch)


def _holds_units(body: list[Row], names: list[str]) -> bool:
    """Whether the first row only describes the columns, as %, (USD), 0-1 and a/b/tie do."""
    if len(body) < 2:
        return False
    first, *rest = (dict(zip(names, map(_cell_text, row), strict=False)) for row in body)

    def is_number(name: str) -> bool:
        return bool(readings(next(filter(None, (row.get(name) for row in rest)), "")))

    def is_unique(name: str) -> bool:
        """A real row's cell is like others in its column."""
        return not any(DESCRIPTION.fullmatch(word(row.get(name, ""))) for row in rest)

    given = {name: word(text) for name, text in first.items() if word(text) not in MISSING}
    if not given:  # Dashes stand for no unit. A row that lacks just its output is data.
        lacked = (n for n in names if not first.get(n) and all(row.get(n) for row in rest))
        return any(first.values()) and sum(not is_number(name) for name in lacked) > 1
    units = [name for name, text in given.items() if UNIT.fullmatch(text) and is_number(name)]
    others = given.keys() - units
    is_enough = len(given) > 1 if others else len(units) < len(names)
    return is_enough and all(DESCRIPTION.fullmatch(given[n]) and is_unique(n) for n in others)


def _padded(rows: list[Row], width: int, where: str, done: int) -> list[Row]:
    for number, row in enumerate(rows, done + 1):
        if is_filled(row[width:]):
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
