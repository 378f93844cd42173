"""Texts as they were read before chats were understood. Never change what this gives.

Label files and tuned scorecards know a row by a hash of its texts. Where a text is now read
differently, the earlier reading travels with the row, so that those files still find it.
"""

from typing import Any

import numpy as np

from iris_calib.data.parsing.nested import as_text

# Before a column's name, it marks what that column held.
PREFIX = "label_earlier."
# In such a column a null is a cell that hasn't changed, and this is one that wasn't there.
ABSENT = "\0"


def was(**cells: Any) -> dict[str, str]:
    """For a reader to add to a row: the cells that it used to give, with None for none."""
    return {
        PREFIX + name: ABSENT if cell is None else as_text(cell) for name, cell in cells.items()
    }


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


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and "content" in value
        and value.get("role") in ("system", "developer", "user", "assistant", "tool")
    )
