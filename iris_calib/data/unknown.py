"""Cells whose value the file doesn't hold, each with the cause.

A row's causes are in the column `UNKNOWN`: a line of JSON for each such cell, so that the cells
of several rows can be joined. Rules skip these rows as failed, with the cause as their reason.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import pandas as pd

from iris_calib.data import earlier
from iris_calib.data.parsing.cells import FORMULA_ERRORS, matches
from iris_calib.data.table import UNKNOWN

# The one cause that is no failure.
NOT_APPLICABLE = "it doesn't apply"
# For a reader to put in place of a text that the file has only a part of, or lacks.
CUT_OFF, REDACTED, NOT_RECORDED = "<cut off in the record>", "<REDACTED>", "<not recorded>"
_NOUNS = {"output": "reply", "input": "request", "context": "context", "tool_calls": "tool call"}
# What tools write in place of a text.
_PLACEHOLDERS = {
    "redacted": (
        r"__REDACTED__|<REDACTED>|\[REDACTED\]",  # OpenInference, Claude Code, MLflow
        r"redacted-by-litellm",
        r"<fully masked due to failed mask function>",  # Langfuse
        r"\[(?:output|prompt) stripped\]",  # promptfoo
    ),
    "cut off": (CUT_OFF, r"<truncated due to size exceeding limit>"),  # Langfuse
    "not recorded": (
        NOT_RECORDED,
        r"<not serializable [\w: ]+>",  # Langfuse
        r"@@@langfuseMedia:\S+source=field_size_limit@@@",
        r"attachment://[0-9a-f]{32}",  # Inspect
    ),
}
# Langfuse's server ends a text with this where it has cut it.
_ENDING = "[TRUNCATED: Field exceeded size limit]"
_ANY = "|".join(marker for markers in _PLACEHOLDERS.values() for marker in markers)
# A message's parts and a retriever's passages are each replaced, and then joined.
_WHOLE = rf'^(?:\s*"?(?:{_ANY})"?)+\s*$'
_IN_CALLS = rf'"(?:input|output)": "(?:{_ANY})"'


def note(row: dict[str, Any], column: str, cause: str) -> None:
    """For a reader: say why a row's cell is blank. The cause is shown, so it quotes no text."""
    row[UNKNOWN] = row.get(UNKNOWN, "") + line(column, cause)


def causes(cells: pd.Series) -> dict[str, dict[str, list[int]]]:
    """By column and cause, the positions of the rows."""
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    read = cache(json.loads)  # Most rows have the same few lines.
    for row, cell in cells.reset_index(drop=True).dropna().items():
        for column, cause in map(read, filter(None, cell.split("\n"))):
            found[column][cause].append(row)
    return dict(found)


def by_row(cells: pd.Series, column: str) -> list[list[str]]:
    """For each row, what its lines say of one column, without repeats."""
    start = f"[{json.dumps(column)}, "
    rows = (dict.fromkeys(cell.split("\n")) for cell in cells.fillna("").tolist())
    return [[json.loads(one)[1] for one in lines if one.startswith(start)] for lines in rows]


def renamed(cells: pd.Series, columns: Mapping[str, str]) -> pd.Series:
    """The causes under the table's names, given the source's name for each column."""
    for name, old in columns.items():
        if name != old:
            cells = cells.str.replace(f"[{json.dumps(old)}, ", f"[{json.dumps(name)}, ")
    return cells


def has_placeholder(column: str, cell: object) -> bool:
    """Whether `without_placeholders` would act on this parsed cell."""
    if column not in _NOUNS or not isinstance(cell, str):
        return False
    found = re.search(_IN_CALLS, cell) if column == "tool_calls" else re.match(_WHOLE, cell)
    return bool(found) or cell.endswith(_ENDING)


def without_placeholders(frame: pd.DataFrame) -> pd.DataFrame:
    """A table in which a text that only stands for another is blank, and has its cause."""
    changed: dict[str, pd.Series] = {}
    for name in filter(frame.__contains__, _NOUNS):
        cells = frame[name]
        rows = matches(cells, _IN_CALLS if name == "tool_calls" else _WHOLE)
        if not (rows := rows | cells.str.endswith(_ENDING).to_numpy(bool)).any():
            continue
        changed = changed or dict(frame)
        lines = cells[rows].map(lambda cell, name=name: line(name, _cause(name, cell)))
        _add(changed, lines.reindex(frame.index))
        if name != "tool_calls":  # The names of the tools are still worth showing.
            changed[name] = cells.mask(rows, "" if name == "output" else None)
            earlier.keep(changed, name, cells.fillna(""), earlier.SECOND)
    return pd.DataFrame(changed, copy=False) if changed else frame


def note_formula_errors(columns: dict[str, pd.Series], name: str, written: pd.Series) -> None:
    """Give a cause to the blanks that were `written` as a spreadsheet's error, such as #DIV/0!."""
    if written.dtype.kind in "OU":  # In JSON, the other cells are numbers.
        note_failed_formulas(columns, name, written.astype("str").str.lower().isin(FORMULA_ERRORS))


def note_failed_formulas(columns: dict[str, pd.Series], name: str, rows: Any) -> None:
    note_causes(columns, name, pd.Series("its formula failed", columns[name].index[rows]))


def note_causes(columns: dict[str, pd.Series], name: str, causes: pd.Series) -> None:
    """Say why some rows of a column are blank."""
    if len(causes):
        lines = causes.map({cause: line(name, cause) for cause in causes.unique()})
        _add(columns, lines.reindex(columns[name].index))


def _add(columns: dict[str, pd.Series], lines: pd.Series) -> None:
    old = columns.get(UNKNOWN, pd.Series(index=lines.index, dtype="str"))
    columns[UNKNOWN] = (old.fillna("") + lines).fillna(old)


def _cause(column: str, cell: str) -> str:
    fates = (fate for fate, markers in _PLACEHOLDERS.items() if re.search("|".join(markers), cell))
    return f"the {_NOUNS[column]} was {next(fates, 'cut off')}"


def line(column: str, cause: str) -> str:
    return json.dumps([column, cause]) + "\n"
