"""How the time of `tune` grows with the columns: a planted world's 12, and the rest noise."""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import iris_calib as ic
from benchmarks._planted import RULES, World


def tune(columns):
    noise = np.random.default_rng(0).random((1000, columns - RULES))
    frame = World(0).sample(1000, 1).join(pd.DataFrame(noise).add_prefix("noise"))
    runs, start = ic.measure(frame, scores="*"), time.process_time()
    agreement = ic.tune(runs).held_out.agreement
    seconds = time.process_time() - start
    print(f"1,000 rows by {columns:,} columns: {seconds:.1f} s, held-out agreement {agreement}")
    return seconds


def main():
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    _, narrow, wide = map(tune, (RULES, 200, 2000))  # The first also loads the libraries.
    print(f"{wide / narrow:.1f} times as long (at most 12)")
    return wide <= 12 * narrow


if __name__ == "__main__":
    sys.exit(not main())
