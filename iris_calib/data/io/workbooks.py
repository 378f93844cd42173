"""A workbook's cells, with its merged cells and failed formulas."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
)

from iris_calib._utils.errors import InputError

# The row and column of a merged cell's first and last place, from 0.
Range = tuple[tuple[int, int], tuple[int, int]]
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Cells(list[Any]):
    """A workbook's row. `copied` are the places that a cell merged from above has filled."""

    copied: tuple[int, ...] = ()
    # The places that are blank because a formula failed.
    failed: tuple[int, ...] = ()


def is_filled(row: Iterable[Any]) -> bool:
    return any(cell.strip() if type(cell) is str else cell is not None for cell in row)


def sheets_in(path: Path, where: str) -> dict[str, list[Cells]]:
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        load = book.get_sheet_by_name
        try:
            sheets = {name: load(name, load_merged_cells=True) for name in book.sheet_names}
            merged = {name: sheet.merged_cell_ranges for name, sheet in sheets.items()}
        except MergedCellsNotSupported:
            sheets = {name: load(name, load_merged_cells=False) for name in book.sheet_names}
            merged = _merged_in_ods(path)
        return {name: _unmerged(sheet, merged[name]) for name, sheet in sheets.items()}
    except (CalamineError, ParseError, BadZipFile) as error:
        raise InputError(f"{where} can't be opened as a workbook ({error}).") from None


def _cells(row: list[Any]) -> Cells:
    cells = Cells(None if cell == "" or type(cell) is CellError else cell for cell in row)
    if CellError in map(type, row):
        cells.failed = tuple(at for at, cell in enumerate(row) if type(cell) is CellError)
    return cells


def _unmerged(sheet: CalamineSheet, merged: list[Range]) -> list[Cells]:
    """The sheet's rows, where a cell that is merged over several rows is in each of them."""
    rows = [_cells(row) for row in sheet.to_python(preserve_errors=True)]
    top, left = sheet.start or (0, 0)
    # A row that is wholly merged into the one above is no row.
    filled = set(compress(count(top), map(is_filled, rows)))
    for (first, column), (last, _) in merged:
        if first in filled and 0 <= column - left < sheet.width:
            for below in filled.intersection(range(first + 1, min(last + 1, top + len(rows)))):
                rows[below - top][column - left] = rows[first - top][column - left]
                rows[below - top].copied += (column - left,)
    return rows


def _merged_in_ods(path: Path) -> dict[str, list[Range]]:
    """Each sheet's cells that are merged over rows. Calamine reports none for OpenDocument."""
    merged: dict[str, list[Range]] = defaultdict(list)
    ranges, row = list[Range](), 0
    with ZipFile(path) as book, book.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{_ODS}table-row":
                column = 0
                for cell in element:
                    if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                        ranges.append(((row, column), (row + height - 1, column)))
                    column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
                row += int(element.get(f"{_ODS}number-rows-repeated", 1))
                element.clear()
            elif element.tag == f"{_ODS}table":
                merged[element.get(f"{_ODS}name", "")], ranges, row = ranges, [], 0
    return merged
