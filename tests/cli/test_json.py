import json


def test_an_infinity_is_written_as_null(cli, tmp_path):
    rows = '{"session": "a", "judge": 0.9, "ratio": Infinity}\n'
    (tmp_path / "spans.jsonl").write_text(rows)
    done = cli("rollup", "spans.jsonl", "--score", "judge", "--json")
    assert "Infinity" not in done.stdout
    assert json.loads(done.stdout)["sessions"][0]["uncounted.ratio"] is None
