"""How well one rule's firing finds the rows that it should."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from iris_calib.analysis.sample import Sample
from iris_calib.scorecard.fitted_values import aligned_judges
from iris_calib.stats.auc import auc
from iris_calib.stats.clusters import error_correlation
from iris_calib.stats.confusion import FN, FP, TN, TP, Confusion, precision_at
from iris_calib.stats.cutoffs import held_out_level
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import spanning
from iris_calib.stats.ranks import centred_ranks
from iris_calib.validation.record import held_out_firing


@dataclass(frozen=True)
class RuleAccuracy:
    """One rule against the labels. A positive is the rule firing.

    Attributes:
        against: The column of labels that the rule was judged by.
        tp: Rows on which it fired, and should have.
        fp: Rows on which it fired, and shouldn't have.
        fn: Rows on which it should have fired, and didn't.
        tn: Rows on which it rightly didn't fire.
        skipped: Labelled rows on which it didn't run. They are in none of its figures.
        precision: The share of its firings that are right.
        recall: The share of the rows that should fire on which it does.
        specificity: The share of the other rows on which it doesn't.
        f1: The harmonic mean of precision and recall.
        mcc: The Matthews correlation coefficient.
        auc: The area under the ROC curve of its values.
        precision_at_prevalence: Its precision in traffic of the `prevalence` asked for, if any.
        note: What would make the figures mislead, such as a rule that never fires.
        optimistic: Whether the labels of these rows may have shaped the threshold that judges
            them. Otherwise the figures are held out.
        in_sample: Where the figures are held out from other cuts or fewer rows, those of the rule
            as it stands on every labelled row. They are optimistic.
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
    in_sample: "RuleAccuracy | None" = None

    @property
    def judged(self) -> int:
        return self.tp + self.fp + self.fn + self.tn


def rule_accuracy(sample: Sample, name: str, prevalence: float | None = None) -> RuleAccuracy:
    """The held-out figures, or the optimistic ones if there are no others."""
    found, saved = _cross_validated(sample, name, prevalence), sample.scores.production
    if name not in aligned_judges(saved.scorecard):
        return found
    labels = saved.runs.label_sample.for_rule(name).mask(sample.scores.flattered([name]))
    values = saved.runs.arrays[name]
    return spanning(found, _accuracy(sample, name, labels, saved.fired(name), values, prevalence))


def _cross_validated(sample: Sample, name: str, prevalence: float | None) -> RuleAccuracy:
    runs, firing = sample.runs, held_out_firing(sample.scores, name)
    labels, fired = runs.label_sample.for_rule(name), sample.scores.fired(name)
    rows = labels.notna().to_numpy() & ~np.isnan(runs.arrays[name])
    own = _accuracy(sample, name, labels, fired, runs.arrays[name], prevalence)
    if firing.held_out[rows].all() and np.array_equal(firing.fired[rows], fired[rows]):
        return own
    own, rows = replace(own, optimistic=True), rows & firing.held_out
    if not rows.any():
        return own
    level = held_out_level(
        sample.confidence, ~labels[rows].to_numpy(bool), firing.fired[rows], fired[rows]
    )
    # Ranks, since a fold may have given the rule the other direction.
    values = centred_ranks(firing.values) * firing.sign * runs.scorecard.rules[name].sign
    labels, wider = labels.where(firing.held_out), replace(sample, confidence=level)
    held_out = _accuracy(wider, name, labels, firing.fired, values, prevalence)
    shares = ("precision", "recall", "specificity") if own.judged == held_out.judged else ()
    wide: dict[str, Any] = {n: spanning(vars(held_out)[n], vars(own)[n]) for n in shares}
    return replace(held_out, in_sample=own, **wide)


def _accuracy(
    sample: Sample,
    name: str,
    labels: pd.Series,
    fired: np.ndarray,
    ranking: np.ndarray,
    prevalence: float | None,
) -> RuleAccuracy:
    runs, rule = sample.runs, sample.runs.scorecard.rules[name]
    against, values = str(labels.name), runs.arrays[name]
    labelled, ran = labels.notna().to_numpy(), ~np.isnan(values)
    rows = labelled & ran
    bad, groups = ~labels[rows].to_numpy(bool), sample.groups[rows]
    design = runs.label_sample.design_for(name)[rows]
    table = Confusion.of(bad, fired[rows], groups, sample.confidence, sample.exact, design)

    quiet = "the rule never fired"
    no_bad, no_good = (f"the rule should fire on {which} {runs.noun}" for which in ("no", "every"))
    if not rows.any():
        quiet = no_bad = no_good = f"the rule ran on no labelled {runs.noun}"
    one_kind = no_good if bad.any() else no_bad
    one_call = "the rule always fired" if fired[rows].any() else quiet
    figures = {
        "recall": table.share([TP], [FN], no_bad),
        "specificity": table.share([TN], [FP], no_good),
        "f1": table.f1(no_bad),
        "mcc": table.mcc(one_call if 0 < bad.sum() < len(bad) else one_kind),
        "auc": auc(
            -rule.sign * ranking[rows], bad, groups, sample.confidence, one_kind, weights=design
        ),
    }
    # Labels given only to firings, as Iris's are, can't show what the rule misses.
    only_firings = rows.any() and fired[rows].all() and (ran & ~fired).any()
    if against != "label" and (only_firings or name in runs.source.firings_only):
        figures = dict.fromkeys(figures, Estimate.undefined("only firings were labelled"))
    at_prevalence = None
    if prevalence is not None:
        together = error_correlation(fired[rows] == bad, (bad, ~bad), groups, design.weights)
        shares = figures["recall"], figures["specificity"]
        at_prevalence = precision_at(prevalence, *shares, together)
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
        optimistic=False,
        in_sample=None,
        **figures,
    )


def _note(values: np.ndarray, fired: np.ndarray, is_column: bool) -> str | None:
    if not len(values):
        return None
    if is_column and len(values) > 1 and values.min() == values.max():
        return "constant"
    return "never fires" if not fired.any() else "always fires" if fired.all() else None
