"""Calibrating each rule's threshold by itself, with figures from rows that had no say in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose
from typing import Any, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib._utils.signatures import spelled_out
from iris_calib.rules.kind import NOT_FITTED, step
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.criteria import with_criteria
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.scoring.needed_columns import NothingToMeasure
from iris_calib.stats.cutoffs import Floors
from iris_calib.stats.rounding import Range, simplest
from iris_calib.tuning.combining import every_criterion
from iris_calib.tuning.limits import Limits, check_names, plan_within
from iris_calib.tuning.plan import Plan, default_goal
from iris_calib.tuning.profiling import remember_data
from iris_calib.tuning.required import required_where_deciding, requirements
from iris_calib.tuning.thresholds.placing import (
    deciding_by_threshold,
    rules_of_fold,
    thresholds_by_fold,
    with_harmless_moves,
)
from iris_calib.tuning.thresholds.result import RuleThreshold, Thresholds
from iris_calib.tuning.thresholds.search import ThresholdSearch, search_thresholds
from iris_calib.validation.criteria import with_overall_record
from iris_calib.validation.folds import Folds
from iris_calib.validation.leaks import warn_of_leaks
from iris_calib.validation.record import FoldThresholds, with_record
from iris_calib.validation.training_rows import no_labels, nothing_held_out, rule_rows


@spelled_out
def thresholds(
    data: Data,
    scorecard: Card = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    lock: Sequence[str] = (),
    bounds: Mapping[str, Range] | None = None,
    unlock: Sequence[str] = (),
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Measuring],
) -> Thresholds:
    """Find where to cut each rule: at the highest MCC against its own labels, or the overall ones.

    A rule keeps its threshold unless the labels clearly show a better one, and a column takes its
    direction from them. With no scorecard, the verdict follows the best cut. Otherwise weights and
    ramps stay. The figures are held out by five-fold cross-validation that keeps groups whole. They
    need labels on a random sample of rows. Each criterion's rules are cut by its own labels.

    Args:
        data: Measurements, or anything that `measure` takes. Data with only scores and labels
            needs no `scores`.
        scorecard: Where to start. By default, the one that the data was measured with.
        min_precision: Take the cut with the most recall whose precision is shown to reach this,
            by its whole confidence interval.
        min_recall: Take the cut with the most precision whose recall is shown to reach this. With
            both, the cut with the highest MCC that shows both.
        lock: Rules or settings to leave alone, named as in `tune`.
        bounds: The lowest and highest threshold of rules, such as {"judge.threshold": (2, 4)}.
        unlock: Rules that may move whatever that does to the verdict. Otherwise a critical rule
            stays, and a counted step moves only if the verdict loses nothing.
        confidence: The level of the confidence intervals, and of the evidence for a move.
        seed: Chooses the folds. The rows' order doesn't matter.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.4, 0.1] * 30, "label": [True, False] * 30})
        >>> judge = ic.thresholds(frame, scores="judge").rules["judge"]
        >>> judge.threshold, judge.held_out.mcc.value
        (0.3 [0.1, 0.4], 1.0)
    """
    plan = Plan(lock, bounds or {}, seed=seed, unlock=unlock, confidence=confidence)
    try:
        runs = measure(data, scorecard, **options)
    except NothingToMeasure as error:
        if not error.scores:
            raise
        runs = measure(data, scorecard, **options | {"scores": error.scores})
    floors = Floors(min_precision, min_recall)
    for name, floor in floors.given.items():
        if not 0 < floor < 1:
            raise InputError(
                f"The least {name} is {floor:g}. Give a share above 0 and below 1, such as 0.9."
            )
    calibrate = _by_criterion if runs.scorecard.criteria else _calibrate
    return calibrate(with_ranges(runs), plan, floors)


def _by_criterion(runs: Measurements, plan: Plan, floors: Floors) -> Thresholds:
    """Each criterion's rules by its own labels, and the scorecard's by any overall ones."""
    start = runs.scorecard
    check_names(plan, start)
    by_score = runs.has_overall_labels and not start.deciding_criteria
    is_new = _is_untouched(start, runs.ran)
    criteria = {}
    for name in start.criteria:
        if (own := runs.for_criterion(name)).labels.nunique() == 2:
            criteria[name] = _calibrate(own, plan_within(plan, own.scorecard, name), floors, is_new)
    cards = {name: found.scorecard for name, found in criteria.items()}
    if by_score or not criteria:
        found = _calibrate(runs, plan_within(plan, start), floors)
        card = with_criteria(found.scorecard, cards).with_records_of(found.scorecard)
        return replace(found, scorecard=card, criteria=criteria)

    follow_a_rule = {name: cards[name] for name, found in criteria.items() if found.verdict_rule}
    card = every_criterion(runs, follow_a_rule) if is_new and follow_a_rule else start
    stored = runs.with_scorecard(with_criteria(card, cards))
    card = remember_data(with_overall_record(stored, seed=plan.seed), runs)
    sampling = Representation(Scores(runs).out_of_fold(), plan.confidence)
    figures = floors, plan.confidence, None, plan.goal_name
    return Thresholds(card, start, {}, *figures, [], runs, sampling, criteria=criteria)


def _calibrate(
    all_rows: Measurements, plan: Plan, floors: Floors, is_new: bool = False
) -> Thresholds:
    """`is_new` says that the user set up no verdict for this criterion."""
    limits = Limits(plan, all_rows.scorecard)
    sampling = Representation(Scores(all_rows).out_of_fold(), plan.confidence)
    sampling.require_weights()
    plan = replace(plan, goal=default_goal(all_rows))
    measured, start = rule_rows(all_rows), limits.moved_inside()
    scores = Scores(measured)
    runs = scores.held_out_runs
    inside = runs.with_scorecard(start)
    searches = search_thresholds(inside, limits, start.rules, start.rules, plan.confidence, floors)
    _require_labels(scores, searches)
    warn_of_leaks(runs)

    card, held = _with_allowed_moves(inside, searches, limits, plan)
    folds = Folds.by_any_label(runs, plan.seed)
    by_fold = thresholds_by_fold(runs, card, plan, folds, floors)
    rivals = [] if "threshold" in limits.locked else _verdict_rules(runs, searches, is_new)
    required = requirements(all_rows, plan)
    if rivals:
        sole, card, held_out = _best_rule_as_verdict(scores, card, rivals, by_fold, folds, plan)
        card, fields = required_where_deciding(card, required), plan.to_record()
    else:
        sole = None
        if not _has_tuning_record(card):
            card = required_where_deciding(card, required)
        held_out, fields = _held_out(scores, card, by_fold, folds)
    fields |= by_fold.write(card) | {"seed": plan.seed, "unrestricted": False}
    card = with_record(measured.with_scorecard(card), held_out, folds, **fields)
    card = remember_data(card, all_rows)
    rules = {
        name: RuleThreshold.of(search, scores, name, card, folds, held.get(name))
        for name, search in searches.items()
    }
    goal, deciding = plan.goal_name, _changed_deciding(runs.scorecard, card)
    left_out = {name: count for name in rules if (count := int(scores.flattered([name]).sum()))}
    figures = rules, floors, plan.confidence, sole, goal, deciding
    return Thresholds(card, runs.scorecard, *figures, runs, sampling, left_out)


def _require_labels(scores: Scores, searches: dict[str, ThresholdSearch]) -> None:
    if not len(runs := scores.runs):
        raise no_labels(runs, " to place thresholds by")
    if not any(len(set(search.sides[0].cutoffs.bad)) == 2 for search in searches.values()):
        if unfitted := [name for name in runs.skips if runs.skipped_for(name, [NOT_FITTED]).any()]:
            raise InputError(f"The rule {unfitted[0]!r} is {NOT_FITTED}. Tune first.")
        if shaped := [name for name in searches if scores.flattered([name]).any()]:
            raise nothing_held_out(runs, shaped)
        raise InputError(
            "Placing a threshold needs accepted and rejected rows that were picked at random, and "
            f"on which a rule ran. {runs.source.name} lacks one or the other."
        )


def _with_allowed_moves(
    runs: Measurements, searches: dict[str, ThresholdSearch], limits: Limits, plan: Plan
) -> tuple[Scorecard, dict[str, str]]:
    """The scorecard with the moves that are allowed, and why each of the others isn't."""
    card = runs.scorecard
    moves = {name: search.placed for name, search in searches.items() if search.moves}
    held = {
        name: f"critical, so it moves only with {option('--unlock')}"
        if card.rules[name].critical and name not in limits.unlocked
        else "locked"
        for name in moves
        if not limits.may_move(name)
    }
    moves = {name: rule for name, rule in moves.items() if name not in held}
    deciding = [n for n in deciding_by_threshold(card) if n in moves and n not in limits.unlocked]
    steps = {name: moves.pop(name) for name in deciding}
    moved = runs.with_scorecard(card.replace(rules=card.rules | moves))
    card = with_harmless_moves(moved, steps, plan)
    costly = [name for name, rule in steps.items() if card.rules[name] != rule]
    reason = f"the verdict would lose agreement, so it moves only with {option('--unlock')}"
    return card, held | dict.fromkeys(costly, reason)


