"""Fresh results from the real programs read as the stored ones do."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

pytestmark = pytest.mark.tools
FIXTURES = Path(__file__).parents[1] / "fixtures"


def assert_alike(fresh, stored):
    tables = (
        ic.measure(path).table.drop(columns="time", errors="ignore") for path in (fresh, stored)
    )
    pd.testing.assert_frame_equal(*(table.set_index("id") for table in tables), check_like=True)


def test_promptfoo(offline, tmp_path):
    shutil.copy(FIXTURES / "promptfoo/config.yaml", tmp_path)
    outputs = ["-o", "results.json", "-o", "results.jsonl"]
    # 100 is its status when a test fails, as half of these do.
    offline("promptfoo", "eval", "-c", "config.yaml", "--no-cache", *outputs, status=100)
    for name in outputs[1::2]:
        assert_alike(tmp_path / name, FIXTURES / "promptfoo/results.json")


@pytest.mark.parametrize("form", ["eval", "json"])
@pytest.mark.parametrize(("task", "stored"), [("task.py", "log.eval"), ("agent.py", "agent.eval")])
def test_inspect(task, stored, form, offline, tmp_path):
    shutil.copy(FIXTURES / "inspect" / task, tmp_path)
    offline("inspect", "eval", task, "--log-format", form, "--display", "none")
    (log,) = tmp_path.glob(f"logs/*_*_*.{form}")
    assert_alike(log, FIXTURES / "inspect" / stored)
