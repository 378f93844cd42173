"""How well the verdict, and each rule, agrees with the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.by_criterion import ByCriterion
from iris_calib.analysis.goal import Baseline, Goal, baselines
from iris_calib.analysis.pairs.accuracy import PairAccuracy
from iris_calib.analysis.pairs.sample import PairSample
from iris_calib.analysis.ratings import Ratings
from iris_calib.analysis.rule_accuracy import RuleAccuracy, rule_accuracy
from iris_calib.analysis.sample import Sample
from iris_calib.analysis.self_disagreement import SelfDisagreement, self_disagreement
from iris_calib.analysis.slices import By, names_of, slices
from iris_calib.analysis.unsure import Unsure
from iris_calib.scorecard.pairs import Pairs, refuse_on_pairs
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.stats.agreement import VerdictSummary
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.estimate import Estimate, figures_of, flattened
from iris_calib.validation.drivers import drivers
from iris_calib.validation.leaks import warn_of_leaks


@spelled_out
def accuracy(
    data: Data,
    scorecard: Card = None,
    *,
    by: By = None,
    prevalence: float | None = None,
    confidence: float = 0.95,
    exact: bool = False,
    **options: Unpack[Measuring],
) -> "Accuracy | PairAccuracy":
    """Measure the verdict and each rule against the labels, with confidence intervals.

    Shares have Wilson score intervals (Wilson, 1927) on the effective sample size, so that rows of
    one group don't count as independent. They hold for labels on a random sample of rows, and don't
    allow for mistaken labels. Where the rows have ratings, `ratings` gives rank correlations too.

    On pairs it gives `PairAccuracy`: agreement with people's preferences, and each judge's biases.

    Args:
        by: Also give the figures for each value of these columns, or by "day", "week" or "month".

    Example:
        >>> frame = pd.DataFrame({"judge": [0.9] * 50 + [0.1] * 50})
        >>> frame["label"] = [True] * 45 + [False] * 55
        >>> result = ic.accuracy(frame, scores="judge")
        >>> result.verdict.agreement.value, result.verdict.false_passes
        (0.95, 5)
    """
    tail_of(confidence)
    runs = measure(data, scorecard, **options)
    if isinstance(runs, Pairs):
        refuse_on_pairs(runs.source, exact=exact, prevalence=prevalence)
        on_pairs = PairAccuracy.of(PairSample.of(runs, confidence), by)
        if not on_pairs.has_figures:
            raise on_pairs.sample.no_preferences()
        on_pairs.sample.warn(on_pairs.sample.labelled)
        return on_pairs
    return verdict_accuracy(Sample.of(runs, None, confidence, exact), by, prevalence)


def verdict_accuracy(sample: Sample, by: By = None, prevalence: float | None = None) -> "Accuracy":
    result = Accuracy.of(sample, by, prevalence)
    if not result.has_labels and not result.ratings:
        sample.require_labels()
    return result


@dataclass(frozen=True, repr=False, eq=False)
class Accuracy(ByCriterion):
    """What `accuracy` returns.

    Attributes:
        sample: The scored rows and labels that the figures rest on.
        prevalence: The share that should fire, for each rule's `precision_at_prevalence`.
        by: The columns or period that the rows are sliced by.
        slices: One of these for each slice, by its name.
    """

    sample: Sample
    prevalence: float | None
    by: list[str]
    slices: dict[str, "Accuracy"]

    @classmethod
    def of(cls, sample: Sample, by: By, prevalence: float | None) -> "Accuracy":
        if prevalence is not None and not 0 < prevalence < 1:
            raise InputError(
                f"The prevalence is {prevalence:g}. Give a share between 0 and 1, such as 0.02."
            )
        whole = cls(sample, prevalence, [], {})
        result = whole.sliced(by) if by else whole
        warn_of_leaks(sample.runs, *(own.runs for own in sample.criteria.values()))
        sample.warn(sample.labelled | Ratings(sample).rated)
        return result

    def sliced(self, by: By) -> "Accuracy":
        """The same result, with figures for each slice."""
        parts = {
            name: Accuracy(self.sample.take(rows), self.prevalence, [], {})
            for name, rows in slices(self.sample.runs, by).items()
        }
        return Accuracy(self.sample, self.prevalence, names_of(by), parts)

    @cached_property
    def criteria(self) -> dict[str, "Accuracy"]:
        """The same result for each criterion, against its own labels."""
        samples = self.sample.criteria.items()
        whole = {name: Accuracy(own, self.prevalence, [], {}) for name, own in samples}
        return {name: own.sliced(self.by) if self.by else own for name, own in whole.items()}

    @cached_property
    def drivers(self) -> dict[str, Estimate]:
        """How much each criterion's label sways the overall one, where people gave both."""
        return drivers(self.sample.runs, self.sample.confidence)

    @cached_property
    def verdict(self) -> VerdictSummary:
        """The scorecard's verdicts on every labelled row. See `optimistic`."""
        return self.sample.summary(self.sample.scores.passed, self.sample.labelled)

    @property
    def optimistic(self) -> bool:
        """Whether `verdict` includes groups that the scorecard was tuned on."""
        return self.sample.tuned_on > 0

    @cached_property
    def held_out(self) -> VerdictSummary | None:
        """The figures from out-of-fold verdicts and unseen groups. None if there are none."""
        rows = self.sample.held_out
        return self.sample.held_out_summary(rows) if rows.any() else None

    @property
    def headline(self) -> VerdictSummary:
        """The held-out figures, or the optimistic ones if there are no others."""
        return self.held_out or self.verdict

    @property
    def goal(self) -> str:
        """The figure that the scorecard was tuned for, such as "balanced accuracy"."""
        return Goal(self.sample).name

    @cached_property
    def attained(self) -> Estimate:
        """The goal's figure, from held-out verdicts if there are any."""
        return Goal(self.sample).headline

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """The majority-class baseline, the default scorecard and any `verdict.<tool>` column."""
        return baselines(self.sample)

    @cached_property
    def rules(self) -> dict[str, RuleAccuracy]:
        """Each rule's counts, precision and recall, by its name."""
        names = self.sample.runs.scorecard.rules
        return {name: rule_accuracy(self.sample, name, self.prevalence) for name in names}

    @cached_property
    def ratings(self) -> Ratings | None:
        """The score's and the rules' rank correlations with the ratings. None without ratings."""
        ratings = Ratings(self.sample)
        return ratings if ratings.rated.any() else None

    @cached_property
    def unsure(self) -> Unsure | None:
        """The shares reviewed and deferred, and the error that is left. None without either."""
        return Unsure.of(self.sample)

    @cached_property
    def self_disagreement(self) -> dict[str, SelfDisagreement]:
        """For each judge with several draws, how often two differ in `grade` and in `verdict`."""
        return self_disagreement(self.sample)

    @property
    def thin(self) -> bool:
        """Whether the labels are too few to lean on."""
        if self.ratings and not self.sample.labelled.any():
            return self.sample.thin(self.ratings.rated)
        return self.sample.thin(self.sample.judged)

    @property
    def has_labels(self) -> bool:
        """Whether any row has a label, overall or for a rule or a criterion."""
        if any(each.labelled.any() for each in (self.sample, *self.sample.criteria.values())):
            return True
        return any(rule.judged for rule in self.rules.values())

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        names = ("goal", "attained", "verdict", "optimistic", "held_out", "rules")

        def figures(result: Accuracy) -> dict[str, Any]:
            optional = (
                name for name in ("ratings", "unsure", "self_disagreement") if getattr(result, name)
            )
            return figures_of(result, *names, *optional)

        sliced = [{"slice": n, "thin": s.thin} | figures(s) for n, s in self.slices.items()]
        more = figures_of(self, "baselines", "prevalence", "by") | {"slices": sliced}
        if self.criteria:
            more |= figures_of(self, "drivers")
        return self.sample.to_dict() | figures(self) | more | self._criteria_figures()

    def to_frame(self) -> pd.DataFrame:
        """A row per rule, with each estimate's value, limits and rows as plain numbers."""
        rows = [{"rule": name} | vars(rule) for name, rule in self.rules.items()]
        if self.ratings:
            rows = [row | vars(self.ratings.rules[row["rule"]]) for row in rows]
        return self._with_criteria_rows(flattened(rows).drop(columns="in_sample"))

    def rule_names(self, acting: bool | None = None) -> list[str]:
        """The rules that ran on a labelled row, your own and the counted ones first.

        `acting` picks those that bear on the verdict, or those that don't.
        """
        card = self.sample.runs.scorecard
        return [
            name
            for name in card.ordered
            if self.rules[name].judged and acting in (None, card.rules[name].acts)
        ]
