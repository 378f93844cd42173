"""The texts, calls and tokens of Langfuse's traces and observations."""

import json
from contextlib import suppress
from typing import Any

from iris_calib.data import earlier
from iris_calib.data.importers.conventions import tool_name
from iris_calib.data.importers.rows import Record, listing
from iris_calib.data.importers.spans import KINDS, TOOL, Span, Tree
from iris_calib.data.importers.trace_texts import summary
from iris_calib.data.parsing import frozen, texts
from iris_calib.data.parsing.nested import decoded, first


def tree_of(observations: list[Record]) -> Tree:
    return Tree(map(_span, observations))


def trace_cells(trace: Record | None, tree: Tree) -> tuple[Record, list[Span]]:
    """A trace's cells, and the observations that gave or passed on its answer."""
    cells, line = summary(tree, _span(trace) if trace else None)
    starts = (span.start for span in tree.spans if span.start)
    cells["time"] = (trace or {}).get("timestamp") or next(starts, None)
    if trace:
        cells |= _as_released(trace) | {"output": cells["output"] or ""}
    return cells, line


def observation_cells(observation: Record) -> Record:
    span = _span(observation)
    said = {"input": texts.request(span.input) or None, "output": texts.answer(span.output)}
    return said | _as_released(observation)


def _span(item: Record) -> Span:
    kind, name = KINDS.get(str(item.get("type")).lower(), ""), str(item.get("name", ""))
    usage = decoded(item.get("usagedetails")) or {}
    usage = dict(usage) if isinstance(usage, dict | list) else {}
    return Span(
        id=item["id"],
        parent=item.get("parentobservationid"),
        name=tool_name(name) if kind == TOOL else name,
        kind=kind,
        start=str(item.get("starttime", "")),
        end=str(first(item, "endtime", "starttime") or ""),
        input=_unquoted(item.get("input")),
        output=_unquoted(item.get("output")),
        error=item.get("statusmessage", "error") if item.get("level") == "ERROR" else None,
        prompt_tokens=_tokens(usage, "input") or _number(item, "inputusage", "prompttokens"),
        completion_tokens=_tokens(usage, "output")
        or _number(item, "outputusage", "completiontokens"),
        cost_usd=_number(item, "totalcost", "calculatedtotalcost"),
    )


def _tokens(usage: Record, side: str) -> float:
    """Langfuse counts cached and reasoning tokens apart, under keys such as input_cache_read."""
    return sum(float(count or 0) for name, count in usage.items() if name.startswith(side))


def _number(item: Record, *names: str) -> float:
    return float(first(item, *names) or 0)


def _unquoted(value: Any) -> Any:
    """An input or output, which may have been through JSON twice."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _as_released(item: Record) -> Record:
    """The cells that stored labels know the row by."""

    def unpacked(value: Any) -> Any:
        value = decoded(_unquoted(value))
        if not listing(value, "role", "parts") or not isinstance(value, list):
            return value
        with suppress(LookupError, TypeError):
            return [
                {
                    "role": message["role"],
                    "content": [p["content"] for p in message["parts"] if p["type"] == "text"],
                }
                for message in value
            ]
        return value

    return earlier.was(
        input=frozen.request(unpacked(item.get("input"))) or None,
        output=frozen.text(unpacked(item.get("output"))),
        context=None,
    )
