import json
import random
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic
from iris_calib.exports.promptfoo import grade

RULES = (
    "expected_calls_made",
    "expected_call_arguments",
    "expected_call_order",
    "no_unexpected_calls",
    "no_wrong_actions",
)
CARD = ic.Scorecard(rules={name: {"kind": name, "weight": 1} for name in RULES})


def call(name, error=None, **arguments):
    return {"name": name, "arguments": arguments, "error": error}


def result(name, expected, made, **options):
    card = ic.Scorecard(rules={name: {"kind": name, "weight": 1, "options": options}})
    return card.evaluate("Done.", expected_tool_calls=expected, tool_calls=made).rule_results[0]


FIND, PAY, MAIL = call("find", id=1), call("pay", id=1, amount=5), call("mail", to="bo")


@pytest.mark.parametrize(
    ("expected", "made", "values"),
    [
        ([FIND, PAY], [FIND, PAY], [1, 1, 1, 0, 0]),
        ([FIND, PAY], [PAY, FIND], [1, 1, 0.5, 0, 0]),
        ([FIND, PAY], [FIND], [0.5, 1, None, 0, 1]),
        ([FIND, PAY], [], [0, None, None, 0, 2]),
        ([PAY], [call("pay", id=1, amount=6)], [0, 0.5, None, 1, 1]),
        ([PAY], [PAY, PAY], [1, 1, None, 1, 1]),
        ([PAY, PAY], [PAY], [0.5, 1, None, 0, 1]),
        ([], [], [1, None, None, 0, 0]),
        ([], [MAIL], [1, None, None, 1, 1]),
        ("find, pay", [FIND, MAIL, PAY], [1, None, 1, 1, 1]),
        # The call that is expected by name must leave the other's only match to it.
        (["pay", PAY], [PAY, call("pay", id=2)], [1, 1, 0.5, 0, 0]),
        ([call("pay")], [PAY], [0, 0, None, 1, 1]),
        ([PAY], [PAY | {"error": "timeout"}], [0, None, None, 0, 1]),
        ([PAY], [call("pay", "no amount", id=1), PAY], [1, 1, None, 0, 0]),
        ([PAY], [PAY, call("wipe", "denied")], [1, 1, None, 1, 0]),
        ([PAY], None, [None] * 5),
        (None, [PAY], [None] * 5),
    ],
)
def test_calls_against_those_expected(expected, made, values):
    found = CARD.evaluate("Done.", expected_tool_calls=expected, tool_calls=made)
    assert [one.value for one in found.rule_results] == values


@pytest.mark.parametrize(
    ("wanted", "given", "loosest_to_refuse"),
    [
        ({"a": 1, "b": {"c": [2, 3]}}, {"b": {"c": [2.0, 3]}, "a": 1.0}, None),
        ({"a": 0.3}, {"a": 0.1 + 0.2}, None),
        ({"a": 1}, {"a": 1, "b": None}, None),
        ({"a": 1}, '{"a": 1}', None),
        ({}, "", None),
        ({"a": 1}, {"a": 1, "b": 2}, "exact"),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}]}, "exact"),
        ({"a": "New York"}, {"a": " new  york"}, "subset"),
        ({"a": 12, "b": True}, {"a": "12.0", "b": "True"}, "subset"),
        ({"a": [1, 2]}, {"a": [2, 1]}, "subset"),
        ({"a": 1}, {"a": True}, "loose"),
        ({"a": 7}, {"a": "007"}, "loose"),
        ({"a": [1]}, {"a": [1, 2]}, "loose"),
        ({"a": 2**60}, {"a": 2**60 + 1}, "loose"),
        ({"a": 1, "b": 2}, {"a": 1}, "loose"),
    ],
)
def test_how_strictly_arguments_match(wanted, given, loosest_to_refuse):
    modes = [None, "exact", "subset", "loose", "ignore"]
    calls = ([{"name": "f", "arguments": arguments}] for arguments in (wanted, given))
    expected, made = calls
    found = [result(RULES[0], expected, made, arguments=mode).value for mode in modes[1:]]
    refusals = modes.index(loosest_to_refuse)
    assert found == [0] * refusals + [1] * (4 - refusals)


def test_arguments_can_be_left_out_by_name():
    expected, made = ([call("pay", id=1, meta={"note": note})] for note in "ab")
    for names, value in ("meta", 1), ("pay.meta.note", 1), ("*.note", 1), ("mail.meta", 0):
        assert result(RULES[0], expected, made, ignore_arguments=[names]).value == value


def test_failed_calls_can_be_counted():
    assert result(RULES[0], [PAY], [PAY | {"error": "timeout"}], count_failed=True).value == 1


def test_the_evidence_names_the_call_and_hides_secrets():
    def said(name, expected, made):
        return result(name, expected, made).message

    wrong = [FIND, call("pay", id=1, amount=6)]
    assert "In call 2, to pay, amount is 6, not 5." in said(RULES[0], [PAY], wrong)
    assert "Call 1, find(id=1), wasn't expected." in said(RULES[3], [PAY], wrong)
    assert "find (call 2), pay (call 1)" in said(RULES[2], [FIND, PAY], [PAY, FIND])
    assert "wasn't made: call 1 failed" in said(RULES[4], [PAY], [PAY | {"error": "timeout"}])
    leak = said(RULES[3], [], [call("login", password="hunter2", ssn="536-22-8145")])
    assert "login" in leak
    assert "hunter2" not in leak
    assert "8145" not in leak


