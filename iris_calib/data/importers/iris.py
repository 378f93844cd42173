"""Iris: its SQLite database, its JSONL exports and what its HTTP API lists."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from iris_calib._utils.errors import InputError
from iris_calib.data.importers.rows import Record, Rows, dig, has, listing
from iris_calib.data.parsing.texts import decoded

NAME = "Iris"
_KEPT = ("input", "output", "cost_usd", "framework", "run_id")
_RENAMED = {"agent_name": "agent", "session_id": "session", "case_key": "group"}


def database(path: Path, where: str) -> Record:
    """The tables, in the shape of the API's lists."""
    # Even a read-only connection leaves -wal and -shm files behind, unless it is immutable.
    path = path.resolve()
    live = path.with_name(f"{path.name}-wal").exists()
    uri = f"{path.as_uri()}?{'mode=ro' if live else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")
            present = {row["name"] for row in connection.execute("SELECT name FROM sqlite_master")}
            if not {"traces", "eval_results"} <= present:
                raise InputError(f"{where} is a SQLite database, but not Iris's. Export it as CSV.")
            traces, results, labels = (
                [dict(row) for row in connection.execute(f"SELECT * FROM {table} ORDER BY rowid")]
                if table in present
                else []
                for table in ("traces", "eval_results", "verdict_labels")
            )
    except sqlite3.Error as error:
        raise InputError(f"{where} can't be read as a SQLite database: {error}.") from None
    return {"traces": {"traces": traces}, "evaluations": {"results": results}, "labels": labels}


def records(document: Any) -> Record | None:
    """Traces, evaluations and labels, whichever of Iris's shapes they came in."""
    if has(dig(document, "traces"), "traces") and has(dig(document, "evaluations"), "results"):
        parts = document["traces"], document["evaluations"]
        return {
            "traces": parts[0]["traces"],
            "evals": parts[1]["results"],
            "labels": document.get("labels", []),
            "unlisted": sum(map(_unlisted, parts)),
        }
    if has(document, "traces", "total", "limit"):
        return {"traces": document["traces"], "unlisted": _unlisted(document)}
    if has(document, "total") and listing(document.get("results"), "rule_results"):
        return {"evals": document["results"], "unlisted": _unlisted(document)}
    if lines := listing(document, "trace", "evals"):
        return {
            "traces": [line["trace"] for line in lines],
            "evals": [
                {"trace_id": line["trace"]["trace_id"]} | one
                for line in lines
                for one in reversed(line["evals"])
            ],
        }
    # A user's own rows may carry Iris's results beside their output and label.
    if (lines := listing(document, "rule_results")) and not {"output", "label"} & set(lines[0]):
        return {"evals": lines}
    lines = listing(document, "id", "bundles")
    if lines and any(has(one, "rule_results") for one in dict(lines[0]["bundles"]).values()):
        return {
            "evals": [
                one | {"trace_id": line["id"], "eval_type": bundle}
                for line in lines
                for bundle, one in line["bundles"].items()
            ]
        }
    return None


def _unlisted(page: Record) -> int:
    return max(0, page.get("total", 0) - len(page.get("traces") or page.get("results") or ()))


def convert(found: Record, into: Rows) -> None:
    every = found.get("evals", [])
    evals = [one for one in every if not one.get("erased_at") and not one.get("reference_trace_id")]
    into.warn(len(every) - len(evals), "erased and side evaluations are left out ({}).")
    into.warn(found.get("unlisted", 0), "this is one page of a list, which has {} more items.")

    rows = {trace["trace_id"]: into.add(_trace(trace)) for trace in found.get("traces", [])}
    evaluated = defaultdict(list)
    for number, one in enumerate(evals, 1):
        key = one.get("trace_id") or one.get("id") or number
        if key not in rows:
            rows[key] = into.add({"id": key, "time": one.get("created_at")})
        evaluated[key].append(one)
    for key, own in evaluated.items():
        # Older releases put a space between the date and the time.
        own.sort(key=lambda one: (one.get("created_at") or "").replace("T", " "))
        _merge(rows[key], own, into)

    row_of = {one.get("id"): rows[key] for key, own in evaluated.items() for one in own}
    labels = sorted(found.get("labels", []), key=lambda label: label["labelled_at"])
    usable = [label for label in labels if label["rule_name"] and label["eval_id"] in row_of]
    into.warn(len(labels) - len(usable), "labels with no rule or evaluation are left out ({}).")
    for label in usable:
        rule = f"iris.{label['rule_name']}"
        # A wrong firing means that the rule should have passed.
        row_of[label["eval_id"]][f"label.{rule}"] = label["label"] == "wrong"
        into.firings_only.add(rule)
    if usable:
        into.notes.append("Iris's labels judge only firings: they give precision, and no recall.")


def _trace(trace: Record) -> Record:
    usage = decoded(trace.get("token_usage"))
    return {
        "id": trace["trace_id"],
        "trace": trace["trace_id"],
        "time": trace.get("timestamp"),
        **{name: trace.get(name) for name in _KEPT},
        **{ours: trace.get(theirs) for theirs, ours in _RENAMED.items()},
        **{name: dig(usage, name) for name in ("prompt_tokens", "completion_tokens")},
        **{name: decoded(trace.get(name)) for name in ("tool_calls", "metadata")},
    }


def _merge(row: Record, evals: list[Record], into: Rows) -> None:
    """One trace's evaluations, oldest first. The newest result of each rule stands."""
    newest = evals[-1]
    if newest.get("output_text") is not None:
        row["output"] = newest["output_text"]
    evals = [one for one in evals if one.get("output_text") == newest.get("output_text")]
    results = {}
    for one in evals:
        row["expected"] = one.get("expected_text") or row.get("expected")
        for result in decoded(one["rule_results"]) or []:
            # A skipped rule reports a score of 0 or 1 that means nothing.
            if not result.get("skipped"):
                results[result.get("ruleName") or result["rule"]] = result
    for name, result in results.items():
        into.score(row, f"iris.{name}", result["score"], bool(result["passed"]))

    # Until Iris composed one verdict, each bundle had its own.
    composed = newest.get("verdict") or newest.get("provenance") or newest.get("eval_type") == "all"
    bundles = {one.get("eval_type"): one for one in ([newest] if composed else evals)}
    verdicts = [one["passed"] for one in bundles.values() if not one.get("insufficient_data")]
    row["verdict.iris"] = bool(verdicts) and all(verdicts)
    risk = dig(newest, "verdict", "risk") or dig(decoded(newest.get("risk_estimate")), "estimate")
    row["iris.risk"] = dig(risk, "pBad")
