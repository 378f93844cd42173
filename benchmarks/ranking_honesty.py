"""Does a ranking's held-out interval cover what the saved scorecard does on fresh rows?

Run as `python -m benchmarks.ranking_honesty`, or with `--quick` for fewer studies.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import iris_calib as ic

# Rows, and how much of a grade's variance the columns could explain.
CELLS = {"noise, 90 rows": (90, 0), "weak, 90 rows": (90, 0.25), "strong, 300 rows": (300, 0.7)}
COLUMNS, GROUP = 20, 3
LOWEST, MOST_CLAIMS = 0.90, 0.05


def draw(rng, rows, strength):
    """Three of the columns matter, and a group's rows have half of all variance in common."""
    groups = np.arange(rows) // GROUP
    cells = (
        rng.normal(size=(rows, COLUMNS + 1)) + rng.normal(size=(rows, COLUMNS + 1))[groups]
    ) / 2**0.5
    signal = cells[:, :3] @ [0.8, -0.5, 0.33]
    quality = strength**0.5 * signal + (1 - strength) ** 0.5 * cells[:, -1]
    frame = pd.DataFrame(cells[:, :-1]).add_prefix("column")
    return frame.assign(group=groups, stars=np.digitize(quality, [-1.2, -0.4, 0.4, 1.2]) + 1)


def study(rng, rows, strength, fresh):
    card = ic.Scorecard(rules={f"column{n}": {"ramp": [-3, 3]} for n in range(COLUMNS)})
    fit = ic.tune(draw(rng, rows, strength), card, goal="ranking", columns={"rating": "stars"})
    truth = spearmanr(ic.score(fresh, fit.scorecard).score, fresh["stars"])[0]
    found = fit.ratings.spearman
    return {
        "coverage": found.low <= truth <= found.high,
        "bias": found.value - truth,
        "width": found.width,
        "above 0": found.above(0),
        "rules": len(fit.scorecard.counted),
    }


def main():
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    rng, studies, means = np.random.default_rng(0), 30 if "--quick" in sys.argv else 150, {}
    for name, (rows, strength) in CELLS.items():
        fresh = draw(rng, 9000, strength)
        means[name] = pd.DataFrame(study(rng, rows, strength, fresh) for _ in range(studies)).mean()
    table = pd.DataFrame(means).T
    lowest, claims = table["coverage"].min(), table["above 0"].iloc[0]
    print(table.round(3).to_string())
    print(f"lowest coverage {lowest:.1%}, must reach {LOWEST:.0%}")
    print(f"an order claimed in noise {claims:.1%}, at most {MOST_CLAIMS:.0%}")
    return lowest >= LOWEST and claims <= MOST_CLAIMS


if __name__ == "__main__":
    sys.exit(not main())
