"""Peak memory on 2,000 rows with contexts of 50 KB: python -m benchmarks.long_contexts"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import iris_calib as ic
from benchmarks.speed import command

ROWS, CONTEXT = 2000, 50_000
MOST_GB = 1


def write_rows(path):
    """Each context is other passages of the set, drawn at random, and then the row's own."""
    frame, rng = ic.datasets.load("begin-wow"), np.random.default_rng(0)
    passages = frame["context"].dropna().to_numpy(object)
    with path.open("w", encoding="utf-8") as file:
        for row in frame.head(ROWS).itertuples():
            context = f"{' '.join(rng.choice(passages, 1000))} {row.context}"[-CONTEXT:]
            print(json.dumps({"output": row.output, "context": context}), file=file)


def main():
    missed = False
    with TemporaryDirectory() as folder:
        write_rows(path := Path(folder, "rows.jsonl"))
        for name in ("score", "measure"):
            seconds, peak = command(path, name)
            missed |= peak >= MOST_GB
            print(
                f"{'MISS' if peak >= MOST_GB else 'ok  '} {name}: {peak:.2f} GB with its workers, "
                f"in {seconds:.0f} s [target: under {MOST_GB}]"
            )
            path.with_suffix(".parquet").unlink()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
