"""The alternative annotator test (Calderon, Reichart and Dror, 2025; arXiv 2501.10970).

Each rater is left out in turn. On each of their rows, whichever of the rater and a candidate is
nearer to the other raters wins. docs/reference/raters.md gives the method.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from iris_calib.stats.clusters import ENOUGH_GROUPS, degrees_of_freedom, totals, typical_size
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.false_discoveries import discoveries, levels
from iris_calib.stats.weighted import WeightedRows

# The strictest of the paper's margins. It has 0.15 for trained raters, and 0.2 for experts.
EPSILON = 0.1
# The paper's least number of rows for a rater's t-test.
FEWEST_ROWS = 30
PASSING_RATE = 0.5
# Fewer votes than this could all fall on ties by chance.
FEWEST_TIES = 5


@dataclass(frozen=True)
class RaterTest:
    """A candidate against one rater, on the rows that this rater shares with another.

    Attributes:
        n: How many rows that is.
        advantage: The share of them on which the candidate wins or ties.
        shortfall: The share that the rater wins, less the share that the candidate wins.
        p_value: For the null hypothesis that the true shortfall is at least the margin.
        won: Whether that is rejected, after the correction for testing several raters.
    """

    rater: str
    n: int
    advantage: float
    shortfall: float
    p_value: float
    won: bool = False


@dataclass(frozen=True)
class Replacement:
    """Whether one candidate can replace a rater. What couldn't be found is None.

    Attributes:
        passed: Whether it won against at least half of the raters.
        winning_rate: The share of the tested raters that it won against.
        advantage: The chance that it matches the others at least as well as a rater does.
        n: How many rows it answered.
        blank: How many it didn't.
        rows_needed: If it is within the margin but didn't pass, about how many rows would show it.
        reason: Why `passed` is None, if it is.
        raters: Its test against each rater who has enough rows.
    """

    passed: bool | None = None
    winning_rate: float | None = None
    advantage: float | None = None
    n: int = 0
    blank: int = 0
    rows_needed: int | None = None
    reason: str | None = None
    raters: list[RaterTest] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Panel:
    """Raters to test candidates against.

    Attributes:
        votes: A column for each rater, of 1 and 0 or of grades. Every row has two votes or more.
        epsilon: The margin: the shortfall that a candidate is allowed, for being cheaper.
    """

    votes: pd.DataFrame
    groups: np.ndarray
    design: Design
    epsilon: float
    confidence: float

    @cached_property
    def raters(self) -> dict[str, np.ndarray]:
        """The positions of each rater's rows, for those who have enough."""
        rows = {name: np.flatnonzero(~np.isnan(own)) for name, own in self._columns.items()}
        return {name: own for name, own in rows.items() if self._are_enough(own)}

    def test(self, answers: np.ndarray, usable: np.ndarray) -> Replacement:
        """Test a candidate's answers on the `usable` rows. NaN is no answer.

        As in the paper, the figures leave out rows without an answer. But a judge may skip just
        the hard ones, so a pass stands only if it survives losing them all.
        """
        answered = usable & ~np.isnan(answers)
        n, blank = int(answered.sum()), int((usable & ~answered).sum())
        if (accepted := self.design.accepted) and accepted.value is None:
            return Replacement(n=n, blank=blank, reason=accepted.reason)
        if not (tests := self._tests(answers, answered)):
            reason = f"no rater has {FEWEST_ROWS} that it answered, in {ENOUGH_GROUPS} groups"
            return Replacement(n=n, blank=blank, reason=f"there are too few rows: {reason}")
        rate, advantage = _winning_rate(tests), float(np.mean([each.advantage for each in tests]))
        found = Replacement(rate >= PASSING_RATE, rate, advantage, n, blank, raters=tests)
        if not found.passed:
            return replace(found, rows_needed=self._rows_needed(tests, n))
        if blank and _winning_rate(self._tests(answers, usable)) < PASSING_RATE:
            return replace(found, passed=None, reason="its missing answers could decide")
        return found

    def _tests(self, answers: np.ndarray, usable: np.ndarray) -> list[RaterTest]:
        tests = []
        for rater, own in self.raters.items():
            if self._are_enough(rows := own[usable[own]]):
                losses = self._losses(answers, rater, rows)
                design = self.design[rows]
                weighted = WeightedRows(design, self.groups[rows], self.confidence, design.heaviest)
                tests.append(rater_test(rater, losses, weighted, self.epsilon))
        wins = discoveries([each.p_value for each in tests], 1 - self.confidence, dependent=True)
        return [replace(each, won=won) for each, won in zip(tests, wins.tolist(), strict=True)]

    def _losses(self, answers: np.ndarray, rater: str, rows: np.ndarray) -> np.ndarray:
        """1 where the rater wins or there is no answer, -1 where the candidate wins, and else 0.

        The paper scores labels by the share of the others that they match, and grades by the root
        mean squared error. Both put two answers in the order of their distance from the mean.
        """
        own, (total, count) = self._columns[rater][rows], self._sums[:, rows]
        others = (total - own) / (count - 1)
        further = np.abs(answers[rows] - others) - np.abs(own - others)
        return np.nan_to_num(np.sign(further.round(9)), nan=1)

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return dict(zip(self.votes, self.votes.to_numpy().T, strict=True))

    @cached_property
    def _sums(self) -> np.ndarray:
        cells = self.votes.to_numpy()
        return np.array([np.nansum(cells, axis=1), np.sum(~np.isnan(cells), axis=1)])

    def _are_enough(self, rows: np.ndarray) -> bool:
        return len(rows) >= FEWEST_ROWS and len(pd.unique(self.groups[rows])) >= ENOUGH_GROUPS

    def _rows_needed(self, tests: list[RaterTest], n: int) -> int | None:
        """If the shortfalls stay as they are, each statistic grows with the root of the rows."""
        last = ceil(len(tests) * PASSING_RATE) - 1
        p_value = sorted(each.p_value for each in tests)[last]
        if p_value >= 0.5:
            return None
        level = levels(len(tests), 1 - self.confidence, dependent=True)[last]
        return ceil(n * (ndtri(level) / ndtri(p_value)) ** 2)


