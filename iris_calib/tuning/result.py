"""What tuning hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from iris_calib._utils.display import Explained
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.fitted_values import aligned_judges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.agreement import COUNTS, VerdictSummary
from iris_calib.stats.confusion import Confusion
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.stats.intervals import Figures, spanning
from iris_calib.stats.ranks import RankSummary
from iris_calib.tuning import diagnostics
from iris_calib.tuning.ablation import Ablation
from iris_calib.tuning.diagnostics import Diagnosis
from iris_calib.tuning.guarantees.false_passes import Guarantee
from iris_calib.tuning.guarantees.review_band import Review
from iris_calib.tuning.learning.result import Learning
from iris_calib.tuning.objectives.objective import CrossValidation
from iris_calib.tuning.tradeoffs import Deferral
from iris_calib.validation.drivers import drivers


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Explained):
    """What `tune` returns: a tuned scorecard, and how well to expect it to do.

    Attributes:
        scorecard: The tuned scorecard.
        start: The scorecard that tuning started from.
        guarantee: What is certified, if `max_false_pass` was given.
        learning: Whether the rule `learned` was kept, why, and what it gains.
        without: The `columns` that it did without, the `rules` that read them, and the `cost`.
        review: The review band and its guarantee, if `max_error` or `review_share` was given.
        cascade: The calls and the agreement at each share of them, if a rule is deferred.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.4, 0.1] * 30, "label": [True, False] * 30})
        >>> fit = ic.tune(frame, scores="judge")
        >>> fit.held_out.agreement.above(fit.baselines["majority"].agreement.value)
        True
    """

    scorecard: Scorecard
    start: Scorecard
    guarantee: Guarantee | None
    review: Review | None
    cascade: Deferral | None
    # The cross-validation of what was tuned for, and that of the verdict, which may be the same.
    validation: CrossValidation = field(repr=False)
    verdicts: CrossValidation = field(repr=False)
    sampling: Representation = field(repr=False)
    learning: Learning
    without: Ablation | None = field(default=None, kw_only=True)
    # What `tune` decided by itself, which the notes tell the user.
    chose_balanced: bool = field(default=False, kw_only=True, repr=False)
    dropped_band: bool = field(default=False, kw_only=True, repr=False)
    lost_vetoes: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    # Whether it went on from earlier tuning in the workbench, where "the start" is what it opened.
    resumed: bool = field(default=False, kw_only=True, repr=False)
    # Whether it went back to the untuned settings, so that the labels could test a guarantee.
    restarted: bool = field(default=False, kw_only=True, repr=False)

    @property
    def held_out(self) -> VerdictSummary:
        """How the whole procedure did out of fold, on groups that it hadn't seen."""
        return self.verdict_summary

    @cached_property
    def verdict_summary(self) -> VerdictSummary:
        return self._for_saved(self.verdicts.objective.summary, self.verdicts.summary)

    @property
    def baselines(self) -> dict[str, VerdictSummary]:
        """The same for the `start`, `threshold_only`, the `best_rule` and the `majority` class.

        Any other tool's verdict that came with the data is a baseline too.
        """
        return self.verdicts.baseline_summaries

    @property
    def differences(self) -> dict[str, Estimate]:
        """How far the tuned scorecard is ahead of each baseline, in the goal's terms."""
        return self.verdicts.leads

    @property
    def tuning_counts(self) -> dict[str, int]:
        """The scorecard's verdicts on the very rows that it was tuned on. They flatter it."""
        passed, labels = self._own.passed, self.verdicts.runs.labels.to_numpy(bool)
        counts = dict(zip(COUNTS, Confusion.of(labels, passed).counts, strict=True))
        return counts | {"undecided": int(self._own.undecided.sum())}

    @property
    def vetoes(self) -> dict[str, int]:
        """How many accepted rows each critical rule blocks."""
        labels = self.verdicts.runs.labels.to_numpy(bool)
        return {name: int((fired & labels).sum()) for name, fired in self._own.vetoes.items()}

    @property
    def untested(self) -> list[str]:
        """The counted rules that never fired on the labelled rows, and scored them all alike."""
        scores = Scores(self.validation.runs.with_scorecard(self.scorecard))
        quiet = [name for name in self.scorecard.counted if not scores.fired(name).any()]
        return [name for name in quiet if pd.Series(scores.rule_score(name)).nunique() < 2]

    @property
    def confidence(self) -> float:
        """The level of the confidence intervals and the guarantee."""
        return self.validation.plan.confidence

    @property
    def attained(self) -> Estimate:
        """The held-out figure that the goal names: agreement or balanced accuracy, at its costs."""
        found = self.verdicts.estimate(self.verdicts.predictions)
        return self._for_saved(self.verdicts.objective.estimate, found)

    def changes(self) -> pd.DataFrame:
        """Each rule's settings before and after."""
        sides = {"before": self.start, "after": self.scorecard}
        return pd.DataFrame(
            {
                f"{setting}_{side}": {name: getattr(r, setting) for name, r in card.rules.items()}
                for setting in ("weight", "threshold", "direction", "ramp")
                for side, card in sides.items()
            }
        ).rename_axis("rule")

    def stability(self, *, resamples: int = 30) -> Diagnosis:
        """How much each setting moves when tuning is repeated on resampled groups.

        Args:
            resamples: How many bootstrap resamples to tune on, at least 2.
        """
        return diagnostics.stability(self.validation.objective, self.scorecard, resamples)

    def drop_costs(self) -> Diagnosis:
        """What is lost, on unseen groups, by tuning again without each counted rule."""
        return diagnostics.drop_costs(self.cross_validated, self.scorecard)

    def learning_curve(self) -> Diagnosis:
        """The held-out figure with fewer labels or ratings, which tells whether more would help."""
        return diagnostics.learning_curve(self.validation)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        settings = self.scorecard.to_dict()
        for table in settings, *settings.get("criteria", {}).values():
            table.pop("tuned", None)
        return {
            "finding": self.finding,
            "goal": self.validation.plan.goal_name,
            **figures_of(self, "attained", "held_out"),
            "baselines": self.verdicts.baselines_to_dict(),
            **figures_of(self, "tuning_counts", "vetoes", "untested"),
            **figures_of(self, "guarantee", "review", "cascade", "without", "learning", "notes"),
            "ties": self.sampling.scores.runs.label_sample.ties,
            "sampling": self.sampling.to_dict(),
            "confidence": self.confidence,
            "seed": self.validation.plan.seed,
            "scorecard": settings,
        }

    @property
    def certified(self) -> bool:
        """Whether the scorecard has a guarantee on its false passes or on its review band."""
        return bool(self.guarantee or self.review)

    @cached_property
    def cross_validated(self) -> CrossValidation:
        """With a prediction for every row. A guarantee has only some, so it is tuned without."""
        if not self.certified:
            return self.validation
        return replace(self.validation, predictions=self.validation.objective.cross_validate())

    def _for_saved(self, figures: Callable[[pd.Series, float], Figures], found: Figures) -> Figures:
        """The `figures` that were `found` out of fold, with intervals for the saved scorecard."""
        if aligned_judges(self.scorecard).isdisjoint(self.scorecard.deciding):
            return found
        own = self.verdicts.predictions.mask(self.verdicts.predictions.notna(), self._own.passed)
        return spanning(found, figures(own, self.confidence))

    @cached_property
    def _own(self) -> Scores:
        return self.verdicts.objective.scores(self.scorecard)


