import csv
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pyarrow.csv import ConvertOptions, read_csv

import iris_calib as ic

JUDGE = ic.Scorecard(rules={"judge": {}})
TEXTS = {"id": "str", "critical_failures": "str"}
READERS = {
    "csv": lambda path: read_csv(
        path, convert_options=ConvertOptions(column_types=TEXTS)
    ).to_pandas(),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=TEXTS, precise_float=True),
    "parquet": pd.read_parquet,
}


def as_numbers(frame):
    return frame.astype({name: "float" for name in frame if name not in TEXTS})


@pytest.mark.parametrize("suffix", READERS)
def test_each_format_holds_exactly_the_scores(suffix, support, tmp_path):
    path, scores = tmp_path / f"out.{suffix}", ic.score(support)
    summary = ic.score_file("dataset:support", path)
    written = READERS[suffix](path)
    assert_frame_equal(as_numbers(written), as_numbers(scores.to_frame()), check_exact=True)
    assert (summary.rows, summary.passed) == (len(support), scores.passed.sum())
    assert summary.critical_failures["no_pii"] == scores.vetoes["no_pii"].sum() > 0


@pytest.fixture
def long(tmp_path):
    """Three batches, of which only the last has a value in the second column."""
    rows = pd.DataFrame({"judge": np.random.default_rng(0).random(45_000), "late": np.nan})
    rows.loc[44_999, "late"] = 1
    rows.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    return tmp_path / "rows.jsonl"


@pytest.mark.parametrize(("workers", "suffix"), [(1, "csv"), (2, "parquet")])
def test_batches_give_what_the_whole_gives_in_order(workers, suffix, long, tmp_path):
    path = tmp_path / f"out.{suffix}"
    ic.score_file(long, path, JUDGE, scores=["late"], workers=workers)
    whole = ic.score(ic.measure(long, JUDGE, scores=["late"])).to_frame()
    assert_frame_equal(as_numbers(READERS[suffix](path)), as_numbers(whole), check_exact=True)


def test_a_late_error_leaves_the_old_file(long, tmp_path):
    with long.open("a") as file:
        file.write('{"judge": 7}\n')
    (tmp_path / "out.csv").write_text("kept")
    with pytest.raises(ic.InputError, match="outside 0 to 1"):
        ic.score_file(long, tmp_path / "out.csv", JUDGE, workers=2, force=True)
    assert (tmp_path / "out.csv").read_text() == "kept"
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", "rows.jsonl"}


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    ids = ["=1+1", "@x", "-2+3", "-5", 'a "b",\nc', "é"]
    rows = pd.DataFrame({"id": ids, "=judge": 0.5})
    for suffix in ("csv", "jsonl"):
        ic.score_file(rows, tmp_path / f"out.{suffix}", ic.Scorecard(rules={"=judge": {}}))
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert "'=judge.value" in header
    assert [line[0] for line in lines] == ["'=1+1", "'@x", "'-2+3", *ids[3:]]
    assert READERS["jsonl"](tmp_path / "out.jsonl")["id"].tolist() == ids


def test_an_output_that_would_harm_the_input_is_refused(long, tmp_path):
    with pytest.raises(ic.InputError, match="also an input"):
        ic.score_file(long, long, JUDGE)
    with pytest.raises(ic.InputError, match="part of the data"):
        ic.score_file(tmp_path, tmp_path / "out.parquet", JUDGE)
    with pytest.raises(ic.InputError, match=r"End it in \.csv"):
        ic.score_file(long, tmp_path / "out.xlsx", JUDGE)


def test_sessions_get_a_row_each(tmp_path, cli):
    rows = pd.DataFrame({"session": list("aab"), "judge": [0, 1, 1]})
    ic.score_file(rows, tmp_path / "out.csv", JUDGE.with_rule("judge", aggregate="minimum"))
    assert pd.read_csv(tmp_path / "out.csv")["score"].tolist() == [0, 1]
    rows.assign(trace=list("xyz")).to_csv(tmp_path / "rows.csv", index=False)
    command = ("score", "rows.csv", "--score", "judge", "--sessions", "-o", "out.csv", "--json")
    assert cli(*command).json["rows"] == 2


def test_the_command_takes_saved_measurements_and_keeps_notes_off_standard_output(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("response\nMy SSN is 536-22-8145.\nFine\n")
    direct = cli("score", "rows.csv", "-o", "direct.csv", "--json")
    assert "'response' as output" in direct.stderr
    assert direct.json["critical_failures"] == {"no_pii": 1}
    cli("measure", "rows.csv", "-o", "runs.parquet")
    cli("score", "runs.parquet", "-o", "saved.csv")
    assert (tmp_path / "saved.csv").read_text() == (tmp_path / "direct.csv").read_text()


def test_a_cluster_writes_the_same_file(support, tmp_path, cli):
    from distributed import Client, LocalCluster

    @ic.rule
    def short(output):
        return len(output) < 200

    # The files differ in their columns, and only the last shows that 1,250 has a decimal comma.
    rows = support.table[["input", "output"]].assign(cost_usd="1,250")
    parts = {
        "agent=a/2": rows[:100],
        "agent=a/10": rows[100:200][["output"]],
        "agent=a/11": rows[:0],
    }
    # Only this one has chats, and another name for them than the output's.
    said = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "536-22-8145"}]
    parts["agent=a/12"] = pd.DataFrame({"messages": [said]})
    costs = pd.DataFrame({"output": ["One.", "Two.", "Total"], "prompt_tokens": [30, 12, 42]})
    parts["agent=a/13"] = costs.assign(completion_tokens=[5, 4, 9])
    for name, part in (parts | {"agent=b/1": rows[200:].assign(cost_usd="0,05")}).items():
        (path := tmp_path / "folder" / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        part.to_parquet(path)
    card, folder = ic.Scorecard.default().with_rule(short), tmp_path / "folder"
    here = ic.score_file(folder, tmp_path / "here.csv", card)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with pytest.warns(ic.CalibrationWarning, match="13.parquet, data row 3: left out"):
            there = ic.score_file(folder, tmp_path / "there.csv", card, cluster=client)
        (folder / "z.parquet").write_text("not Parquet")
        refused = cli(
            "score", folder, "-o", "x.csv", "--cluster", cluster.scheduler_address, status=2
        )
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
    assert there.to_dict() == here.to_dict() | {"output": there.output}
    assert "z.parquet can't be read" in refused.stderr


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    (tmp_path / "folder").mkdir()
    pd.DataFrame({"judge": [1]}).to_parquet(tmp_path / "folder" / "1.parquet")
    with pytest.raises(ic.InputError, match=r"\.\[dask\]"):
        ic.score_file(tmp_path / "folder", tmp_path / "out.csv", JUDGE, cluster=object())
