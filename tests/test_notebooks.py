import json
import re
from pathlib import Path

import nbformat
import pytest
from iris_calib.notebooks import copy_to
from nbclient import NotebookClient

import iris_calib as ic

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
PUBLIC = set(ic.datasets.catalog().index) - {"support"}


def public_sets(path):
    code = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    return {name for name in PUBLIC if any(name in source for source in code)}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs(path, public, tmp_path, monkeypatch):
    for name in public_sets(path):
        public(name)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute(cwd=str(tmp_path))
    assert any(cell.get("outputs") for cell in notebook.cells)
    # Running it all must neither replace a saved scorecard nor use up a final check.
    assert not [*tmp_path.glob("scorecard.toml"), *tmp_path.glob("*.labels.jsonl")]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_saved_outputs_read_without_a_kernel_and_hold_no_public_rows(path, public):
    outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    saved = json.dumps(outputs)
    assert outputs and not re.search(r"widget-view|Traceback|site-packages|/iris_calib/", saved)
    for name in public_sets(path):
        texts = public(name).filter(["input", "output"]).stack().dropna()
        assert not [text for text in set(texts) if len(text) > 25 and text in saved]


def test_copies_read_the_users_data_and_replace_nothing(tmp_path):
    data = tmp_path / 'it\'s "my" data.csv'
    data.write_text("output\nHello.\n")
    (tmp_path / "2-accuracy.ipynb").write_text("mine")
    copied = copy_to(tmp_path, str(data))

    assert [path.name for path in copied] == [path.name for path in NOTEBOOKS]
    assert (tmp_path / "2-accuracy.ipynb").read_text() == "mine"
    cells = [c for c in nbformat.read(next(iter(copied)), 4).cells if c.cell_type == "code"]
    exec(cells[0].source, names := {})
    assert names["DATA"] == str(data) and not any(cell.outputs for cell in cells)


def test_lab_refuses_missing_data_before_it_copies_anything(cli, tmp_path):
    assert "runs.csv doesn't exist" in cli("lab", "runs.csv", status=2).stderr
    assert not list(tmp_path.iterdir())
