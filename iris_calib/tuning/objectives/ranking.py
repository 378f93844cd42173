"""The objective of a score that orders rows as people's ratings do, and its baselines."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.ranks import RankSummary, Rated
from iris_calib.tuning.objectives.objective import Objective, given_rules
from iris_calib.tuning.ranking.search import Search, fit_ranking
from iris_calib.validation.folds import Folds
from iris_calib.validation.training_rows import rated_or_labelled


class RankingObjective(Objective):
    """Its predictions are numbers that should rise with the ratings."""

    judgements, figure = "ratings", "spearman"

    @staticmethod
    def training_rows(all_rows: Measurements) -> Measurements:
        runs = rated_or_labelled(all_rows)
        ratings = runs.label_sample.given_ratings()
        if not ratings.count():
            raise InputError(
                f"{runs.source.name} has no ratings to rank by. Name their column with "
                f"{option('--column rating=NAME')}."
            )
        groups = runs.groups[ratings.notna()].nunique()
        if ratings.nunique() < 2 or groups < 2:
            raise InputError(
                f"Ranking needs ratings that differ, in two groups or more. {runs.source.name} has "
                f"{counted(ratings.nunique(), 'distinct rating')} in {counted(groups, 'group')}."
            )
        return runs

    @staticmethod
    def targets(runs: Measurements, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return _percentiles(runs.label_sample.given_ratings().iloc[rows])

    def folds_of(self, runs: Measurements) -> Folds:
        return Folds.by_rating(runs, self.plan.seed)

    def fit(self, runs: Measurements) -> Scorecard:
        return fit_ranking(rated_or_labelled(runs), self.plan, Search)

    def pooled(self, fold_scores: Sequence[Scores]) -> pd.Series:
        return self._pooled([scores.score for scores in fold_scores])

    def baselines(self, start: Measurements) -> dict[str, pd.Series]:
        chosen = zip(self.runs_by_fold, map(single_rule, self.training_sets()), strict=True)
        return {
            "start": pd.Series(Scores(start).out_of_fold().score, start.table.index),
            "best_rule": self._pooled([runs.arrays[name] * sign for runs, (name, sign) in chosen]),
        }

    def summary(self, predictions: pd.Series, confidence: float) -> RankSummary:
        return self.rated.summary(predictions.to_numpy(), confidence)

    def estimate(self, predictions: pd.Series, confidence: float) -> Estimate:
        return self.summary(predictions, confidence).spearman

    def gain(self, better: pd.Series, worse: pd.Series, confidence: float) -> Estimate:
        return self.rated.lead(better.to_numpy(), worse.to_numpy(), confidence)

    def level(self, predictions: pd.Series, saved: Scorecard) -> float:
        own = self.scores(saved).score
        return self.rated.widened(self.plan.confidence, predictions.to_numpy(), own)

    @cached_property
    def rated(self) -> Rated:
        return rated_rows(self.runs).among(~self.flattered)

    def _pooled(self, scores: Sequence[np.ndarray]) -> pd.Series:
        return pd.Series(pooled_ranks(scores, self.folds.number, self.rated), self.runs.table.index)


def rated_rows(runs: Measurements) -> Rated:
    """The ratings that give estimates."""
    sample = runs.label_sample
    return Rated(sample.ratings().to_numpy(float), runs.group_codes, sample.weights)


def pooled_ranks(scores: Sequence[np.ndarray], chosen: np.ndarray, rated: Rated) -> np.ndarray:
    """Each rated row's percentile by the `scores` that are `chosen` for it. A choice of -1 is none.

    Each fold's scorecard has a scale of its own, so their raw scores can't be ranked together.
    """
    ranks = [_percentiles(pd.Series(values).mask(np.isnan(rated.ratings))) for values in scores]
    return np.where(chosen >= 0, Folds.of(chosen).choose(ranks), np.nan)


def single_rule(runs: Measurements) -> tuple[str, int]:
    """The rule that follows the ratings best alone, and its direction. A skip ranks midway."""
    ratings = runs.label_sample.given_ratings()
    ranks, weights = runs.values[ratings.notna()].rank(), runs.label_sample.weights[ratings.notna()]
    ranks, target = (ranks - ranks.mean()).fillna(0).to_numpy(), ratings.dropna().rank().to_numpy()
    target = target - target @ weights / max(weights.sum(), 1e-9)
    related = (weights * target) @ ranks / np.sqrt(weights @ ranks**2 + 1e-9)
    by_rule = dict(zip(runs.values, related, strict=True))
    return max(given_rules(runs.scorecard), key=lambda rule: rule[1] * by_rule[rule[0]])


def _percentiles(values: pd.Series) -> np.ndarray:
    return ((values.rank() - 0.5) / max(values.count(), 1)).to_numpy(float)
