"""Agents, or other slices, compared two by two."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference, mean, proportion, unpaired_difference
from iris_calib.stats.sample import Sample

MOST_COMPARED = 12


@dataclass(frozen=True)
class Contrast:
    """The first's figures minus the second's. `paired` counts the groups that they are paired on.

    `ahead` names the one whose pass rate is higher even after allowing for all the comparisons.
    """

    first: str
    second: str
    paired: int
    pass_rate: Estimate
    mean_score: Estimate
    ahead: str | None


def contrasts(parts: dict[str, Sample]) -> list[Contrast]:
    if len(parts) > MOST_COMPARED:
        return []
    found = []
    for (first, a), (second, b) in combinations(parts.items(), 2):
        strict = 1 - (1 - a.confidence) / comb(len(parts), 2)
        paired, pass_rate = _gap(a, b, "passed", a.confidence)
        gap, score = _gap(a, b, "passed", strict)[1], _gap(a, b, "score", a.confidence)[1]
        ahead = first if gap.above(0) else second if gap.below(0) else None
        found.append(Contrast(first, second, paired, pass_rate, score, ahead))
    return found


def _gap(a: Sample, b: Sample, measure: str, confidence: float) -> tuple[int, Estimate]:
    """Paired on the groups that both answered, if those are most of the smaller one's."""
    first, second = (
        pd.Series(getattr(side.scores, measure), side.runs.groups, float) for side in (a, b)
    )
    shared = first.index.unique().intersection(second.index.unique())
    if len(shared) > min(a.count_groups(), b.count_groups()) / 2:
        means = (np.asarray(side.groupby(level=0).mean()[shared]) for side in (first, second))
        gap = difference(next(means), next(means), None, confidence)
        return len(shared), replace(gap, unit="points" if measure == "passed" else "change")
    estimate = proportion if measure == "passed" else mean
    return 0, unpaired_difference(
        estimate(first, a.groups, confidence), estimate(second, b.groups, confidence)
    )
