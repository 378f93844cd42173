"""Labels that aren't a simple random sample: are they noticed, and do figures hold with weights?

Everything goes through the public calls. Name parts to run only those, such as `notice`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

import iris_calib as ic
from benchmarks._coverage_intervals import tally
from benchmarks.coverage import show

CARD = ic.Scorecard(threshold=0.5, rules={"judge": {}})
GOOD, ROWS, COVERED = 0.93, 5000, 0.92


def traffic(rng, rows=ROWS, gap=2.0, group_size=1):
    """Every row labelled. Rows of a group share half of their luck, in the label and the score."""

    def luck():
        shared = rng.normal(size=rows)[np.arange(rows) // group_size]
        return (shared + rng.normal(size=rows)) / np.sqrt(2)

    good = luck() < norm.ppf(GOOD)
    judge, second = (expit(luck() + gap * size * (good - 0.4)) for size in (1, 0.5))
    frame = pd.DataFrame({"judge": judge, "second": second, "label": pd.array(good, "boolean")})
    return frame.assign(group=np.arange(rows) // group_size)


def draw(rng, frame, by, each):
    """Keep the labels of `each` rows of every class, or of that many whole groups."""
    if by == "groups":
        kept = frame["group"].isin(rng.choice(frame["group"].unique(), each, replace=False))
    else:
        classes = {
            "label": frame["label"],
            "verdict": frame["judge"] >= 0.5,
            "rows": [0] * len(frame),
        }
        kept = pd.Series(rng.random(len(frame))).groupby(np.array(classes[by])).rank() <= each
    return frame.assign(label=frame["label"].where(kept))


def corrected(rng, studies=300):
    rows = []
    for by, gap, size in (
        ("label", 1.2, 1),
        ("label", 2, 1),
        ("label", 3.5, 1),
        ("label", 2, 10),
        ("verdict", 2, 1),
    ):
        found = {"with the flag": [], "without": []}
        for _ in range(studies):
            runs = ic.measure(draw(rng, traffic(rng, ROWS, gap, size), by, 150), CARD)
            for limits, flag in zip(found.values(), (by, None), strict=True):
                rate = ic.rates(runs, sampled_by=flag).overall.corrected_pass_rate
                limits.append((rate.low, rate.high))
        weighted, plain = (tally(np.array(limits, float), GOOD) for limits in found.values())
        cell = {"sampled by": by, "judge's gap": gap, "group size": size}
        rows.append(cell | weighted | {"coverage without the flag": plain["coverage"]})
    table = pd.DataFrame(rows)
    show("The corrected pass rate from 150 + 150 labels, in traffic that is 93% good", table)
    lowest = table["coverage"].min()
    return {f"corrected rate: lowest coverage {lowest:.1%} ≥ 92%": lowest >= COVERED}


def notice(rng, studies=200):
    rows = []
    for by, each, size in (
        ("rows", 20, 1),
        ("rows", 200, 1),
        ("rows", 200, 50),
        ("groups", 5, 20),
        ("groups", 30, 10),
        ("label", 20, 1),
        ("label", 50, 1),
        ("label", 50, 10),
        ("verdict", 50, 1),
    ):
        frames = (draw(rng, traffic(rng, 2000, 2, size), by, each) for _ in range(studies))
        said = [ic.rates(frame, CARD).to_dict()["sampling"]["unlike_the_rest"] for frame in frames]
        noticed = np.mean([message is not None for message in said])
        rows.append({"drawn by": by, "of each": each, "group size": size, "noticed": noticed})
    table = pd.DataFrame(rows)
    show("How often the labelled rows are said to be unlike the rest", table)
    false = table.loc[table["drawn by"].isin(["rows", "groups"]), "noticed"].max()
    caught = table.loc[(table["drawn by"] == "label") & (table["of each"] == 50), "noticed"].min()
    return {
        f"false alarms {false:.1%} ≤ 2%": false <= 0.02,
        f"50 + 50 labels noticed {caught:.1%} ≥ 90%": caught >= 0.9,
    }


def tuning(rng, studies=75):
    fresh, rows = ic.measure(traffic(rng, 50_000, 2.5), scores=["judge", "second"]), []
    labels, start = fresh.labels.to_numpy(bool), CARD.with_rule("second", weight=0)
    for by in "label", "verdict":
        for study in range(studies):
            runs = ic.measure(draw(rng, traffic(rng, gap=2.5), by, 150), start)
            # Going without the flag is only for comparison, so a few studies do.
            for flag in (by, None) if study < 15 else (by,):
                # With so few bad rows, the default goal would be balanced accuracy.
                fit = ic.tune(runs, goal="agreement", sampled_by=flag, on_progress=lambda _: None)
                truth = np.mean(ic.score(fresh, fit.scorecard).passed == labels)
                said = fit.held_out.agreement
                rows.append(
                    {"sampled by": by, "flag": bool(flag), "agreement in traffic": truth}
                    | {"bias": said.value - truth, "coverage": said.low <= truth <= said.high}
                )
    table = pd.DataFrame(rows).groupby(["sampled by", "flag"]).mean()
    show("Tuning on 150 + 150 labels. Passing everything agrees on 93%", table.reset_index())
    ours = table.xs(True, level="flag").min()
    agreement, coverage = ours["agreement in traffic"], ours["coverage"]
    return {
        f"tuned agreement {agreement:.1%} > 93%": agreement > GOOD,
        f"held-out coverage {coverage:.1%} ≥ 92%": coverage >= COVERED,
    }


def main():
    targets = {}
    with warnings.catch_warnings(action="ignore", category=ic.CalibrationWarning):
        for part in corrected, notice, tuning:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                targets |= part(np.random.default_rng(0))
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    return all(targets.values())


if __name__ == "__main__":
    sys.exit(not main())
