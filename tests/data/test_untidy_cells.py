"""Zones, merged cells, lone lines and deep nesting."""

import json

import pandas as pd
import pytest
from openpyxl import Workbook

import iris_calib as ic

ASKED = {"role": "user", "content": "Where?"}
ANSWERED = {"role": "assistant", "content": "Sent."}


def test_an_offset_after_a_zones_name_is_east_of_greenwich():
    written = [
        "16 March 2026 10:00 GMT+2",
        "16 March 2026 10:00 GMT+0200",
        "2026-03-16 13:30:00 UTC+05:30",
        "March 16, 2026, 3 AM UTC−5",
        "16-Mar-2026 09:00 (GMT +1)",
        "Mon Mar 16 2026 09:00:00 GMT+0100 (Central European Standard Time)",
        "Mon Mar 16 01:00:00 GMT-07:00 2026",
        "16 March 2026 10:00 AM +02:00",
        "08:00 16-Mar-2026",
    ]
    table = ic.measure(pd.DataFrame({"output": "Yes.", "time": written})).table
    assert table["time"].tolist() == [pd.Timestamp("2026-03-16 08:00Z")] * len(written)


def test_a_merged_cell_is_in_each_of_its_rows(tmp_path):
    book = Workbook()
    rows = [
        ["Review"],
        ["input", "output", "label", "group"],
        ["Why?", "One.", "pass", "g1"],
        [None, "Two.", None, None],
        [None, "Three.", None, None],
        ["How?", "Four.", "fail", "g2"],
        [],
        [None, "Five.", None, "g3"],
    ]
    for number, row in enumerate(rows, 3):
        for column, cell in enumerate(row, 2):
            book.active.cell(number, column, cell)
    for cells in ["B3:E3", "B5:B7", "D5:D7", "E5:E7", "B8:B9", "C8:C9", "D8:D9", "G20:G30"]:
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    table = ic.measure(tmp_path / "a.xlsx").table
    assert table["input"].fillna("").tolist() == ["Why?"] * 3 + ["How?", ""]
    assert table["label"].tolist() == [True] * 3 + [False, pd.NA]
    assert table["group"].tolist() == ["g1"] * 3 + ["g2", "g3"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize(
    "row",
    [{"input": ASKED, "output": ANSWERED}, {"input": [ASKED] * 2, "output": [ASKED, ANSWERED]}],
)
def test_one_line_of_messages_is_one_row(tmp_path, name, row):
    (tmp_path / name).write_text(json.dumps(row) + "\n")
    table = ic.measure(tmp_path / name).table
    assert table[["input", "output"]].to_numpy().tolist() == [["Where?", "Sent."]]


def test_a_frame_saved_without_lines_keeps_its_rows(tmp_path):
    pd.DataFrame({"output": ["One.", "Two."]}).to_json(tmp_path / "a.jsonl")
    assert ic.measure(tmp_path / "a.jsonl").table["output"].tolist() == ["One.", "Two."]


@pytest.mark.parametrize("column", ["output", "context", "tool_calls", "extra"])
@pytest.mark.parametrize("depth", [190, 700, 5000])
def test_deep_nesting_is_read_or_refused_with_the_limit(tmp_path, column, depth):
    nested = '{"name":"a","a":' * depth + "1" + "}" * depth
    (tmp_path / "a.jsonl").write_text(f'{{"answer":"Yes.","id":1,"{column}":{nested}}}\n')
    cell = 1
    for _ in range(depth):
        cell = {"name": "a", "a": cell}
    row = {"output": "Yes.", column: cell}
    readers = [lambda: ic.measure(tmp_path / "a.jsonl"), lambda: ic.measure(pd.DataFrame([row]))]
    if column != "extra":
        readers.append(lambda: ic.Scorecard.default().evaluate(**row).rule_results)
    for read in readers:
        try:
            read()
        except ic.InputError as error:
            assert depth > 200 and "200 deep" in str(error)
