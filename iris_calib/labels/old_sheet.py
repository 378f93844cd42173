"""Whether a new sheet may take the place of a file: only where nothing would be lost."""

import re
from pathlib import Path
from typing import Any

from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike
from iris_calib.data.options import Reading
from iris_calib.data.table import RATING
from iris_calib.labels.filled_sheet import KEY_SPELLING, Filled, read_sheet, sheet_cells
from iris_calib.labels.rows import Mark
from iris_calib.labels.sheet import KEY, TEXT_COLUMNS
from iris_calib.labels.store import LabelStore

OWN_COLUMNS = ("id", *TEXT_COLUMNS, "label", "grade", "note", KEY)


def check_replaceable(path: PathLike, store: LabelStore) -> int:
    """Refuse any file but a sheet that has nothing more to add. Gives its count of filled rows."""
    if not (file := Path(path).expanduser()).exists():
        return 0
    try:
        lines = [line for line in _lines(file, store) if not line.is_blank or line.note]
    except InputError as error:
        raise InputError(f"{path} won't be replaced. Write to another file. ({error})") from None
    raters = _fillers(file.name, store)
    rows = store.rows.find(Mark.parse(line.key) for line in lines)
    for row, line in zip(rows, lines, strict=True):
        if row < 0 or not any(_is_saved(line, row, rater, store) for rater in raters):
            raise InputError(
                f"{path}, id {line.id!r}, is filled in, and would be lost. Add the sheet with "
                "add-labels (in Python, ic.add_labels), or write to another file."
            )
    return len(lines)


def _lines(file: Path, store: LabelStore) -> list[Filled]:
    """The lines of a sheet that holds nothing but what `sample` wrote and asked for."""
    cells = sheet_cells(file)
    if KEY not in cells:
        raise InputError(f"It has no column {KEY!r}, so it may not be a sheet from sample.")
    for name in map(str, cells):
        if re.sub(r" \(part \d+\)$", "", name) not in OWN_COLUMNS:
            raise InputError(f"It has a column of its own, {name!r}.")
    if file.suffix.lower() == ".xlsx":
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_path(file) as book:
            if len(book.sheet_names) > 1:
                raise InputError("It has more than one worksheet.")
    reading: Any = {**(store.source.reading or {})}
    lines = read_sheet(cells, Reading(**reading))
    if not all(KEY_SPELLING.fullmatch(line.key) for line in lines):
        raise InputError("It has rows that sample didn't write.")
    return lines


def _fillers(name: str, store: LabelStore) -> set[str | None]:
    """Whom the latest sheet of this name was for, and who has added one of that name since.

    That someone else gave the same answers doesn't make this person's any less lost.
    """
    ledger = store.ledger
    offers = [e for row in ledger.others["offer"].values() for e in row if e.sheet == name]
    since, rater = max(((e.time, e.rater) for e in offers), default=("", None))
    kept = [*(t.entries for t in ledger.tallies.values()), *ledger.others["note"].values()]
    return {rater} | {e.rater for row in kept for e in row if e.sheet == name and e.time > since}


def _is_saved(line: Filled, row: int, rater: str | None, store: LabelStore) -> bool:
    for column, value in ("label", line.label), (RATING, line.grade):
        given = store.from_sheets(row, column, rater, settles=line.settles)
        if value is not None and not (given and given[-1].value == value):
            return False
    notes = store.ledger.others["note"].get(row, ())
    return not line.note or any(entry.note == line.note for entry in notes)
