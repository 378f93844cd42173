"""The figures of some verdicts, on the labels that are a fair sample."""

from dataclasses import dataclass, replace

import numpy as np

from iris_calib.stats.agreement import VerdictSummary, summarise
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference, proportion
from iris_calib.tuning.plan import Plan

BALANCED = Plan(goal="balanced")


@dataclass(frozen=True)
class LabelledRows:
    """The labels that estimates may rest on, among some rows."""

    rows: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    design: Design

    def for_goal(self, plan: Plan) -> "LabelledRows":
        """With each row weighted by what a wrong verdict on it costs."""
        weights = self.design.weights * plan.costs(self.labels, self.design.weights)
        if plan.goal == "balanced":  # It doesn't depend on the share that is accepted.
            return replace(self, design=Design.of(weights))
        return replace(self, design=replace(self.design, weights=weights))

    def summary(self, passed: np.ndarray, confidence: float = 0.95) -> VerdictSummary:
        own = passed[self.rows]
        return summarise(self.labels, own, self.groups, confidence, weights=self.design)

    def agreement(self, passed: np.ndarray, confidence: float = 0.95) -> Estimate:
        return proportion(self._right(passed), self.groups, confidence, weights=self.design)

    def balanced(self, passed: np.ndarray) -> Estimate:
        if len(set(self.labels)) < 2:
            return Estimate.undefined("the labels aren't of both kinds")
        return self.for_goal(BALANCED).agreement(passed)

    def gain(self, passed: np.ndarray, before: np.ndarray, confidence: float = 0.95) -> Estimate:
        right, was_right = self._right(passed), self._right(before)
        return difference(right, was_right, self.groups, confidence, weights=self.design)

    def _right(self, passed: np.ndarray) -> np.ndarray:
        return passed[self.rows] == self.labels
