"""What every objective gives, and the one cross-validation that is built on that."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from iris_calib._utils.hashing import hash_to_unit
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import Estimate
from iris_calib.tuning.plan import Plan
from iris_calib.validation.fitted_rules import Fitter
from iris_calib.validation.folds import Folds
from iris_calib.validation.record import without_withheld


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    """A way to fit a scorecard to people's judgements, and to estimate how well it does.

    Predictions are a series with an entry per row of `runs`. An estimate leaves out the rows whose
    prediction is missing.

    Attributes:
        runs: The rows that people judged, under the starting scorecard.
        plan: The procedure that every fold repeats.
        share: The share of its training groups that each fold uses, for a learning curve.
    """

    runs: Measurements
    plan: Plan
    share: float = 1

    # What people gave, and the attribute of a `summary` that a learning curve shows.
    judgements: ClassVar[str]
    figure: ClassVar[str]
    decisions: ClassVar[str] = "verdicts"

    @classmethod
    def of(cls, all_rows: Measurements, plan: Plan) -> Self:
        runs = cls.training_rows(all_rows)
        fitter = plan.fitter or Fitter(all_rows, runs, cls.targets, plan.allowed, plan.batches)
        return cls(runs, replace(plan, traffic=all_rows, fitter=fitter))

    @staticmethod
    @abstractmethod
    def training_rows(all_rows: Measurements) -> Measurements:
        """The rows to learn from. It refuses data that has too few."""

    @staticmethod
    @abstractmethod
    def targets(runs: Measurements, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """People's judgement of each of these rows, from 0 (bad) to 1 (good), or NaN."""

    @abstractmethod
    def folds_of(self, runs: Measurements) -> Folds:
        """Folds for some training rows, stratified by their judgements."""

    @abstractmethod
    def fit(self, runs: Measurements) -> Scorecard:
        """The weights, ramps and threshold for these rows, once `fit_rules` has been applied."""

    @abstractmethod
    def pooled(self, fold_scores: Sequence[Scores]) -> pd.Series:
        """Each row's prediction by the scores of the fold that holds it out."""

    @abstractmethod
    def baselines(self, start: Measurements) -> dict[str, pd.Series]:
        """The predictions of simpler ways. `start` is `runs` before any rule was fitted."""

    @abstractmethod
    def summary(self, predictions: pd.Series, confidence: float) -> Any:
        """All the figures of some predictions."""

    @abstractmethod
    def estimate(self, predictions: pd.Series, confidence: float) -> Estimate:
        """The one figure that tuning aims at."""

    @abstractmethod
    def gain(self, better: pd.Series, worse: pd.Series, confidence: float) -> Estimate:
        """How far some predictions are ahead of others in that figure, paired row by row."""

    @abstractmethod
    def level(self, predictions: pd.Series, saved: Scorecard) -> float:
        """The confidence level at which out-of-fold intervals hold for the saved scorecard."""

    @property
    def all_rows(self) -> Measurements:
        """The rows that people judged, and all the others."""
        return self.plan.traffic or self.runs

    @property
    def fitter(self) -> Fitter:
        assert self.plan.fitter, "Only `of` makes an objective that can fit rules."
        return self.plan.fitter

    @cached_property
    def folds(self) -> Folds:
        shared = self.plan.folds
        return Folds.by_group(self.runs, shared) if shared else self.folds_of(self.runs)

    @cached_property
    def flattered(self) -> np.ndarray:
        """The rows that shaped a rule which no fold can fit again. They give no estimate."""
        names = [name for name in self.plan.refit if name in self.runs.scorecard.rules]
        return self.fitter.flattered(self.runs, names) if names else np.zeros(len(self.runs), bool)

    def count(self, runs: Measurements) -> int:
        """How many of people's judgements these rows have."""
        return int(np.isfinite(self.targets(runs)).sum())

    def decided(self, card: Scorecard) -> np.ndarray:
        """What a scorecard decides of each of the rows, to compare with another's."""
        return self.scores(card).passed

    def rows_to_record(self) -> tuple[Measurements, Folds]:
        """Every row whose labels shape the saved scorecard, and the folds of those rows."""
        return self.runs, self.folds

    def fit_rules(self, runs: Measurements, training: Measurements) -> Measurements:
        """`runs`, with the rules that learn from labels fitted to the `training` rows."""
        if not self.plan.refit:
            return runs
        return self.fitter.fit(runs, self.plan.refit, training, self.folds_of(training))

    def with_fitted_rules(
        self, set_aside: np.ndarray | None = None, waiting: Sequence[str] = ()
    ) -> Self:
        """The objective once those rules are fitted to all its rows, but for any `set_aside`.

        The `waiting` rules get no value on the rows that nobody judged.
        """
        if not self.plan.refit:
            return self
        training = self.runs if set_aside is None else self.runs.take(~set_aside)
        folds = self.folds_of(training)
        rows = self.fitter.fit(self.all_rows, self.plan.refit, training, folds, waiting)
        return self.of(rows, self.plan)

    def scores(self, card: Scorecard) -> Scores:
        """The rows as `score` would score them, with no out-of-fold values."""
        return Scores(self.measured(self.runs, card))

    def measured(self, runs: Measurements, card: Scorecard) -> Measurements:
        """`runs` under this scorecard, with its fitted rules' own values."""
        if not self.plan.refit:
            return runs.with_scorecard(card)
        return self.fitter.measured(runs, card, self.plan.refit)

    @cached_property
    def runs_by_fold(self) -> list[Measurements]:
        """For each fold, all the rows with values that owe nothing to that fold's labels."""
        found = []
        for test in self.folds:
            runs = self.runs
            if self.plan.refit:
                # The other folds serve as the inner ones, so two folds share each inner fit.
                train = self._training(test)
                inner = Folds.of(self.folds.number[train])
                runs = self.fitter.fit(runs, self.plan.refit, runs.take(train), inner)
            found.append(without_withheld(runs, test, keep=self.plan.defer))
        return found

    def training_sets(self) -> Iterator[Measurements]:
        for runs, test in zip(self.runs_by_fold, self.folds, strict=True):
            yield runs.take(self._training(test))

    def test_sets(self) -> Iterator[Measurements]:
        for runs, test in zip(self.runs_by_fold, self.folds, strict=True):
            yield runs.take(test)

    def fold_scores(self, fold_cards: Sequence[Scorecard]) -> list[Scores]:
        """All the rows, as each fold's scorecard scores them."""
        pairs = zip(self.runs_by_fold, fold_cards, strict=True)
        return [Scores(runs.with_scorecard(card)) for runs, card in pairs]

    def predict(self, fold_cards: Sequence[Scorecard]) -> pd.Series:
        """Out-of-fold predictions, from the scorecard that was fitted without each fold."""
        return self.pooled(self.fold_scores(fold_cards))

    def verdicts(self, fold_scores: Sequence[Scores]) -> pd.Series:
        """Whether each row passes the scorecard that was fitted without its fold."""
        passed = self.folds.choose([scores.passed for scores in fold_scores])
        return pd.Series(passed, self.runs.table.index, "boolean")

    def cross_validate(self) -> pd.Series:
        """Out-of-fold predictions of the whole procedure."""
        return self.predict([self.fit(runs) for runs in self.training_sets()])

    def _training(self, test: np.ndarray) -> np.ndarray:
        if self.share == 1:
            return ~test
        order = hash_to_unit(self.runs.groups, f"curve {self.plan.seed}")
        return ~test & (order <= np.quantile(np.unique(order[~test]), self.share))


