"""Two runs of the same requests, compared and gated."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import iris_calib as ic
from iris_calib.cli.app import app

CARD = ic.Scorecard(threshold=0.5, rules={"judge": {"weight": 3}, "tone": {}})
NUMBERS = np.arange(60)
REQUESTS = [f"Where is the parcel of order number {n}?" for n in NUMBERS]
# The ways in which a suite names its rows.
SUITES = {
    "ids": {"id": NUMBERS},
    "inputs": {"input": REQUESTS},
    "both": {"id": NUMBERS, "input": REQUESTS},
    "repeated ids": {"id": NUMBERS // 3},
    "repeated inputs": {"input": REQUESTS[:20] * 3},
    "tries with ids": {"id": NUMBERS, "input": REQUESTS[:20] * 3},
    "agents": {"id": NUMBERS // 2, "agent": ["a", "b"] * 30},
    "one instruction": {"input": "Summarise.", "context": REQUESTS},
    "some blank": {"id": [None] * 9 + list(range(51)), "input": REQUESTS[:55] + [None] * 5},
}
WITH_TRIES = ("repeated ids", "repeated inputs", "tries with ids")


def run(suite="both", seed=0):
    judge, tone = np.random.default_rng(seed).random((2, 60)).round(2)
    return pd.DataFrame(SUITES[suite] | {"judge": judge, "tone": tone})


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def change(new, old, card=CARD):
    return ic.compare(new, card, against=old).pass_rate.change


def test_the_figures_and_the_rows_that_broke():
    old = run().assign(judge=[0.9] * 50 + [0.1] * 10, tone=0.8)
    new = old.copy()
    new.loc[[3, 7, 9], "judge"], new.loc[55, "judge"] = 0.2, 0.8
    result = ic.compare(shuffled(new), against=old, scorecard=CARD)
    assert (result.pass_rate.old.value, result.pass_rate.new.value) == (50 / 60, 48 / 60)
    assert result.pass_rate.change.value == pytest.approx(-2 / 60)
    assert result.pass_rate.change.low < -2 / 60 < 0 < result.pass_rate.change.high
    assert result.mean_score.change.value == pytest.approx(-2 * 0.7 * 0.75 / 60)
    assert result.rules["judge"].fired.change.value == pytest.approx(2 / 60)
    assert result.rules["tone"].score.change.value == 0
    assert result.broke[["id", "rules"]].values.tolist() == [[n, "judge"] for n in "379"]
    assert result.fixed["id"].tolist() == ["55"]
    assert result.to_frame()["change"].tolist() == ["broke"] * 3 + ["fixed"]
    assert "Broke: 3 rows. Fixed: 1." in str(result)


@pytest.mark.parametrize("suite", SUITES)
def test_nothing_changes_or_a_row_improves_and_the_gate_passes(suite):
    old, rng = run(suite), np.random.default_rng(1)
    same = ic.check(shuffled(old), CARD, against=old, max_drop=0)
    assert same
    assert same.comparison.to_frame().empty
    better = old.assign(judge=np.maximum(old["judge"], rng.random(60) ** 3))
    gate = ic.check(shuffled(better), CARD, against=old, max_drop=0)
    assert gate
    assert gate.comparison.broke.empty
    assert not gate.comparison.fixed.empty


@pytest.mark.parametrize("suite", [name for name in SUITES if name not in WITH_TRIES])
def test_missing_requests_cannot_help(suite):
    old, new = run(suite), run(suite, seed=1)
    passed = ic.score(new, CARD).passed

    def figures(rows):
        gate = ic.check(rows, CARD, against=old, max_drop=0, min_pass_rate=0)
        return np.array([check.estimate.value for check in gate.checks])

    whole = figures(new)
    assert whole[1] == passed.mean()
    assert figures(new[passed]) == pytest.approx(whole)
    assert (figures(new.sample(45, random_state=0)) < whole).all()


@pytest.mark.parametrize("suite", SUITES)
def test_order_and_copies_change_no_figure(suite):
    old, new = run(suite), run(suite, seed=1)
    plain = change(new, old)
    assert change(shuffled(new, 1), shuffled(old, 2)).to_dict() == pytest.approx(plain.to_dict())
    copied = change(pd.concat([new] * 3), pd.concat([old] * 3))
    assert copied.value == pytest.approx(plain.value)
    assert copied.width > 0.95 * plain.width


@pytest.mark.parametrize("suite", ["both", "tries with ids", "one instruction"])
@pytest.mark.parametrize("first", [0, 1000])
def test_renumbered_ids_pair_nothing_wrongly(suite, first):
    old = run(suite).assign(id=NUMBERS)
    result = ic.compare(shuffled(old).assign(id=first + NUMBERS), CARD, against=old)
    assert result.to_frame().empty
    assert result.missing == result.added == []


def test_a_new_request_does_not_stand_in_for_a_lost_one():
    old = run().assign(judge=0.9)
    new = old.assign(input=[*REQUESTS[1:], "Can I pay in cash?"])
    result = ic.compare(new, CARD, against=old)
    assert (result.missing, result.added) == (["0"], ["59"])
    assert result.pass_rate.change.value == pytest.approx(-1 / 60)


def test_a_reworded_request_is_paired_by_its_id():
    old = run()
    result = ic.compare(old.assign(input=["Reworded.", *REQUESTS[1:]]), CARD, against=old)
    assert result.to_dict()["paired_by"] == {"id and input": 59, "id": 1}


@pytest.mark.parametrize("suite", WITH_TRIES)
def test_a_request_with_no_try_left_fails(suite):
    old = run(suite).assign(judge=0.9)
    key = old["input" if "input" in old else "id"]
    result = ic.compare(old[key != key[0]], CARD, against=old)
    assert (len(result.missing), result.pass_rate.change.value) == (3, pytest.approx(-1 / 20))


def test_a_score_may_have_been_renamed_since_the_old_run():
    old = run()
    new = old.rename(columns={"judge": "judge v2"})
    assert ic.check(new, CARD, against=old, max_drop=0, columns={"judge": "judge v2"})


def test_added_rows_neither_help_nor_hurt():
    old = run()
    more = old.assign(id=NUMBERS + 60, input=old["input"] + " Today?", judge=0.0)
    assert change(pd.concat([more, old]), old).value == 0


def test_more_tries_of_a_request_count_as_their_mean():
    old = run("inputs").assign(judge=0.9)
    new = pd.concat([old, *[old.assign(judge=0.1)] * 3])
    assert change(new, old).value == pytest.approx(-0.75)


def test_sessions_are_paired_whole_even_under_new_ids():
    old = run().drop(columns="id").assign(session=NUMBERS // 3, judge=0.9)
    card = ic.rollup(old, CARD).scorecard
    new = old.assign(judge=[0.0] * 3 + [0.9] * 57)
    for ids, broke in (old["session"], "0"), (19 - old["session"], "19"):
        result = ic.compare(shuffled(new.assign(session=ids)), card, against=old)
        assert result.pass_rate.change.value == pytest.approx(-1 / 20)
        assert result.broke[["id", "old.id"]].values.tolist() == [[broke, "0"]]


@pytest.mark.parametrize("column", ["tool_calls", "expected_tool_calls", "expected"])
def test_rows_that_differ_only_in_calls_or_references_are_not_copies(column):
    cells = [[{"name": "find_order", "arguments": {"number": n}}] for n in range(60)]
    if column == "expected":
        cells = [["It is on its way.", f"It comes on day {n}."] for n in range(60)]
    frame = pd.DataFrame({"input": REQUESTS[:20] * 3, "output": "Done.", column: cells})
    frame = frame.assign(judge=0.9, tone=0.9)
    runs = ic.check(frame, CARD, min_pass_rate=0.5).scores.runs
    assert (runs.copies == -1).all()
    assert "find_order" not in runs.table.to_csv() and "its way" not in runs.table.to_csv()
    twice = ic.check(pd.concat([frame] * 2), CARD, min_pass_rate=0.5).scores.runs
    assert twice.copies.nunique() == 60


def test_files_measurements_and_batches_agree(tmp_path, monkeypatch):
    old, new = run(), shuffled(run(seed=1))
    expected = ic.compare(ic.measure(new, CARD), against=ic.measure(old, CARD)).to_dict()
    monkeypatch.setattr("iris_calib.data.reading.BATCH_ROWS", 25)
    ic.measure(old, CARD).save(tmp_path / "old.parquet")
    new.rename(columns={"id": "Case"}).to_csv(tmp_path / "new.csv", index=False)
    result = ic.compare(
        tmp_path / "new.csv", against=tmp_path / "old.parquet", columns={"id": "Case"}
    )
    for key in ("pass_rate", "mean_score", "rules", "broke"):
        assert result.to_dict()[key] == expected[key]
    assert "parcel" not in result.new.runs.table.to_csv()


@pytest.mark.parametrize(
    ("new", "old", "message"),
    [
        (run("ids"), run("inputs"), "--column id=NAME"),
        (run("ids").assign(id=NUMBERS + 60), run("ids"), "No row of"),
        (run("ids").assign(id=NUMBERS + 58), run("ids"), "Only 2 of 60 rows .* use drift or rates"),
        (run().assign(judge=4), run(), "Give it a ramp"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(new, old, message):
    with pytest.raises(ic.InputError, match=message):
        ic.compare(new, CARD, against=old)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run().assign(judge=0.9).to_csv(tmp_path / "old.csv", index=False)
    run().assign(judge=[0.0] + [0.9] * 59).to_csv(tmp_path / "new.csv", index=False)
    CARD.save(tmp_path / "card.toml")
    command = "compare new.csv --against old.csv --scorecard card.toml -o flips.csv --json"
    result = json.loads(CliRunner().invoke(app, command).stdout)
    assert [row["id"] for row in result["broke"]] == ["0"]
    assert pd.read_csv(tmp_path / "flips.csv")["change"].tolist() == ["broke"]
