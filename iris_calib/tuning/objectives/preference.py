"""The objective of a score that is higher on the output that people prefer, and its baselines."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.data.votes import TIE
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.preferences import DECIMALS, leads, preferred_by
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.preferences import PreferenceSummary, Preferred
from iris_calib.tuning.objectives.objective import Objective, given_rules
from iris_calib.tuning.ranking.preference import fit_preference
from iris_calib.validation.comparisons import is_first, outcomes, rivals, sampling_weights
from iris_calib.validation.folds import Folds
from iris_calib.validation.preferences import lengths, preferred_in

# The prediction for an output that is ahead by more than the margin for ties.
PREFERRED = 2


class PreferenceObjective(Objective):
    """Its rows are `comparisons`. Each one's prediction says how it stands to its rival.

    That is `PREFERRED`, 1 if it is ahead within the margin, 0 if level, and else below 0 likewise.
    """

    judgements, figure, decisions = "preferences", "agreement", "choices"

    @staticmethod
    def training_rows(all_rows: Measurements) -> Measurements:
        won, name = outcomes(all_rows), all_rows.source.name
        if np.isnan(won).all():
            raise InputError(
                f"{name} has no preferences to tune on. Name their column with "
                f"{option('--column preference=NAME')}, or label some in the workbench's Label tab."
            )
        if (groups := all_rows.groups[won == 1].nunique()) < 2:
            raise InputError(
                f"Tuning needs pairs that people didn't tie, in two groups or more. {name} has "
                f"{int((won == 1).sum()):,}, in {counted(groups, 'group')}."
            )
        labelled = all_rows.labels.notna().to_numpy()
        return all_rows.take(~np.isnan(won) | labelled | labelled[rivals(all_rows)])

    @staticmethod
    def targets(runs: Measurements, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return outcomes(runs)[rows]

    def count(self, runs: Measurements) -> int:
        return super().count(runs) // 2

    def folds_of(self, runs: Measurements) -> Folds:
        return Folds.by_size(runs, self.plan.seed)

    def fit(self, runs: Measurements) -> Scorecard:
        return fit_preference(runs, self.plan)

    def decided(self, card: Scorecard) -> np.ndarray:
        return np.sign(self._predictions(self.scores(card)))[is_first(self.runs)]

    def pooled(self, fold_scores: Sequence[Scores]) -> pd.Series:
        return self._series(self.folds.choose(list(map(self._predictions, fold_scores))))

    def baselines(self, start: Measurements) -> dict[str, pd.Series]:
        found = {"start": self._predictions(Scores(start).out_of_fold())}
        if (sizes := lengths(start)) is not None:
            found["longer"] = PREFERRED * _ahead(sizes, self._rivals)
        chosen = zip(self.runs_by_fold, map(single_rule, self.training_sets()), strict=True)
        by_fold = [_ahead(sign * runs.arrays[name], self._rivals) for runs, (name, sign) in chosen]
        found["best_rule"] = PREFERRED * self.folds.choose(by_fold)
        return {name: self._series(predictions) for name, predictions in found.items()}

    def summary(self, predictions: pd.Series, confidence: float) -> PreferenceSummary:
        lead = predictions.to_numpy()
        return self.preferred.summary(lead, preferred_by(lead, PREFERRED - 1), confidence)

    def estimate(self, predictions: pd.Series, confidence: float) -> Estimate:
        return self.preferred.agreement(predictions.to_numpy(), confidence)

    def gain(self, better: pd.Series, worse: pd.Series, confidence: float) -> Estimate:
        return self.preferred.gain(better.to_numpy(), worse.to_numpy(), confidence)

    def level(self, predictions: pd.Series, saved: Scorecard) -> float:
        own = self._predictions(self.scores(saved))
        return self.preferred.widened(self.plan.confidence, predictions.to_numpy(), own)

    @cached_property
    def preferred(self) -> Preferred:
        """The preferences that give estimates, each on the first output of its pair."""
        assert self.plan.pairs is not None
        pair, is_b = np.divmod(self.runs.table.index.to_numpy(), 2)
        rows = self.plan.pairs.table.index.get_indexer(pair)
        for_a, _, design = preferred_in(self.plan.pairs)
        won = np.where(is_first(self.runs), np.where(is_b, 1 - for_a[rows], for_a[rows]), np.nan)
        won[self.flattered | self.flattered[self._rivals]] = np.nan
        return Preferred(won, self.runs.group_codes, design[rows])

    @cached_property
    def _rivals(self) -> np.ndarray:
        return rivals(self.runs)

    def _predictions(self, scores: Scores) -> np.ndarray:
        lead = np.nan_to_num(leads(scores, self._rivals))
        is_tie = preferred_by(lead, scores.scorecard.tie_margin) == TIE
        return np.sign(lead) * np.where(is_tie, 1, PREFERRED)

    def _series(self, predictions: np.ndarray) -> pd.Series:
        return pd.Series(predictions, self.runs.table.index)


def single_rule(runs: Measurements) -> tuple[str, int]:
    """The rule that agrees best with people alone, and its direction."""
    wins, others = np.nan_to_num(outcomes(runs) - TIE) * sampling_weights(runs), rivals(runs)
    net = {name: wins @ _ahead(values, others) for name, values in runs.arrays.items()}
    return max(given_rules(runs.scorecard), key=lambda rule: rule[1] * net[rule[0]])


def _ahead(values: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """1 where an output's value is above its rival's, -1 where it is below, and otherwise 0."""
    return np.sign(np.nan_to_num(values - values[rivals]).round(DECIMALS))
