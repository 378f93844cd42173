import json

import pytest

import iris_calib as ic


@pytest.fixture
def saved(tmp_path):
    """Write a file: text and bytes as they are, and anything else as JSON or JSON Lines."""

    def save(name, content):
        if not isinstance(content, str | bytes):
            lines = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(line) + "\n" for line in lines)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def columns():
    """Read data, and give its columns as lists with None for what is missing."""

    def read(data, **reading):
        table = ic.measure(data, **reading).table
        cells = table.astype(object).where(table.notna(), None)
        lists = {name: cells[name].tolist() for name in table}
        if "expected" in table:
            lists["expected"] = table["expected"].array.__arrow_array__().to_pylist()
        return lists

    return read
