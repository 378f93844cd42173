"""Can it replace a rater? The candidates, their held-out answers, and the votes that count."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from iris_calib.analysis.ratings import Ratings
from iris_calib.analysis.sample import Sample
from iris_calib.data.table import RATING
from iris_calib.data.votes import rater_prefix
from iris_calib.stats.alt_test import Panel, Replacement, adjudicators
from iris_calib.validation.folds import FOLDS, Folds
from iris_calib.validation.record import held_out_firing

VERDICT = "verdict"
# A judge that was asked for grades still gives one off the scale now and then.
ON_SCALE = 0.95


class Candidate(NamedTuple):
    """Each row's answer, or NaN, and whether it owes nothing to the labels of the row's group."""

    name: str
    answers: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelTest:
    """The alternative annotator test on the raters' labels.

    Attributes:
        votes: Each rater's blind votes, as `LabelSample` gives them.
    """

    sample: Sample
    votes: pd.DataFrame
    epsilon: float

    question, answers = "label", "labels"

    @cached_property
    def results(self) -> dict[str, Replacement]:
        """For the verdict, each score and each `verdict.<name>`."""
        return {candidate.name: self._test(candidate) for candidate in self._candidates()}

    @cached_property
    def constant(self) -> Replacement:
        """For giving every row the typical answer. If that passes, a pass says little."""
        means, weights = self._means, self.panel.design.weights
        answers = self._nearest_vote(np.full(len(means), np.average(means, weights=weights)))
        return self.panel.test(answers, np.ones(len(means), bool))

    @cached_property
    def panel(self) -> Panel:
        sample, rows = self.sample, self._rows
        votes, groups = self.random_votes.drop(columns=self.left_out)[rows], sample.groups[rows]
        return Panel(votes, groups, sample.design[rows], self.epsilon, sample.confidence)

    @cached_property
    def left_out(self) -> list[str]:
        """The raters whose rows aren't a random sample, since they were called in on disputes."""
        votes = self.random_votes
        return adjudicators(votes[votes.count(axis=1) > 1])

    def _test(self, candidate: Candidate) -> Replacement:
        held_out = candidate.held_out[self._rows]
        found = self.panel.test(candidate.answers[self._rows], held_out)
        if not found.raters and self.panel.raters and not held_out.all():
            return replace(found, reason="too few of its answers are held out from tuning")
        return found

    def _candidates(self) -> Iterator[Candidate]:
        """A score answers by its own threshold, or by that of the fold which held the row out."""
        scores = self.sample.scores
        yield Candidate(VERDICT, self.sample.verdicts * 1.0, scores.held_out.notna().to_numpy())
        for name, rule in self._scores().items():
            firing = held_out_firing(scores, rule)
            passed = np.where(np.isnan(firing.values), np.nan, ~firing.fired)
            yield Candidate(name, passed, firing.held_out)
        yield from self._other_verdicts()

    def _scores(self) -> dict[str, str]:
        """The user's own rules that have a value, by their names as candidates."""
        runs = self.sample.runs
        return {
            f"score.{rule}" if rule.partition(".")[0] == VERDICT else rule: rule
            for rule in runs.scorecard.own_rules
            if not runs.scorecard.rules[rule].only_watches and runs.values[rule].count()
        }

    def _other_verdicts(self) -> Iterator[Candidate]:
        table = self.sample.runs.table
        for name in table.columns[table.columns.str.startswith(f"{VERDICT}.")]:
            answers = table[name].to_numpy(float, na_value=np.nan)
            yield Candidate(name, answers, np.ones(len(table), bool))

    @cached_property
    def random_votes(self) -> pd.DataFrame:
        """A second opinion that was sought on purpose isn't random, even on a random row."""
        prefix, cast = rater_prefix(self.question) or "", self.sample.runs.votes
        votes = self.votes.astype(float).rename(columns=lambda name: name.removeprefix(prefix))
        votes[self.sample.runs.label_sample.targeted] = np.nan
        table = cast.by_question[self.question]
        for rater in votes.columns.intersection(table["rater"][table["targeted"]].unique()):
            drawn = table["row"][(table["rater"] == rater) & ~table["targeted"]]
            votes[rater] = votes[rater].where(np.isin(cast.items, cast.items[drawn]))
        return votes

    @cached_property
    def _rows(self) -> np.ndarray:
        return (self.random_votes.drop(columns=self.left_out).count(axis=1) > 1).to_numpy()

    @cached_property
    def _means(self) -> np.ndarray:
        return np.nanmean(self.panel.votes.to_numpy(), axis=1)

    @cached_property
    def _scale(self) -> np.ndarray:
        """The answers that raters gave, rising."""
        votes = self.panel.votes.to_numpy()
        return np.unique(votes[~np.isnan(votes)])

    def _nearest_vote(self, values: np.ndarray) -> np.ndarray:
        midpoints = (self._scale[1:] + self._scale[:-1]) / 2
        return self._scale[np.searchsorted(midpoints, values.round(9))]


