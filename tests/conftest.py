import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import iris_calib as ic

# The tests run side by side, and the matrices are small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")
# Results wrap to the terminal, which differs between machines and test runners.
os.environ["COLUMNS"] = "160"


@pytest.fixture(scope="session")
def unavailable():
    """Skip for want of something on this machine. In CI, which installs it all, fail."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def public(unavailable):
    """Load a public set by name, from the folder that IRIS_CALIB_DATA names."""

    def load(name):
        if not os.environ.get("IRIS_CALIB_DATA"):
            unavailable(f"{name} needs IRIS_CALIB_DATA to name a folder of the public sets")
        return ic.datasets.load(name)

    return load


@pytest.fixture(scope="session")
def support():
    return ic.measure("dataset:support")


@pytest.fixture
def cli(tmp_path):
    """Run the installed command in a scratch folder, and check its exit status."""

    def run(*arguments, status=0):
        command = [Path(sys.executable).with_name("iris-calib"), *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run
