"""Cells as earlier releases read them.

Label files and tuned scorecards know a row by a hash of its cells. Where a cell is now read
differently, the earlier reading travels with the row, so that those files still find it. It is
text, in a column named PREFIX and the column's name: null where nothing changed, "" for a blank.
"""

from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.parsing import frozen
from iris_calib.data.table import EARLIER as PREFIX

# A cell of a column that wasn't there.
ABSENT = "\N{SYMBOL FOR NULL}"
# The rows' earlier keys, from before the label file's labels were added.
KEYS = f"{PREFIX}label_row"


def was(**cells: Any) -> dict[str, str]:
    """For a reader to add to a row: the cells that it used to give, with None for none."""
    return {
        PREFIX + name: ABSENT if cell is None else frozen.PARSERS.get(name, frozen.text)(cell)
        for name, cell in cells.items()
    }


def with_blanks(frame: pd.DataFrame, name: str, rows: np.ndarray) -> pd.DataFrame:
    """A frame that says of these rows that their cell in this column was blank."""
    old = frame.get(PREFIX + name, pd.Series(index=frame.index, dtype="str"))
    return frame.assign(**{PREFIX + name: old.mask(rows, "")})


def amend(table: dict[str, pd.Series], name: str, now: pd.Series) -> None:
    """Put in a column, and keep the cells that it changes."""
    old, table[name] = table.get(name), now
    if old is None:
        keep(table, name, pd.Series(ABSENT, now.index, "str"))
    else:
        keep(table, name, old.fillna(""))


def keep(table: dict[str, pd.Series], name: str, old: pd.Series) -> None:
    """Keep a column's earlier texts where they differ, unless still earlier ones are there."""
    old = old.where(old != table[name].fillna(""))
    if old.notna().any():
        table[PREFIX + name] = table.get(PREFIX + name, old).fillna(old)


def columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if name.startswith(PREFIX)]


def differs(frame: pd.DataFrame) -> bool:
    return any(frame[name].notna().any() for name in columns(frame))


def restored(frame: pd.DataFrame) -> pd.DataFrame:
    """The table as it was read, closely enough to give the same hashes."""
    before = frame.drop(columns=[*columns(frame), "label_row"], errors="ignore")
    for marked in columns(frame):
        name, old = marked.removeprefix(PREFIX), frame[marked]
        cells = before.get(name, old).mask(old.notna())
        if (filled := old.notna() & (old != ABSENT) & (old.str.strip() != "")).any():
            if cells.dtype.kind == "f":
                cells = cells.mask(filled, pd.to_numeric(old, errors="coerce"))
            else:
                cells = cells.astype("str").mask(filled, old)
        if cells.isna().all() and (old == ABSENT).any() and not (old == "").any():
            before = before.drop(columns=name, errors="ignore")
        elif name == "output":
            before[name] = cells.fillna(old.replace(ABSENT, ""))
        else:
            before[name] = cells
    return before
