"""What `tune` found on pairs."""

import numpy as np

from iris_calib._utils.display import Heading, Part, counted, listed
from iris_calib._utils.options import option
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import EXACT
from iris_calib.summaries.fit import (
    against_baselines,
    against_start,
    change_parts,
    conclusion,
    verdict_table,
    why_undefined,
)
from iris_calib.summaries.fit_notes import closing_notes, judgement_notes, setup_notes
from iris_calib.summaries.learning import learning_lead
from iris_calib.summaries.pairs import preference_cells
from iris_calib.summaries.tables import describe_intervals
from iris_calib.tuning.objectives.preference import single_rule
from iris_calib.tuning.objectives.verdict import is_behind
from iris_calib.tuning.preferences import PreferenceFit
from iris_calib.validation.comparisons import outcomes, rivals

KEEP_RULES = "--lock '*.*'"


def preference_fit_parts(fit: PreferenceFit) -> list[Part]:
    runs, card = fit.validation.runs, fit.scorecard
    parts = [
        finding(fit),
        *learning_lead(fit.learning),
        *against_baselines(fit, "choice by", _baseline_names(fit), preference_cells),
        f"Agreement is on the {counted(fit.attained.n, 'pair')} that people didn't tie: how often "
        "their output has the higher score, where equal or missing scores count half. With ties, "
        f"it is on all {fit.held_out.with_ties.n:,}, and two scores within the margin of "
        f"{card.tie_margin or 0:{EXACT}} tie. Each group was held out in one of "
        f"{fit.validation.objective.folds.count} folds. {describe_intervals(fit.confidence)}",
    ]
    if fit.verdict:
        parts += [Heading("Single outputs' verdicts, held out"), verdict_table(fit)]
    return [*parts, *change_parts(runs, card, ()), *notes(fit)]


def finding(fit: PreferenceFit) -> str:
    """Whether tuning helped."""
    ours, leads = fit.attained, fit.differences
    if ours.value is None:
        return f"Nothing shows how well this scorecard does: {why_undefined(fit, ours)}."
    figures = (
        f"On unseen pairs that people didn't tie, it agrees with them on {ours}, "
        f"{against_start(fit, fit.baselines['start'].agreement)}."
    )
    if not ours.above(0.5):
        return (
            f"Tuning didn't clearly help: it is not clearly better than a coin. {figures} Don't "
            "rely on this scorecard without more preferences or better rules."
        )
    simplest = max(leads.keys() - {"start"}, key=lambda name: (-(leads[name].value or 0), name))
    if not (lead := leads[simplest]).above(0):
        how = "does better" if is_behind(lead) else "may do as well"
        figures += (
            f" Choosing by {_baseline_names(fit)[simplest]} {how}, with "
            f"{fit.baselines[simplest].agreement.point}."
        )
    helped, harmed = leads["start"].above(0), is_behind(leads["start"])
    return f"{conclusion(fit, helped=helped, harmed=harmed)} {figures}"


def notes(fit: PreferenceFit) -> list[str]:
    runs, card, found = fit.validation.runs, fit.scorecard, setup_notes(fit)
    won = outcomes(runs)
    if judges := [name for name, rule in card.acting.items() if rule.compares]:
        found.append(
            f"This scorecard counts {listed(judges)}, which can only choose between two outputs. "
            "So it scores pairs, and no single output. For that, tune without any judge of pairs."
        )
    if card.uncalibrated:
        found.append(
            f"The pass mark of {card.threshold:{EXACT}} is uncalibrated: preferences say which "
            "output is better, and not whether either is good enough. To fit it, give some outputs "
            "a pass and some a fail in `label_a` and `label_b`. Or tune this scorecard on labelled "
            f"single outputs, with {option(KEEP_RULES)}."
        )
    found += judgement_notes(fit, won == 1)
    vetoed = Scores(runs.with_scorecard(card)).vetoed
    if (lost := vetoed & ~vetoed[rivals(runs)] & ~np.isnan(won)).any():
        found.append(
            f"A veto decides {counted(lost.sum(), 'pair')}. People prefer the vetoed output in "
            f"{int((won[lost] == 1).sum()):,} of them."
        )
    return [*found, *closing_notes(fit)]


def _baseline_names(fit: PreferenceFit) -> dict[str, str]:
    # Each fold chose its own rule. This is the one that all the preferences choose.
    best = single_rule(fit.validation.runs)[0]
    return {"start": "start", "longer": "the longer reply", "best_rule": f"one rule ({best})"}
