"""Every public call explains itself, and its example runs."""

import doctest
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import iris_calib as ic
from iris_calib.rules.python import DEFINED

api = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs/write_api.py")))
CALLS = api.public()

pytestmark = pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """An empty folder to work in. No rule or figure outlives the test."""
    monkeypatch.chdir(tmp_path)
    before = dict(DEFINED)
    yield
    DEFINED.clear()
    DEFINED.update(before)
    plt.close("all")


@pytest.mark.parametrize("name", CALLS)
def test_every_argument_is_explained(name):
    call = CALLS[name]
    assert api.summary(call)
    said = api.meanings(call)
    assert not [p.name for p in api.parameters(call) if not said.get(p.name)]


@pytest.mark.parametrize("name", CALLS)
def test_no_options_are_hidden(name):
    rest = {p.name for p in api.parameters(CALLS[name]) if p.kind is p.VAR_KEYWORD}
    assert not rest & {"reading", "options"}


@pytest.mark.parametrize("name", [name for name in CALLS if not api.is_method(name)])
def test_every_function_and_class_has_an_example(name):
    assert ">>>" in api.sections(CALLS[name]).get("Example", "")


@pytest.mark.parametrize("name", [name for name in CALLS if ">>>" in (CALLS[name].__doc__ or "")])
def test_the_example_runs(name):
    names = {"ic": ic, "pd": pd, "np": np}
    example = doctest.DocTestParser().get_doctest(CALLS[name].__doc__, names, name, None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)


def test_the_reference_is_up_to_date():
    assert api.PAGE.read_text("utf-8") == api.page(), "Run `make docs`."
