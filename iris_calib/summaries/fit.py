"""What `tune` found: whether it helped, its figures, the settings that changed, and notes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, counted, listed
from iris_calib._utils.options import option
from iris_calib.rules.kind import FITTED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import SCORE_DECIDES, Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import EXACT, Estimate
from iris_calib.summaries.learning import learning_lead, learning_notes
from iris_calib.summaries.scores import describe_idle, describe_unrun, label_notes
from iris_calib.summaries.tables import describe_figures, summary_table, tabulated
from iris_calib.summaries.tuning import (
    deferral_parts,
    describe_ablation,
    guarantee_statement,
    review_parts,
)
from iris_calib.tuning.guarantees.bound import already_met
from iris_calib.tuning.guarantees.review_band import Review
from iris_calib.tuning.objectives.verdict import (
    NEGLIGIBLE,
    Rival,
    has_several_rules,
    is_behind,
    simpler_rivals,
    single_rule,
)
from iris_calib.tuning.profiling import is_drawn_by_label
from iris_calib.tuning.required import required_notes
from iris_calib.tuning.result import Fit
from iris_calib.validation.folds import FOLDS

# Simplest first, which settles a tie.
OWN_BASELINES = ("start", "majority", "threshold_only", "best_rule")
DONT_RELY = "Don't rely on this scorecard without more labels or better rules."
WHY_FLATTERED = (
    "Their groups shaped a judge's prompt or another fitted rule, which has no held-out value for "
    "them: a person edited it, or the labels came later."
)
FEW_GROUPS = 20  # of either label
FEW_JUDGED_GROUPS = 50  # with a rating or a preference


def fit_parts(fit: Fit) -> list[Part]:
    parts: list[Part] = [finding(fit), *learning_lead(fit.learning)]
    if fit.guarantee:
        parts.append(guarantee_statement(fit.guarantee))
    if fit.review:
        parts += review_parts(fit.review)
    if fit.cascade:
        parts += deferral_parts(fit.cascade)
    changes = change_parts(fit.validation.runs, fit.scorecard, fit.untested)
    if fit.held_out.agreement.n:
        parts += [_baseline_table(fit), _method(fit)]
    return [*parts, *changes, *notes(fit)]


def finding(fit: Fit) -> str:
    """Whether tuning helped."""
    if fit.review:
        return _band_finding(fit, fit.review)
    validation, baselines, noun = fit.validation, fit.validation.baselines, fit.validation.runs.noun
    figure, goal = fit.attained, validation.plan.goal_name
    if figure.value is None:
        return f"{str(figure.reason).capitalize()}, so nothing shows how well this scorecard does."
    reached = "it agrees with the labels on" if goal == "agreement" else f"its {goal} is"
    at_start = against_start(fit, validation.estimate(baselines["start"]))
    figures = f"On unseen {noun}s {reached} {figure}, {at_start}."
    if fit.guarantee:
        price = (
            f"To keep its guarantee, it fails {fit.held_out.false_fail} of the accepted {noun}s."
        )
        return f"The scorecard is certified. {price} {figures}"
    leads = {name: fit.differences[name] for name in OWN_BASELINES}
    best = min(leads, key=lambda name: round(leads[name].value or 0, 9))
    if best != "start" and is_behind(leads[best]):
        sure = leads[best].below(0)
        return (
            f"Tuning didn't {'help' if sure else 'clearly help'}: a simpler verdict is "
            f"ahead{'' if sure else ', though that may be chance'}. In {goal} on unseen {noun}s, "
            f"the baseline “{_baseline_name(fit, best)}” gets "
            f"{validation.estimate(baselines[best]).point}. The tuned scorecard gets {figure}, "
            f"{at_start}. {_advice(fit, best)}"
        )
    several = has_several_rules(fit.scorecard, validation.runs)
    rivals = simpler_rivals(validation, baselines["best_rule"] if several else None)
    figures = " ".join([figures, *map(describe_rival, rivals)])
    if not leads["majority"].above(0):
        return (
            f"Tuning didn't clearly help: it is not clearly better than giving every {noun} the "
            f"same verdict. {figures} {DONT_RELY}"
        )
    lead = leads["start"]
    return f"{conclusion(fit, helped=lead.above(0), harmed=is_behind(lead))} {figures}"


def why_undefined(fit: Fit, figure: Estimate) -> str:
    if fit.validation.objective.flattered.any():
        return f"no labelled {fit.validation.noun} is held out"
    return str(figure.reason)


def conclusion(fit: Fit, *, helped: bool, harmed: bool) -> str:
    """How the tuned scorecard compares with the starting one."""
    if helped:
        return "Tuning helped."
    if harmed:
        return f"Tuning didn't help: keep the {start_name(fit)}."
    return "Tuning didn't clearly help: the difference may be chance."


def describe_rival(rival: Rival) -> str:
    who = f"{'Passing' if rival.passes else 'Failing'} everything"
    if rival.rule:
        who = f"One rule alone, {rival.rule},"
    lead, figure = rival.lead, rival.attained.point
    if lead.below(0):
        return f"{who} does better, with {figure}."
    if is_behind(lead):
        return f"{who} does better, though that may be chance, with {figure}."
    if round(lead.value or 0, 9) > 0:
        return f"{who} gets {figure}, and the scorecard's lead over that could be chance."
    return f"{who} does as well, with {figure}."


def change_parts(runs: Measurements, card: Scorecard, untested: Collection[str]) -> list[Part]:
    """Each setting before and after. `runs` are measured with the starting scorecard."""

    def change(before: object, after: object) -> str:
        return str(after) if before == after else f"{before} → {after}"

    start, ran = runs.scorecard, runs.values.notna().any()
    rows = [["(the score)", "", change(*(f"≥ {c.threshold:{EXACT}}" for c in (start, card))), ""]]
    for name, weight in card.dimensions.items():
        rows.append([f"({name})", change(f"{start.dimensions[name]:g}", f"{weight:g}"), "", ""])
    for name in sorted(card.counted, key=lambda name: -card.rules[name].weight):
        old, new = start.rules[name], card.rules[name]
        changed = (old.weight, old.ramp) != (new.weight, new.ramp)
        if changed or (ran[name] and name not in untested):
            weights = change(f"{old.weight:g}", f"{new.weight:g}")
            conditions = change(old.condition, new.condition)
            rows.append([name, weights, conditions, change(old.slope, new.slope)])
    parts: list[Part] = [
        pd.DataFrame(rows, columns=["rule", "weight", "passes at", "scores 0 to 1"]),
        SCORE_DECIDES,
    ]
    if dropped := [name for name in start.counted if name not in card.counted and ran[name]]:
        parts.append(
            f"These rules are still measured, but no longer counted: {listed(dropped, 10)}."
        )
    if moved := [
        f"{name} ({change(start.rules[name].condition, rule.condition)})"
        for name, rule in card.rules.items()
        if not rule.weight and rule.condition != start.rules[name].condition
    ]:
        parts.append(
            f"These rules don't count, but were given a better threshold: {listed(moved, 10)}."
        )
    return parts


def against_baselines(
    fit: Fit, heading: str, names: Mapping[str, str], cells: Callable[[Any], dict[str, Any]]
) -> list[Part]:
    """The table of a ranking or a preference. `names` are the baselines', for its first column."""
    validation = fit.validation
    rows = [
        {heading: names[name]} | cells(summary) | {"tuned is ahead by": validation.leads[name]}
        for name, summary in validation.baseline_summaries.items()
    ]
    return tabulated([{heading: "tuned"} | cells(validation.summary), *rows])


