"""What `tune` found when the goal is to order rows as the ratings do."""

import numpy as np

from iris_calib._utils.display import Heading, Part, counted
from iris_calib._utils.options import option
from iris_calib.scorecard.verdict import Scores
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
from iris_calib.summaries.tables import describe_intervals, rank_cells
from iris_calib.tuning.objectives.ranking import single_rule
from iris_calib.tuning.result import RankingFit


def ranking_parts(fit: RankingFit) -> list[Part]:
    objective, runs, noun = fit.validation.objective, fit.validation.runs, fit.validation.noun
    # Each fold chose its own rule. This is the one that all ratings choose.
    names = {"start": "start", "best_rule": f"one rule ({single_rule(runs)[0]})"}
    groups = runs.groups[runs.label_sample.ratings().notna() & ~objective.flattered].nunique()
    parts = [
        finding(fit),
        *learning_lead(fit.learning),
        *against_baselines(fit, "score", names, lambda summary: rank_cells(summary, noun)),
        f"The figures rest on ratings in {counted(groups, 'group')}, each held out in one of "
        f"{objective.folds.count} folds. {describe_intervals(fit.confidence)} The "
        f"last column is in Spearman's correlation, on the {noun}s that have both scores.",
    ]
    if fit.held_out.agreement.n:
        parts += [Heading("The verdict, held out"), verdict_table(fit)]
    return [*parts, *change_parts(runs, fit.scorecard, ()), *notes(fit)]


def finding(fit: RankingFit) -> str:
    """Whether tuning helped."""
    ours, lead = fit.ratings.spearman, fit.rating_differences["start"]
    if ours.value is None:
        return f"Nothing shows how well this scorecard ranks: {why_undefined(fit, ours)}."
    figures = (
        f"On unseen {fit.validation.runs.noun}s, the score's Spearman correlation with the ratings "
        f"is {ours}, {against_start(fit, fit.rating_baselines['start'].spearman)}."
    )
    if not ours.above(0):
        return (
            f"Tuning didn't clearly help: the order may be chance. {figures} Don't rely on "
            "this scorecard without more ratings or better rules."
        )
    helped = lead.above(0) or lead.value is None
    return f"{conclusion(fit, helped=helped, harmed=lead.below(0))} {figures}"


def notes(fit: RankingFit) -> list[str]:
    runs, card, found = fit.validation.runs, fit.scorecard, setup_notes(fit)
    scores, rated = Scores(runs.with_scorecard(card)), runs.label_sample.given_ratings().notna()
    noun = runs.noun
    if runs.labels.nunique() < 2:
        found.append(
            f"The verdict's threshold of {card.threshold:g} isn't tuned, since that needs accepted "
            f"and rejected {noun}s. To set it too, give the lowest grade that passes with "
            f"{option('--label-cutoff')}."
        )
    found += judgement_notes(fit, rated)
    if vetoed := int((scores.blocked & rated).sum()):
        found.append(
            f"Critical rules block {counted(vetoed, f'rated {noun}')}. These fail whatever their "
            "score, but the ranking still goes by that score."
        )
    if unscored := int((np.isnan(scores.score) & rated).sum()):
        found.append(
            f"No counted rule ran on {counted(unscored, f'rated {noun}')}. These are undecided, "
            "and left out of the correlations."
        )
    return [*found, *closing_notes(fit)]
