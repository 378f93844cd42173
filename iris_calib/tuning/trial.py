"""Out-of-fold verdicts on the labelled rows, and the estimates that rest on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from iris_calib.scorecard.measurements import Measurements
from iris_calib.stats.agreement import VerdictSummary, summarise
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import mean
from iris_calib.tuning.limits import Plan


@dataclass(frozen=True, eq=False)
class Trial:
    runs: Measurements
    plan: Plan
    # Missing on rows that have no out-of-fold verdict.
    passed: pd.Series
    # The level to draw its confidence intervals at: see `intervals.widened`.
    level: float
    # What was done about copies and repeats, which `runs` no longer shows.
    notes: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> pd.Series:
        """All labels train, but estimates rest on the fair sample."""
        return self.runs.label_sample.fair().mask(self.passed.isna())

    def summary(self, passed: pd.Series, confidence: float) -> VerdictSummary:
        labels, groups, (verdicts,) = self._known(passed)
        return summarise(labels, verdicts, groups, confidence)

    def gain(self, better: pd.Series, worse: pd.Series) -> Estimate:
        """How much nearer the goal one verdict comes than another, paired on the same rows."""
        labels, groups, (first, second) = self._known(better, worse)
        if not len(labels):
            return Estimate.undefined("no randomly chosen row is labelled")
        sample_weights = self.plan.sample_weights(labels)
        gains = sample_weights * ((first == labels).astype(float) - (second == labels))
        gain = mean(gains, groups, self.level, bounds=(-sample_weights.max(), sample_weights.max()))
        return replace(gain, unit="points")

    def _known(self, *verdicts: pd.Series) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        rows = np.all([column.notna() for column in (self.labels, *verdicts)], axis=0)
        groups = pd.factorize(self.runs.groups[rows])[0]
        return self.labels[rows].to_numpy(bool), groups, [v[rows].to_numpy(bool) for v in verdicts]
