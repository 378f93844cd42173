"""Tuning every criterion on the same folds, and then the overall verdict."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from iris_calib._utils.display import listed
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.options import option
from iris_calib.scorecard.criteria import fitted_for
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.new_criteria import with_new_criteria
from iris_calib.scoring.measure import measure
from iris_calib.scoring.rule_selection import labelled_criteria
from iris_calib.tuning.guarantees.bound import Bound, NotCertified
from iris_calib.tuning.limits import check_names, plan_within
from iris_calib.tuning.objectives.verdict import VerdictObjective
from iris_calib.tuning.overall import overall_fit
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.result import Fit
from iris_calib.validation.criteria import folds_for_criteria

Progress = Callable[[float], object] | None
# Tunes one scorecard without criteria.
TuneOne = Callable[[Measurements, Plan, Bound, Progress], Fit]


def with_labelled_criteria(runs: Measurements) -> Measurements:
    """With a criterion for each that has labels.

    Labels that are named for a rule are that rule's own, unless there is nothing else to tune on.
    """
    alone = not runs.has_overall_labels
    names = labelled_criteria(runs.table, runs.scorecard, runs.source, or_own_rules=alone)
    card = with_new_criteria(runs.scorecard, names)
    return runs if card is runs.scorecard else measure(runs, card)


def tune_criteria(
    runs: Measurements, plan: Plan, bound: Bound, on_progress: Progress, tune_one: TuneOne
) -> Fit:
    """Each criterion that has enough labels, and the overall verdict if that has.

    A guarantee is on the overall verdict if that has labels, and otherwise on each criterion.
    """
    start = runs.scorecard
    if plan.goal == "ranking" or start.cascade:
        return tune_one(_leaving_criteria_out(runs, plan), plan, bound, on_progress)
    check_names(plan, start)
    plan = replace(plan, folds=folds_for_criteria(runs, plan.seed))
    has_overall = runs.has_overall_labels and not _why_untunable(runs)
    if has_overall and bound.asked:
        _refuse_critical(runs)
    elif all(fitted_for(name, rule) in start.criteria for name, rule in start.rules.items()):
        has_overall = False  # No rule is left for an overall score, so the criteria decide.
    parts = {name: runs.for_criterion(name) for name in start.criteria}
    untuned = {name: why for name, own in parts.items() if (why := _why_untunable(own))}
    if len(untuned) == len(parts) and not has_overall:
        name, why = next(iter(untuned.items()))
        raise InputError(f"No criterion can be tuned. As for {name!r}: {why}")

    steps = _shares_of(on_progress, len(parts) - len(untuned) + has_overall)
    fits, overall, own_bound = {}, None, Bound() if has_overall else bound
    for name in (name for name in parts if name not in untuned):
        own = parts[name]
        try:
            fits[name] = tune_one(
                own, plan_within(plan, own.scorecard, name), own_bound, next(steps)
            )
        except NotCertified as declined:
            raise NotCertified(f"{name}: {declined}") from None
        except InputError as refusal:
            raise InputError(f"As for the criterion {name!r}: {refusal}") from None
    if has_overall:
        plain = _without_criteria(runs)
        overall = tune_one(plain, plan_within(plan, plain.scorecard), bound, next(steps))
    return replace(overall_fit(runs, fits, overall, plan), untuned=untuned)


def _shares_of(on_progress: Progress, steps: int) -> Iterator[Progress]:
    """For each of several tunings, a way to report its progress as that of them all."""

    def report(done: int, share: float) -> object:
        return on_progress and on_progress((done + share) / steps)

    return (partial(report, done) if on_progress else None for done in range(steps))


def _why_untunable(runs: Measurements) -> str | None:
    if runs.labels.isna().all():
        return f"No {runs.noun} is labelled on it."
    try:
        VerdictObjective.training_rows(runs)
    except InputError as refusal:
        return str(refusal)
    return None


def _refuse_critical(runs: Measurements) -> None:
    if names := [name for name, own in runs.scorecard.criteria.items() if own.critical]:
        raise InputError(
            f"The overall verdict can't be certified while {listed(names)} is critical: that "
            f"criterion learns from the {runs.noun}s that would test it. Remove its `critical`."
        )


def _leaving_criteria_out(runs: Measurements, plan: Plan) -> Measurements:
    """A ranking or a cascade is fitted to the overall judgements alone."""
    card = runs.scorecard
    flag = option("--goal ranking" if plan.goal == "ranking" else "--defer")
    is_set_up = any(own.is_set_up for own in card.criteria.values())
    if is_set_up or not (runs.has_overall_labels or plan.goal == "ranking"):
        raise InputError(
            f"{flag} is for one score, and not for several criteria. Drop it, or start from a "
            "scorecard without criteria and give overall judgements."
        )
    warn(f"{flag} is for one score, so the labels on {listed(list(card.criteria))} aren't used.")
    return _without_criteria(runs)


def _without_criteria(runs: Measurements) -> Measurements:
    """The rows for the overall verdict, which can't use what was fitted to a criterion's labels."""
    card = runs.scorecard
    rules = {n: rule for n, rule in card.rules.items() if fitted_for(n, rule) not in card.criteria}
    if not card.counted:
        weighted = [name for name, rule in card.acting.items() if name in rules and rule.weight]
        rules |= {name: rules[name].replace(weight=1) for name in weighted or rules}
    plain = card.replace(rules=rules, criteria={})
    return measure(runs, plain if card.deciding_criteria else plain.with_records_of(card))
