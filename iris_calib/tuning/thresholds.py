"""Calibrating each rule's threshold by itself, with figures from rows that had no say in it."""

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted, listed
from iris_calib._utils.errors import InputError
from iris_calib.scorecard import fold_cuts
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuning_rows import record
from iris_calib.scorecard.unsure import VOID
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.leaks import warn_of_leaks
from iris_calib.scoring.representation import Representation
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.cutoffs import Floors
from iris_calib.tuning.limits import Limits, Plan
from iris_calib.tuning.remember import remember_data
from iris_calib.tuning.rule_cuts import RuleCut, find_cuts, with_cut
from iris_calib.tuning.rule_thresholds import (
    cuts_by_fold,
    deciding,
    harmlessly,
    rule_folds,
    rule_rows,
)
from iris_calib.tuning.threshold_result import RuleThreshold, Thresholds


def calibrate(all_rows: Measurements, plan: Plan, floors: Floors) -> Thresholds:
    limits, _ = Limits(plan, all_rows.scorecard), tail_of(plan.confidence)
    for name, floor in floors.given.items():
        if not 0 < floor < 1:
            raise InputError(
                f"The least {name} is {floor:g}. Give a share above 0 and below 1, such as 0.9."
            )
    drawn = Representation(Scores(all_rows), plan.confidence)
    drawn.require_weights()
    runs, start = rule_rows(all_rows), limits.moved_inside()
    may_turn = filter(limits.may_reverse, start.rules)
    inside = runs._with(scorecard=start)
    cuts = find_cuts(inside, limits, start.rules, may_turn, plan.confidence, floors)
    _require_labels(runs, cuts)
    warn_of_leaks(runs)

    card, held = _saved(inside, cuts, limits, plan)
    fold = rule_folds(runs, plan.seed)
    fields = cuts_by_fold(runs, card, plan, fold, floors)
    sole = _sole_rule(runs)
    if sole and floors.given and not (cuts[sole].related and cuts[sole].best):
        sole = None  # There is no cut to give the verdict.
    card = _remembering(runs, _cut_at(card, sole), sole, fold, fields | {"seed": plan.seed})
    card = remember_data(card, all_rows)
    rules = {
        name: RuleThreshold.of(cut, runs, name, card, fold, held.get(name))
        for name, cut in cuts.items()
    }
    notes = [*_verdict_notes(runs, card, sole), *all_rows._repeat_notes(), *drawn.notes()]
    notes += filter(None, [runs.source.caveat])
    return Thresholds(card, runs.scorecard, rules, floors, plan.confidence, notes, runs, drawn)


def _require_labels(runs: Measurements, cuts: dict[str, RuleCut]) -> None:
    if not len(runs):
        raise runs._no_labels(" to place thresholds by")
    if not any(len(set(cut.sides[0].cutoffs.bad)) == 2 for cut in cuts.values()):
        raise InputError(
            "Placing a threshold needs accepted and rejected rows that were picked at random, and "
            f"on which a rule ran. {runs.source.name} lacks one or the other."
        )


def _saved(
    runs: Measurements, cuts: dict[str, RuleCut], limits: Limits, plan: Plan
) -> tuple[Scorecard, dict[str, str]]:
    """The scorecard with the moves that are allowed, and why each of the others isn't."""
    card = runs.scorecard
    moves = {name: cut.placed for name, cut in cuts.items() if cut.moves}
    held = {
        name: "critical, so it moves only with --unlock (in Python, unlock=)"
        if card.rules[name].critical and name not in limits.named
        else "locked"
        for name in moves
        if not limits.may_move(name)
    }
    moves = {name: rule for name, rule in moves.items() if name not in held}
    steps = {n: moves.pop(n) for n in deciding(card) if n in moves and n not in limits.named}
    card = harmlessly(runs._with(scorecard=card.replace(rules=card.rules | moves)), steps, plan)
    costly = [name for name, rule in steps.items() if card.rules[name] != rule]
    reason = "the verdict would lose agreement, so it moves only with --unlock (in Python, unlock=)"
    return card, held | dict.fromkeys(costly, reason)