@dataclass(frozen=True, repr=False, eq=False)
class RankingFit(Fit):
    """What `tune` returns for the goal "ranking": a `Fit` that also says how well it ranks.

    The verdict's figures, such as `held_out`, are undefined unless the rows have labels.

    Example:
        >>> frame = pd.DataFrame({"errors": range(60), "stars": [5] * 20 + [3] * 20 + [1] * 20})
        >>> card = ic.Scorecard(rules={"errors": {"ramp": [0, 60]}})
        >>> fit = ic.tune(frame, card, goal="ranking", columns={"rating": "stars"})
        >>> fit.scorecard.rules["errors"].direction, fit.ratings.spearman.above(0.8)
        ('lower', True)
    """

    @property
    def ratings(self) -> RankSummary:
        """The score's correlations with the ratings, out of fold."""
        return self.validation.summary

    @property
    def rating_baselines(self) -> dict[str, RankSummary]:
        """The same for the `start` and the `best_rule`."""
        return self.validation.baseline_summaries

    @property
    def rating_differences(self) -> dict[str, Estimate]:
        """How far the tuned score is ahead of each, in Spearman's correlation."""
        return self.validation.leads

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        ratings = self.ratings.to_dict() | {"baselines": self.validation.baselines_to_dict()}
        return super().to_dict() | {"ratings": ratings}


