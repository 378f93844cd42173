"""The whole scorecard, once its judge has a new prompt and so gives other grades."""

import pandas as pd

from iris_calib.rules.kind import step
from iris_calib.scorecard.criteria import with_criteria, with_records
from iris_calib.scorecard.fitted_values import with_values
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import NONE_PASS, Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scorecard.voiding import voided
from iris_calib.tuning.aligning.choosing import HeldOut, PromptComparison, Rows
from iris_calib.tuning.best_threshold import with_best_threshold
from iris_calib.tuning.plan import plan_of
from iris_calib.tuning.profiling import remember_data
from iris_calib.tuning.thresholds.calibrate import following_rule
from iris_calib.validation.record import FoldThresholds, with_record


def recalibrated(
    runs: Measurements, name: str, comparison: PromptComparison, held_out: HeldOut
) -> Scorecard:
    """The scorecard of `runs`, which have the new grades, with thresholds and a record to suit."""
    start, folds, grades = runs.scorecard, comparison.folds, runs.arrays[name]
    # A band was placed and certified for the old grades.
    tuned = voided(start).tuned.model_copy(update={"review": None})
    runs = runs.with_scorecard(start.replace(review=None, tuned=tuned))
    scores = Scores(runs)
    others = with_values(scores.out_of_fold().runs, name, grades)
    card = _fitted(others, name, comparison.threshold(grades))

    out_of_fold = with_values(others, name, held_out.grades)
    passed = [
        Scores(out_of_fold.with_scorecard(_fitted(out_of_fold, name, cut, ~test))).passed
        for cut, test in zip(held_out.thresholds, folds, strict=True)
    ]
    verdicts = pd.Series(folds.choose(passed), runs.table.index, "boolean")
    if set(runs.ran).intersection(card.deciding) != {name}:
        # Weights that were tuned on these rows would flatter such verdicts.
        verdicts = verdicts.mask(scores.optimistic)

    unshaped = set() if start.tuned.groups else card.rules.keys() - {name}
    by_fold = {name: [(card.rules[name].sign, cut) for cut in held_out.thresholds]}
    fields = FoldThresholds(unshaped, by_fold).write(card)
    fields |= {"unmoved": fields["unmoved"] | start.tuned.unmoved, "unrestricted": False}
    values = with_values(scores.held_out_runs, name, held_out.grades)
    card = with_record(runs.with_scorecard(card), verdicts, folds, values, shaping=[name], **fields)
    # Only labelled rows have been graded, and only the random ones are like the traffic.
    return remember_data(card, runs.take(comparison.sample))


def _fitted(runs: Measurements, name: str, cut: float, training: Rows = True) -> Scorecard:
    """With the judge cut here, and the verdict threshold that then suits the training rows."""
    rule = runs.scorecard.rules[name]
    ramp = step(cut) if rule.slope == "step" else rule.options["scale"][:: rule.sign]
    card = runs.scorecard.with_rule(name, threshold=cut, ramp=ramp)
    if name not in card.counted or (card.criteria and not card.threshold):
        return card
    rows = runs.with_scorecard(card).take(training & runs.labels.notna().to_numpy())
    if rows.labels.nunique() < 2:
        return following_rule(card, name) if card.counted == [name] else card
    within = (card.cascade.low, card.cascade.high) if card.cascade else (0, NONE_PASS)
    return with_best_threshold(rows, plan_of(card).sample_weights(rows), within)


def with_aligned_criterion(card: Scorecard, criterion: str, own: Scorecard, name: str) -> Scorecard:
    """The criterion gets a judge of its own. The old one stays only if something else counts it."""
    others = {other: card.criterion(other) for other in card.criteria if other != criterion}
    is_used = any(name in c.rules and c.rules[name].acts for c in (card, *others.values()))
    rules = {other: rule for other, rule in card.rules.items() if is_used or other != name}
    card = with_criteria(card, {criterion: own}, rules=rules)
    return card.replace(criteria=with_records(card, others))
