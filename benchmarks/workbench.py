"""From a slider's change to the new figures and picture, with 20 rules.

The time is the kernel's: the verdicts, the intervals, the picture and every widget that changes.
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import iris_calib as ic

RULES, MOVES = 20, 60
TARGETS = {10_000: 100, 100_000: 150}


def labelled_rows(rows: int) -> pd.DataFrame:
    """Every row labelled and its own group, which is the most work for the intervals."""
    rng = np.random.default_rng(0)
    quality = rng.normal(size=rows)
    values = 1 / (1 + np.exp(-(quality[:, None] + rng.normal(0.9, 1, (rows, RULES)))))
    values[rng.random(values.shape) < 0.05] = np.nan
    frame = pd.DataFrame(values).add_prefix("rule_")
    return frame.assign(id=range(rows), label=quality + rng.normal(0, 0.5, rows) > 0)


def milliseconds(rows: int, folder: str) -> dict[str, np.ndarray]:
    rules = {f"rule_{n}": {"dimension": f"dimension_{n % 4}"} for n in range(RULES)}
    runs = ic.measure(labelled_rows(rows), ic.Scorecard(rules=rules))
    screen = ic.Workbench(runs, label_file=Path(folder, "labels.jsonl"))._screen
    line = screen.tune.rules["rule_0"]
    dials = {
        "verdict threshold": screen.tune.threshold,
        "rule weight": line.weight,
        "rule threshold": line.threshold,
    }
    times = {name: np.zeros(MOVES) for name in dials}
    for name, dial in dials.items():
        for move in range(MOVES):
            before, start = screen.overview.figures.value, perf_counter()
            dial.slide((0.75 if move % 2 else 0.15) + move % 10 / 100)
            times[name][move] = 1000 * (perf_counter() - start)
            if screen.overview.figures.value == before:
                sys.exit(f"Moving the {name} didn't change the figures.")
    return times


def main() -> int:
    missed = False
    print(f"{'rows':>8}  {'slider':<18} {'median':>7} {'90%':>7} {'target':>7}  (ms)")
    for rows, target in TARGETS.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, times in milliseconds(rows, folder).items():
                median, most = np.quantile(times, [0.5, 0.9])
                missed |= median >= target
                print(f"{rows:>8,}  {name:<18} {median:>7.0f} {most:>7.0f} {target:>7}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
