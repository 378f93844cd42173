"""Does a review band's guarantee hold? Simulated studies, each checked on 40,000 fresh rows.

Run as `python -m benchmarks.review_honesty [STUDIES]`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import iris_calib as ic

LIMIT, CONFIDENCE = 0.1, 0.95
CARD = ic.Scorecard(rules={"a": {}, "b": {}, "judge": {}})
DESIGNS = (
    "independent rows",
    "groups of 4",
    "uneven groups",
    "copied rows",
    "sampled by verdict",
    "targeted labels too",
    "with a cascade",
    "a share to review",
    "few labels",
    "shuffled labels",
)


def traffic(design, rows, rng):
    """A group's rows share most of their quality and of what the rules miss.

    Among uneven groups the large ones are the harder, so one row from each would flatter.
    """
    sizes = np.ones(rows, int)
    if design == "groups of 4":
        sizes = np.full(rows // 4, 4)
    elif design == "uneven groups":
        sizes = rng.geometric(1 / 3, rows // 3)
    group = np.repeat(np.arange(len(sizes)), sizes)

    def shared():
        return 0.8 * rng.normal(size=len(sizes))[group] + 0.6 * rng.normal(size=len(group))

    quality, missed = shared(), shared() * np.sqrt(sizes[group] / sizes.mean())
    label = rng.random(len(group)) < 0.01 + 0.98 * special.expit(5 * quality + 2 * missed + 1)
    noises = {"a": 0.5, "b": 0.7, "judge": 0.3}
    scores = {
        n: special.ndtr(quality + rng.normal(0, noise, len(group))) for n, noise in noises.items()
    }
    label = rng.permutation(label) if design == "shuffled labels" else label
    return pd.DataFrame(scores).assign(group=group, label=pd.array(label, "boolean"))


def labelled(design, rng):
    """The rows as a team would have them, and the options that it would tune with."""
    options = {"review_share": 0.3} if design == "a share to review" else {"max_error": LIMIT}
    rows = {"few labels": 200, "sampled by verdict": 3000, "groups of 4": 1000}.get(design, 700)
    frame = traffic(design, 1000 if design == "uneven groups" else rows, rng)
    score = frame[list(CARD.rules)].mean(axis=1)
    if design == "copied rows":
        frame = frame.loc[frame.index.repeat(rng.integers(1, 5, len(frame)))].drop(columns="group")
    elif design == "sampled by verdict":
        kept = rng.random(len(frame)) < np.where(score >= CARD.threshold, 0.5, 0.15)
        frame["label"], options["sampled_by"] = frame["label"].where(kept), "verdict"
    elif design == "targeted labels too":  # The easiest rows, which would hide the error.
        more = traffic(design, 2000, rng).assign(picked="targeted", group=lambda f: f.group + rows)
        frame = pd.concat([frame, more[(more["a"] > 0.5) == more["label"]].head(400)])
    elif design == "with a cascade":
        options["defer"] = "judge"
    return frame.reset_index(drop=True), options


def study(seed):
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    design, rng = DESIGNS[seed % len(DESIGNS)], np.random.default_rng(seed)
    frame, options = labelled(design, rng)
    try:
        fit = ic.tune(frame, CARD, on_progress=lambda _: None, **options)
    except ic.NotCertified:
        return {"design": design, "certified": False, "broken": False}
    fresh = traffic(design, 40_000, rng)
    scores = ic.score(fresh[list(CARD.rules)], fit.scorecard.replace(data={}))
    error = np.mean((scores.passed != fresh["label"].to_numpy(bool))[~scores.review])
    figures = {"broken": error > fit.review.max_error, "decided": 1 - scores.review.mean()}
    return {"design": design, "certified": True} | figures | {"error": error}


def main(count=500):
    studies = pd.DataFrame(Parallel(n_jobs=-1)(delayed(study)(seed) for seed in range(count)))
    table = studies.groupby("design", sort=False).mean()
    # Shuffled labels are seldom certified, and would only dilute the rest.
    real = studies[studies["design"] != "shuffled labels"].drop(columns="design")
    table.loc["all but shuffled"] = real.mean()
    print(f"{count} studies, in percent\n{(100 * table).round(1)}")
    print(f"Must be: broken, and shuffled labels certified, at most {100 * (1 - CONFIDENCE):.0f}")
    faults = real["broken"].mean(), table.loc["shuffled labels", "certified"]
    return max(faults) <= 1 - CONFIDENCE


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
