"""Agents' strengths from pairs of their outputs, and the places that each one could have.

People's preferences are corrected by a scorecard's choices, as control variates: a labelled pair
counts for less of a win if the scorecard likes it more than the rest of its matchup. That is
prediction-powered inference, so a biased scorecard costs precision and no more.
"""

from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, stdtrit

from iris_calib.stats.binomial import tail_of
from iris_calib.stats.clusters import degrees_of_freedom
from iris_calib.stats.estimate import Estimate

# Keeps the strength of an agent that never loses finite. It weighs as much as one tie.
RIDGE = 0.25


@dataclass(frozen=True, eq=False)
class Strengths:
    """A Bradley-Terry fit, with a sandwich covariance that allows for groups.

    Attributes:
        values: For each agent, the log-odds that it beats an average one.
        pairs: How many labelled pairs each is in.
        freedom: The degrees of freedom of each, from the groups of those pairs.
    """

    values: np.ndarray
    covariance: np.ndarray
    pairs: np.ndarray
    freedom: np.ndarray

    @classmethod
    def fit(
        cls,
        agents: np.ndarray,
        labels: np.ndarray,
        choices: np.ndarray,
        groups: np.ndarray,
        weights: np.ndarray,
    ) -> Self:
        """`agents` has two codes for each pair, in one order for a matchup. Each has some label.

        `labels` and `choices` are the first agent's results, and a label is NaN if there is none.
        """
        count, labelled = agents.max() + 1, ~np.isnan(labels)
        met, matchup = np.unique(agents @ [count, 1], return_inverse=True)
        signs = np.eye(count)[met // count] - np.eye(count)[met % count]
        weights = np.where(labelled, weights / weights[labelled].mean(), 0)
        sizes, totals = np.bincount(matchup), np.bincount(matchup, weights)

        def centred(values: np.ndarray) -> np.ndarray:
            return values - (np.bincount(matchup, weights * values) / totals)[matchup]

        labels, spread = np.nan_to_num(labels), centred(choices)
        # The 1 shrinks a slope that rests on few labels.
        slope = np.clip(weights @ (spread * labels) / (weights @ spread**2 + 1), 0, 1)
        # A control variate: the part of each label that the scorecard's choice predicts.
        control = slope * (choices - (np.bincount(matchup, choices) / sizes)[matchup])
        values = _strengths(signs, np.bincount(matchup, weights * (labels - control)), totals)

        chances = expit(signs @ values)
        residuals = labels - control - chances[matchup]
        errors = weights * residuals + (totals / sizes)[matchup] * control
        by_group = np.zeros((groups.max() + 1, count))
        np.add.at(by_group, (groups[:, None], agents), errors[:, None] * [1, -1])
        votes = [np.bincount(groups[labelled & (agents == n).any(axis=1)]) for n in range(count)]
        freedom = np.array([degrees_of_freedom(each) for each in votes])
        by_group *= np.sqrt(1 + 1 / freedom)
        # A few labels easily show no upset at all, so allow each agent one more.
        meat = by_group.T @ by_group + np.eye(count) * np.mean(weights[labelled] ** 2)
        bread = np.linalg.inv(_curvature(signs, totals, values))
        return cls(values, bread @ meat @ bread, np.array([v.sum() for v in votes]), freedom)

    def win_rate(self, agent: int, confidence: float) -> Estimate:
        """The mean of its chances against each of the others."""
        others = np.arange(len(self.values)) != agent
        chances = expit(self.values[agent] - self.values)
        rate = float(chances[others].mean())
        slopes = -chances * (1 - chances) * others / others.sum()
        slopes[agent] = -slopes.sum()
        error = np.sqrt(slopes @ self.covariance @ slopes) / (rate * (1 - rate))
        reach = stdtrit(self.freedom[agent], 1 - tail_of(confidence)) * error
        low, high = expit(logit(rate) + np.array([-reach, reach])).tolist()
        return Estimate(rate, low, high, int(self.pairs[agent]))

    def ahead(self, confidence: float) -> np.ndarray:
        """Where the row's agent is ahead of the column's. All of these claims hold together."""
        own = np.diag(self.covariance)
        errors = np.sqrt((own[:, None] + own - 2 * self.covariance).clip(0))
        level = 1 - tail_of(confidence) / comb(len(own), 2)
        reach = stdtrit(np.minimum.outer(self.freedom, self.freedom), level) * errors
        return self.values[:, None] - self.values > reach


def _strengths(signs: np.ndarray, wins: np.ndarray, totals: np.ndarray) -> np.ndarray:
    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        leads = signs @ values
        value = totals @ np.logaddexp(0, leads) - wins @ leads + RIDGE * values @ values / 2
        return value, (totals * expit(leads) - wins) @ signs + RIDGE * values

    def curvature(values: np.ndarray) -> np.ndarray:
        return _curvature(signs, totals, values)

    start = np.zeros(signs.shape[1])
    return minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x


def _curvature(signs: np.ndarray, totals: np.ndarray, values: np.ndarray) -> np.ndarray:
    chances = expit(signs @ values)
    return signs.T * totals * chances * (1 - chances) @ signs + RIDGE * np.eye(len(values))
