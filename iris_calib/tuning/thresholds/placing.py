"""Giving a scorecard's rules the thresholds that their labels show, at no cost to the verdict."""

from collections.abc import Iterable, Mapping

import numpy as np

from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.cutoffs import Floors
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.thresholds.search import (
    BEST_MCC,
    Suggestion,
    search_thresholds,
    with_threshold,
)
from iris_calib.validation.folds import Folds
from iris_calib.validation.record import (
    FoldThresholds,
    fold_thresholds,
    is_unmoved,
)
from iris_calib.validation.training_rows import rule_rows


def deciding_by_threshold(card: Scorecard) -> list[str]:
    """The rules whose thresholds bear on the verdict: critical ones, and counted steps."""
    counted = set(card.counted)
    return [
        name
        for name, rule in card.rules.items()
        if rule.critical or (name in counted and rule.ramp[0] == rule.ramp[1])
    ]


def with_steps_moved(runs: Measurements, card: Scorecard, plan: Plan) -> Scorecard:
    """The scorecard with the thresholds that bear on its verdict moved, if that costs nothing."""
    limits = Limits(plan, runs.scorecard)
    movable = filter(limits.may_move, deciding_by_threshold(card))
    names = [name for name in movable if runs.values[name].nunique() > 1]
    if not names:
        return card
    runs = rule_rows(runs.with_scorecard(card))
    searches = search_thresholds(runs, limits, names, (), plan.confidence)
    moves = {name: search.placed for name, search in searches.items() if search.moves}
    return with_harmless_moves(runs, moves, plan)


def with_harmless_moves(runs: Measurements, moves: Mapping[str, Rule], plan: Plan) -> Scorecard:
    """The scorecard of `runs`, with each of these rules that costs the verdict nothing."""
    card, runs = runs.scorecard, runs.take(runs.labels.notna())
    labels = runs.labels.to_numpy(bool)
    costs = plan.sample_weights(runs) if len(runs) else np.zeros(0)

    def cost(card: Scorecard) -> float:
        return float(costs @ (Scores(runs.with_scorecard(card)).passed != labels))

    for name, rule in moves.items():
        moved = card.replace(rules=card.rules | {name: rule})
        if cost(moved) <= cost(card) + 1e-9:
            card = moved
    return card


def with_thresholds(runs: Measurements, card: Scorecard, plan: Plan) -> Scorecard:
    """The scorecard with all its other thresholds placed. No score or verdict changes."""
    limits, runs = Limits(plan, runs.scorecard), rule_rows(runs.with_scorecard(card))
    free = set(filter(limits.may_move, card.rules)).difference(deciding_by_threshold(card))
    may_turn = free.difference(card.counted)
    searches = search_thresholds(runs, limits, card.rules, may_turn, plan.confidence)
    return card.replace(rules=card.rules | {name: searches[name].placed for name in free})


def thresholds_by_fold(
    runs: Measurements, card: Scorecard, plan: Plan, folds: Folds, floors: Floors = BEST_MCC
) -> FoldThresholds:
    """The thresholds that give `card`'s rules held-out figures.

    `runs` are the `rule_rows` under the starting scorecard.
    """
    limits, before = Limits(plan, runs.scorecard), Scores(runs)
    start, seen = limits.moved_inside(), before.optimistic.any()
    kept = [
        name
        for name, rule in card.rules.items()
        if (rule.sign, rule.threshold) == (start.rules[name].sign, start.rules[name].threshold)
    ]
    # A start that has seen these labels may owe its thresholds to them.
    unmoved = {name for name in kept if not seen or _is_label_free(runs.scorecard, name)}
    names = [name for name in card.rules if name not in unmoved]
    may_turn = [n for n in names if seen or card.rules[n].sign != start.rules[n].sign]
    searches = search_thresholds(
        runs.with_scorecard(card), limits, names, may_turn, plan.confidence, floors
    )
    same_folds, moved = np.array_equal(before.fold, folds.number), set(names).difference(kept)
    by_fold = {}
    for name, search in searches.items():
        if name not in moved and same_folds and (earlier := fold_thresholds(runs.scorecard, name)):
            by_fold[name] = earlier
        # If a kept threshold is about the best, each fold's best can stand for it.
        elif name in moved or (limits.may_move(name) and search.found and not search.moves):
            by_fold[name] = [search.without(test) for test in folds]
    return FoldThresholds(unmoved, by_fold)


def rules_of_fold(
    card: Scorecard, names: Iterable[str], thresholds: FoldThresholds, fold: int
) -> dict[str, Rule]:
    """These rules with the thresholds that they got without one fold."""
    rules = {name: card.rules[name] for name in names}
    for name in rules.keys() & thresholds.by_fold.keys():
        rules[name] = with_threshold(rules[name], *thresholds.by_fold[name][fold])
    return rules


def _is_label_free(card: Scorecard, name: str) -> bool:
    """Whether no label has shaped this rule's threshold."""
    rule = card.rules[name]
    default = (rule.definition.threshold, rule.definition.direction)
    untouched = (rule.threshold, rule.direction) == default and not fold_thresholds(card, name)
    return untouched or is_unmoved(card, name)


def suggest_thresholds(runs: Measurements) -> dict[str, Suggestion]:
    """The `best` of `thresholds`, for the rules where some cut is clearly better than chance."""
    plan, card, found = Plan(), runs.scorecard, {}
    if not len(rows := rule_rows(Scores(runs).out_of_fold().runs)):
        return {}
    searches = search_thresholds(rows, Limits(plan, card), card.rules, card.rules, plan.confidence)
    for name, search in searches.items():
        if search.related and search.best is not None and search.side.cutoffs.mcc[search.best] > 0:
            sign, best, low, high = search.suggestion(search.best)
            found[name] = Suggestion(sign, best, min(low, best), max(high, best))
    return found
