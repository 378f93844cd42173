"""What `tune` found: whether it helped, its figures, and the settings that changed."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, counted, listed
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import SCORE_DECIDES, Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import EXACT, Estimate
from iris_calib.summaries.fit_notes import (
    notes,
    start_name,
)
from iris_calib.summaries.learning import learning_lead
from iris_calib.summaries.tables import describe_figures, summary_table, tabulated
from iris_calib.summaries.tuning import (
    deferral_parts,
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
from iris_calib.tuning.result import Fit
from iris_calib.validation.folds import FOLDS

# Simplest first, which settles a tie.
OWN_BASELINES = ("start", "majority", "threshold_only", "best_rule")
DONT_RELY = "Don't rely on this scorecard without more labels or better rules."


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
        return f"Nothing shows how well this scorecard does: {why_undefined(fit, figure)}."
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
        return f"these {fit.validation.noun}s shaped its judge or fitted rule, so only others can"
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


def against_start(fit: Fit, figure: Estimate) -> str:
    return f"against {figure.point} {'before' if fit.resumed else 'at the start'}"