def test_pairing_and_order_are_the_best_possible():
    rng, rows, best = random.Random(0), [], []

    def some():
        return call(rng.choice("fg"), **dict.fromkeys(rng.sample("abc", rng.randint(0, 3)), 1))

    def fits(one, other):
        return one["name"] == other["name"] and one["arguments"].keys() <= other["arguments"].keys()

    for _ in range(150):
        expected, made = [some() for _ in range(4)], [some() for _ in range(5)]
        rows.append({"output": "", "expected_tool_calls": expected, "tool_calls": made})
        paired = max(sum(map(fits, expected, order)) for order in permutations(made, 4))
        common = np.zeros((5, 6))
        for i, j in np.ndindex(4, 5):
            diagonal = common[i, j] + fits(expected[i], made[j])
            common[i + 1, j + 1] = max(diagonal, common[i, j + 1], common[i + 1, j])
        best.append([paired / 4, common[4, 5] / paired if paired > 1 else np.nan])
    rules = {n: {"kind": n, "weight": 1, "options": {"arguments": "subset"}} for n in RULES[:3:2]}
    found = ic.measure(pd.DataFrame(rows), ic.Scorecard(rules=rules)).values
    np.testing.assert_allclose(found, best)


LOOKED = pd.DataFrame(
    {"output": "Paid.", "expected_tool_calls": [[call("get_id"), PAY]], "tool_calls": [[FIND, PAY]]}
)


def test_read_only_tools_are_given_once_and_kept(tmp_path):
    assert ic.measure(LOOKED).values["no_wrong_actions"].tolist() == [2]
    runs = ic.measure(LOOKED, read_only_tools=["find", "get_*"])
    runs.scorecard.save(tmp_path / "kept.toml")
    (tmp_path / "own.toml").write_text('extends = "default"\nread_only_tools = ["find", "get_*"]')
    hints = [{"name": name, "annotations": {"readOnlyHint": True}} for name in ("find", "get_id")]
    for again in (
        runs,
        ic.measure(runs, ic.Scorecard.default()),
        ic.measure(LOOKED, tmp_path / "kept.toml"),
        ic.measure(LOOKED, tmp_path / "own.toml"),
        ic.measure(LOOKED.assign(tool_schemas=[hints])),
    ):
        assert again.values[[RULES[0], *RULES[3:]]].to_numpy().tolist() == [[0.5, 0, 0]]


def test_the_command_takes_read_only_tools(cli, tmp_path):
    LOOKED.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    cli("score", "rows.jsonl", "--read-only-tool", "find, get_*", "-o", "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["no_wrong_actions.value"].tolist() == [0]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_file_of_calls_alone_is_streamed_in_any_format(tmp_path, suffix):
    made = [[FIND, PAY], [MAIL], [], [PAY, FIND]]
    frame = pd.DataFrame({"expected_tools": [[FIND, PAY]] * 4, "tools_called": made})
    path = tmp_path / f"rows.{suffix}"
    if suffix == "csv":
        frame.map(json.dumps).to_csv(path, index=False)
    elif suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path)
    ic.score_file(path, tmp_path / "out.csv", CARD)
    assert pd.read_csv(tmp_path / "out.csv")["no_wrong_actions.value"].tolist() == [0, 3, 2, 0]


def test_no_row_passes_a_veto_for_want_of_its_calls():
    card = ic.Scorecard.default().with_rule("no_unexpected_calls", critical=True)
    reply = "Your order has been paid for. It will be with you on Friday morning."
    assert card.evaluate(reply, expected_tool_calls=[], tool_calls=[]).passed
    assert card.evaluate(reply, expected_tool_calls=[], tool_calls=None).undecided


@pytest.mark.parametrize("measure", [ic.measure, ic.rollup])
def test_measurements_saved_without_these_rules_still_take_the_default(tmp_path, measure):
    default = ic.Scorecard.default()
    older = default.replace(rules={n: r for n, r in default.rules.items() if n not in RULES})
    measure(LOOKED.assign(session="a"), older).save(tmp_path / "runs.parquet")
    assert ic.measure(tmp_path / "runs.parquet", default).values[list(RULES)].isna().all(axis=None)
    with pytest.raises(ic.InputError, match="original data"):
        ic.measure(tmp_path / "runs.parquet", default.with_rule(RULES[0], weight=1))


def test_exports_run_these_rules_or_say_that_they_cannot(tmp_path):
    left = ic.export(CARD, tmp_path / "iris", to="iris").left_behind
    assert any("can't be given" in line and RULES[0] in line for line in left)
    ic.export(CARD, tmp_path / "promptfoo", to="promptfoo")
    for made, passes in ([PAY], True), ([MAIL], False):
        variables = {"expected_tools": json.dumps([PAY]), "tool_calls": json.dumps(made)}
        seen = {
            "vars": variables,
            "prompt": "Pay.",
            "provider": {},
            "response": {"output": "Paid."},
        }
        assert grade(tmp_path / "promptfoo/iris_scorecard.toml", seen)["pass"] is passes