def verdict_table(fit: Fit) -> pd.DataFrame:
    """The held-out verdicts beside their baselines'."""
    others = {_baseline_name(fit, n): each for n, each in fit.verdicts.baseline_summaries.items()}
    return summary_table({"tuned": fit.verdict_summary} | others)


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


def _band_finding(fit: Fit, review: Review) -> str:
    runs, goal = fit.validation.runs, fit.validation.plan.goal_name
    reached = "it would agree with the labels on" if goal == "agreement" else f"its {goal} would be"
    said = (
        f"The review band is certified. On unseen {runs.noun}s the scorecard decides "
        f"{review.decided}, with at most {review.max_error * 100:.3g}% error. With no review "
        f"{reached} {fit.attained}."
    )
    return " ".join(filter(None, [said, already_met(runs, review.max_error)]))


def _advice(fit: Fit, ahead: str) -> str:
    """Why the fit may be behind the baseline `ahead`, and what to change."""
    plan, runs, said = fit.validation.plan, fit.validation.runs, []
    scores, accepted = Scores(runs.with_scorecard(fit.scorecard)), runs.labels.to_numpy(bool)
    noun = runs.noun

    def costly(rules: dict[str, np.ndarray]) -> str:
        counts = {name: int((rows & accepted).sum()) for name, rows in rules.items()}
        if sum(counts.values()) <= NEGLIGIBLE * len(accepted):
            return ""
        return listed([f"{name} ({counted(n, noun)})" for name, n in counts.items() if n])

    # The threshold alone is bound by the same vetoes.
    if ahead != "threshold_only" and (vetoes := costly(scores.vetoes)):
        said.append(
            f"Vetoes block accepted {noun}s: {vetoes}. If people are right to accept those, set "
            "`critical = false` on the rule in a scorecard, and tune from that."
        )
    if blanks := costly(scores.lacking):
        said.append(
            f"Blanks leave accepted {noun}s undecided: {blanks}. Fill them in, or set "
            "`required = false` on the rule."
        )
    given = {
        "--lock": plan.lock,
        "--bound": plan.bounds,
        "--only": plan.only,
        "--max-rules": plan.max_rules,
    }
    if limits := [name for name, limit in given.items() if limit]:
        said.append(f"Your limits may hold the tuning back. Tune again without {option(*limits)}.")
    if plan.defer and ahead != "majority":
        said.append(
            f"The baseline may consult {plan.defer} on every {noun}. To match it, defer a larger "
            "share."
        )
    if said:
        return " ".join(said)
    start = start_name(fit)
    return {
        "threshold_only": f"Move only the {start}'s threshold, or label more {noun}s.",
        "best_rule": "To use that rule alone, run `thresholds`, or allow at most 1 rule.",
    }.get(ahead, DONT_RELY)


