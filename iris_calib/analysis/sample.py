"""Scored rows with their labels and out-of-fold verdicts: what every analysis starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, Unpack

import numpy as np

from iris_calib._utils.errors import InputError
from iris_calib.analysis.basis import Basis
from iris_calib.scorecard.fitted_values import aligned_judges
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.stats.agreement import VerdictSummary, summarise
from iris_calib.stats.binomial import bonferroni, tail_of
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import Figures, proportion, spanning, widened
from iris_calib.validation.training_rows import no_labels, one_per_item


@dataclass(frozen=True, eq=False)
class Sample(Basis):
    """Scored rows, as the arrays that estimates are made from, and how to draw intervals.

    Whatever scores it is given, it holds them `out_of_fold`, so no analysis can forget to.
    """

    scores: Scores
    confidence: float = 0.95
    exact: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", self.scores.out_of_fold())

    @classmethod
    def of(
        cls,
        data: Data,
        scorecard: Card,
        confidence: float,
        exact: bool = False,
        **options: Unpack[Measuring],
    ) -> Self:
        tail_of(confidence)
        runs = one_per_item(with_ranges(measure(data, scorecard, **options)))
        return cls(Scores(runs), confidence, exact)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.scores.take(rows), self.confidence, self.exact)

    @cached_property
    def criteria(self) -> dict[str, Self]:
        """Each criterion's own scores and labels, on the same rows."""
        return {name: replace(self, scores=own) for name, own in self.scores.criteria.items()}

    @property
    def joint_level(self) -> float:
        """The level at which the overall test and each criterion's share the false alarms."""
        return bonferroni(self.confidence, len(self.runs.scorecard.criteria) + 1)

    @property
    def is_implied(self) -> bool:
        labelled = any(own.labelled.any() for own in self.criteria.values())
        return labelled and not self.runs.has_overall_labels

    @property
    def measured(self) -> Measurements:
        """The rows with fitted rules' own values, to make another sample or a scorecard from."""
        return self.scores.production.runs

    @property
    def traffic_weights(self) -> Design | None:
        """Weights for figures that need no labels, if the data has only the sampled rows."""
        taken_from = self.runs.drawn.taken_from
        whole = taken_from[0] if taken_from else self.runs.label_sample
        given = self.design.accepted and self.design.accepted.given
        return self.design if given and whole.given().notna().all() else None

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.runs.label_sample.random_sample().notna().to_numpy()

    @cached_property
    def accepted(self) -> np.ndarray:
        return self.runs.label_sample.random_sample().to_numpy(bool, na_value=False)

    @cached_property
    def held_out(self) -> np.ndarray:
        return self.labelled & self.scores.held_out.notna().to_numpy()

    @cached_property
    def verdicts(self) -> np.ndarray:
        """Each row's out-of-fold verdict where it has one, and else its plain one."""
        known = self.scores.held_out
        return np.where(known.isna(), self.scores.passed, known.to_numpy(bool, na_value=False))

    @cached_property
    def wrong(self) -> np.ndarray:
        """Where `verdicts` differ from the label. It means nothing on a row without one."""
        return self.verdicts != self.accepted

    @property
    def tuned_on(self) -> int:
        return int((self.labelled & self.scores.optimistic).sum())

    def summary(
        self, passed: np.ndarray, rows: np.ndarray, level: float | None = None
    ) -> VerdictSummary:
        """How well some verdicts agree with these rows' labels. `level` replaces `confidence`."""
        labels, groups, design = self.accepted[rows], self.groups[rows], self.design[rows]
        level = level or self.confidence
        return summarise(labels, passed[rows], groups, level, weights=design, exact=self.exact)

    def held_out_summary(self, rows: np.ndarray) -> VerdictSummary:
        return self.for_saved(partial(self.summary, rows=rows), self.verdicts)

    def for_saved(self, figures: Callable[..., Figures], verdicts: np.ndarray) -> Figures:
        """The `figures` of held-out verdicts, with intervals that hold for the saved scorecard."""
        found, card = figures(verdicts, level=self.level), self.runs.scorecard
        if aligned_judges(card).isdisjoint(card.deciding):
            return found
        return spanning(found, figures(self.scores.production.passed, level=self.confidence))

    def share(self, hits: np.ndarray, rows: np.ndarray, level: float, **options: Any) -> Estimate:
        """The weighted share of `hits` among these labelled rows."""
        groups, design = self.groups[rows], self.design[rows]
        return proportion(hits[rows], groups, level, weights=design, **options)

    @cached_property
    def level(self) -> float:
        """The confidence level for `verdicts`, raised because they come from several fits."""
        sides = self.accepted, self.verdicts, self.scores.production.passed
        return widened(self.confidence, *(side[self.held_out] for side in sides))

    def require_labels(self) -> None:
        if self.labelled.any():
            return
        labels = self.runs.label_sample
        if self.left_out or (labels.given_ratings().count() and not labels.ratings().count()):
            raise InputError(
                f"Every label in {self.runs.source.name} is on a targeted {self.runs.noun}, and "
                f"those give no estimates. Label some {self.runs.noun}s picked at random."
            )
        raise no_labels(self.runs)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        which: dict[str, Any] = {"implied": self.is_implied} if self.criteria else {}
        if criterion := self.runs.drawn.criterion:
            which["criterion"] = criterion
        return which | super().to_dict()