@dataclass(frozen=True, repr=False, eq=False)
class CriteriaFit(Fit):
    """What `tune` returns for data with criteria: a `Fit` of the overall verdict, and one of each.

    Without overall labels, a row counts as acceptable if it is so on every criterion.

    Attributes:
        criteria: Each criterion's own `Fit`.
        untuned: The criteria whose labels were too few to tune on, each with the reason.
        overall: The fit of one score to the overall labels, if there were any.
        by_score: Whether that score decides, since it did better than passing every criterion.

    Example:
        >>> frame = pd.DataFrame({"tone_judge": [0.4, 0.1] * 30, "label.tone": [True, False] * 30})
        >>> fit = ic.tune(frame, scores="tone_judge")
        >>> fit.criteria["tone"].held_out.agreement.value
        1.0
    """

    criteria: dict[str, Fit]
    untuned: dict[str, str] = field(default_factory=dict, kw_only=True)
    overall: Fit | None = field(default=None, kw_only=True)
    by_score: bool = field(default=False, kw_only=True)

    def changes(self) -> pd.DataFrame:
        """Each rule's settings before and after, by criterion."""
        return pd.concat({n: fit.changes() for n, fit in self.in_use.items()}, names=["criterion"])

    def stability(self, *, resamples: int = 30) -> Diagnosis:
        """By criterion, how much each setting moves when tuning is repeated on resampled groups.

        Args:
            resamples: How many bootstrap resamples to tune on, at least 2.
        """
        return self._by_criterion(lambda fit: fit.stability(resamples=resamples))

    def drop_costs(self) -> Diagnosis:
        """By criterion, what is lost by tuning again without each counted rule."""
        return self._by_criterion(Fit.drop_costs)

    def learning_curve(self) -> Diagnosis:
        """By criterion, the held-out figure with fewer labels."""
        return self._by_criterion(Fit.learning_curve)

    @cached_property
    def drivers(self) -> dict[str, Estimate]:
        """How much each criterion's label sways the overall one, where people gave both."""
        return drivers(self.sampling.scores.runs, self.confidence)

    def _repr_html_(self) -> str:
        from iris_calib.views.notebook import criteria_html

        return criteria_html(self)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        criteria = {name: fit.to_dict() for name, fit in self.criteria.items()}
        more = figures_of(self, "untuned", "by_score", "drivers")
        return super().to_dict() | {"criteria": criteria} | more

    @property
    def in_use(self) -> dict[str, Fit]:
        """The fits whose settings the scorecard has."""
        return self.criteria | (
            {"(overall)": self.overall} if self.overall and self.by_score else {}
        )

    def _by_criterion(self, ask: Callable[[Fit], Diagnosis]) -> Diagnosis:
        found = {name: ask(fit) for name, fit in self.in_use.items()}
        table = pd.concat({name: each.table for name, each in found.items()}, names=["criterion"])
        return Diagnosis(
            next(iter(found.values())).title,
            " ".join(f"{name}: {each.finding}" for name, each in found.items()),
            table.reset_index("criterion").reset_index(drop=True).fillna(""),
        )
