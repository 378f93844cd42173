import json
import runpy

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

DEFAULT = ic.Scorecard.default()


@pytest.fixture
def iris(tmp_path):
    """The settings that Iris would read, and what the user is told."""

    def export(card, **options):
        told = ic.export(card, tmp_path, to="iris", overwrite=True, **options)
        return json.loads((tmp_path / "config.json").read_text()).get("eval", {}), told

    return export


def test_iris_gets_nothing_from_the_default_scorecard_even_once_saved(iris, tmp_path):
    DEFAULT.save(tmp_path / "card.toml")
    settings, told = iris(tmp_path / "card.toml")
    assert (settings, told.left_behind, told.traps) == ({}, [], [])
    assert "will not give this scorecard's verdicts" in told.summary


def test_iris_gets_only_changed_keys_in_its_own_types(iris):
    rules = {
        "min_output_length": {"threshold": 120.2, "weight": 3},
        "sentence_count": {"threshold": 1.5},
        "expected_coverage": {"threshold": 0.3},
        "keyword_overlap": {"threshold": 0.1, "weight": 0},
        "cost_under_threshold": {"threshold": 0.02},
        "no_tool_loop": {"threshold": 2.5},
        "no_pii": {"critical": False},
        "no_stub_output": {"critical": True},
        "judge": {},
    }
    settings, told = iris(ic.Scorecard(extends="default", threshold=0, rules=rules))
    assert settings == {
        "defaultThreshold": 0,
        "ruleThresholds": {"min_output_length": 121, "cost_threshold": 0.02, "max_tool_repeats": 2},
        "criticalRules": ["no_stub_output"],
        "nonCriticalRules": ["no_pii"],
    }
    for name in ("min_output_length", "expected_coverage", "keyword_overlap", "judge"):
        assert name in " ".join(told.left_behind)
    traps = " ".join(told.traps)
    assert "cost_threshold turns its rule into a gate" in traps
    assert "no_stub_output critical can stop Iris" in traps
    assert "answers_the_ask" not in traps


def test_custom_rules_go_to_iris_with_their_weights(iris, tmp_path):
    rules = {
        "sorry": {"kind": "regex_no_match", "options": {"pattern": "(?i)sorry"}, "critical": True},
        "brief": {"kind": "max_length", "threshold": 99.5, "weight": 2, "dimension": "cost"},
        "greek": {"kind": "regex_match", "options": {"pattern": r"\p{Greek}"}},
    }
    _, told = iris(ic.Scorecard(rules=rules))
    sorry, brief = json.loads((tmp_path / "custom-rules.json").read_text())["rules"]
    assert sorry["definition"]["config"] == {"pattern": "sorry", "flags": "i"}
    assert (sorry["severity"], sorry["evalType"]) == ("critical", "custom")
    assert (brief["severity"], brief["evalType"]) == ("medium", "cost")
    expected = {"name": "brief", "type": "max_length", "config": {"max_length": 99}, "weight": 2}
    assert brief["definition"] == expected
    assert "greek: its pattern has syntax that JavaScript lacks" in " ".join(told.left_behind)


def test_patterns_that_iris_finds_unsafe_are_rewritten_or_left_out(iris, tmp_path):
    patterns = {
        "price": r"\$\d+(\.\d{2})?",
        "literal": r"\(a+\)+[(+)]*",
        "nested": r"(\w+\.)+com",
        "many": "a?" * 26,
    }
    rules = {n: {"kind": "regex_match", "options": {"pattern": p}} for n, p in patterns.items()}
    _, told = iris(ic.Scorecard(rules=rules))
    written = json.loads((tmp_path / "custom-rules.json").read_text())["rules"]
    kept = [rule["definition"]["config"]["pattern"] for rule in written]
    assert kept == [r"\$\d+(\.\d{2}|)", patterns["literal"]]
    left = " ".join(told.left_behind)
    assert r"nested: Iris's safety check refuses a repetition inside another, as in (\w+" in left
    assert "many: Iris refuses a pattern with more than 25" in left


def test_a_cut_off_on_the_risk_is_a_false_pass_cost(iris):
    settings, _ = iris(DEFAULT.with_rule("iris.risk", direction="lower", threshold=0.2))
    assert settings == {"falsePassCost": 4}


def test_the_cut_off_is_tuned_on_labelled_risks(iris):
    risks = np.r_[np.linspace(0.02, 0.15, 40), np.linspace(0.25, 0.9, 40), np.nan]
    rows = pd.DataFrame({"iris.risk": risks, "label": risks < 0.2})
    settings, told = iris(DEFAULT, data=rows)
    assert 0.15 < 1 / (1 + settings["falsePassCost"]) < 0.25
    assert "held-out" in told.carried[0]
    alone = ic.Scorecard(rules={"iris.risk": {}})
    settings, _ = iris(ic.tune(ic.measure(rows, alone)).scorecard)
    assert 0.15 < 1 / (1 + settings["falsePassCost"]) < 0.25


def test_the_promptfoo_script_keeps_ties_vetoes_and_a_threshold_of_0(tmp_path):
    rules = {"no_pii": {"weight": 0}, "judge": {"critical": True, "threshold": 0}}
    ic.export(ic.Scorecard(threshold=0, rules=rules), tmp_path, to="promptfoo")
    check = runpy.run_path(tmp_path / "iris_verdict.py")["get_assert"]
    context = {"prompt": "Hello", "vars": {"judge": 0}}
    assert check("Fine", context)["pass"]
    assert not check("Fine", context | {"vars": {}})["pass"]
    vetoed = check("SSN 536-22-8145", context)
    assert not vetoed["pass"]
    assert "no_pii" in vetoed["reason"]


@pytest.mark.parametrize(
    ("rule", "flag"),
    [
        ({"kind": "python"}, "--rules"),
        ({"kind": "judge", "options": {"model": "m", "rubric": "relevance"}}, "--judge"),
    ],
)
def test_promptfoo_runs_code_or_a_judge_only_when_asked(rule, flag, tmp_path):
    with pytest.raises(ic.InputError, match=flag):
        ic.export(ic.Scorecard(rules={"own": rule}), tmp_path, to="promptfoo")


def test_the_command_leaves_a_users_own_files_alone(cli, tmp_path):
    DEFAULT.save(tmp_path / "card.toml")
    (tmp_path / "iris_verdict.py").write_text("mine")
    command = ("export", "card.toml", "-o", ".", "--to")
    assert "--overwrite" in cli(*command, "promptfoo", status=2).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"card.toml", "iris_verdict.py"}
    assert "iris_verdict.py" in cli(*command, "promptfoo", "--overwrite", "--json").json["files"]
    assert "Did you mean 'iris'" in cli(*command, "irs", status=2).stderr