def _baseline_table(fit: Fit) -> pd.DataFrame:
    validation, table = fit.validation, verdict_table(fit).drop(columns="kappa")
    if validation.plan.goal == "balanced":
        figures = fit.attained, *map(validation.estimate, validation.baselines.values())
        table.insert(1, validation.plan.goal_name, list(map(str, figures)))
    gains = (f"{gain.point.split()[0]} {gain.interval}" for gain in fit.differences.values())
    table["tuned is ahead by"] = ["", *gains]
    return table


def _baseline_name(fit: Fit, name: str) -> str:
    if name == "best_rule":  # Each fold chose its own. This is the one that all labels choose.
        return f"one rule ({single_rule(fit.validation.runs, fit.validation.plan)[0]})"
    names = {"threshold_only": "threshold only", "majority": "always the same"}
    return names.get(name, name.replace("verdict.", "verdict of "))


def _method(fit: Fit) -> str:
    validation = fit.validation
    rows = validation.runs.label_sample.random_sample().notna() & validation.predictions.notna()
    rows &= ~validation.objective.flattered
    sample = f"{rows.sum():,} labels in {counted(validation.runs.groups[rows].nunique(), 'group')}"
    how = "all kept out of the fit" if fit.certified else f"each held out in one of {FOLDS} folds"
    return (
        f"The figures rest on {sample}, {how}. "
        f"{describe_figures(fit.confidence, validation.runs.noun)} The last column is in points of "
        f"{validation.plan.goal_name}."
    )


def notes(fit: Fit) -> list[str]:
    own = [*_setting_notes(fit.validation.runs, fit.scorecard), *_rule_notes(fit)]
    return [*setup_notes(fit), *own, *closing_notes(fit)]


def main_notes(fit: Fit) -> list[str]:
    """Without those on single rules, for a summary of several fits."""
    own = _setting_notes(fit.validation.runs, fit.scorecard)
    return [*setup_notes(fit), *own, *_blocking_notes(fit), *closing_notes(fit)]


def start_name(fit: Fit) -> str:
    return "last scorecard" if fit.resumed else "starting scorecard"


def against_start(fit: Fit, figure: Estimate) -> str:
    return f"against {figure.point} {'before' if fit.resumed else 'at the start'}"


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
