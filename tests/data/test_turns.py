"""A chat on each line, taken as a session of turns."""

import json
import random

import pandas as pd
import pytest

import iris_calib as ic

CARD = ic.Scorecard(rules={"non_empty_output": {}, "no_pii": {}})


def chat(*texts):
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]


CALLING = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find"}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Found"}
LEAK = chat("Who?", "Her SSN is 536-22-8145.", "Where?")
LINES = [
    {"messages": [*LEAK, CALLING, RESULT, *chat("", "Sent.", "Thanks!")[1:]], "label": "fail"},
    {"messages": chat("When?", "Today."), "label": "pass"},
]


def spans(runs, *names):
    frame = runs.steps.hierarchy.frame[list(names)]
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture(scope="module")
def graded():
    draw, lines = random.Random(0), []
    for n in range(40):
        score = draw.random()
        label = "pass" if score + draw.gauss(0, 0.2) > 0.5 else "fail"
        texts = (f"Order {n}?", "One moment.", f"It is number {n}.", f"Order {n} has been sent.")
        lines.append({"messages": chat(*texts), "score": score, "label": label})
    return pd.DataFrame(lines)


def test_each_turn_is_a_span_and_the_label_is_the_sessions(saved, monkeypatch):
    monkeypatch.setattr("iris_calib.data.raw.BATCH_ROWS", 1)
    path = saved("log.jsonl", [line | {"cost": 0.5, "expected": "Sent."} for line in LINES])
    assert ic.score(path, CARD).passed.tolist() == [True, True]
    scores = ic.score(path, CARD, turns=True)
    assert scores.passed.tolist() == scores.runs.labels.tolist() == [False, True]
    assert spans(scores.runs, "span", "input", "output", "cost_usd") == [
        ["1", "Who?", "Her SSN is 536-22-8145.", None],
        ["2", "Where?", "Sent.", 0.5],
        ["1", "When?", "Today.", 0.5],
    ]
    calls = [cell and json.loads(cell)[0]["output"] for (cell,) in spans(scores.runs, "tool_calls")]
    assert calls == [None, "Found", None]


def test_rolling_up_needs_no_option(saved, cli, tmp_path):
    path = saved("log.jsonl", [line | {"id": name} for line, name in zip(LINES, "ab", strict=True)])
    assert ic.rollup(path, CARD).table["session"].tolist() == ["a", "b"]
    cli("score", path, "--turns", "-o", "scores.csv")
    written = pd.read_csv(tmp_path / "scores.csv")
    assert (written["id"].tolist(), written["passed"][0]) == (["a", "b"], False)


def test_a_history_beside_an_output_gives_the_turns_before_it():
    frame = pd.DataFrame([{"messages": LEAK, "output": "Sent."}, {"input": "Hi", "output": "Yes?"}])
    assert spans(ic.measure(frame, CARD, turns=True), "input", "output") == [
        ["Who?", "Her SSN is 536-22-8145."],
        ["Where?", "Sent."],
        ["Hi", "Yes?"],
    ]


def test_labels_from_another_file_join_by_the_lines_id():
    frame = pd.DataFrame(LINES).drop(columns="label").assign(id=["a", "b"])
    labels = pd.DataFrame({"id": ["b", "a"], "label": ["fail", "pass"]})
    assert ic.measure(frame, CARD, turns=True, labels=labels).labels.tolist() == [True, False]


def test_shuffling_or_copying_lines_changes_no_session(graded):
    def sessions(frame):
        scores = ic.score(frame, scores="score", turns=True)
        return dict(zip(scores.runs.keys, scores.score.round(9), strict=True))

    assert sessions(pd.concat([graded, graded[:9]]).sample(frac=1, random_state=0)) == sessions(
        graded
    )


def test_a_scorecard_remembers_it_and_the_sessions_that_it_saw(graded, tmp_path):
    start = ic.Scorecard(rules={"score": {}, "non_empty_output": {}})
    ic.tune(graded[:30], start, folds=2, turns=True).scorecard.save(path := tmp_path / "card.toml")
    assert "turns = true" in path.read_text()
    by_line = ic.tune(graded[:30], start, folds=2).scorecard
    for scores in ic.score(graded[::-1], path), ic.score(graded[::-1], by_line, turns=True):
        assert scores.runs.counted == "40 sessions"
        assert scores.optimistic.tolist() == [False] * 10 + [True] * 30


def test_raters_with_a_line_each_decide_by_majority():
    votes = zip("abc", ("pass", "fail", "fail"), strict=True)
    lines = [LINES[0] | {"rater": rater, "label": label} for rater, label in votes]
    runs = ic.measure(pd.DataFrame([*lines, LINES[1] | {"rater": "a"}]), CARD, turns=True)
    assert runs.labels.tolist() == [False, True]
    assert runs.steps.hierarchy.frame["tool_calls"].count() == 1


def test_data_without_chats_is_refused():
    with pytest.raises(ic.InputError, match="no chats to take as turns"):
        ic.measure(pd.DataFrame({"output": ["Sent."]}), turns=True)
