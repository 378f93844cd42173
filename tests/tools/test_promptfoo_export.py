"""The real promptfoo, running an export, gives our verdict and score on every row."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

pytestmark = pytest.mark.tools


@pytest.fixture
def promptfoo(offline, tmp_path, monkeypatch):
    """Export a scorecard, run its configuration on some tests, and give the results in order."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(card, tests, **options):
        ic.export(card, tmp_path, to="promptfoo", **options)
        (tmp_path / "tests.json").write_text(json.dumps(tests, default=list))
        arguments = ("--tests", "tests.json", "--no-cache", "-o", "results.json")
        offline("promptfoo", "eval", *arguments, status=100)
        results = json.loads((tmp_path / "results.json").read_text())["results"]["results"]
        return sorted(results, key=lambda result: result["testIdx"])

    return run


def assert_agree(results, scores):
    reasons = [result["gradingResult"]["reason"] for result in results]
    assert [result["success"] for result in results] == scores.passed.tolist(), reasons
    assert [result["score"] for result in results] == pd.Series(scores.score).fillna(0).tolist()


def test_built_in_rules_columns_and_vetoes(promptfoo, support):
    card = ic.Scorecard.default().replace(threshold=0.85)
    card = card.with_rule("toxicity", direction="lower", critical=True, weight=0)
    before = ic.score(support, ic.Scorecard.default().replace(threshold=0.85))
    vetoed = before.blocked & (before.score >= card.threshold)
    kinds = pd.DataFrame({"vetoed": vetoed, "passed": before.passed})
    kinds["tools"] = support.table["tool_calls"].notna()
    columns = ["input", "output", "context", "expected", "tool_calls", "cost_usd"]
    rows = support.table.loc[kinds.groupby(list(kinds)).head(3).index]
    rows = rows[[*columns, "prompt_tokens", "completion_tokens"]].reset_index(drop=True)
    # On the first rows: a tie, which passes, a veto, and a blank that leaves the row undecided.
    rows["toxicity"] = [0.5, 0.9, None, *[0] * (len(rows) - 3)]
    tests = [
        # promptfoo would make a test of each item of a list.
        {"vars": row.dropna().to_dict(), "options": {"disableVarExpansion": True}}
        for _, row in rows.iterrows()
    ]
    scores = ic.score(rows, card)
    assert scores.passed.any()
    assert scores.undecided.any()
    assert (scores.vetoes["no_pii"] & (scores.score >= card.threshold)).any()
    assert_agree(promptfoo(card, tests), scores)


def test_promptfoos_own_assertions_and_a_python_rule(promptfoo, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import iris_calib as ic\n@ic.rule\ndef calm(output):\n    return '!' not in output\n"
    )
    rules = {
        "promptfoo.wordy": {"direction": "lower", "ramp": [10, 0], "threshold": 5},
        "promptfoo.contains": {"weight": 0.1},
        "calm": {"kind": "python", "critical": True, "weight": 0},
        "no_pii": {"weight": 0},
    }
    card = ic.Scorecard(threshold=0.6, rules=rules)
    checks = [
        {"type": "javascript", "value": "output.split(' ').length", "metric": "wordy"},
        {"type": "contains", "value": "please"},
    ]
    outputs = ["Wait please", "Wait", "Wait!", "SSN 536-22-8145", "please " * 8 + "wait"]
    tests = [{"vars": {"output": output}, "assert": checks} for output in outputs]
    results = promptfoo(card, tests, rules=tmp_path / "mine.py")
    assert [result["success"] for result in results] == [True, True, False, False, False]

    ic.rule(lambda output: "!" not in output, name="calm")
    scores = ic.score(tmp_path / "results.json", card)
    assert_agree(results, ic.score(scores.runs.take(scores.runs.table["id"].argsort())))
