"""Cells as earlier releases read them. Never change what this gives.

Label files and tuned scorecards know a row by a hash of its cells. Where a cell is now read
differently, the earlier reading travels with the row, so that those files still find it. It is
text, in a column named PREFIX and the column's name: null where nothing changed, "" for a blank.
"""

from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.parsing.nested import as_text, decoded, to_json
from iris_calib.data.table import EARLIER as PREFIX

# A cell of a column that wasn't there.
ABSENT = "\N{SYMBOL FOR NULL}"
# The rows' earlier keys, from before the label file's labels were added.
KEYS = f"{PREFIX}label_row"


def was(**cells: Any) -> dict[str, str]:
    """For a reader to add to a row: the cells that it used to give, with None for none."""
    return {
        PREFIX + name: ABSENT if cell is None else PARSERS.get(name, text)(cell)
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


def text(value: Any) -> str:
    if isinstance(value, np.ndarray | tuple):
        value = list(value)
    if isinstance(value, list) and value and all(map(_is_message, value)):
        value = value[-1]
    if not _is_message(value):
        return as_text(value)
    if isinstance(value["content"], list | np.ndarray):
        parts = (part.get("text") if isinstance(part, dict) else part for part in value["content"])
        return "\n".join(text(part) for part in parts if part)
    return text(value["content"])


def request(value: Any) -> str:
    if isinstance(value, list | np.ndarray) and all(map(_is_message, value)):
        value = [message for message in value if message["role"] == "user"] or value
    return text(value)


def passages(value: Any) -> list[str]:
    items = decoded(value)
    # The text "[1, 2]" is more likely one answer than two.
    if not isinstance(items, list) or (
        isinstance(value, str) and items and not any(isinstance(item, str) for item in items)
    ):
        items = [value]
    return [item for item in map(text, items) if item.strip()]


def context(value: Any) -> str:
    return "\n\n".join(passages(value))


def tool_calls(value: Any) -> str:
    calls = decoded(value)
    if not isinstance(calls, list | dict):
        return ""
    return as_text(to_json([_call(one) for one in ([calls] if isinstance(calls, dict) else calls)]))


def times(column: pd.Series) -> pd.Series:
    """Written so that they give the times that they used to: GMT+2 was two hours behind."""
    flipped = {"+": "-", "-": "+"}
    return column.str.replace(r"(?<=GMT|UTC)[-+]", lambda sign: flipped[sign[0]], regex=True)


PARSERS = {"input": request, "context": context, "tool_calls": tool_calls}


def _call(given: Any) -> dict[str, Any]:
    given = given if isinstance(given, dict) else {"name": given}
    if isinstance(given.get("function"), dict):
        given = given | given["function"]

    def first(*keys: str) -> Any:
        return next((given[key] for key in keys if given.get(key) is not None), None)

    arguments = first("input", "arguments", "args", "input_parameters", "inputParameters")
    return {
        "tool_name": first("tool_name", "name", "tool", "function"),
        "input": decoded(arguments),
        "output": first("output", "result"),
        "error": text(first("error") or None) or None,
    }


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and "content" in value
        and value.get("role") in ("system", "developer", "user", "assistant", "tool")
    )
