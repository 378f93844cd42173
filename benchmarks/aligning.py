"""Does `align` keep only real gains, and does its figure hold on fresh rows?

Run as `python -m benchmarks.aligning [STUDIES]`.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import iris_calib as ic
from benchmarks import _judges as judges

# Rows, and the size of their groups.
DESIGNS = (200, 1), (60, 1), (200, 4)
FRESH, CONFIDENCE = 2000, 0.95
# Each stand-in, and whether its labels are shuffled. Only the first has anything to gain.
CASES = {
    "learns": (judges.learns, False),
    "learns, from shuffled labels": (judges.learns, True),
    "memorises": (judges.memorises, False),
    "ignores": (judges.ignores, False),
    "shifts its scale": (judges.shifts, False),
    "wavers": (judges.wavers, False),
}


def covers(estimate, truth):
    return float(estimate.low <= truth.value <= estimate.high)


def study(case, seed):
    (stand_in, shuffled), (rows, group_size) = CASES[case], DESIGNS[seed % len(DESIGNS)]
    frame, judge = judges.replies(seed, rows, group_size), judges.Direct(stand_in)
    if shuffled:
        frame["label"] = np.random.default_rng(seed).permutation(frame["label"])
    result = ic.align(frame, judges.CARD, judge=judge, announce=str, on_progress=float)
    found = {"case": case, "labels": f"{rows} in groups of {group_size}", "kept": result.kept}
    found |= {"before": result.before.value, "after": result.after.value}
    if result.kept and case == "learns":
        fresh = judges.replies(10**6 + seed, FRESH)
        truth = ic.accuracy(fresh, result.scorecard, judge=judge).verdict
        found |= {"kept: after": result.after.value, "kept: fresh": truth.agreement.value}
        found |= {"kept: flattered": float(truth.agreement.value < result.after.low)}
        found |= {"covered: align": covers(result.after, truth.agreement)}
        later = ic.accuracy(frame, result.scorecard, judge=judge).held_out
        for name in "agreement", "false_pass", "false_fail":
            found[f"accuracy: {name}"] = covers(getattr(later, name), getattr(truth, name))
    return found


def main(count=150):
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    studies = pd.DataFrame(study(case, seed) for case in CASES for seed in range(count))
    by_case = studies.drop(columns="labels").groupby("case", sort=False).mean()
    by_design = studies.groupby(["case", "labels"], sort=False).mean()
    print(f"{count} studies of each, in percent")
    for table in by_case, by_design:
        print((100 * table).round(1).to_string(na_rep=""))
    print(f"Must be: kept at most {100 * (1 - CONFIDENCE):.0f}, except by the one that learns")
    return by_case["kept"].drop("learns").max() <= 1 - CONFIDENCE


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
