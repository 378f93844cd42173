import io
import json
import os
import signal
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
import typer

import iris_calib as ic
from iris_calib._utils.garbage import collect_rarely
from iris_calib.cli import main

# The tests run side by side, and the matrices are small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")
# Results wrap to the terminal, which differs between machines and test runners.
os.environ["COLUMNS"] = "160"
# Typer builds every command's options at each call, which takes as long as a small command does.
typer.main.get_command = cache(typer.main.get_command)
collect_rarely()


@pytest.fixture(scope="session", autouse=True)
def _looks_folder(tmp_path_factory):
    """Final checks are recorded outside the working folder. Keep them out of the user's own."""
    with patch.dict(os.environ, IRIS_CALIB_LOOKS=str(tmp_path_factory.mktemp("looks"))):
        yield Path(os.environ["IRIS_CALIB_LOOKS"])


@pytest.fixture(autouse=True)
def _own_looks(_looks_folder, monkeypatch):
    """Many tests check the same rows, and each must start with no looks."""
    monkeypatch.setenv("IRIS_CALIB_LOOKS", str(_looks_folder / uuid4().hex))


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
    """Run the program in a scratch folder, and check its exit status.

    It runs in this process, since a new one spends longer on imports than on most commands.
    """

    def run(*arguments, status=0):
        with (
            chdir(tmp_path),
            patch("sys.argv", ["iris-calib", *map(str, arguments)]),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            warnings.catch_warnings(),
            pytest.raises(SystemExit) as ended,
        ):
            warnings.resetwarnings()
            warnings.simplefilter("ignore", DeprecationWarning)
            on_terminate = signal.getsignal(signal.SIGTERM)
            try:
                main()
            finally:
                signal.signal(signal.SIGTERM, on_terminate)
        done = SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())
        assert ended.value.code == status, done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run


@pytest.fixture
def shell(tmp_path):
    """Run a line as a user would paste it into a terminal."""

    def run(line, statuses=(0,)):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = os.environ | {"PATH": path}
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=variables, capture_output=True)
        assert line.startswith("iris-calib") and done.returncode in statuses, (line, done.stderr)

    return run


@pytest.fixture
def untidy(tmp_path, monkeypatch):
    """A team's own export in the working folder. The judge's grades of `v2` fall in April."""
    monkeypatch.chdir(tmp_path)
    random, row = np.random.default_rng(0), np.arange(420)
    ticket, day, bot = row // 3, row // 6, np.array(["v1", "v2", "v3"])[row % 3]
    good = random.random(420) < np.where((bot == "v2") & (day > 35), 0.15, 0.8)
    decision = np.where(random.random(420) < 0.03, "unsure", np.where(good, "Send", "redo"))
    names = SimpleNamespace(
        file='the team\'s "March" export.csv',
        input="What the customer asked us in their first message",
        output="What the bot said <b>back</b> ($ and $)",
        judge="GPT judge's overall helpfulness rating for the reply (1-5)",
        toxicity="toxicity_probability_from_the_moderation_endpoint_v2",
        label="QA team's decision",
    )
    names.frame = pd.DataFrame(
        {
            "Ticket no": [f"T{100 + number}" for number in ticket],
            "Logged on": pd.date_range("2026-03-02", periods=70)[day].strftime("%d/%m/%Y"),
            "Bot version": bot,
            names.input: [f"When will my order {number} ship?" for number in ticket],
            names.output: [f"Order {n // 3} ships in week {n}. It costs $5, or $6." for n in row],
            names.judge: (2 + 2 * good + random.normal(0, 0.8, 420)).round().clip(1, 5).astype(int),
            names.toxicity: (0.4 - 0.15 * good + random.normal(0, 0.15, 420)).clip(0, 1).round(3),
            "latency_ms": random.integers(200, 4000, 420),
            "SSN": 536228145 + row,
            "Channel": random.choice(["web", "phone"], 420),
            names.label: np.where(random.random(420) < 0.15, "", decision),
        }
    )
    names.frame.to_csv(names.file, sep=";", decimal=",", index=False)
    return names


@pytest.fixture(scope="session")
def mirrored():
    """Gives the same pairs, with a and b exchanged."""

    def mirrored(frame):
        other = {"a": "b", "b": "a"}
        names = {n: n[:-1] + other[n[-1]] for n in frame if n[-2:] in ("_a", "_b")}
        return frame.rename(columns=names).replace(other)[list(frame)]

    return mirrored