def _has_tuning_record(card: Scorecard) -> bool:
    """A new `required` would void such a scorecard's held-out verdicts and guarantees."""
    return bool(card.tuned.folds or card.tuned.max_false_pass or card.review)


def _held_out(
    before: Scores, card: Scorecard, thresholds: FoldThresholds, folds: Folds
) -> tuple[pd.Series, dict[str, Any]]:
    """The verdicts that are still held out under the new thresholds, and fields to record."""
    runs, start = before.runs, before.scorecard
    changed, void = _changed_deciding(start, card), {"max_false_pass": None}
    if not changed and np.array_equal(before.passed, Scores(runs.with_scorecard(card)).passed):
        if not start.is_as_tuned:
            return before.held_out, void
        same_folds = np.array_equal(before.fold, folds.number)
        return before.held_out, {"folds": start.tuned.folds if same_folds else ()}
    passed = []
    for fold in range(folds.count):
        other = card.replace(rules=card.rules | rules_of_fold(card, changed, thresholds, fold))
        passed.append(Scores(runs.with_scorecard(other)).passed)
    held_out = pd.Series(folds.choose(passed), runs.table.index, "boolean")
    # Weights that were tuned on these rows would flatter such verdicts.
    return held_out.mask(before.optimistic), void


def _changed_deciding(start: Scorecard, card: Scorecard) -> list[str]:
    """The rules whose thresholds or directions may have changed a verdict."""
    steps, weighted = set(deciding_by_threshold(start)), set(start.counted)
    return [
        name
        for name, rule in card.rules.items()
        if (name in steps and rule.condition != start.rules[name].condition)
        or (name in weighted and rule.ramp != start.rules[name].ramp)
    ]