class GradeTest(LabelTest):
    """The same test on their grades."""

    question, answers = RATING, "grades"

    def _candidates(self) -> Iterator[Candidate]:
        ratings, runs = Ratings(self.sample), self.sample.runs
        yield self._as_grades(Candidate(VERDICT, ratings.held_out_ranks, ratings.is_held_out))
        out_of_fold = self.sample.scores.held_out_runs
        for name, rule in self._scores().items():
            values = out_of_fold.arrays[rule] * runs.source.rating_sign
            found = Candidate(name, values, ~np.isnan(values) | np.isnan(runs.arrays[rule]))
            yield found if self._are_grades(values[self._rows]) else self._as_grades(found)
        yield from map(self._as_grades, self._other_verdicts())

    def _are_grades(self, values: np.ndarray) -> bool:
        """Whether a score keeps to the raters' scale, uses its upper half, and runs their way."""
        known = ~np.isnan(values)
        if not self.panel.raters or not known.any():
            return True  # Nothing will be tested.
        values, (low, high) = values[known], self._scale[[0, -1]]
        within = np.mean((values >= low) & (values <= high)) >= ON_SCALE
        reaches = np.abs(values).max() > abs(low + high) / 2
        return bool(within and reaches and _covariance(values, self._means[known]) >= 0)

    def _as_grades(self, candidate: Candidate) -> Candidate:
        """Each row's grade, by a mapping that was fitted without its group."""
        if not self.panel.raters:
            return candidate
        values, weights = candidate.answers[self._rows], self.panel.design.weights
        known = ~np.isnan(values)

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            if not (train := train & known).any():
                return np.full(test.sum(), np.nan)
            curve = _isotonic(values[train], self._means[train], weights[train])
            return np.interp(values[test], *curve)

        means, grades = self._folds(values).cross_fit(predict), np.full(len(self._rows), np.nan)
        grades[self._rows] = np.where(known & ~np.isnan(means), self._nearest_vote(means), np.nan)
        return candidate._replace(answers=grades)

    def _folds(self, values: np.ndarray) -> Folds:
        """Groups are dealt in the order of their values, so every fit covers the whole range."""
        groups = pd.factorize(self.sample.runs.groups[self._rows], sort=True)[0]
        means = pd.DataFrame(np.c_[self._means, values]).groupby(groups).mean().round(9)
        return Folds.of(np.argsort(np.lexsort(means.to_numpy().T))[groups] % FOLDS)


def _isotonic(
    values: np.ndarray, grades: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the mean grade at each on a curve that only rises or only falls."""
    from scipy.optimize import isotonic_regression

    levels, level = np.unique(values, return_inverse=True)
    totals, rising = np.bincount(level, weights), _covariance(level, grades) >= 0
    means = np.bincount(level, weights * grades) / totals
    return levels, isotonic_regression(means, weights=totals, increasing=rising).x


def _covariance(first: np.ndarray, second: np.ndarray) -> float:
    return round(float(np.mean((first - first.mean()) * second)), 9)