def given_rules(card: Scorecard) -> list[tuple[str, int]]:
    """The rules that a baseline may use alone, each with every direction that it may have.

    A learned one is no simple way to a verdict.
    """
    given = {n: r for n, r in card.rules.items() if r.kind != LEARNED and not r.only_watches}
    return [
        (name, sign)
        for name, rule in (given or card.rules).items()
        for sign in ((1, -1) if rule.column and not rule.compares else [rule.sign])
    ]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """An objective's out-of-fold predictions, and the `level` to draw their intervals at."""

    objective: Objective
    predictions: pd.Series
    level: float
    baselines: dict[str, pd.Series] = field(default_factory=dict)

    @property
    def runs(self) -> Measurements:
        return self.objective.runs

    @property
    def plan(self) -> Plan:
        return self.objective.plan

    @property
    def noun(self) -> str:
        """What people judged: a "row", a "session" or a "pair"."""
        return (self.plan.pairs or self.runs).noun

    def estimate(self, predictions: pd.Series) -> Estimate:
        return self.objective.estimate(predictions, self.level)

    def lead_on(self, other: pd.Series) -> Estimate:
        return self.objective.gain(self.predictions, other, self.level)

    @cached_property
    def summary(self) -> Any:
        return self.objective.summary(self.predictions, self.level)

    @cached_property
    def baseline_summaries(self) -> dict[str, Any]:
        return {
            name: self.objective.summary(predictions, self.plan.confidence)
            for name, predictions in self.baselines.items()
        }

    @cached_property
    def leads(self) -> dict[str, Estimate]:
        return {name: self.lead_on(predictions) for name, predictions in self.baselines.items()}

    def baselines_to_dict(self) -> dict[str, Any]:
        return {
            name: summary.to_dict() | {"difference": self.leads[name].to_dict()}
            for name, summary in self.baseline_summaries.items()
        }
