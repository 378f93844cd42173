"""How `drift` and `compare --against` grow with the rows, and whether they hold the texts.

python -m benchmarks.drift_speed [ROWS]

The long run writes about 1 GB to the temporary folder.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import iris_calib as ic

RULES = {"judge": {"weight": 2}, "tone": {}, "no_pii": {}, "min_output_length": {}}
SENTENCE = "Your parcel left our depot this morning. "


def rows(numbers, seed, sentences):
    judge, tone = np.random.default_rng([seed, numbers[0]]).random((2, len(numbers)))
    asked = "Where is order " + pd.Series(numbers).astype("str") + "?"
    texts = {
        "input": asked,
        "output": asked + SENTENCE * 2,
        "context": asked + SENTENCE * sentences,
    }
    return pd.DataFrame({"id": numbers, **texts, "judge": judge, "tone": tone})


def write(path, count, seed, sentences):
    with path.open("w", encoding="utf-8") as file:
        for numbers in np.array_split(np.arange(count), max(count // 10_000, 1)):
            file.write(rows(numbers, seed, sentences).to_json(orient="records", lines=True))


def run(command, folder):
    """Seconds, and this process's peak gigabytes. Start-up isn't timed, as it would flatter."""
    warnings.simplefilter("ignore", ic.CalibrationWarning)  # Longer numbers make longer outputs.
    call, card = getattr(ic, command), ic.Scorecard.load(folder / "card.toml")
    against = {"against": folder / "old.jsonl"} if command == "compare" else {}
    start = time.perf_counter()
    str(call(folder / "new.jsonl", card, **against))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def measured(folder, count, sentences):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        # Written elsewhere, since a process starts with its parent's peak memory.
        for seed, name in enumerate(["old", "new"]):
            fresh.submit(write, folder / f"{name}.jsonl", count, seed, sentences).result()
        return {name: fresh.submit(run, name, folder).result() for name in ("drift", "compare")}


def main(count=100_000):
    count, met = int(count), True
    labelled = rows(np.arange(600), 2, 2).assign(label=lambda f: f["judge"] + f["tone"] > 0.8)
    with TemporaryDirectory() as name:
        folder = Path(name)
        ic.tune(labelled, ic.Scorecard(rules=RULES)).scorecard.save(folder / "card.toml")
        small, large = (measured(folder, size, 2) for size in (count, 10 * count))
        # Both fill the reader's buffers, so what is left is what grows with the texts.
        wordy, wordier = (measured(folder, count // 5, sentences) for sentences in (250, 750))
    size = count // 5 * 500 * len(SENTENCE) / 1e9
    for command in small:
        (short, _), (long, most) = small[command], large[command]
        added = wordier[command][1] - wordy[command][1]
        print(
            f"{command}: {short:.1f} s for {count:,} rows and {long:.1f} s ({most:.2f} GB) for ten "
            f"times as many: {long / short:.1f} times (at most 11). {size:.2f} GB more text in "
            f"each file adds {added:.2f} GB (under a third as much)."
        )
        met &= long <= 11 * short and added < size / 3
    return met


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
