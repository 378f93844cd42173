"""What a tuning is asked for: its goal, the cost of each error, and its other options."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from iris_calib._utils.errors import InputError
from iris_calib.rules.batch import NOTHING_COSTLY, Allowed, Batch
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.rounding import Range
from iris_calib.validation.fitted_rules import Fitter

Goal = Literal["agreement", "balanced", "ranking", "preference"]
Only = Literal["weights", "thresholds"]
RARE = 0.1  # of the labels


def default_goal(
    runs: Measurements, false_pass_cost: float = 1, among: np.ndarray | bool = True
) -> Goal:
    """Where one class is rare, agreement would be highest with one verdict for every row."""
    share = rejected_share(runs, among)
    rare = share is not None and 0 < min(share, 1 - share) < RARE - 1e-9
    # A cost of the user's own already says how the two errors weigh.
    return "balanced" if rare and false_pass_cost == 1 else "agreement"


def rejected_share(runs: Measurements, among: np.ndarray | bool = True) -> float | None:
    """The share of the traffic that people reject, by the random labels if there are any."""
    sample = runs.label_sample
    labels = sample.random_sample()
    if not (labels.notna() & among).any():
        labels = sample.given()
    weights = sample.weights * (labels.notna().to_numpy() & among)
    if not weights.sum() > 0:
        return None
    return float(np.average(~labels.to_numpy(bool, na_value=True), weights=weights))


@dataclass(frozen=True)
class Plan:
    """A tuning procedure. Every fold runs the same one on its own rows."""

    lock: Sequence[str] = ()
    bounds: Mapping[str, Range] = field(default_factory=dict)
    only: Only | None = None
    max_rules: int | None = None
    goal: Goal = "agreement"
    false_pass_cost: float = 1
    seed: int = 0
    # The critical rules whose thresholds may move.
    unlock: Sequence[str] = ()
    # The level of the intervals, and of the evidence that it takes to move a rule's threshold.
    confidence: float = 0.95
    # The `required` that each rule gets if it counts. It is decided once, without the labels.
    required: Mapping[str, bool] = field(default_factory=dict)
    # The rule to consult only where the others are unsure, and on at most what share of the rows.
    defer: str | None = None
    defer_share: float = 0
    # All the rows, labelled or not. Shares of the traffic are counted on them.
    traffic: Measurements | None = field(default=None, compare=False, repr=False)
    # For preferences, the pairs whose outputs those rows are.
    pairs: Pairs | None = field(default=None, compare=False, repr=False)
    # The rules that are fitted to the labels in every fold, and what they are allowed to use.
    refit: Sequence[str] = ()
    allowed: Allowed = NOTHING_COSTLY
    fitter: Fitter | None = field(default=None, compare=False, repr=False)
    # Whether the rule `learned` is added to each fit of the other rules, where it clearly helps.
    learn: bool = False
    # Each group's fold, where several criteria share them.
    folds: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)
    # What rules have derived from the texts, which serves every criterion with the same rows.
    batches: dict[Hashable, Batch] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.goal not in get_args(Goal):
            raise InputError(
                f"The goal is 'agreement' or 'balanced', or else 'ranking', not {self.goal!r}."
            )
        if self.only not in (None, "weights", "thresholds"):
            raise InputError(f"Tune only 'weights' or only 'thresholds', not {self.only!r}.")
        if not 0 < self.false_pass_cost < np.inf:
            raise InputError(f"A false pass must cost more than 0, not {self.false_pass_cost}.")
        if self.max_rules is not None and self.max_rules < 1:
            raise InputError(f"At least 1 rule must count, not {self.max_rules}.")
        tail_of(self.confidence)
        if not 0 <= self.defer_share <= 1:
            raise InputError(f"The share to defer is one such as 0.3, not {self.defer_share:g}.")

    @property
    def goal_name(self) -> str:
        """The figure that a verdict is tuned for, in words."""
        name = "balanced accuracy" if self.goal == "balanced" else "agreement"
        if self.false_pass_cost == 1:
            return name
        return f"cost-weighted {name} (a false pass counts {self.false_pass_cost:g} times)"

    def to_record(self) -> dict[str, Any]:
        """The fields of `Tuned` that say what the tuning was for."""
        return {
            "seed": self.seed,
            "goal": self.goal if self.goal in ("balanced", "ranking") else None,
            "false_pass_cost": None if self.false_pass_cost == 1 else self.false_pass_cost,
            "unrestricted": not (self.lock or self.bounds or self.only or self.max_rules),
            "max_false_pass": None,
        }

    def costs(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The cost of a wrong verdict on each row, under the goal. The weighted mean is 1."""
        costs = np.where(labels, 1.0, self.false_pass_cost)
        if self.goal == "balanced":
            costs /= np.where(labels, weights @ labels, weights @ ~labels)
        return costs / np.average(costs, weights=weights)

    def sample_weights(self, runs: Measurements) -> np.ndarray:
        """Each labelled row's cost, times the traffic that it stands for.

        They add up to Kish's effective sample size, since uneven weights are less evidence.
        """
        weights = runs.label_sample.weights
        costs = self.costs(runs.labels.to_numpy(bool), weights)
        return costs * weights * (weights.sum() / (weights @ weights))


def plan_of(card: Scorecard) -> Plan:
    """What its verdict was tuned for. Without a tuning, that is agreement."""
    return Plan(
        goal="balanced" if card.tuned.goal == "balanced" else "agreement",
        false_pass_cost=card.tuned.false_pass_cost or 1,
        seed=card.tuned.seed or 0,
    )
