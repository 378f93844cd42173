"""How well the raters agree with each other, and whether anything can replace one of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from operator import mul
from typing import Any, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.display import Shown
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.by_criterion import ByCriterion
from iris_calib.analysis.pairs.raters import PairRaters
from iris_calib.analysis.pairs.sample import PairSample
from iris_calib.analysis.replacing import GradeTest, LabelTest
from iris_calib.analysis.sample import Sample
from iris_calib.data.roles import spoken
from iris_calib.data.table import RATING, ids
from iris_calib.labels.votes import busiest
from iris_calib.scorecard.criteria import implying_criteria
from iris_calib.scorecard.pairs import Pairs, refuse_on_pairs
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.stats.agreement import nominal_alpha, summarise
from iris_calib.stats.alt_test import EPSILON, FEWEST_ROWS, FEWEST_TIES, Replacement
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.stats.ranks import ordinal_alpha, spearman, weighted_kappa


@spelled_out
def raters(
    data: Data,
    scorecard: Card = None,
    *,
    epsilon: float | None = None,
    details: bool = False,
    confidence: float = 0.95,
    **options: Unpack[Measuring],
) -> "Raters | PairRaters":
    """Test whether the verdict or a score can replace a rater, and measure the raters' agreement.

    The alternative annotator test (Calderon, Reichart and Dror, 2025) leaves out each rater in
    turn, and asks whether a candidate matches the others as well as that rater does, within a
    margin. It uses held-out answers and blind votes on random rows, and allows for groups. It
    speaks only for raters like these, and rows like these.

    Every two raters get their agreement and Cohen's kappa, and all together Krippendorff's alpha.
    Where they gave grades, `ratings` has the weighted kappa and the ordinal alpha. On pairs of
    outputs it gives `PairRaters`, which has their agreement but no test.

    Args:
        data: Rows with two or more `rater.<name>` columns: anything that `measure` takes.
        epsilon: The margin: how much more often a candidate may lose to a rater than win. The
            default of 0.1 suits crowd workers, 0.15 trained raters and 0.2 experts.
        details: Also show each pair of raters, and each candidate against each rater.

    Example:
        >>> votes = {"rater.a": [True, True, False, False], "rater.b": [True, False, False, False]}
        >>> frame = pd.DataFrame(votes).assign(judge=[0.9, 0.8, 0.2, 0.1])
        >>> result = ic.raters(frame, scores="judge")
        >>> result.pairs[0].agreement.value, len(result.disputed)
        (0.75, 1)
        >>> frame = pd.DataFrame({"judge": [number / 100 for number in range(100)]})
        >>> frame["rater.a"], frame["rater.b"] = frame["judge"] > 0.45, frame["judge"] > 0.55
        >>> judge = ic.raters(frame, scores="judge").replaces["judge"]
        >>> judge.passed, judge.winning_rate, judge.advantage
        (True, 1.0, 1.0)
    """
    tail_of(confidence)
    runs = measure(data, scorecard, **options)
    if isinstance(runs, Pairs):
        refuse_on_pairs(runs.source, epsilon=epsilon, details=details)
        return PairRaters.of(PairSample.of(runs, confidence))
    epsilon = EPSILON if epsilon is None else epsilon
    result = Raters(Sample.of(runs, None, confidence), epsilon, details)
    if not result.tests and not result.criteria:
        raise InputError(
            f"No random {runs.noun} of {runs.source.name} has two raters. Name each one's column "
            f"with {option('--column rater.NAME=COLUMN')}, or rating.NAME=COLUMN for grades. "
            f"To test whether anything can replace a rater, two people, or better three, must "
            f"judge the same {FEWEST_ROWS} {runs.noun}s or more."
        )
    result.sample.warn(result.ratings.shared if result.ratings else result.shared)
    return result


@dataclass(frozen=True)
class Pair:
    """Two raters, or the verdict and a rater, on the rows that both judged, with Cohen's kappa."""

    first: str
    second: str
    agreement: Estimate
    kappa: Estimate


@dataclass(frozen=True)
class GradePair:
    """Two raters, on the rows that both graded.

    The kappa has quadratic weights. A stricter rater lowers it, but not Spearman's correlation.
    """

    first: str
    second: str
    weighted_kappa: Estimate
    spearman: Estimate


