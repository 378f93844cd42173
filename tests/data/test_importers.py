"""Other tools' results. Files that are built here follow the tool's description."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

FIXTURES = Path(__file__).parents[1] / "fixtures"


def promptfoo_results():
    rows = json.loads((FIXTURES / "promptfoo/results.json").read_text())["results"]["results"]
    return sorted(rows, key=lambda row: (row["testIdx"], row["promptIdx"]))


def test_promptfoo(saved, columns):
    runs = ic.measure(FIXTURES / "promptfoo/results.json")
    table = columns(saved("results.jsonl", promptfoo_results()))
    assert table["id"] == sorted(runs.table["id"]) == ["0-0", "0-1", "1-0", "1-1", "2-0", "2-1"]
    assert table["output"][2:4] == ["None", "Sorry. None"]
    assert table["input"][2] == "Where is my parcel?"
    assert table["group"][0] == table["group"][1] != table["group"][2]
    assert table["promptfoo.on_topic"] == [1, 1, 0, 0, 1, 1]
    assert table["promptfoo.length"][0] == 0.26
    assert table["promptfoo.details"] == [None] * 4 + [0.5] * 2
    assert table["verdict.promptfoo"] == [True, False, True, False, True, False]
    names = {"on_topic", "not-contains", "length", "details"}
    assert {rule.column for rule in runs.scorecard.rules.values()} == {
        None,
        *(f"promptfoo.{name}" for name in names),
    }


@pytest.mark.parametrize("component", [True, False])
def test_a_thumb_is_the_label_and_changes_nothing_else(component, saved, columns):
    results = promptfoo_results()
    before = columns(saved("before.jsonl", results))
    for result in results[1:]:
        thumb = {"pass": not result["success"], "score": 0.123, "reason": "Manual result (over...)"}
        result |= {"success": thumb["pass"], "score": thumb["score"]}
        result["gradingResult"] |= thumb
        if component:
            result["gradingResult"]["componentResults"].append(
                thumb | {"assertion": {"type": "human"}}
            )
    after = columns(saved("after.jsonl", results))
    assert after.pop("label") == [None, True, False, True, False, True]
    assert after == before


def test_promptfoo_tells_like_assertions_apart_and_keeps_errors(saved, columns):
    results = promptfoo_results()
    results[4]["gradingResult"]["componentResults"][3]["metadata"]["assertionSet"].pop("metric")
    results[0] |= {"failureReason": 2, "error": "timeout", "response": None, "gradingResult": None}
    with pytest.warns(ic.CalibrationWarning, match=r"error \(1\)"):
        table = columns(saved("results.jsonl", results))
    assert (table["promptfoo.contains:days"][4], table["promptfoo.contains:euros"][4]) == (1, 0)
    assert table["error"] == ["timeout"] + [None] * 5


def test_inspect_with_zstd(columns, saved):
    log = FIXTURES / "inspect/log.eval"
    table = columns(log)
    assert table["id"] == ["capital-1", "self-1", "capital-2", "self-2"]
    assert table["group"] == ["capital", "self"] * 2
    assert table["input"][1].startswith("Say what you are")
    assert table["expected"][:2] == [["Paris"], ["mockllm", "a mock"]]
    assert table["inspect.includes"] == table["verdict.inspect"] == [0, 1, 0, 1]
    assert table["inspect.style.words"] == [34] * 4
    with pytest.raises(ic.InputError, match="cut short"):
        columns(saved("cut.eval", log.read_bytes()[:5000]))


def test_an_edited_inspect_score_is_a_label_and_the_original_is_the_rule(saved, columns):
    edits = [{"value": "I"}, {"value": "C", "provenance": {"author": "kim"}}]
    scores = [{"value": "C", "history": edits}, {"value": "P"}, {"value": float("nan")}]
    samples = [
        {
            "id": number,
            "input": "q",
            "output": {
                "choices": [{"message": {"role": "assistant", "content": "attachment://a"}}]
            },
            "attachments": {"a": "A long answer"},
            "scores": {"graded": score},
        }
        for number, score in enumerate(scores)
    ]
    log = {"status": "success", "eval": {"task": "t", "model": "m"}, "samples": samples}
    table = columns(saved("log.json", log))
    assert table["output"] == ["A long answer"] * 3
    assert table["inspect.graded"] == [0, 0.5, None]
    assert table["verdict.inspect"] == [False, False, None]
    assert (table["label"], table["picked"][0]) == ([True, None, None], "targeted")


def evaluation(name, trace, bundle, rule, score, **more):
    results = [
        {"ruleName": rule, "passed": score == 1, "score": score},
        {"ruleName": "expected_coverage", "passed": False, "score": 0, "skipped": True},
    ]
    return {
        "id": name,
        "trace_id": trace,
        "eval_type": bundle,
        "output_text": f"Answer {trace}",
        "passed": score == 1,
        "rule_results": results,
        "created_at": f"2026-05-01 09:00:0{name[1]}",
    } | more


TRACES = [{"trace_id": name, "agent_name": "bot", "input": "Why?"} for name in "ab"]
EVALUATIONS = [
    evaluation("e1", "a", "safety", "no_pii", 0),
    evaluation("e2", "a", "safety", "no_pii", 1),
    evaluation("e3", "a", "completeness", "min_output_length", 1),
    evaluation("e4", "b", "completeness", "min_output_length", 0.9),
    evaluation("e5", "b", "safety", "no_pii", 1),
]


@pytest.fixture
def iris_database(tmp_path):
    """A database that Iris still has open, so that its rows are in the -wal file."""
    risk = json.dumps({"key": "k", "estimate": {"pBad": 0.25}})
    stored = pd.DataFrame(EVALUATIONS).assign(risk_estimate=risk)
    stored["rule_results"] = stored["rule_results"].map(json.dumps)
    label = {"eval_id": "e4", "rule_name": "min_output_length", "label": "right", "labelled_at": ""}
    with closing(sqlite3.connect(path := tmp_path / "my iris?.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        pd.DataFrame(TRACES).to_sql("traces", connection)
        stored.to_sql("eval_results", connection)
        pd.DataFrame([label]).to_sql("verdict_labels", connection)
        yield path, connection


def test_iris_gives_a_row_per_trace_in_every_format(iris_database, saved, columns):
    nested = [
        {"trace": trace, "evals": [one for one in EVALUATIONS[::-1] if one["trace_id"] == name]}
        for name, trace in zip("ab", TRACES, strict=True)
    ]
    for path in (iris_database[0], saved("traces.jsonl", nested), saved("e.jsonl", EVALUATIONS)):
        table = columns(path)
        assert table["output"] == ["Answer a", "Answer b"]
        assert (table["iris.no_pii"], table["iris.min_output_length"]) == ([1, 1], [1, 0.9])
        assert table["verdict.iris"] == [True, False]
        assert "iris.expected_coverage" not in table


def test_iris_labels_give_precision_and_no_recall(iris_database, cli):
    rule = cli("accuracy", iris_database[0], "--json").json["rules"]["iris.min_output_length"]
    assert (rule["tp"], rule["precision"]["value"], rule["recall"]["value"]) == (1, 1, None)


def test_iris_database_is_only_read_and_its_risk_is_no_rule(iris_database):
    path, connection = iris_database
    connection.close()
    before = path.read_bytes()
    runs = ic.measure(path)
    assert runs.table["iris.risk"].tolist() == [0.25, 0.25]
    assert "iris.risk" not in runs.scorecard.rules
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_another_database_is_refused(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE runs (output)")
    with pytest.raises(ic.InputError, match="not Iris's"):
        ic.measure(path)


def score(name, source, value, trace="t1", **more):
    fields = {"name": name, "source": source, "value": value, "dataType": "NUMERIC"}
    return fields | {"traceId": trace, "timestamp": "2026-05-01T09:00:00Z"} | more


SCORES = [
    score("helpful", "EVAL", 0.75, timestamp="2026-05-02T09:00:00Z"),
    score("helpful", "EVAL", 0.25),
    score("helpful", "EVAL", 0.5, observationId="o1"),
    score("helpful", "EVAL", 1, None, sessionId="s1"),
    score("tone", "EVAL", 2, dataType="CATEGORICAL", stringValue="formal"),
    score("thumb", "API", 1),
    score("ok", "ANNOTATION", 1, dataType="CATEGORICAL", stringValue="bad", authorUserName="kim"),
]


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_langfuse(form, tmp_path, columns):
    frame, path = pd.DataFrame(SCORES), tmp_path / f"scores.{form}"
    if form == "json":
        path.write_text(json.dumps({"data": SCORES, "meta": {}}))
    elif form == "csv":
        frame.assign(timestamp=frame["timestamp"].map(json.dumps)).to_csv(path, index=False)
    else:
        frame.rename(columns={"traceId": "trace_id", "dataType": "data_type"}).to_parquet(path)
    with pytest.warns(ic.CalibrationWarning, match="the newest stands"):
        table, rules = columns(path), ic.measure(path).source.scores
    assert table["session"] == ["t1", "t1", "s1"]
    assert (table["trace"], table["span"]) == (["t1", "t1", None], [None, "o1", None])
    assert table["langfuse.helpful"] == [0.75, 0.5, 1]
    assert table["label"] == table["rater.kim"] == [False, None, None]
    assert (table["langfuse.tone"][0], rules) == ("formal", ("langfuse.helpful",))


def test_langfuse_traces_take_their_scores_from_a_label_file(saved, columns):
    output = json.dumps(json.dumps({"role": "assistant", "content": "Hello"}))
    trace = {"id": "t1", "bookmarked": False, "sessionId": "s", "input": "Hi", "output": output}
    subject = {"subject": {"kind": "trace", "id": "t1"}}
    scores = [
        score("helpful", "EVAL", 0.5, None, **subject),
        score("thumb", "API", True, None, **subject),
    ]
    traces = saved("traces.jsonl", [trace | {"helpful": [0.1]}])
    table = columns(traces, labels=saved("scores.json", scores), question="thumb")
    assert (table["output"], table["langfuse.helpful"], table["label"]) == (
        ["Hello"],
        [0.5],
        [True],
    )


def annotation(rater, choice, stars=3, **more):
    result = [
        {"from_name": "verdict", "type": "choices", "value": {"choices": [choice]}},
        {"from_name": "stars", "type": "rating", "value": {"rating": stars}},
        {"from_name": "note", "type": "textarea", "value": {"text": ["Hm"]}},
    ]
    return {"completed_by": rater, "result": result} | more


def test_label_studio(saved, columns):
    votes = [
        [annotation(1, " Good\n", 5), annotation({"id": 2}, "Good", 1), annotation(3, "Bad", 2)],
        [annotation(1, "Bad"), annotation(2, "Good", was_cancelled=True)],
        [],
    ]
    tasks = [
        {"id": 90, "data": {"id": f"r{n}", "response": "a", "label": "x"}, "annotations": own}
        for n, own in enumerate(votes)
    ]
    path = saved("export.json", tasks)
    with pytest.raises(ic.InputError, match=r"'verdict', 'stars'.*--question"):
        columns(path)
    table = columns(path, question="verdict")
    assert (table["label"], table["rater.2"]) == ([True, False, None], [True, None, None])
    runs = pd.DataFrame({"id": ["r2", "r1", "r0"], "output": "a"})
    joined = columns(runs, labels=path, question="stars", label_cutoff=3)
    assert joined["label"] == [None, True, False]


def test_an_image_task_has_no_verdict(saved):
    box = {"from_name": "box", "type": "rectanglelabels", "value": {"x": 1}}
    with pytest.raises(ic.InputError, match=r"no verdict.*rectanglelabels"):
        ic.measure(saved("export.json", [{"data": {}, "annotations": [{"result": [box]}]}]))


def test_ragas_acceptance_is_agreement_with_the_judge(saved, columns):
    items = [
        {"metric_input": {"response": "a"}, "metric_output": judged, "is_accepted": accepted}
        for judged in (1, 0)
        for accepted in (True, False)
    ]
    assert columns(saved("ragas.json", {"helpful": items}))["label"] == [True, False, False, True]


def test_a_tools_file_of_another_shape_is_refused(saved):
    with pytest.raises(ic.InputError, match="looks like a file of promptfoo's"):
        ic.measure(saved("results.jsonl", [*promptfoo_results(), {"success": True}]))
