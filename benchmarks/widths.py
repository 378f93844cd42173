"""Are AUC and paired intervals about as narrow as the standard ones, on independent rows?

The references are worked out here from their definitions, with none of the package's code.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import norm

from benchmarks._coverage_intervals import Z, tally
from benchmarks.coverage import show
from iris_calib.stats.auc import auc
from iris_calib.stats.intervals import difference

STUDIES, WIDEST = 400, 1.15
CLASSES = ((50, 50), (80, 20), (90, 10), (270, 30), (800, 200))
AREAS = (0.6, 0.7, 0.8, 0.9, 0.95)
# The chances that only the first is right, and that only the second is.
DISCORDANT = ((0.01, 0.01), (0.05, 0.02), (0.1, 0.1), (0.25, 0.1))


def logit_delong(high, low):
    ordered = (high[:, None] > low) + 0.5 * (high[:, None] == low)
    if (area := ordered.mean()) == 1:
        return np.nan, np.nan
    variance = ordered.mean(1).var(ddof=1) / len(high) + ordered.mean(0).var(ddof=1) / len(low)
    return expit(logit(area) + np.array([-Z, Z]) * np.sqrt(variance) / (area * (1 - area)))


def tango(gains, losses, n):
    """The changes on a fine grid that the score test doesn't reject."""
    change = np.linspace(-1, 1, 20_001)[1:-1]
    b, c = (2 * n - gains + losses) * change - gains - losses, -losses * change * (1 - change)
    lost = (np.sqrt((b**2 - 8 * n * c).clip(0)) - b) / (4 * n)
    kept = (gains - losses - n * change) ** 2 <= Z**2 * n * (2 * lost + change * (1 - change))
    return change[kept][[0, -1]]


def auc_limits(rng, sizes, area):
    high = np.arange(sum(sizes)) < sizes[0]
    values = rng.normal(size=len(high)) + high * norm.ppf(area) * np.sqrt(2)
    ours = auc(values, high, None, 0.95, "")
    return (ours.low, ours.high), logit_delong(values[high], values[~high])


def paired_limits(rng, n, chances):
    kind = rng.choice(3, n, p=[*chances, 1 - sum(chances)])
    ours = difference(kind != 1, kind != 0)
    return (ours.low, ours.high), tango((kind == 0).sum(), (kind == 1).sum(), n)


def compared(limits, truth):
    """On the studies where the reference exists: DeLong's doesn't at an AUC of 1."""
    limits = np.array(limits)
    ours, theirs = (tally(limits[~np.isnan(limits[:, 1, 0]), side], truth) for side in (0, 1))
    return {
        "coverage": ours["coverage"],
        "reference's": theirs["coverage"],
        "width ratio": ours["width"] / theirs["width"],
    }


def main():
    rng = np.random.default_rng(0)
    areas = pd.DataFrame(
        {"accepted, rejected": sizes, "AUC": area}
        | compared([auc_limits(rng, sizes, area) for _ in range(STUDIES)], area)
        for sizes, area in product(CLASSES, AREAS)
    )
    pairs = pd.DataFrame(
        {"rows": n, "discordant": chances}
        | compared([paired_limits(rng, n, chances) for _ in range(STUDIES)], np.subtract(*chances))
        for n, chances in product((100, 300, 1000), DISCORDANT)
    )
    met = True
    for title, table in ("AUC beside logit DeLong", areas), ("Pairs beside Tango", pairs):
        show(title, table)
        ours, theirs, ratio = table.iloc[:, -3:].mean()
        print(f"Coverage {ours:.1%} and {theirs:.1%}. Width ratio {ratio:.3f}, at most {WIDEST}\n")
        met &= ratio <= WIDEST
    return met


if __name__ == "__main__":
    sys.exit(not main())
