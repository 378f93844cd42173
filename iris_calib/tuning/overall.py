"""The overall verdict, once each criterion is tuned.

A row passes when every criterion does, unless overall labels show that one score does better.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import measure
from iris_calib.tuning.combining import every_criterion, one_score
from iris_calib.tuning.learning.result import Learning
from iris_calib.tuning.objectives.objective import CrossValidation
from iris_calib.tuning.objectives.verdict import VerdictObjective, majority, starting_verdicts
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.profiling import remember_data
from iris_calib.tuning.result import CriteriaFit, Fit
from iris_calib.validation.criteria import held_out_verdicts, with_overall_record
from iris_calib.validation.record import fold_scorecards
from iris_calib.validation.training_rows import labelled
from iris_calib.validation.untuned import write_start


def overall_fit(
    runs: Measurements, fits: dict[str, Fit], overall: Fit | None, plan: Plan
) -> CriteriaFit:
    """`fits` are the tuned criteria's, and `overall` is that of one score to the overall labels."""
    cards = {name: fit.scorecard for name, fit in fits.items()}
    own = {name: _held_out(fit) for name, fit in fits.items()}
    plan = replace(plan, goal=overall.validation.plan.goal) if overall else plan
    ways: dict[str, tuple[Measurements, pd.Series]] = {}
    if fits and not (overall and overall.certified):
        rows = measure(runs, every_criterion(runs, cards), **plan.allowed.options)
        if rows.scorecard.deciding_criteria or not overall:
            ways["every_criterion"] = rows, held_out_verdicts(rows, own)
    if overall:
        rows = measure(
            runs, one_score(runs.scorecard, cards, overall.scorecard), **plan.allowed.options
        )
        ways["one_score"] = rows, held_out_verdicts(rows, own, _held_out(overall))

    verdicts = {way: passed for way, (_, passed) in ways.items()}
    best, passed = next(iter(verdicts.items()))
    if overall and len(ways) > 1:
        best, passed = _better_way(verdicts, overall.validation)

    measured, by_score = ways[best][0], overall if best == "one_score" else None
    card = measured.scorecard
    if not (by_score and by_score.certified):  # A guarantee's record is its test rows alone.
        fields: dict[str, Any] = {"seed": plan.seed, "folds": card.tuned.folds}
        if not by_score:
            fields = plan.to_record() | {"start": write_start(runs.scorecard)}
        card = with_overall_record(measured, passed, **fields)
    card = remember_data(card, measured)

    validation = _validated(
        measured, passed, runs, overall, verdicts if len(ways) > 1 else {}, plan
    )
    learned = any(fit.learning.kept for fit in fits.values())
    return CriteriaFit(
        card,
        runs.scorecard,
        overall.guarantee if overall else None,
        overall.review if overall else None,
        None,
        validation,
        validation,
        Representation(Scores(runs).out_of_fold(), plan.confidence),
        by_score.learning if by_score else Learning(learned, "by criterion"),
        fits,
        overall=overall,
        by_score=bool(by_score),
        without=by_score.without if by_score else None,
    )


def _held_out(fit: Fit) -> pd.Series:
    """A fit's verdicts on all the rows, labelled or not, that owe nothing to their groups."""
    objective = fit.validation.objective
    all_rows = objective.all_rows
    known = fit.validation.predictions.reindex(all_rows.table.index)
    flattered = objective.fitter.flattered(all_rows, objective.plan.refit)
    if known.notna().all():
        return known.mask(flattered)
    passed = pd.Series(Scores(all_rows.with_scorecard(fit.scorecard)).passed, all_rows.table.index)
    passed = passed.astype("boolean").mask(all_rows.groups.isin(objective.runs.groups))
    for test, card in zip(objective.folds, fold_scorecards(fit.scorecard), strict=False):
        rows = all_rows.groups.isin(objective.runs.groups[test]).to_numpy()
        passed[rows] = Scores(all_rows.with_scorecard(card)).passed[rows]
    return known.fillna(passed).mask(flattered)


def _better_way(
    verdicts: Mapping[str, pd.Series], validation: CrossValidation
) -> tuple[str, pd.Series]:
    """The way whose held-out verdicts do better, and the held-out verdicts of choosing so.

    Each fold gets those of the way that did better on the other folds, so that the choice doesn't
    flatter the figures. A tie goes to the criteria.
    """
    runs, folds = validation.runs, validation.objective.folds
    score, every = (verdicts[way][runs.table.index] for way in ("one_score", "every_criterion"))
    ahead = score.eq(runs.labels).astype(float) - every.eq(runs.labels).astype(float)
    gains = validation.plan.sample_weights(runs) * ahead.fillna(0).to_numpy()
    best = "one_score" if gains.sum() > 1e-9 else "every_criterion"
    by_score = folds.choose([np.full(len(runs), gains[~test].sum() > 1e-9) for test in folds])
    passed = verdicts[best].copy()
    passed[runs.table.index] = score.where(by_score, every)
    return best, passed


def _validated(
    measured: Measurements,
    passed: pd.Series,
    start: Measurements,
    overall: Fit | None,
    rivals: Mapping[str, pd.Series],
    plan: Plan,
) -> CrossValidation:
    """The held-out verdicts against the overall labels, given or implied."""
    objective = VerdictObjective(labelled(measured), replace(plan, traffic=measured))
    rows = objective.runs.table.index
    baselines = {"start": starting_verdicts(start)} | dict(rivals)
    if overall:
        baselines |= {n: each for n, each in overall.validation.baselines.items() if n != "start"}
    elif objective.folds.count > 1:
        baselines |= objective.simpler(majority)
    passed = passed[rows]
    baselines = {name: each[rows].where(passed.notna()) for name, each in baselines.items()}
    return CrossValidation(
        objective, passed, objective.level(passed, measured.scorecard), baselines
    )