def _verdict_rules(
    runs: Measurements, searches: Mapping[str, ThresholdSearch], is_new: bool
) -> list[str]:
    """The rules that could become the verdict. There are none if the user has set one up."""
    card = runs.scorecard
    found = [name for name, search in searches.items() if search.found]
    counted = [name for name in card.counted if name in runs.ran]
    # A threshold that was only kept may miss the floors, so it can't be the verdict then.
    kept = [name for name in counted if len(counted) == 1 and not searches[name].floors.given]
    if len(counted) == 1 and isclose(
        following_rule(card, counted[0]).threshold, card.threshold, abs_tol=1e-8
    ):
        return [name for name in found if name in counted] or kept
    if not is_new and not _is_untouched(card, runs.ran):
        return []
    if runs.labels.nunique() < 2:  # Rules' own labels can't say which is the best verdict.
        found = []
    return found or kept


def _is_untouched(card: Scorecard, ran: list[str]) -> bool:
    """Whether it is the default scorecard, with no verdict that the user has set up."""
    is_default = card.name == "default" and card.threshold == Scorecard.default().threshold
    reweighted = card.dimensions or any(
        card.rules[name].weight != card.rules[name].definition.weight for name in ran
    )
    return is_default and not (reweighted and len({*card.counted} & {*ran}) > 1)


def _best_rule_as_verdict(
    scores: Scores,
    card: Scorecard,
    names: list[str],
    thresholds: FoldThresholds,
    folds: Folds,
    plan: Plan,
) -> tuple[str, Scorecard, pd.Series]:
    """The best of these rules, the scorecard that follows it, and its held-out verdicts.

    Each fold chooses its own rule too.
    """
    runs, flattered = scores.held_out_runs, scores.flattered(names)
    labelled = runs.labels.notna().to_numpy() & ~flattered
    accepted, costs = runs.labels.to_numpy(bool, na_value=False), np.zeros(len(runs))
    if labelled.any():
        costs[labelled] = plan.sample_weights(runs.take(labelled))
    blocked = Scores(runs.with_scorecard(card)).blocked

    def best(rules: Mapping[str, Rule], rows: np.ndarray) -> tuple[str, np.ndarray]:
        passed = {name: rule.passes(runs.arrays[name]) & ~blocked for name, rule in rules.items()}
        name = min(passed, key=lambda name: round((costs * rows) @ (passed[name] != accepted), 9))
        return name, passed[name]

    by_fold = [
        best(rules_of_fold(card, names, thresholds, fold), ~test)[1]
        for fold, test in enumerate(folds)
    ]
    name, _ = best({name: card.rules[name] for name in names}, labelled)
    rules = {
        other: rule.replace(weight=(rule.weight or 1) if other == name else 0)
        for other, rule in card.rules.items()
        if other == name or rule.weight
    }
    card = following_rule(card.replace(rules=card.rules | rules), name)
    return name, card, pd.Series(folds.choose(by_fold), runs.table.index, "boolean").mask(flattered)


def following_rule(card: Scorecard, name: str) -> Scorecard:
    """The scorecard that passes a row just where this rule does, if no other counts."""
    rule = card.rules[name]
    zero, one = rule.ramp
    score = (rule.threshold - zero) / (one - zero) if zero != one else 1.0
    if not 0 < score <= 1:  # The ramp is flat there, and can't tell the two sides apart.
        card, score = card.with_rule(name, ramp=step(rule.threshold)), 1.0
    # Rounded down, so that a value at the rule's threshold passes.
    return card.replace(threshold=simplest(score * (1 - 1e-11), score * (1 + 1e-13)))
