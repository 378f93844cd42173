"""Agents, or other slices, compared two by two."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from math import comb

import pandas as pd

from iris_calib.analysis.sample import Sample
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference, mean, proportion, unpaired_difference

MOST_COMPARED = 12


@dataclass(frozen=True)
class Contrast:
    """Two slices compared.

    Attributes:
        first: One's name.
        second: The other's.
        paired: How many groups they are paired on, or 0 if they share too few.
        pass_rate: The first's pass rate minus the second's.
        mean_score: The first's mean score minus the second's.
        ahead: The one whose pass rate is higher even after Bonferroni's correction, if either.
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
    means, found = {name: _group_means(part) for name, part in parts.items()}, []
    for first, second in combinations(parts, 2):
        level = parts[first].confidence
        a, b = means[first].align(means[second], "inner")
        # Pairing on a few shared groups would throw most of the rows away.
        paired = len(a) if len(a) > min(len(means[first]), len(means[second])) / 2 else 0
        if parts[first].traffic_weights:
            paired = 0  # A group's rows weigh differently in each slice.
        gap = partial(_paired, a, b) if paired else partial(_unpaired, parts[first], parts[second])
        strict = gap("passed", 1 - (1 - level) / comb(len(parts), 2))
        ahead = first if strict.above(0) else second if strict.below(0) else None
        found.append(
            Contrast(first, second, paired, gap("passed", level), gap("score", level), ahead)
        )
    return found


def _group_means(sample: Sample) -> pd.DataFrame:
    figures = {"passed": sample.scores.passed, "score": sample.scores.score}
    return pd.DataFrame(figures, sample.runs.groups, dtype=float).groupby(level=0).mean()


def _paired(a: pd.DataFrame, b: pd.DataFrame, measure: str, confidence: float) -> Estimate:
    gap = difference(a[measure], b[measure], None, confidence)
    return replace(gap, unit="points" if measure == "passed" else "change")


def _unpaired(a: Sample, b: Sample, measure: str, confidence: float) -> Estimate:
    estimate = proportion if measure == "passed" else mean
    return unpaired_difference(
        *(
            estimate(
                getattr(side.scores, measure), side.groups, confidence, weights=side.traffic_weights
            )
            for side in (a, b)
        )
    )
