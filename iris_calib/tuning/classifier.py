"""The tuner as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from iris_calib._utils.errors import CalibrationWarning, InputError, nearest, warn
from iris_calib.data.parsing.cells import WORDS, word
from iris_calib.data.table import Table
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.running import run_rules
from iris_calib.stats.rounding import Range
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.required import requirements
from iris_calib.tuning.thresholds.placing import with_thresholds
from iris_calib.tuning.verdict.search import fit_with_margins
from iris_calib.validation.training_rows import labelled


class ScorecardClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier: a scorecard with a rule for each column of `X`.

    Labels such as correct and incorrect mean what they do in a file. Otherwise the greater of the
    two classes (True, 1) is the pass. Missing values are treated as `tune` treats them.

    Args:
        goal: "agreement", or "balanced" to give accepted and rejected rows an equal say.
        false_pass_cost: How many false fails one false pass is worth.
        lock: Settings to leave alone, named as in `tune`.
        bounds: The lowest and highest value of settings, named likewise.
        max_rules: The most rules that may count.
        pass_label: The class that is acceptable, for words of your own such as safe and unsafe.
        random_state: Chooses the folds.

    Attributes:
        scorecard_: The fitted `Scorecard`. Its rules have the names of a DataFrame's columns, or
            x0, x1 and so on.
        classes_: The two classes, sorted. `predict_proba` has its columns in this order.
        pass_label_: The class that the scorecard passes.

    Example:
        >>> model = ic.ScorecardClassifier().fit([[0.4], [0.1]] * 30, [1, 0] * 30)
        >>> model.predict([[0.45], [0.05]]).tolist()
        [1, 0]
    """

    def __init__(
        self,
        *,
        goal: Literal["agreement", "balanced"] = "agreement",
        false_pass_cost: float = 1,
        lock: Sequence[str] = (),
        bounds: Mapping[str, Range] | None = None,
        max_rules: int | None = None,
        pass_label: Any = None,
        random_state: int = 0,
    ) -> None:
        self.goal = goal
        self.false_pass_cost = false_pass_cost
        self.lock = lock
        self.bounds = bounds
        self.max_rules = max_rules
        self.pass_label = pass_label
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the scorecard, and its probabilities on folds that keep `groups` together.

        Args:
            X: Scores, with a row per output and a column per rule.
            y: Each row's label, of two classes.
            groups: Each row's group, such as its question. By default rows are independent.
        """
        if str(self.goal) == "ranking":
            raise InputError("A classifier has no ratings to rank by. Use ic.tune(goal='ranking').")
        values, y = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        check_consistent_length(values, groups)
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2:
            raise InputError("Only binary classification is supported. A row passes or fails.")
        if len(self.classes_) < 2:
            raise InputError("Tuning needs accepted and rejected rows, and y has one class.")
        self.pass_label_ = _passing_class(self.classes_, self.pass_label)
        columns = {"label": pd.array(y == self.pass_label_, "boolean")}
        if groups is not None:
            columns["group"] = pd.array(np.asarray(groups), "str")
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(values.shape[1])]))
        card = Scorecard(rules={name: {"kind": "column"} for name in names})
        # Features come in any range, so here that is nothing to warn of.
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            runs = labelled(with_ranges(_measured(values, card, columns)))
        plan = Plan(
            lock=self.lock,
            bounds=self.bounds or {},
            max_rules=self.max_rules,
            goal=self.goal,
            false_pass_cost=self.false_pass_cost,
            seed=self.random_state,
        )
        plan = replace(plan, required=requirements(runs, plan))
        card, margins = fit_with_margins(runs, plan)
        self.scorecard_ = with_thresholds(runs, card, plan)
        if margins is None:  # Too few groups for folds, or every row gets the same verdict.
            margins = pd.Series(_margins(runs, self.scorecard_), runs.table.index)
        accepted = runs.labels.loc[margins.index].to_numpy(bool)
        self._curve = _calibrate(margins.to_numpy(), accepted, plan)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The scorecard's verdicts.

        Args:
            X: Scores, with the columns that `fit` was given.
        """
        runs = self._measure(X)
        is_second = Scores(runs).passed == (self.classes_[1] == self.pass_label_)
        return self.classes_[is_second.astype(int)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The chance of each class, calibrated on out-of-fold scores.

        Args:
            X: Scores, with the columns that `fit` was given.
        """
        runs = self._measure(X)
        accepted = _chance(_margins(runs, self.scorecard_), *self._curve)
        return np.column_stack(
            [accepted if c == self.pass_label_ else 1 - accepted for c in self.classes_]
        )

    def _measure(self, X: ArrayLike) -> Measurements:
        check_is_fitted(self, "scorecard_")
        values = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        return _measured(values, self.scorecard_, {})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.classifier_tags.multi_class = True, False
        return tags


def _passing_class(classes: np.ndarray, given: Any) -> Any:
    """One known word settles both classes."""
    if given is not None:
        if given not in classes.tolist():
            raise InputError(f"The pass_label {given!r} is no label. {nearest(given, classes)}")
        return given
    first, second = (WORDS.get(word(name)) for name in classes)
    if first is second is not None:
        raise InputError(f"The labels {' and '.join(map(str, classes))} mean the same. Use one.")
    # scikit-learn's contract is to fit on any two classes, so these can't be refused.
    if first is second is None and isinstance(classes[1], str):
        warn(f"The label '{classes[1]}' is taken as the pass. If it isn't, give pass_label=.")
    return classes[0] if first or second is False else classes[1]


def _measured(values: np.ndarray, card: Scorecard, columns: dict[str, Any]) -> Measurements:
    runs = run_rules(Table(pd.DataFrame(values, columns=list(card.rules))), card)
    # Renamed, so that a feature called "id" or "label" doesn't take that role.
    return runs.with_other_rows(runs.table.add_prefix("x.").assign(**columns))


def _margins(runs: Measurements, card: Scorecard) -> np.ndarray:
    """How far each score is above the threshold. Only passes are positive.

    A score from fewer rules says less, so it shrinks with the share of the weight that ran.
    """
    scores = Scores(runs.with_scorecard(card))
    weights = [rule.weight for rule in card.rules.values()]
    ran = np.average(runs.values.notna(), axis=1, weights=weights)
    distance = ran * np.nan_to_num(np.abs(scores.score - card.threshold)) + 1e-6
    return np.where(scores.passed, distance, -distance)


def _chance(margins: np.ndarray, at_cut: float, sides: np.ndarray) -> np.ndarray:
    """From the chance at which a pass pays, each side jumps, then bends toward its own limit."""
    limit, jump, slope = sides[(margins > 0).astype(int)].T
    unbounded = expit(logit(at_cut) + np.sign(margins) * jump + np.exp(slope) * margins)
    return at_cut + limit * (unbounded - at_cut)


def _calibrate(margins: np.ndarray, labels: np.ndarray, plan: Plan) -> tuple[float, np.ndarray]:
    sample_weights = plan.costs(labels, np.ones(len(labels)))
    at_cut = sample_weights[~labels][0] / (sample_weights[~labels][0] + sample_weights[labels][0])
    plain = np.array([0.9, 0, 2] * 2)

    def loss(sides: np.ndarray) -> float:
        chance = _chance(margins, at_cut, sides.reshape(2, 3))
        return (
            -np.log(np.where(labels, chance, 1 - chance)).sum() + ((sides - plain) ** 2).sum() / 4
        )

    bounds = [(0.01, 1 - 1 / (len(labels) + 2)), (0, 6), (-2, 7)] * 2
    return at_cut, minimize(loss, plain, bounds=bounds).x.reshape(2, 3)
