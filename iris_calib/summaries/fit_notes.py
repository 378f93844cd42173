"""The notes under what `tune` found: on the data, the options and the tuned settings."""

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted, listed
from iris_calib._utils.options import option
from iris_calib.rules.kind import FITTED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.summaries.learning import learning_notes
from iris_calib.summaries.measurements import describe_idle, describe_unrun, label_notes
from iris_calib.summaries.tuning import (
    describe_ablation,
)
from iris_calib.tuning.profiling import is_drawn_by_label
from iris_calib.tuning.required import required_notes
from iris_calib.tuning.result import Fit

WHY_FLATTERED = (
    "Their groups shaped a judge's prompt or another fitted rule, which has no held-out value for "
    "them: a person edited it, or the labels came later."
)
FEW_GROUPS = 20  # of either label
FEW_JUDGED_GROUPS = 50  # with a rating or a preference


def judgement_notes(fit: Fit, judged: np.ndarray | pd.Series) -> list[str]:
    """On the ratings or the preferences, which the `judged` rows have."""
    what, found = fit.validation.objective.judgements, []
    if (groups := fit.validation.runs.groups[judged].nunique()) < FEW_JUDGED_GROUPS:
        found.append(
            f"The {what} are too few to trust these settings: they come from "
            f"{counted(groups, 'group')}. Aim for {FEW_JUDGED_GROUPS} or more."
        )
    if turned := _turned_rules(fit.start, fit.scorecard):
        found.append(f"The {what} reversed the direction of {listed(turned, 12)}.")
    return found


def notes(fit: Fit) -> list[str]:
    own = [*_setting_notes(fit.validation.runs, fit.scorecard), *_rule_notes(fit)]
    return [*setup_notes(fit), *own, *closing_notes(fit)]


def main_notes(fit: Fit) -> list[str]:
    """Without those on single rules, for a summary of several fits."""
    own = _setting_notes(fit.validation.runs, fit.scorecard)
    return [*setup_notes(fit), *own, *_blocking_notes(fit), *closing_notes(fit)]


def start_name(fit: Fit) -> str:
    return "last scorecard" if fit.resumed else "starting scorecard"


def closing_notes(fit: Fit) -> list[str]:
    """What the figures don't show, for a verdict or a ranking."""
    runs = fit.validation.runs
    found = describe_unrun(runs, fit.scorecard)
    if targeted := int((fit.validation.plan.pairs or runs).label_sample.targeted.sum()):
        rows = counted(targeted, f"targeted {fit.validation.noun}")
        found.append(f"Tuning also learned from {rows}, which the figures leave out.")
    objective = fit.validation.objective
    if count := objective.count(runs.take(objective.flattered)):
        found.append(
            f"The figures leave out {counted(count, f'labelled {fit.validation.noun}')}, though "
            f"tuning learned from them. {WHY_FLATTERED} Labels in other groups give held-out "
            "figures, as does the workbench's final check."
        )
    if not fit.certified and Scores(runs).optimistic.any():
        found.append(
            f"The {start_name(fit)} was tuned on some of these groups. Whatever rests on it is "
            "optimistic: its own figures, any baseline that keeps its weights, and any locked "
            "setting."
        )
    return [*found, runs.source.caveat] if runs.source.caveat else found


def setup_notes(fit: Fit) -> list[str]:
    """The notes on the data and the options, which are the same for a verdict and a ranking."""
    all_rows, card = fit.validation.plan.traffic, fit.scorecard
    assert all_rows is not None
    found = label_notes(fit.validation.plan.pairs or all_rows, fit.sampling)
    if fit.without:
        found.append(describe_ablation(fit.without))
        if vetoes := ", ".join(fit.lost_vetoes):
            found.append(f"These rules are no longer critical, since they can't run: {vetoes}.")
    found += learning_notes(fit.learning)
    if fit.chose_balanced:
        found.append(
            f"The goal is balanced accuracy, which gives accepted and rejected {all_rows.noun}s an "
            "equal say, because one of the two is under a tenth of the labels. For plain "
            f"agreement, give {option('--goal agreement')}."
        )
    if fit.restarted:
        found.append(
            "Labels can't test a scorecard that they have shaped, so this tuning started from the "
            "scorecard's untuned settings."
        )
    if fit.dropped_band:
        found.append(
            f"The {start_name(fit)}'s review band is dropped, since the scores have changed. Add "
            f"{option('--max-error')} for a new one."
        )
    found += [*_word_notes(card), *_cascade_notes(card, all_rows)]
    return [*found, *required_notes(card, all_rows)]


