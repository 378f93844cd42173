"""Gzip, lists of files and patterns read as the one file that they add up to."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import iris_calib as ic

ROWS = pd.DataFrame(
    {
        "id": [f"r{n}" for n in range(12)],
        "input": [f"Is the café open on day {n}?" for n in range(12)],
        "output": [f"Yes, the café opens at {n} on that day." for n in range(12)],
        "judge": [n / 12 for n in range(12)],
    }
)


@pytest.fixture
def weeks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS[:4].to_csv("week1.csv.gz", index=False, sep=";")
    ROWS[4:8].to_json("week2.jsonl.gz", orient="records", lines=True, double_precision=15)
    ROWS[8:].rename(columns={"output": "response"}).to_parquet("week10.parquet")
    return ["week1.csv.gz", "week2.jsonl.gz", "week10.parquet"]


def test_lists_and_patterns_give_the_whole(weeks):
    whole = ic.measure(ROWS).table
    for data in (weeks, "week*", Path("week*"), ["week1.*", "week*"], "**/week[0-9]*"):
        assert_frame_equal(ic.measure(data).table[whole.columns], whole)
    assert ic.measure(weeks).source.name == "week1.csv.gz and 2 other files"


def test_commands_take_several_files_and_overwrite_none(weeks, cli):
    cli("score", *weeks, "-o", "out.csv")
    assert pd.read_csv("out.csv")["id"].tolist() == ROWS["id"].tolist()
    for data in (weeks, "week*", ic.measure(weeks[::-1])):
        with pytest.raises(ic.InputError, match="also an input"):
            ic.score_file(data, "week10.parquet")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.CSV.GZ", "a.gz", "a.csv"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_gzip_is_known_by_its_content(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(gzip.compress(ROWS.to_csv(index=False).encode(encoding)))
    assert_frame_equal(ic.measure(tmp_path / name).table, ic.measure(ROWS).table)


def test_a_name_with_brackets_is_a_name(tmp_path):
    ROWS.to_csv(tmp_path / "runs [old].csv", index=False)
    assert len(ic.measure(tmp_path / "runs [old].csv").table) == len(ROWS)


def test_faults_name_their_file(weeks):
    Path("cut.csv.gz").write_bytes(Path(weeks[0]).read_bytes()[:-12])
    Path("late.csv").write_text("id,output,label\nx,Yes.,pass\ny,No.,perhaps\n")
    ic.measure(ROWS).save("saved.parquet")
    for data, message in [
        ([*weeks, "cut.csv.gz"], "cut.csv.gz is damaged or cut short"),
        ([*weeks, "late.csv"], r"late.csv, .*row 2\b"),
        ([*weeks, "gone.csv"], "gone.csv doesn't exist"),
        ("month*", "matches no file"),
        ("*.parquet", "saved.parquet holds saved measurements"),
        ([{"output": "Yes."}], "list of dict"),
        ([], "names no data file"),
    ]:
        with pytest.raises(ic.InputError, match=message):
            ic.measure(data)


def test_labels_outlast_new_files_and_deleted_ones(weeks):
    def label(data, name):
        ic.add_labels(data, pd.DataFrame({"id": [name], "label": ["pass"]}), rater="rater-a")

    def labelled(data):
        table = ic.measure(data).table
        return table["id"][table["label"].notna()].tolist()

    label(weeks[0], "r1")
    label(weeks[:2], "r5")
    assert labelled("week*") == ["r1", "r5"]
    label("week*", "r9")
    assert labelled(sorted(Path().glob("week*"))) == ["r1", "r9", "r5"]
    Path(weeks[0]).unlink()
    assert labelled("week*") == ["r5", "r9"]


def test_a_tools_files_keep_their_scores(tmp_path):
    results = Path(__file__).parents[1] / "fixtures/promptfoo/results.json"
    (tmp_path / "again.json.gz").write_bytes(gzip.compress(results.read_bytes()))
    one, both = ic.measure(results), ic.measure([results, tmp_path / "again.json.gz"])
    assert len(both.table) == 2 * len(one.table)
    assert both.scorecard.rules == one.scorecard.rules


def write_lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_role_is_read_under_each_of_its_names(tmp_path):
    rows = [{"output": "One.", "label": True}, {"response": "Two.", "human_label": "fail"}]
    runs = ic.measure(write_lines(tmp_path / "a.jsonl", *rows))
    assert runs.table[["output", "label"]].to_numpy().tolist() == [["One.", True], ["Two.", False]]
    assert "response" not in runs.table
    rows.append({"output": "Three.", "response": "Something else."})
    with pytest.warns(ic.CalibrationWarning, match="'response' and no 'output'"):
        runs = ic.measure(write_lines(tmp_path / "a.jsonl", *rows))
    assert runs.table["output"].tolist() == ["One.", "", "Three."]
