"""Do tuning's figures hold on new data? Simulated studies, each checked on 20,000 fresh rows."""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import iris_calib as ic
from benchmarks._planted import World

STUDIES = 500
RATE, CONFIDENCE = 0.2, 0.95  # a tenth of these labels are flipped, which rules out 5%


def sample(world, rows, group_size, draw):
    """A group is one case met several times: its scores jitter, and it has one label."""
    cases = world.sample(rows // group_size, draw)
    frame = cases.loc[cases.index.repeat(group_size)].rename_axis("group").reset_index()
    scores = frame.filter(regex=r"^m\d")
    jitter = np.random.default_rng([world.seed, draw, 1]).normal(0, 0.03, scores.shape)
    frame[scores.columns] = (scores + jitter * (group_size > 1)).clip(0, 1)
    return ic.measure(frame, scores="*")


def study(seed):
    world, (rows, group_size) = (
        World(1000 + seed),
        [(100, 1), (300, 1), (300, 3), (1000, 1)][seed % 4],
    )
    fresh = sample(world, 20_000, group_size, 2)
    labels = fresh.labels.to_numpy(bool)
    fit = ic.tune(sample(world, rows, group_size, 1), on_progress=lambda _: None)
    truth = np.mean(ic.score(fresh, fit.scorecard).passed == labels)
    estimate = fit.held_out.agreement
    result = {
        "labels": f"{rows} in groups of {group_size}",
        "covered": estimate.low <= truth <= estimate.high,
        "bias": estimate.value - truth,
        "width": estimate.high - estimate.low,
        "certified": False,
    }
    try:
        runs = sample(world, rows, group_size, 1)
        card = ic.tune(runs, max_false_pass=RATE, on_progress=lambda _: None).scorecard
    except ic.NotCertified:
        return result | {"broken": False}
    broken = ic.score(fresh, card).passed[~labels].mean() > RATE
    return result | {"certified": True, "broken": broken}


def main():
    studies = pd.DataFrame(Parallel(n_jobs=-1)(delayed(study)(seed) for seed in range(STUDIES)))
    table = studies.groupby("labels", sort=False).mean()
    table.loc["all"] = total = studies.drop(columns="labels").mean()
    print(f"{STUDIES} studies, in percent\n{(100 * table).round(1)}")
    print(f"Must be: covered at least 92, broken at most {100 * (1 - CONFIDENCE):.0f}")
    return total["covered"] >= 0.92 and total["broken"] <= 1 - CONFIDENCE


if __name__ == "__main__":
    sys.exit(not main())