def _word_notes(card: Scorecard) -> list[str]:
    notes = []
    for name, rule in card.acting.items():
        if rule.kind == "words" and (scores := rule.options.get(FITTED)):
            fitted = listed([f"{word!r} {score:.2f}" for word, score in scores.items()], 12)
            notes.append(f"The words of {name} score: {fitted}. Any other word is missing.")
    return notes


def _turned_rules(start: Scorecard, card: Scorecard) -> list[str]:
    """The rules that tuning reversed, each with its new direction."""
    return [
        f"{name} ({rule.direction} is better)"
        for name, rule in card.rules.items()
        if rule.direction != start.rules.get(name, rule).direction
    ]


def _cascade_notes(card: Scorecard, all_rows: Measurements) -> list[str]:
    if not (cascade := card.cascade):
        return []
    scores, noun, found = Scores(all_rows.with_scorecard(card)), all_rows.noun, []
    if cascade.rule not in card.counted:
        found.append(
            f"The labels show no use for {cascade.rule}: it is still consulted, but has no weight."
        )
    others = [n for n, rule in card.rules.items() if rule.definition.costly and n != cascade.rule]
    if idle := [name for name in others if not card.rules[name].acts]:
        found.append(
            f"These costly rules don't count, but will run on every {noun} until you remove them: "
            f"{listed(idle)}."
        )
    share, asked = scores.deferred.mean(), cascade.share or 0
    if share < asked * 0.8 and not is_drawn_by_label(all_rows):
        found.append(
            f"Only {share:.1%} of these {noun}s are deferred: the others are vetoed, or so many "
            f"share one score that deferring them would take the share past {asked:.0%}."
        )
    elif scores.before_deferring().undecided.any() and share > asked:
        found.append(
            f"{noun.capitalize()}s that the other rules can't score are deferred too: "
            f"{share:.1%} in all."
        )
    if blank := int((all_rows.values[cascade.rule].isna() & all_rows.labels.notna()).sum()):
        found.append(
            f"{cascade.rule} has no value on {counted(blank, f'labelled {noun}')}, so the figures "
            "understate what deferring to it gains."
        )
    return found


def _setting_notes(runs: Measurements, card: Scorecard) -> list[str]:
    labels, noun, found = runs.labels.to_numpy(bool), runs.noun, []
    accepted, rejected = runs.groups[labels].nunique(), runs.groups[~labels].nunique()
    if min(accepted, rejected) < FEW_GROUPS:
        found.append(
            f"The labels are too few to trust these settings: accepted {noun}s come from "
            f"{counted(accepted, 'group')} and rejected {noun}s from {rejected:,}. Aim for at "
            f"least {FEW_GROUPS} of each, and 100 labels or more."
        )
    if card.threshold == 0:
        found.append(
            f"The threshold is 0, so every {noun} with a score passes unless it is vetoed."
        )
    elif card.threshold > 1:
        found.append(
            f"The threshold is {card.threshold:g}, above any score, so every {noun} fails."
        )
    if turned := _turned_rules(runs.scorecard, card):
        found.append(f"The labels reversed the direction of {listed(turned, 10)}.")
    return found


def _rule_notes(fit: Fit) -> list[str]:
    runs, card, found = fit.validation.runs, fit.scorecard, []
    ran, noun = runs.values.notna().any(), runs.noun
    if quiet := [name for name in fit.untested if ran[name]]:
        quiet = [f"{name} (critical)" if card.rules[name].critical else name for name in quiet]
        found.append(
            f"These rules never fired on the labelled {noun}s, so they are untested: "
            f"{listed(quiet, 14)}. They keep a weight, but only `critical = true` makes a rule "
            "block an output."
        )
    found += describe_idle(runs, [name for name in card.rules if not ran[name]], f"labelled {noun}")
    if constant := [n for n, r in card.rules.items() if r.column and runs.values[n].nunique() == 1]:
        found.append(
            f"These rules are constant on the labelled {noun}s, so they tell nothing: "
            f"{listed(constant)}."
        )
    if not any(fit.vetoes.values()) and any(ran[name] for name in fit.vetoes):
        found.append(f"No veto blocks an accepted {noun}.")
    return [*found, *_blocking_notes(fit)]


def _blocking_notes(fit: Fit) -> list[str]:
    runs, noun, found = fit.validation.runs, fit.validation.runs.noun, []
    if vetoes := [f"{name} blocks {rows:,}" for name, rows in fit.vetoes.items() if rows]:
        accepted = counted(runs.labels.sum(), f"accepted {noun}")
        found.append(f"Of the {accepted}, {', '.join(vetoes)}.")
    if undecided := fit.tuning_counts["undecided"]:
        found.append(
            f"The verdict is undecided on {counted(undecided, f'labelled {noun}')}, and that "
            "counts as failing."
        )
    return found
