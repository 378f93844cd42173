"""Cells as the first release read them, and as they are still read where they hold no chat.

Stored files hold hashes of what these give, so never change it.
"""

from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.parsing.nested import as_text, decoded, to_json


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