@dataclass(frozen=True, repr=False, eq=False)
class GradeAgreement(Shown):
    """The raters' agreement on grades, as `Raters.ratings` gives it."""

    sample: Sample
    epsilon: float = EPSILON

    @cached_property
    def test(self) -> GradeTest:
        return GradeTest(self.sample, self.sample.runs.label_sample.grades, self.epsilon)

    @property
    def replaces(self) -> dict[str, Replacement]:
        """Whether each candidate can replace a rater at giving grades."""
        return self.test.results

    @property
    def constant(self) -> Replacement:
        """The same test of giving every row the typical grade."""
        return self.test.constant

    @cached_property
    def shared(self) -> np.ndarray:
        """The rows, targeted ones aside, that two or more raters graded."""
        return _shared(self._grades, self.sample)

    @cached_property
    def alpha(self) -> Estimate:
        """Krippendorff's ordinal alpha, which takes any number of raters and gaps."""
        return self._estimate(ordinal_alpha, self.shared, self._grades[self.shared].to_numpy(float))

    @cached_property
    def pairs(self) -> list[GradePair]:
        """Raters two by two, those who share the most rows first."""
        names = busiest(self._grades[self.shared])
        found = [self._pair(first, second) for first, second in combinations(names, 2)]
        return sorted((p for p in found if p.spearman.n), key=lambda pair: -pair.spearman.n)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return figures_of(self, "replaces", "constant", "alpha", "pairs")

    @cached_property
    def _grades(self) -> pd.DataFrame:
        grades = self.sample.runs.label_sample.grades
        return grades.rename(columns=lambda name: name.removeprefix(f"{RATING}."))

    def _pair(self, first: str, second: str) -> GradePair:
        both = self._grades[[first, second]]
        rows = self.shared & both.notna().all(axis=1).to_numpy()
        a, b = both[rows].to_numpy(float).T
        kappa, rho = (self._estimate(figure, rows, a, b) for figure in (weighted_kappa, spearman))
        return GradePair(first, second, kappa, rho)

    def _estimate(self, figure: Callable, rows: np.ndarray, *grades: np.ndarray) -> Estimate:
        sample = self.sample
        found = figure(*grades, sample.runs.label_sample.weights[rows])
        return found.estimate(sample.groups[rows], sample.confidence, "every grade is the same")


