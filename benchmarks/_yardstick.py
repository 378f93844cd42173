"""The speed baseline: parse a JSONL file and split each text into a set of words, in plain Python.

No rule runs. On 105,686 EVOUNA rows, Iris 0.4.2 took 5 to 7 times as long file to file, and about
3 times as long inside its engine alone.
"""

import json
import re
import sys
import time
from pathlib import Path

WORD = re.compile(r"\w+")


def seconds(path: str) -> float:
    start = time.perf_counter()
    with Path(path).open(encoding="utf-8") as lines:
        for line in lines:
            row = json.loads(line)
            for field in ("input", "output", "expected"):
                set(WORD.findall(row[field].lower()))
    return time.perf_counter() - start


if __name__ == "__main__":
    print(f"{seconds(sys.argv[1]):.2f} s")