def adjudicators(votes: pd.DataFrame) -> list[str]:
    """The raters who were mostly called in where the others differed.

    Nobody can lose where the others are split, so any candidate would win against such a rater.
    """
    cells = votes.to_numpy()
    powers = [~np.isnan(cells), np.nan_to_num(cells), np.nan_to_num(cells) ** 2]
    sums, found = [power.sum(axis=1) for power in powers], []
    for column, name in enumerate(votes):
        count, total, squares = (s - p[:, column] for s, p in zip(sums, powers, strict=True))
        voted, rows = powers[0][:, column], count > 1
        spread = ((squares - total**2 / count.clip(1)) / (count - 1).clip(1)).round(9)
        mostly = np.sum(voted & (spread > 0)) >= max(FEWEST_TIES, np.sum(voted & (count > 0)) / 2)
        if mostly and not voted[rows].all() and np.ptp(spread[rows]):
            # Strong, and three standard errors from 0.
            correlation = np.corrcoef(voted[rows], spread[rows])[0, 1]
            if correlation >= max(0.5, 3 / sqrt(rows.sum())):
                found.append(str(name))
    return found


def rater_test(rater: str, losses: np.ndarray, rows: WeightedRows, epsilon: float) -> RaterTest:
    """A one-sided t-test. For independent rows of equal weight, it is the ordinary one."""
    weights, n = rows.weights, len(losses)
    advantage, shortfall = (float(np.average(x, weights=weights)) for x in (losses <= 0, losses))
    sizes = totals(weights, rows.groups)[0]
    if np.ptp(losses):
        t = (shortfall - epsilon) / _standard_error(losses, rows, epsilon)
        p_value = float(stdtr(degrees_of_freedom(sizes), t))
    elif shortfall < epsilon:
        # Rows that are all alike have no t. Markov's inequality bounds the chance of each group.
        p_value = ((1 - epsilon) / (1 - shortfall)) ** float(sizes.sum() / typical_size(sizes))
    else:
        p_value = 1.0
    return RaterTest(rater, n, advantage, shortfall, p_value)


def _standard_error(losses: np.ndarray, rows: WeightedRows, epsilon: float) -> float:
    """It allows for groups, for uneven weights and, if those are estimated, for their error."""
    weights, n = rows.weights, len(losses)
    shortfall, wins = (float(np.average(x, weights=weights)) for x in (losses, losses < 0))
    errors = losses - shortfall
    # A sample easily misses a loss among its heaviest rows.
    unseen = rows.z * (rows.heaviest - weights.min())
    squares = np.sum((weights * errors) ** 2) * n / (n - 1) + unseen**2
    # Or the few groups that hold most losses. So groups add what they would at the margin.
    at_margin = (2 * wins + epsilon * (1 - epsilon)) * (weights @ weights)
    squares += (rows.clustering(errors) - 1) * max(squares, at_margin)
    reach = rows.z * sqrt(squares) / weights.sum()
    estimate = rows.with_share_error(
        Estimate(shortfall, shortfall - reach, shortfall + reach, n),
        lambda others: float(np.average(losses, weights=others)),
        errors,
        (-np.inf, np.inf),
    )
    return estimate.margins[1] / rows.z


def _winning_rate(tests: list[RaterTest]) -> float:
    return sum(each.won for each in tests) / len(tests)
