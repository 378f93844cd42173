"""What calibrating the rules' thresholds hands back."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from iris_calib._utils.display import Explained
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.fitted_values import aligned_judges
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.confusion import FN, FP, TP, Confusion
from iris_calib.stats.cutoffs import Cutoffs, Floors, held_out_level
from iris_calib.stats.estimate import Estimate, flattened, plain, with_criteria_rows
from iris_calib.stats.intervals import spanning
from iris_calib.tuning.thresholds.search import ThresholdSearch
from iris_calib.validation.folds import Folds
from iris_calib.validation.record import fires, fold_thresholds, is_unmoved

CONSTANT = "it is constant on all that is labelled"
UNRELATED = "no cut is clearly better than chance"


@dataclass(frozen=True)
class CutFigures:
    """How well a cut finds the rows that it should fire on.

    Attributes:
        precision: The share of its firings that are right.
        recall: The share of the rows that should fire on which it does.
        f1: Their harmonic mean.
        mcc: The Matthews correlation coefficient.
    """

    precision: Estimate
    recall: Estimate
    f1: Estimate
    mcc: Estimate

    @classmethod
    def of(cls, rows: Cutoffs, fired: np.ndarray, confidence: float) -> Self:
        if not len(fired):
            return cls(*[Estimate.undefined("the rule ran on nothing that is labelled")] * 4)
        table = Confusion.of(rows.bad, fired, rows.groups, confidence, False, rows.design)
        return cls(
            table.share([TP], [FP], "it never fired"),
            table.share([TP], [FN], "the labels give it nothing to find"),
            table.f1("the labels give it nothing to find"),
            table.mcc("its firings, or the labels, are all alike"),
        )


@dataclass(frozen=True)
class RuleThreshold:
    """One rule's threshold. The rule passes at it, and fires beyond it.

    Attributes:
        against: The column of labels that the rule was judged by.
        start: The threshold that it had.
        threshold: The best cut, or the start where that isn't clearly worse, with the confidence
            interval of the best cut. It is undefined where no cut shows what was asked for.
        direction: Which values pass: "higher" or "lower".
        best: The cut that did best on these rows, clearly or not.
        moved: Whether the scorecard has a new threshold or direction for the rule.
        held_out: The figures of `threshold`. Where it is new, each row is judged by a cut that was
            chosen without the row's group.
        at_start: The figures of the starting cut, on the same rows.
        note: Why the rule didn't move.
    """

    against: str
    start: float
    threshold: Estimate
    direction: str
    best: float | None
    moved: bool
    held_out: CutFigures
    at_start: CutFigures
    note: str | None

    @property
    def constant(self) -> bool:
        """Whether the rule has the same value on every labelled row."""
        return self.note == CONSTANT

    @property
    def unrelated(self) -> bool:
        """Whether no cut of the rule is clearly better than chance."""
        return self.note == UNRELATED

    @classmethod
    def of(
        cls,
        search: ThresholdSearch,
        scores: Scores,
        name: str,
        card: Scorecard,
        folds: Folds,
        held: str | None,
    ) -> Self:
        """One rule's figures. `scores` are as at the start, and `held` says why it stays."""
        runs = scores.held_out_runs
        start, placed, rows = runs.scorecard.rules[name], search.placed, search.sides[0].cutoffs
        values, note = runs.judged(name)[search.rows], held or _why_kept(search)
        by_fold = fold_thresholds(card, name)
        if held or not (by_fold or is_unmoved(card, name)):
            by_fold = [search.without(test) for test in folds]
        own = fired = ~placed.passes(values)
        if by_fold:
            fired = fires(values, *np.array(by_fold)[folds.number[search.rows]].T)

        best, threshold = None, Estimate.undefined(note or "", len(values))
        if search.best is not None and (search.related or not search.floors.given):
            _, best, *interval = search.suggestion(search.best)
            ends = [*interval, placed.threshold]
            threshold = Estimate(placed.threshold, min(ends), max(ends), len(values), unit="value")
        level = held_out_level(search.confidence, rows.bad, fired, own)
        figures = CutFigures.of(rows, fired, level)
        if name in aligned_judges(card):
            as_saved = ~placed.passes(scores.runs.judged(name)[search.rows])
            figures = spanning(figures, CutFigures.of(rows, as_saved, search.confidence))
        saved, now = CutFigures.of(rows, own, search.confidence), card.rules[name]
        precision = spanning(figures.precision, saved.precision)
        return cls(
            search.against,
            start.threshold,
            threshold,
            placed.direction,
            best,
            (now.sign, now.threshold) != (start.sign, start.threshold),
            replace(figures, precision=precision, recall=spanning(figures.recall, saved.recall)),
            CutFigures.of(rows, ~start.passes(values), search.confidence),
            note,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Thresholds(Explained):
    """What `thresholds` returns.

    Attributes:
        scorecard: The scorecard with the new thresholds. It remembers the rows that placed them.
        start: The scorecard before.
        rules: Each rule's threshold and figures, by its name.
        floors: The least `precision` and `recall` that were asked for.
        confidence: The level of the confidence intervals.
        verdict_rule: The rule whose cut is the scorecard's verdict, if one is.
        criteria: The same for each criterion. Where criteria decide, `rules` is empty.
    """

    scorecard: Scorecard
    start: Scorecard
    rules: dict[str, RuleThreshold]
    floors: Floors
    confidence: float
    verdict_rule: str | None
    # The figure by which that rule was chosen, and the rules whose new cuts bear on the verdict.
    goal: str = field(repr=False)
    deciding: list[str] = field(repr=False)
    runs: Measurements = field(repr=False)
    sampling: Representation = field(repr=False)
    # By fitted rule, how many labelled rows it has no held-out value for.
    left_out: dict[str, int] = field(default_factory=dict, repr=False)
    criteria: dict[str, "Thresholds"] = field(default_factory=dict, kw_only=True)

    @property
    def ranked(self) -> list[str]:
        """The rules that vary on the labelled rows, the highest MCC first."""
        names = [n for n, r in self.rules.items() if r.threshold.n and not r.constant]
        mcc = {name: self.rules[name].held_out.mcc.value or 0 for name in names}
        return sorted(names, key=lambda name: (self.rules[name].unrelated, -mcc[name]))

    @property
    def used(self) -> np.ndarray:
        """Which of `runs` have a value and a random label for some rule."""
        labels, values = self.runs.label_sample.for_rule, self.runs.values
        return np.any([labels(name).notna() & values[name].notna() for name in values], axis=0)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        criteria = {name: own.to_dict() for name, own in self.criteria.items()}
        return {
            "finding": self.finding,
            "verdict_rule": self.verdict_rule,
            "rules": plain(self.rules),
            "min_precision": self.floors.precision,
            "min_recall": self.floors.recall,
            "notes": self.notes,
            "ties": self.sampling.scores.runs.label_sample.ties,
            "sampling": self.sampling.to_dict(),
            "confidence": self.confidence,
            "seed": self.scorecard.tuned.seed,
        } | ({"criteria": criteria} if criteria else {})

    def to_frame(self) -> pd.DataFrame:
        """A row per rule, with each estimate's value, limits and rows as plain numbers."""
        overall = flattened(
            {"rule": name}
            | {key: value for key, value in vars(rule).items() if not isinstance(value, CutFigures)}
            | vars(rule.held_out)
            | {f"start_{key}": value for key, value in vars(rule.at_start).items()}
            for name, rule in self.rules.items()
        )
        return with_criteria_rows(overall, {n: own.to_frame() for n, own in self.criteria.items()})

    def _repr_html_(self) -> str:
        from iris_calib.views.notebook import thresholds_html

        return thresholds_html(self)


def _why_kept(search: ThresholdSearch) -> str | None:
    rows = search.sides[0].cutoffs
    if search.moves:
        return None
    if len(rows.levels) < 2:
        return CONSTANT if len(rows.levels) else "it ran on nothing that was labelled at random"
    if not len(search.side.cutoffs.allowed):
        return "its bounds allow no cut among the labelled values"
    wanted = " and ".join(f"a {name} of {f * 100:g}%" for name, f in search.floors.given.items())
    if wanted and search.best is None:
        return f"no cut can show {wanted} on these labels{_within_reach(search)}"
    if not search.related:
        return UNRELATED
    return f"no other cut does better with {wanted}" if wanted else "no other cut is clearly better"


def _within_reach(search: ThresholdSearch) -> str:
    said = ""
    if search.related and len(search.floors.given) == 1:
        (figure,) = search.floors.given
        most = search.side.cutoffs.most_shown(figure, search.confidence)
        said = f", and the most that one shows is {np.floor(most * 100):g}%"
    if search.side.sign != search.rule.sign:
        said += "; as it stands, the rule points the wrong way"
    return said
