"""A run that is killed leaves no process behind, and a log holds no progress bar."""

import subprocess
import sys

import psutil
import pytest

from iris_calib._utils.display import progress

KILLED = """
import sys
from iris_calib.scoring.workers import processes
with processes(2) as pool:
    if sys.argv[1] == "at work":
        pool.submit(int).result()
        pool.submit(__import__("time").sleep, 600)
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("when", ["at start-up", "at work"])
def test_workers_end_with_a_parent_that_is_killed(when):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, "-c", KILLED, when], **pipes) as parent:
        parent.stdout.readline()
        children = parent.children(recursive=True)
        parent.kill()
    assert len(children) >= 2
    _, left = psutil.wait_procs(children, timeout=30)
    running = [child for child in left if child.status() != psutil.STATUS_ZOMBIE]
    for child in running:
        child.kill()
    assert not running


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress(total=2, desc="Scoring", disable=False) as bar:
        bar.refresh()
    assert ("Scoring" in capsys.readouterr().err) == terminal
