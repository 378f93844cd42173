"""How well one rule's firing finds the rows that it should."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
import pandas as pd

from iris_calib.stats.confusion import FN, FP, TN, TP, Confusion
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import limits_within
from iris_calib.stats.sample import Sample, fair_labels, targeted


@dataclass(frozen=True)
class RuleAccuracy:
    """A positive is the rule firing. The counts and `skipped` add up to the labelled rows.

    `against` is the column of labels that the rule was judged by. `note` names what would
    make the figures mislead, such as a rule that never fires.
    """

    against: str
    tp: int
    fp: int
    fn: int
    tn: int
    skipped: int
    precision: Estimate
    recall: Estimate
    specificity: Estimate
    f1: Estimate
    mcc: Estimate
    auc: Estimate
    precision_at_prevalence: Estimate | None
    note: str | None
    optimistic: bool

    @property
    def judged(self) -> int:
        return self.tp + self.fp + self.fn + self.tn


def rule_accuracy(sample: Sample, name: str, prevalence: float | None = None) -> RuleAccuracy:
    runs, rule = sample.runs, sample.runs.scorecard.rules[name]
    against, labels = _labels_for(sample, name)
    values, fired = runs.values[name].to_numpy(), sample.scores.fired(name)
    labelled, ran = labels.notna().to_numpy(), ~np.isnan(values)
    rows = labelled & ran
    bad, groups = ~labels[rows].to_numpy(bool), sample.groups[rows]
    table = Confusion.of(bad, fired[rows], groups, sample.confidence, sample.exact)

    quiet, no_bad, no_good = "the rule never fired", "no row should fire", "every row should fire"
    if not rows.any():
        quiet = no_bad = no_good = "the rule ran on no labelled row"
    one_kind = no_good if bad.any() else no_bad
    one_call = "the rule always fired" if fired[rows].any() else quiet
    figures = {
        "recall": table.share([TP], [FN], no_bad),
        "specificity": table.share([TN], [FP], no_good),
        "f1": table.f1(no_bad),
        "mcc": table.mcc(one_call if 0 < bad.sum() < len(bad) else one_kind),
        "auc": auc(-rule.sign * values[rows], bad, groups, sample.confidence, one_kind),
    }
    # Labels given only to firings, as Iris's are, can't show what the rule misses.
    only_firings = rows.any() and fired[rows].all() and (ran & ~fired).any()
    if against != "label" and (only_firings or name in runs.source.firings_only):
        figures = dict.fromkeys(figures, Estimate.undefined("only firings were labelled"))
    at_prevalence = None
    if prevalence is not None:
        at_prevalence = precision_at(prevalence, figures["recall"], figures["specificity"])
    tp, fp, fn, tn = table.counts
    return RuleAccuracy(
        against,
        tp,
        fp,
        fn,
        tn,
        skipped=int((labelled & ~ran).sum()),
        precision=table.share([TP], [FP], quiet),
        precision_at_prevalence=at_prevalence,
        note=_note(values[rows], fired[rows], bool(rule.column)),
        optimistic=bool(sample.scores.optimistic[rows].any()),
        **figures,
    )


def auc(
    values: np.ndarray, high: np.ndarray, groups: np.ndarray, confidence: float, if_undefined: str
) -> Estimate:
    """The chance that a `high` row has a larger value than another. Ties count half."""
    highs, lows = int(high.sum()), int((~high).sum())
    if not highs or not lows:
        return Estimate.undefined(if_undefined, len(values))
    # DeLong's placements: the share of the other kind that each row is rightly ordered with.
    ranks = pd.Series(values)
    beaten = (ranks.rank() - ranks.groupby(high).rank()).to_numpy()
    placements = np.where(high, beaten / lows, 1 - beaten / highs)
    value = float(placements[high].mean())
    # The rarer kind sets the precision, so sizes are counted in its rows.
    rare = high if highs < lows else ~high
    errors = (placements - value) * rare.sum() / np.where(high, highs, lows)
    residuals, sizes = np.bincount(groups, errors), np.bincount(groups, rare)
    limits = limits_within(
        (0, 1), value, residuals, sizes, errors @ errors / rare.sum(), confidence
    )
    return Estimate(value, *limits, len(values), unit="number")


def precision_at(prevalence: float, recall: Estimate, specificity: Estimate) -> Estimate:
    """Precision where `prevalence` of the rows should fire, by Bayes's rule."""
    if recall.value is None or specificity.value is None:
        return replace(recall if recall.value is None else specificity, n=0)
    right, wrong = prevalence * recall.value, (1 - prevalence) * (1 - specificity.value)
    if right + wrong == 0:
        return Estimate.undefined("the rule never fired")
    fewer_right, more_right = (prevalence * margin for margin in recall.margins)
    more_wrong, fewer_wrong = ((1 - prevalence) * margin for margin in specificity.margins)
    low = _lowest_share(right, fewer_right, wrong, more_wrong)
    high = 1 - _lowest_share(wrong, fewer_wrong, right, more_right)
    return Estimate(right / (right + wrong), low, high, recall.n + specificity.n)


def _lowest_share(a: float, a_down: float, b: float, b_up: float) -> float:
    """The lower limit of a / (a + b), from Donner and Zou's limit for the ratio a / b."""
    room = a**2 - a_down**2
    if room <= 0:
        return 0.0
    return room / (room + a * b + sqrt((a * b) ** 2 - room * (b**2 - b_up**2)))


def _labels_for(sample: Sample, name: str) -> tuple[str, pd.Series]:
    runs, own = sample.runs, f"label.{name}"
    if own in runs.table and (labels := runs.table[own].mask(targeted(runs))).notna().any():
        return own, labels
    return "label", fair_labels(runs)


def _note(values: np.ndarray, fired: np.ndarray, is_column: bool) -> str | None:
    if not len(values):
        return None
    if is_column and len(values) > 1 and values.min() == values.max():
        return "constant"
    return "never fires" if not fired.any() else "always fires" if fired.all() else None
