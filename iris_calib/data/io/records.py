"""JSON and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from pydantic_core import from_json

from iris_calib._utils.errors import InputError, too_deep
from iris_calib.data.chat_columns import is_log
from iris_calib.data.parsing.chats import read_chat
from iris_calib.data.raw import batched
from iris_calib.data.roles import usual_role

Records = list[dict[str, Any]]


def parse(text: str, where: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where}, line {first_line + error.lineno - 1}, character {error.colno}: "
            f"this isn't valid JSON ({error.msg.removesuffix(' at')}). Mend or remove it."
        ) from None
    except RecursionError:
        raise too_deep(f"{where}, from line {first_line}") from None
    except ValueError as error:
        raise InputError(
            f"{where}, from line {first_line}: can't read the JSON: {error}."
        ) from None


def is_lines(file: TextIO) -> bool:
    """Whether a whole object on the first line is followed by more."""
    top = list(islice(filter(str.strip, file), 2))
    file.seek(0)
    return len(top) == 2 and top[0].lstrip("\ufeff \t")[:1] + top[0].rstrip()[-1] in ("{}", "[]")


def lines(file: TextIO, where: str) -> Iterator[Records]:
    done = 0
    for batch in batched(file, len):
        filled = [line for line in batch if not line.isspace()]
        try:
            # Several times quicker than a line at a time, which is left to find what is wrong.
            records = from_json(f"[{','.join(filled)}]", cache_strings="keys")
        except (TypeError, ValueError):
            records = []
        if len(records) != len(filled) or set(map(type, records)) != {dict}:
            records = list(_one_by_one(batch, where, done + 1))
        if records:
            yield records
        done += len(batch)


def _one_by_one(batch: Iterable[str], where: str, first: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(batch, first):
        if not line.isspace():
            record = _as_row(parse(line.rstrip(), where, number))
            if not isinstance(record, dict):
                raise InputError(f'{where}, line {number}: expected an object, {{"output": ...}}.')
            yield record


def rows_of(document: Any, where: str, *, one_line: bool = False) -> Records:
    """The rows of a JSON document: a list of objects, bare or wrapped, or a pandas layout.

    `one_line` says that the file is named as JSON Lines, so that a lone object is likely a row.
    """
    if isinstance(document, dict):
        document = [document] if _is_row(document, one_line) else _unwrapped(document, where)
    if not isinstance(document, list):
        raise InputError(f'{where} should hold a list of objects, [{{"output": ...}}, ...].')
    document = list(map(_as_row, document))
    for number, row in enumerate(document, 1):
        if not isinstance(row, dict):
            raise InputError(f'{where}, item {number}: expected an object, {{"output": ...}}.')
    return document


def _as_row(item: Any) -> Any:
    """A bare list of messages is a row too."""
    return {"messages": item} if isinstance(item, list) and read_chat(item) else item


def _is_row(document: dict[str, Any], one_line: bool) -> bool:
    """Whether the lists and objects under a role's name are one row's cells, and not columns."""
    cells = [cell for name, cell in document.items() if usual_role(name) or is_log(name)]
    lengths = {len(cell) if isinstance(cell, list) else 0 for cell in document.values()}
    if not one_line and len(lengths) == 1 and min(lengths) > 1 and not all(map(read_chat, cells)):
        return False  # Columns, of which one holds a message for each row.
    if any(read_chat(cell) for cell in cells if not isinstance(cell, str)):
        return True
    # What pandas writes where `lines=True` was forgotten.
    by_number = any(isinstance(cell, dict) and cell and "".join(cell).isdigit() for cell in cells)
    return one_line and bool(cells) and not by_number


def _unwrapped(document: dict[str, Any], where: str) -> list[Any]:
    values = list(document.values())
    kinds = set(map(type, values))
    named = any(map(usual_role, document))
    if {"columns", "data"} <= document.keys() and kinds == {list}:
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    if named and kinds == {list} and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if named and kinds == {dict}:
        rows = dict.fromkeys(chain.from_iterable(values))
        return [{name: cells.get(row) for name, cells in document.items()} for row in rows]
    if kinds == {dict}:
        return [{"id": name} | row for name, row in document.items()]
    lists = [
        name
        for name, value in document.items()
        if isinstance(value, list) and all(isinstance(row, dict) for row in value)
    ]
    if not lists or "output" in map(usual_role, document):
        return [document]
    lists = [name for name in lists if document[name]] or lists[:1]
    if len(lists) > 1:
        raise InputError(
            f"{where} holds several lists of rows: {', '.join(lists)}. Save the one you mean alone."
        )
    return document[lists[0]]
