"""How `errors` grows with the labelled rows.

python -m benchmarks.errors_speed [ROWS]
"""

import sys
import time

import numpy as np

import iris_calib as ic
from benchmarks._flawed import CARD, PHRASES, judged, planted_slice, traffic, with_phrase


def seconds(rows, repeats):
    """The mean processor time, with a slice, a phrase and a column to find."""
    rng = np.random.default_rng(0)
    frame = traffic(rng, rows, 3)
    worse, _ = planted_slice(frame, rng, "category")
    frame = with_phrase(judged(frame, rng, np.where(worse, 0.32, 0.08)), rng, PHRASES[1])
    frame["second"] = frame["label"] + rng.normal(0, 0.5, rows)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        found = ic.errors(frame, CARD)
        str(found), found.scorecard
        times.append(time.process_time() - start)
    assert found.slices and found.phrases and found.columns
    return np.mean(times)


def main(rows=10_000):
    rows = int(rows)
    seconds(rows, 1)  # The first call also imports and compiles.
    # A machine's speed drifts, and the best of some short runs would catch its quickest moment.
    # So the two sizes take turns, for about as long each.
    short, long = np.mean([(seconds(rows, 8), seconds(10 * rows, 1)) for _ in range(2)], axis=0)
    print(
        f"errors: {short:.1f} s for {rows:,} labelled rows and {long:.1f} s for ten times as many: "
        f"{long / short:.1f} times (at most 12)."
    )
    return long <= 12 * short


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