@dataclass(frozen=True, repr=False, eq=False)
class Raters(ByCriterion):
    """What `raters` returns.

    Attributes:
        sample: The scored rows and labels that the figures rest on.
        epsilon: The margin within which a candidate must match a rater.
        details: Whether the summary shows each pair, and each rater's test.
    """

    sample: Sample
    epsilon: float = EPSILON
    details: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon < 1:
            raise InputError(
                f"The margin epsilon is {self.epsilon:g}. Give a share from 0 to below 1, such as "
                "0.1 for crowd workers or 0.2 for experts."
            )

    @cached_property
    def criteria(self) -> dict[str, "Raters"]:
        """The same result for each criterion on which two raters judged a row."""
        each = {name: replace(self, sample=own) for name, own in self.sample.criteria.items()}
        return {name: own for name, own in each.items() if own.tests}

    @property
    def replaces(self) -> dict[str, Replacement]:
        """Whether the "verdict", each score and each `verdict.<name>` can replace a rater.

        Each has `passed`, `winning_rate` and `advantage`, or None and a `reason`. They are for
        labels if the raters gave any, and `ratings.replaces` has them for grades.
        """
        return self.tests[0].results if self.tests else {}

    @property
    def constant(self) -> Replacement | None:
        """The same test of giving every row one answer. If that passes, a pass shows little."""
        return self.tests[0].constant if self.tests else None

    @cached_property
    def tests(self) -> list[LabelTest]:
        """On labels and on grades, where two raters gave them."""
        tests: list[LabelTest] = [self.ratings.test] if self.ratings else []
        if _shared(votes := self._tested_votes, self.sample).any():
            tests.insert(0, LabelTest(self.sample, votes, self.epsilon))
        return tests

    @cached_property
    def votes(self) -> pd.DataFrame:
        """Each rater's votes, in a column of its own."""
        return self.sample.runs.label_sample.votes

    @cached_property
    def shared(self) -> np.ndarray:
        """The rows, targeted ones aside, that two or more raters judged."""
        return _shared(self.votes, self.sample)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Raters two by two, those who share the most rows first."""
        names = busiest(self.votes[self.shared])
        found = [self._pair(self.votes[a], self.votes[b]) for a, b in combinations(names, 2)]
        return sorted((p for p in found if p.agreement.n), key=lambda pair: -pair.agreement.n)

    @cached_property
    def verdict(self) -> list[Pair]:
        """The verdict against each rater. Against their majority it has an easier task."""
        sample = self.sample
        ours = pd.Series(sample.verdicts, self.votes.index, "boolean", "the verdict")
        if not sample.only_optimistic:
            ours = ours.mask(sample.scores.held_out.isna())
        return [self._pair(ours, self.votes[name]) for name in busiest(self.votes[self.shared])]

    @cached_property
    def alpha(self) -> Estimate:
        """Krippendorff's alpha, which takes any number of raters and gaps.

        It leaves out anyone who only broke ties. Such a vote is certain to agree with half of the
        others, so it would raise alpha whatever it said.
        """
        votes = self.votes[self.shared].drop(columns=self.tie_breakers)
        votes = votes.to_numpy(float, na_value=np.nan)
        yes, no = ((votes == vote).sum(axis=1) for vote in (1, 0))
        sample, rows = self.sample, self.shared
        return nominal_alpha(yes, no, sample.groups[rows], sample.confidence, sample.design[rows])

    @cached_property
    def tie_breakers(self) -> list[str]:
        """The raters who voted almost only where the others were evenly split."""
        votes = self.votes[self.shared].astype(float) * 2 - 1
        on_ties = votes.eq(votes.sum(axis=1), axis=0).sum()
        return list(votes.columns[(on_ties >= FEWEST_TIES) & (on_ties >= 0.9 * votes.count())])

    @cached_property
    def ratings(self) -> GradeAgreement | None:
        """Their agreement on grades. None unless two raters graded the same row."""
        found = GradeAgreement(self.sample, self.epsilon)
        return found if found.shared.any() else None

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The rows on which raters differ, with each vote, the label and the verdict."""
        runs = self.sample.runs
        votes, split = self.votes, self._split
        if self.ratings and not self.shared.any():
            votes = runs.label_sample.grades.rename(columns=spoken) * runs.source.rating_sign
            split = votes.max(axis=1) > votes.min(axis=1)
        rows = pd.concat([ids(runs.table), votes, runs.label_sample.decided()], axis=1)
        return rows.assign(passed=self.sample.scores.passed)[split.to_numpy(bool)]

    @property
    def settled(self) -> int:
        """How many of the `disputed` rows were ties that someone has settled."""
        return self.sample.runs.label_sample.settled

    @property
    def unsettled(self) -> int:
        """How many of them are ties that nobody has settled yet."""
        return int((self._split.to_numpy(bool) & self.sample.runs.label_sample.unsettled).sum())

    def to_frame(self) -> pd.DataFrame:
        """The rows on which raters differ, as in `disputed`."""
        frame = self._with_criteria_rows(self.disputed)
        # Someone who judged only a criterion still goes with the other raters.
        return frame[sorted(frame, key=lambda name: name in ("label", "passed", "criterion"))]

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        more = {"optimistic": self.sample.only_optimistic, "disputed": list(self.disputed["id"])}
        more |= {"settled": self.settled} | self._criteria_figures()
        return self.sample.to_dict() | self.figures() | more

    def figures(self) -> dict[str, Any]:
        """Those that name no row, which a report may publish."""
        names = "replaces", "constant", "epsilon", "alpha", "pairs", "verdict"
        return figures_of(self, *names, "ratings") if self.ratings else figures_of(self, *names)

    @property
    def _tested_votes(self) -> pd.DataFrame:
        """Without overall votes, a rater accepts a row that they accept on every criterion."""
        names = implying_criteria(self.sample.runs.scorecard) if self.sample.is_implied else []
        each = [self.criteria.get(name) for name in names]
        votes = [own.tests[0].random_votes for own in each if own and own.shared.any()]
        return reduce(mul, votes) if names and len(votes) == len(names) else self.votes

    @property
    def _split(self) -> pd.Series:
        return self.votes.any(axis=1) & ~self.votes.all(axis=1)

    def _pair(self, first: pd.Series, second: pd.Series) -> Pair:
        rows = (first.notna() & second.notna()).to_numpy() & ~self.sample.runs.label_sample.targeted
        groups, design = self.sample.groups[rows], self.sample.design[rows]
        both = summarise(first[rows], second[rows], groups, self.sample.confidence, weights=design)
        one, other = (str(votes.name).removeprefix("rater.") for votes in (first, second))
        return Pair(one, other, both.agreement, both.kappa)


def _shared(votes: pd.DataFrame, sample: Sample) -> np.ndarray:
    return (votes.count(axis=1) > 1).to_numpy() & ~sample.runs.label_sample.targeted
