"""Langfuse: its exports of scores and of traces, and the download of one trace."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

from iris_calib.data.importers.rows import Record, Rows, dig, has, listing
from iris_calib.data.parsing.cells import blank
from iris_calib.data.parsing.texts import decoded, request, text
from iris_calib.data.remembered import remembered
from iris_calib.data.roles import key

NAME = "Langfuse"


def records(document: Any) -> Record | None:
    if has(dig(document, "trace"), "id", "scores"):
        trace = document["trace"]
        observations = document.get("observations") or []
        return {"scores": trace["scores"], "traces": [trace], "observations": observations}
    document = document["data"] if has(document, "data", "meta") else document
    if not (found := listing(document)):
        return None
    fields = {key(str(name)) for name in found[0]}
    if {"name", "source", "datatype"} <= fields and fields & {"value", "stringvalue"}:
        return {"scores": found}
    if {"id", "bookmarked", "sessionid", "input", "output"} <= fields:
        return {"traces": found}
    return None


def convert(found: Record, into: Rows) -> None:
    traces = {trace["id"]: _fields(trace) for trace in found.get("traces", [])}
    spans = {one["id"]: _fields(one) for one in found.get("observations", [])}
    scores = sorted(
        map(_fields, found.get("scores", [])), key=lambda one: str(one.get("timestamp"))
    )
    sessions = {name: trace.get("sessionid") for name, trace in traces.items()}
    for score in scores:
        trace, _, session = _subject(score)
        if trace and session:
            sessions[trace] = session
    rows: dict[str, Record] = {}

    def row_for(trace: str | None, span: str | None, session: str | None, time: Any) -> Record:
        name = "/".join(filter(None, (trace, span))) or str(session)
        if name not in rows:
            # A trace outside any session is a session by itself.
            session = session or sessions.get(trace) or trace
            item = (spans.get(span) if span else traces.get(trace)) or {}
            rows[name] = into.add(
                {"id": name, "session": session, "trace": trace, "span": span}
                | {"time": item.get("timestamp") or time}
                | {"input": request(_unpacked(item.get("input"))) or None}
                | ({"output": text(_unpacked(item.get("output")))} if item else {})
            )
        return rows[name]

    for name in traces:
        row_for(name, None, None, None)
    if "scores" not in found and into.reading.get("labels") is None:
        into.notes.append(
            "A table of traces mixes people's scores with judges', so they are left out. "
            "Add the export of scores with --labels (in Python, labels=)."
        )

    usable = [one for one in scores if one.get("datatype") not in ("TEXT", "CORRECTION")]
    into.warn(len(scores) - len(usable), "scores that are free text are left out ({}).")
    placed = [one for one in usable if any(_subject(one))]
    into.warn(len(usable) - len(placed), "scores of no session or trace are left out ({}).")
    seen: Counter[tuple[Any, ...]] = Counter()
    nameless: Counter[tuple[str, str]] = Counter()
    for score in placed:
        row = row_for(*_subject(score), score.get("timestamp"))
        name, source = score["name"], score["source"]
        # A category's `value` is only its place in a list, except in version 3 of the API.
        categorical = score.get("datatype") == "CATEGORICAL" and "stringvalue" in score
        value = score.get("stringvalue" if categorical else "value")
        rater = score.get("authorusername") or score.get("authoruserid")
        question = into.reading.get("question") or remembered(into.reading).question
        human = source == "ANNOTATION" or (source == "API" and name == question)
        if human and not rater:
            # Some exports name no rater. Each answer then counts as another person's.
            nameless[row["id"], name] += 1
            rater = f"unnamed{nameless[row['id'], name]}"
        seen[row["id"], name, source, rater] += 1
        if human:
            into.answer(row, name, rater, value)
        elif source == "API":
            row[f"langfuse.api.{name}"] = value
        else:
            into.score(row, f"langfuse.{name}", value)
    into.warn(seen.total() - len(seen), "where a score was given again ({}), the newest stands.")
    if any(one["source"] == "EVAL" for one in placed):
        into.notes.append(
            "Langfuse doesn't say which scores are better when low. Tuning finds out."
        )
    if any(name.startswith("langfuse.api.") for row in into.rows for name in row):
        into.notes.append(
            "Scores sent through the API may be a judge's or a user's. Make them rules with "
            "--score 'langfuse.api.*', or make one the label with --question NAME "
            "(in Python, scores= and question=)."
        )


def _fields(record: Record) -> Record:
    """The fields that are filled, named alike whether the export says traceId or trace_id."""
    filled = ((name, value) for name, value in record.items() if not blank(value))
    return {key(name): value for name, value in filled if not isinstance(value, str) or value}


def _subject(score: Record) -> tuple[str | None, str | None, str | None]:
    """The trace, the observation and the session that a score is about."""
    subject = score.get("subject") or {}
    named = {subject.get("kind"): subject.get("id")}
    return (
        score.get("traceid") or subject.get("traceId") or named.get("trace"),
        score.get("observationid") or named.get("observation"),
        score.get("sessionid") or named.get("session"),
    )


def _unpacked(value: Any) -> Any:
    """An input or output, which may have been through JSON twice."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    value = decoded(value)
    if not listing(value, "role", "parts") or not isinstance(value, list):
        return value
    # OpenTelemetry's messages keep their text in parts.
    return [
        {
            "role": message["role"],
            "content": [part["content"] for part in message["parts"] if part["type"] == "text"],
        }
        for message in value
    ]
