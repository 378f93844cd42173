"""The ranking's search, for a score that is higher on the output that people prefer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri

from iris_calib.data.votes import TIE
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.preferences import leads
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.rounding import Range, clear_of
from iris_calib.tuning.best_threshold import best_threshold
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.ranking.model import TINY, RankModel
from iris_calib.tuning.ranking.search import ENOUGH_ROWS, Search, fit_ranking, standardised
from iris_calib.validation.comparisons import is_first, outcomes, rivals, sampling_weights
from iris_calib.validation.folds import Folds

NEWTON_STEPS = 12


def fit_preference(runs: Measurements, plan: Plan) -> Scorecard:
    """The scorecard that suits these `comparisons`. Labels, if there are any, set its threshold."""
    card = fit_ranking(runs, plan, PreferenceSearch)
    allowed = Limits(plan, runs.scorecard).tie_margin
    return card.replace(tie_margin=_best_margin(runs.with_scorecard(card), allowed))


def _best_margin(runs: Measurements, within: Range) -> float:
    """The margin at which the most pairs get just the answer that people gave: a, b or tie."""
    won, lead = outcomes(runs), np.nan_to_num(leads(Scores(runs), rivals(runs)))
    # Where people prefer the output that is behind, no margin gives their answer.
    rows = is_first(runs) & (np.abs(lead) < 1) & ((won == TIE) | (lead * (won - TIE) > 0))
    gaps = np.abs(lead[rows])
    exact, _ = best_threshold(gaps, won[rows] != TIE, sampling_weights(runs)[rows])
    exact = float(np.clip(min(exact, gaps.max(initial=0)), *within))
    return clear_of(gaps, exact, within) if exact > 0 else 0.0


@dataclass(frozen=True)
class BradleyTerry(RankModel):
    """An output's log-odds of winning are a slope times its lead. A tie is half a win.

    `target` has the outcomes. Each pair is there once for each output, at half its weight.
    """

    rivals: np.ndarray

    def deviations(self, scores: np.ndarray, ran: np.ndarray) -> np.ndarray:
        return (scores - scores[:, self.rivals]) / 2 * (ran & ran[:, self.rivals])

    def misfit(
        self, score: np.ndarray, scored: np.ndarray, size: float
    ) -> tuple[float, np.ndarray, float]:
        weights, won = self.sample_weights, self.target
        both = scored & scored[self.rivals]
        lead, ridge, slope = (score - score[self.rivals]) * both, self.penalty * size + TINY, 0.0
        for _ in range(NEWTON_STEPS):
            chance = expit(slope * lead)
            gradient = weights @ ((chance - won) * lead) + ridge * slope
            curvature = weights @ (chance * (1 - chance) * lead**2) + ridge
            slope = max(slope - gradient / curvature, 0)
        logits = slope * lead
        loss = weights @ (np.logaddexp(0, logits) - won * logits) + ridge * slope**2 / 2
        # The slope is at its best, so it adds nothing to the derivatives.
        by_score = 2 * slope * weights * (expit(logits) - won) * both
        return loss, by_score, self.penalty * slope**2


class PreferenceSearch(Search):
    """Rules are chosen by a regression of the outcomes on the differences in their scores."""

    @staticmethod
    def rows_of(runs: Measurements, plan: Plan) -> Measurements:
        """The pairs with a preference, unless a veto decides them whatever the weights."""
        judged, vetoed = ~np.isnan(outcomes(runs)), Scores(runs).vetoed
        open_pairs = judged & (vetoed == vetoed[rivals(runs)])
        rows = np.flatnonzero(open_pairs if open_pairs.any() else judged)
        # They are in the order of their hashed keys, so the first are a random sample.
        first = rows[is_first(runs)[rows]][:ENOUGH_ROWS]
        return runs.take(np.sort(np.append(first, rivals(runs)[first])))

    @cached_property
    def weights(self) -> np.ndarray:
        weights = sampling_weights(self.runs)
        return weights / weights.mean() / 2

    @cached_property
    def target(self) -> np.ndarray:
        return standardised(outcomes(self.runs), self.weights)

    def inner_folds(self) -> Folds:
        return Folds.by_size(self.runs, f"inner {self.plan.seed}")

    def predictors(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores[:, self._rivals]

    def merits(self, predictors: np.ndarray, related: np.ndarray, used: np.ndarray) -> np.ndarray:
        """A few yes-or-no rules leave many pairs level. A sign test finds rules that break ties."""
        ahead = np.sign(np.nan_to_num(predictors))
        level = is_first(self.runs) & ~ahead[used].any(axis=0)
        right = (ahead * np.sign(outcomes(self.runs) - TIE) * 2 * self.weights)[:, level]
        net, spread = right.sum(axis=1), np.linalg.norm(right, axis=1)
        return np.where(net > ndtri(self.plan.confidence) * spread, net, 0)

    def model(self, places: np.ndarray, members: np.ndarray, penalty: float) -> RankModel:
        won = outcomes(self.runs)
        return BradleyTerry(places, members, won, self.weights, penalty, self._rivals)

    @cached_property
    def _rivals(self) -> np.ndarray:
        return rivals(self.runs)