def _sole_rule(runs: Measurements) -> str | None:
    """The one score behind a verdict, if the verdict has no cut of its own to keep."""
    card = runs.scorecard
    names = [name for name in card.counted if not np.isnan(runs.arrays[name]).all()]
    if len(names) != 1 or not card.rules[names[0]].column:
        return None
    unset = card.name == "default" and card.threshold == Scorecard.default().threshold
    return names[0] if unset or _cut_at(card, names[0]) == card else None


def _cut_at(card: Scorecard, name: str | None) -> Scorecard:
    """The scorecard whose verdict is that rule's, where its ramp can give that."""
    if name is None:
        return card
    rule = card.rules[name]
    # Rounded down, so that a value at the rule's threshold passes.
    score = np.floor(rule.scores(np.array([rule.threshold]))[0] * 1e9 + 1e-4) / 1e9
    return card.replace(threshold=float(score)) if score > 0 else card


def _remembering(
    runs: Measurements,
    card: Scorecard,
    sole: str | None,
    fold: np.ndarray,
    fields: dict[str, object],
) -> Scorecard:
    """The scorecard with a record of these rows, and with verdicts that are still held out."""
    before, start = Scores(runs), runs.scorecard
    after, changed = Scores(runs._with(scorecard=card)), _bearing(start, card, sole)
    if changed or card.threshold != start.threshold:
        by_fold = card.replace(tuned=card.tuned.model_copy(update=fields))
        cuts = {name: fold_cuts.read(by_fold, name) for name in changed}
        held_out = pd.Series(after.passed, runs.table.index, "boolean")
        for number in np.unique(fold):
            rules = {n: with_cut(card.rules[n], *own[number]) for n, own in cuts.items() if own}
            other = _cut_at(card.replace(rules=card.rules | rules), sole)
            held_out[fold == number] = Scores(runs._with(scorecard=other)).passed[fold == number]
        # Weights that were tuned on these rows would flatter such verdicts.
        if sole is None:
            held_out = held_out.mask(before.optimistic)
        fields = fields | {"max_false_pass": None}
    else:
        held_out, current = before.held_out, start.tuned.settings == start.fingerprint
        if not current:
            fields = fields | {"max_false_pass": None}
        elif np.array_equal(before.fold, fold):
            fields = fields | {"folds": start.tuned.folds}
    tuned = record(after.runs, after.passed, held_out, fold, **fields)
    return card.replace(name="tuned" if card.name == "default" else card.name, tuned=tuned)


def _bearing(start: Scorecard, card: Scorecard, sole: str | None) -> list[str]:
    """The rules whose thresholds or directions may have changed a verdict."""
    steps, weighted = set(deciding(start)), set(start.counted)
    return [
        name
        for name, rule in card.rules.items()
        if name == sole
        or (name in steps and rule.condition != start.rules[name].condition)
        or (name in weighted and rule.ramp != start.rules[name].ramp)
    ]


def _verdict_notes(runs: Measurements, card: Scorecard, sole: str | None) -> list[str]:
    before, after = Scores(runs), Scores(runs._with(scorecard=card))
    if sole:
        notes = [f"The scorecard's verdict is cut there too, since only {sole} counts."]
    elif names := _bearing(runs.scorecard, card, sole):
        flipped = counted(int((before.passed != after.passed).sum()), "labelled row")
        notes = [f"The verdict changes on {flipped}, through {listed(names)}."]
    else:
        notes = ["No score or verdict changes: `tune` fits the verdict."]
    if runs.scorecard.tuned.max_false_pass and not card.tuned.max_false_pass:
        notes.append("The guarantee on false passes is void.")
    if runs.scorecard.certificate and not card.certificate:
        notes.append(VOID)
    if before.optimistic.any():
        notes.append("Figures marked “start” are optimistic: those cuts have seen these rows.")
    return notes
