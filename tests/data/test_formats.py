"""Each documented format, as a real writer saves it, gives the same table."""

import gzip
import json
import shutil
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

pytestmark = pytest.mark.filterwarnings("error")
WORKBOOKS = Path(__file__).parents[1] / "fixtures" / "tables"
TIMES = ["2026-03-04 14:30", "2026-03-13 00:00", "2026-03-14 00:00", "2026-03-15 00:00"]
TABLE = {
    "id": ["1", "2", "3", "4"],
    "input": ["Où?", "Où?", "When?", "When?"],
    "output": ['Café,  with "milk"\nand sugar', "None", "007", "<b>R&D</b>"],
    "judge": [0.85, 0.125, None, 1],
    "label": [True, False, True, True],
    "time": list(pd.to_datetime(TIMES, utc=True)),
}
FRAME = pd.DataFrame(TABLE).assign(time=pd.to_datetime(TIMES))
JSON = {"date_format": "iso"}
WRITERS = {
    "a.csv": ("csv", {"index": False}),
    "a.csv.gz": ("csv", {"index": False, "sep": ";", "decimal": ","}),
    "a.tsv": ("csv", {"index": False, "sep": "\t"}),
    "a.txt": ("csv", {"index": False, "sep": "|"}),
    "a.xlsx": ("excel", {"index": False}),
    "a.xlsm": ("excel", {"index": False, "engine": "openpyxl"}),
    "a.parquet": ("parquet", {}),
    "a.jsonl": ("json", {"orient": "records", "lines": True, **JSON}),
    "a.jsonl.gz": ("json", {"orient": "records", "lines": True, **JSON}),
    "a.json.gz": ("json", JSON),
    **{
        f"{orient}.json": ("json", {"orient": orient, **JSON})
        for orient in ("records", "columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_writes(name, tmp_path, columns):
    kind, options = WRITERS[name]
    getattr(FRAME, f"to_{kind}")(tmp_path / name, **options)
    table = columns(tmp_path / name)
    assert {column: table[column] for column in TABLE} == TABLE


@pytest.mark.parametrize("kind", ["ods", "xls", "xlsx"])
def test_what_libreoffice_writes(kind, columns):
    """The file has merged cells, a title, formulas, a comment and a second sheet."""
    table = columns(WORKBOOKS / f"review.{kind}")
    assert {column: table[column] for column in TABLE} == TABLE
    runs = ic.measure(WORKBOOKS / f"review.{kind}", scores=["judge"])
    assert runs.skips["judge"].dropna().to_dict() == {2: "its formula failed"}


def test_a_workbook_goes_by_its_content(tmp_path, columns):
    shutil.copy(WORKBOOKS / "review.ods", tmp_path / "review.xlsx")
    assert columns(tmp_path / "review.xlsx")["input"] == TABLE["input"]


def test_sparks_unfinished_work_is_skipped(tmp_path, columns):
    done = tmp_path / "_job"
    frame = pd.DataFrame({"output": ["a", "b"], "agent": ["x", None]})
    frame.to_parquet(done, partition_cols=["agent"])
    for folder in ("_temporary/0/task_1/agent=x", ".spark-staging-1", "agent=x/_temporary"):
        (done / folder).mkdir(parents=True)
        pd.DataFrame({"output": ["again"]}).to_parquet(done / folder / "part-0.parquet")
    assert columns(done) == {"output": ["b", "a"], "agent": [None, "x"]}
    assert columns(f"{done}/**/*.parquet")["output"] == ["b", "a"]
    assert columns(f"{done}/_temporary/**/*.parquet")["output"] == ["again"]


QUESTIONS = [{"id": f"q{n}", "prompt": "Is it fluent?", "best": 5} for n in range(3)]
ROWS = [{"id": f"r{n}", "text": "Salt it.", "judge": n / 10} for n in range(10)]
REPLIES = [{"id": "r0", "response": "Salt it.", "judge": 0.0}]


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        ({"about": {"name": "x"}, "questions": QUESTIONS, "instances": ROWS}, 10),
        ({"questions": QUESTIONS, "tags": ["a"], "errors": [], "instances": REPLIES}, 1),
        ({"annotations": [{"metric": "fluency"}] * 2, "instances": ROWS[:2]}, 2),
        ({"meta": {"models": [{"name": "x"}]}, "data": {"count": 10, "rows": ROWS}}, 10),
        ({"about": {"name": "x"}, "instances": {row["id"]: row for row in ROWS}}, 10),
    ],
)
def test_the_one_list_of_rows_is_read(document, rows, saved, columns):
    assert columns(saved("set.json", document), scores="judge")["id"][-1] == f"r{rows - 1}"
    assert len(ic.Setup(saved("set.json", document), scores="*").measure()) == rows


def test_another_list_is_named_as_a_sheet_is(saved, columns, cli, tmp_path):
    path = saved("set.json", {"questions": QUESTIONS, "train": ROWS, "test": ROWS[:2]})
    with pytest.raises(ic.InputError, match=r"several lists.*: train, test.*--sheet"):
        columns(path, scores="*")
    with pytest.raises(ic.InputError, match="Did you mean 'test'"):
        columns(path, sheet="tset")
    assert columns(path, sheet="questions", columns={"output": "prompt"})["id"] == [
        "q0",
        "q1",
        "q2",
    ]
    card = tmp_path / "card.toml"
    cli("setup", path, "--sheet", "test", "--score", "judge", "-o", card)
    runs = ic.measure(path, card)
    assert len(runs) == 2 and "the list 'test'" in runs.source.notes[0]


@pytest.mark.parametrize("items", [3, 2000])
@pytest.mark.parametrize("by_judge", [True, False])
def test_a_table_keyed_by_judge_and_item_has_a_row_per_item(items, by_judge, saved, columns):
    grades = pd.DataFrame({"judge-1": 0.25, "judge-2": 0.5}, [f"item-{n}" for n in range(items)])
    document = (grades if by_judge else grades.T).to_dict()
    table = columns(saved("grades.json", document), scores="*")
    assert (table["id"], table["judge-2"]) == (list(grades.index), [0.5] * items)


def test_other_keyed_tables(saved, columns):
    def read(document, **options):
        return columns(saved("keyed.json", document), **{"scores": "*"} | options)

    square = {"gpt": {"a": 1, "b": 0}, "claude": {"a": 1, "b": 1}}
    assert read(square, scores="claude")["id"] == ["a", "b"]
    assert read({"a": {"tone": 1, "style": 0, "facts": 1}, "b": {"tone": 0}})["id"] == ["a", "b"]
    sparse = read({"j1": {"i1": {"score": 1}, "i2": {"score": 0}}, "j2": {"i2": {}, "i3": {}}})
    assert (sparse["id"], sparse["j1.score"]) == (["i1", "i2", "i3"], [1, 0, None])
    assert read({f"i{n}": 1 for n in range(40)})["value"] == [1] * 40
    votes = saved("votes.json", {"annotator1": {"b": 0, "a": 1}, "annotator2": {"b": 0}})
    assert read(square, scores="gpt", labels=votes)["label"] == [True, False]


@pytest.mark.parametrize("line", ["word " * 20_000, "word " * 20_000 + "\n"], ids=["one", "many"])
def test_a_huge_cell_is_refused_before_it_is_read(line, tmp_path):
    with (path := tmp_path / "huge.csv.gz").open("wb") as file:
        file.write(gzip.compress(b'id,output\n1,a\n2,"'))
        file.write(gzip.compress(line.encode() * 100) * 100)  # 1 GB
    tracemalloc.start()
    try:
        with pytest.raises(ic.InputError, match="line 3: the row is over the limit of 50 MB"):
            ic.measure(path)
        assert tracemalloc.get_traced_memory()[1] < 5e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```json\n%s\n```", "code fence"), ("// March\n%s", "a comment"), ("[%s,\n]", "a comma")],
)
def test_what_json_forbids_is_named(text, cause, saved):
    with pytest.raises(ic.InputError, match=cause):
        ic.measure(saved("pasted.json", text % json.dumps({"output": "a"})))
