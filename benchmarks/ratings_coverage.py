"""Do the confidence intervals of the ordinal figures cover the truth as often as they claim?

Run as `python -m benchmarks.ratings_coverage`, or with `--quick` for fewer studies.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from iris_calib.stats import ranks

LOWEST, AVERAGE = 0.90, 0.94
# The sizes of the groups.
DESIGNS = {
    "30 rows": np.ones(30, int),
    "300 rows": np.ones(300, int),
    "15 uneven groups": np.geomspace(2, 40, 15).astype(int),
    "60 groups of 5": np.full(60, 5),
    "200 rows, weighted": np.ones(200, int),
}
STRENGTHS = (0, 0.6, 0.95)
GRADES = {"even": (-1.2, -0.4, 0.4, 1.2), "mostly 5": (-2, -1.6, -1.1, -0.5)}


def draw(rng, sizes, strength, cuts, weighted=False):
    """Three raters' grades and two scores. A group has half of all variance in common."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    noise = rng.normal(size=(6, len(groups))) + rng.normal(size=(6, len(sizes)))[:, groups]
    quality, *own = noise / np.sqrt(2)
    *views, score, other = np.sqrt(strength) * quality + np.sqrt(1 - strength) * np.array(own)
    grades = np.digitize(views, cuts) + 1.0
    grades[2, rng.random(len(groups)) < 0.5] = np.nan
    chance = np.where(weighted & (grades[0] > 3), 0.3, 1)
    rows = rng.random(len(groups)) < chance
    return grades[:, rows], score[rows], other[rows], groups[rows], 1 / chance[rows]


def figures(grades, score, other, groups, weights):
    found = {
        "Spearman": ranks.spearman(score, grades[0], weights),
        "Kendall": ranks.kendall(score, grades[0], weights),
        "Spearman, a yes/no rule": ranks.spearman(score > -1.2, grades[0], weights),
        "weighted kappa": ranks.weighted_kappa(grades[0], grades[1], weights),
        "ordinal alpha": ranks.ordinal_alpha(grades.T, weights),
    }
    lead = found["Spearman"].lead(ranks.spearman(other.round(), grades[0], weights), groups, 0.95)
    return {name: figure.estimate(groups, 0.95, "") for name, figure in found.items()} | {
        "lead in Spearman": lead
    }


def cells(studies):
    rng = np.random.default_rng(0)
    for strength, (scale, cuts) in product(STRENGTHS, GRADES.items()):
        truth = figures(*draw(rng, np.ones(200_000, int), strength, cuts))
        for design, sizes in DESIGNS.items():
            weighted = design.endswith("weighted")
            found = [figures(*draw(rng, sizes, strength, cuts, weighted)) for _ in range(studies)]
            for name, true in truth.items():
                made = [study[name] for study in found if study[name].value is not None]
                covered = np.mean([each.low <= true.value <= each.high for each in made])
                yield name, design, strength, scale, covered, np.mean([e.width for e in made])


def main():
    columns = ["figure", "design", "strength", "grades", "coverage", "width"]
    table = pd.DataFrame(cells(150 if "--quick" in sys.argv else 1000), columns=columns)
    summary = table.groupby("figure", sort=False).agg(
        lowest=("coverage", "min"), average=("coverage", "mean"), width=("width", "mean")
    )
    by_design = table.groupby("design", sort=False)[["coverage", "width"]].mean()
    for part in summary, by_design, table.nsmallest(8, "coverage"):
        print(part.round(3).to_string(), end="\n\n")
    lowest, average = summary["lowest"].min(), summary["average"].min()
    print(f"lowest cell {lowest:.1%}, must reach {LOWEST:.0%}")
    print(f"lowest average {average:.1%}, must reach {AVERAGE:.0%}")
    return lowest >= LOWEST and average >= AVERAGE


if __name__ == "__main__":
    sys.exit(not main())
