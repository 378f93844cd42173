"""Choosing a prompt and its threshold inside the folds, and comparing prompts row by row."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from iris_calib.data.votes import label_question
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference, proportion, spanning, widened
from iris_calib.stats.rounding import clear_of
from iris_calib.tuning.best_threshold import best_threshold
from iris_calib.validation.folds import Folds
from iris_calib.validation.record import fires

# A mask, or True for all the rows.
Rows = np.ndarray | bool


class HeldOut(NamedTuple):
    """Each row's grade by the prompt that its fold chose, and each fold's threshold."""

    grades: np.ndarray
    thresholds: list[float]


@dataclass(frozen=True, eq=False)
class PromptComparison:
    """The labelled rows on which a judge's prompts are compared.

    Attributes:
        runs: The rows.
        own_labels: The rule's name if it has labels of its own, or None for the overall ones.
        rule: The judge, for its scale and direction.
        graded: The rows that it could grade as it stood. No others count.
    """

    runs: Measurements
    own_labels: str | None
    rule: Rule
    graded: np.ndarray
    folds: Folds

    @cached_property
    def labels(self) -> np.ndarray:
        return self.runs.label_sample.given(self.own_labels).to_numpy(bool)

    @cached_property
    def tied(self) -> np.ndarray:
        """The rows whose raters are evenly split, so that a coin gave their labels."""
        return self.runs.votes.pooled(label_question(self.own_labels)).tied

    def threshold(self, grades: np.ndarray, rows: Rows = True) -> float:
        """The threshold at which these rows' grades agree best with their labels."""
        rows, sign, (low, high) = self.graded & rows, self.rule.sign, self.rule.options["scale"]
        exact, _ = best_threshold(grades[rows] * sign, self.labels[rows], self._weights[rows])
        within = low - 0.5, high + 0.5
        return clear_of(grades[rows], float(np.clip(exact * sign, *within)), within)

    def wrong(self, grades: np.ndarray, rows: Rows = True) -> np.ndarray:
        """Which of these rows the grades get wrong, even at the rows' own best threshold."""
        threshold = self.threshold(grades, rows)
        return rows & self.graded & ~self.agrees(grades, threshold, self.labels)

    def cost(self, grades: np.ndarray, rows: Rows = True) -> float:
        return round(float(self._weights @ self.wrong(grades, rows)), 9)

    def best(self, candidates: Mapping[str, np.ndarray], rows: Rows = True) -> str:
        return min(candidates, key=lambda name: self.cost(candidates[name], rows))

    def held_out(self, candidates: Mapping[str, np.ndarray]) -> HeldOut:
        """Each fold's candidate and threshold are chosen on the other folds' rows."""
        chosen = [candidates[self.best(candidates, ~test)] for test in self.folds]
        pairs = zip(chosen, self.folds, strict=True)
        return HeldOut(self.folds.choose(chosen), [self.threshold(g, ~test) for g, test in pairs])

    def agrees(
        self, grades: np.ndarray, threshold: float | np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """A missing grade agrees with no label."""
        return (fires(grades, self.rule.sign, threshold) != labels) & ~np.isnan(grades)

    @cached_property
    def sample(self) -> np.ndarray:
        """The rows that give estimates."""
        return self.graded & self._blind_labels.notna().to_numpy()

    def hits(self, held_out: HeldOut) -> np.ndarray:
        """For each row of the `sample`, whether the judge agrees with its blind label."""
        thresholds = np.array(held_out.thresholds)[self.folds.number]
        labels = self._blind_labels.to_numpy(bool, na_value=False)
        return self.agrees(held_out.grades, thresholds, labels)[self.sample]

    def level(self, held_out: HeldOut, grades: np.ndarray, confidence: float) -> float:
        """The level at which intervals hold for these grades, cut by all the rows together."""
        hits, own = self.hits(held_out), self.hits(self._in_sample(grades))
        return widened(confidence, np.ones_like(hits), hits, own)

    def agreement(self, held_out: HeldOut, confidence: float) -> Estimate:
        design = self._design[self.sample]
        return proportion(self.hits(held_out), self._groups, confidence, weights=design)

    def agreement_of_saved(
        self, held_out: HeldOut, grades: np.ndarray, confidence: float
    ) -> Estimate:
        """The held-out agreement, with an interval for the prompt that gives these grades."""
        found = self.agreement(held_out, self.level(held_out, grades, confidence))
        return spanning(found, self.agreement(self._in_sample(grades), confidence))

    def gain(self, after: HeldOut, before: HeldOut, confidence: float) -> Estimate:
        hits, design = (self.hits(after), self.hits(before)), self._design[self.sample]
        return difference(*hits, self._groups, confidence, weights=design)

    def _in_sample(self, grades: np.ndarray) -> HeldOut:
        """With the threshold that all the rows choose together, in every fold."""
        return HeldOut(grades, [self.threshold(grades)] * self.folds.count)

    @cached_property
    def _blind_labels(self) -> pd.Series:
        return self.runs.label_sample.random_sample(self.own_labels)

    @cached_property
    def _design(self) -> Design:
        sample = self.runs.label_sample
        return sample.design_for(self.own_labels) if self.own_labels else sample.design

    @property
    def _weights(self) -> np.ndarray:
        return self._design.weights

    @cached_property
    def _groups(self) -> np.ndarray:
        return pd.factorize(self.runs.groups[self.sample])[0]
