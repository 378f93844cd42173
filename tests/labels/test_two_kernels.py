import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

OPEN = """
import os, iris_calib as ic
bench = ic.Workbench("runs.csv", ic.Scorecard(rules={{"judge": {{}}}}), rater="{rater}")
queue = bench._screen.label.queue
"""
LABEL = """
with open("{rater}.log", "w", buffering=1) as log:
    for _ in range({labels}):
        row = queue.row
        queue.answer("{action}")
        print(row, file=log)
"""


def finish(client):
    # A slow start leaves spare replies to the client's "are you ready?" ahead of this one.
    while (reply := client.get_shell_msg(timeout=300))["msg_type"] != "execute_reply":
        pass
    assert reply["content"]["status"] == "ok"


@pytest.mark.filterwarnings("ignore:.*cut off")
def test_two_people_label_at_once_and_one_kernel_is_killed(team):
    team.write(team.rows(0, 2000))
    kernels = {rater: start_new_kernel(startup_timeout=300) for rater in ("a", "b")}
    try:
        for rater, (_, client) in kernels.items():
            client.execute(OPEN.format(rater=rater))
        for _, client in kernels.values():
            finish(client)
        kernels["a"][1].execute(LABEL.format(rater="a", labels=60, action="pass"))
        kernels["b"][1].execute(LABEL.format(rater="b", labels=2000, action="fail"))
        deadline = time.monotonic() + 300
        while not Path("b.log").exists() or len(Path("b.log").read_text().split()) < 15:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        os.kill(kernels["b"][0].provisioner.pid, signal.SIGKILL)
        finish(kernels["a"][1])
    finally:
        for manager, client in kernels.values():
            client.stop_channels()
            manager.shutdown_kernel(now=True)

    done = {rater: set(map(int, Path(f"{rater}.log").read_text().split())) for rater in "ab"}
    runs = team.read()
    saved = {rater: set(runs.table[f"rater.{rater}"].dropna().index) for rater in "ab"}
    assert saved["a"] == done["a"] and len(done["a"]) == 60
    # The kill may have come between the saving of a label and its line in the log.
    assert done["b"] <= saved["b"] and len(saved["b"] - done["b"]) <= 1
    assert runs.label_sample.random_sample().count() == len(saved["a"] | saved["b"])
    assert 3 <= len(saved["a"] & saved["b"]) < len(saved["b"]) / 2
    lines = Path("runs.csv.labels.jsonl").read_text().splitlines()
    turns = "".join(json.loads(line).get("rater", "") for line in lines)
    assert re.search("ab+a|ba+b", turns)

    team.press(team.open("b"), "fail")
    assert team.read().table["rater.b"].count() == len(saved["b"]) + 1
