"""Fresh results from the real programs read as the stored ones do."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

pytestmark = pytest.mark.tools
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def offline(tmp_path):
    """Run a program from PATH in a scratch folder, with nothing sent off this machine."""

    def run(program, *arguments, status=0):
        if not shutil.which(program):
            pytest.fail(f"Put {program} on PATH. docs/importing.md says how to install it.")
        # promptfoo reports even that telemetry is off, so its proxy is a port that refuses.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
            environment = {
                **dict.fromkeys(["http_proxy", "https_proxy"], proxy),
                **{f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")},
                "HOME": str(tmp_path),
                "PATH": os.environ["PATH"],
            }
            done = subprocess.run(
                [program, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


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
def test_inspect(form, offline, tmp_path):
    shutil.copy(FIXTURES / "inspect/task.py", tmp_path)
    offline("inspect", "eval", "task.py", "--log-format", form, "--display", "none")
    (log,) = tmp_path.glob(f"logs/*_quiz_*.{form}")
    assert_alike(log, FIXTURES / "inspect/log.eval")
