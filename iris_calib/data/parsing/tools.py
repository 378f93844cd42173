"""Parsers for the calls that an agent should make, and for the tools that it was offered.

The table keeps these cells as they were written, since users' own rules and stored labels knew
them so before they had a role. They are checked on reading, and taken apart by the rules.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import pandas as pd

from iris_calib._utils.errors import warn
from iris_calib.data.parsing.calls import call
from iris_calib.data.parsing.cells import MISSING, each, word
from iris_calib.data.parsing.nested import decoded, to_json
from iris_calib.data.parsing.texts import text

_NAME = re.compile(r"[^\W\d][\w./:-]*")
_BETWEEN_NAMES = re.compile(r"[,;|\n→]|->")
_WRAPPERS = ("tools", "function", "functionDeclarations", "function_declarations", "toolSpec")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
# So many cells decide whether a column with a common name, such as "tools", has a role.
SAMPLE = 200


class Tool(NamedTuple):
    """`schema` is the JSON Schema of its arguments, where one was given."""

    schema: dict[str, Any] | None
    read_only: bool


@lru_cache(256)
def expected_calls(cell: str) -> list[dict[str, Any]]:
    """The calls in their normal form. One without an `input` may be made with any arguments."""
    given = decoded(cell)
    if isinstance(given, str):
        names = [name.strip() for name in _BETWEEN_NAMES.split(given.strip())]
        given = names if all(map(_NAME.fullmatch, names)) else None
    if isinstance(given, dict):
        # Iris wraps the list in an object.
        given = given.get("tool_calls", [given])
    if not isinstance(given, list):
        raise ValueError(
            'is not a list of tool calls, such as ["search"] or '
            '[{"name": "search", "arguments": {"city": "Oslo"}}]. Write [] to expect none.'
        )
    return [call(one) for one in given]


@lru_cache(256)
def offered_tools(cell: str) -> dict[str, Tool]:
    """Each tool by name, from OpenAI's, Anthropic's, Gemini's, Bedrock's or MCP's definitions."""
    return _tools(cell)


def _tools(given: Any) -> dict[str, Tool]:
    given = decoded(given)
    if isinstance(given, list):
        return {name: tool for one in given for name, tool in _tools(one).items()}
    if isinstance(given, dict):
        for key in _WRAPPERS:
            if isinstance(given.get(key), list | dict):
                return _tools(given[key])
        # A provider's own tool, such as web search, has only a type.
        if isinstance(name := given.get("name") or given.get("type"), str):
            schemas = (decoded(given.get(key)) for key in _SCHEMA_KEYS)
            schema = next((one for one in schemas if isinstance(one, dict)), None)
            hints = given.get("annotations")
            read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
            return {name: Tool(schema and schema.get("json", schema), read_only)}
    raise ValueError(
        'is not a list of tools, such as [{"name": "search", "parameters": {"type": "object"}}].'
    )


PARSERS: dict[str, Callable[[str], Any]] = {
    "expected_tool_calls": expected_calls,
    "tool_schemas": offered_tools,
}


def checked_cell(role: str, value: Any) -> str | None:
    """The cell as text, or None if it is blank. A ValueError says what it should have held."""
    cell = text(to_json(value) if isinstance(value, list | dict) else value)
    # The length spares a long cell from being folded.
    if not cell.strip() or (len(cell) < 20 and word(cell) in MISSING):
        return None
    PARSERS[role](cell)
    return cell


def checked(role: str, column: pd.Series, where: str) -> pd.Series:
    # A person means no calls by it, and Python a missing value.
    if role == "expected_tool_calls" and column.isin(["none", "None", "NONE"]).any():
        warn(
            f"{where}: 'none' in {column.name!r} is read as a blank, so the row's calls aren't "
            "checked. Write [] to expect no call."
        )
    return each(column, where, partial(checked_cell, role), "str")


def could_be(role: str, column: pd.Series) -> bool:
    """Whether a column holds what its name suggests. "tools" may as well be a count, or a tag."""
    try:
        cells = [checked_cell(role, value) for value in column.dropna().head(SAMPLE)]
    except ValueError:
        return False
    if role == "expected_tool_calls":
        return column.dtype.kind != "b"
    # A list of the tools that were called has names too, but no schemas.
    tools = [tool for cell in cells if cell for tool in offered_tools(cell).values()]
    return not tools or any(tool.schema is not None for tool in tools)
