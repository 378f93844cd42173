"""Tuning, with figures for the whole procedure that come only from rows it didn't see."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import pandas as pd

from iris_calib._utils.display import progress
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib._utils.signatures import spelled_out
from iris_calib.rules.batch import Allowed
from iris_calib.rules.kind import NOT_FITTED
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.defaults import without_text_weights
from iris_calib.scorecard.fitted_values import fitted_names
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.preferences import Preferences
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.unsure import Cascade
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, allowed_by, measure
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.rounding import Range
from iris_calib.tuning.ablation import Ablation, absent_columns, blanked, readers
from iris_calib.tuning.criteria import tune_criteria, with_labelled_criteria
from iris_calib.tuning.guarantees.bound import Bound, NotCertified
from iris_calib.tuning.guarantees.false_passes import certify_false_passes
from iris_calib.tuning.guarantees.review_band import Review, certify_band
from iris_calib.tuning.learning.familiarity import with_familiarity
from iris_calib.tuning.learning.offering import offered, withdrawn, without_learned
from iris_calib.tuning.learning.result import Learning, learning_of
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.measuring import rows_to_tune
from iris_calib.tuning.objectives.objective import CrossValidation, Objective
from iris_calib.tuning.objectives.preference import PreferenceObjective
from iris_calib.tuning.objectives.ranking import RankingObjective
from iris_calib.tuning.objectives.verdict import VerdictObjective, majority, starting_verdicts
from iris_calib.tuning.plan import Goal, Only, Plan, default_goal
from iris_calib.tuning.preferences import PreferenceFit, plan_for
from iris_calib.tuning.profiling import remember_data
from iris_calib.tuning.required import requirements
from iris_calib.tuning.result import Fit, RankingFit
from iris_calib.tuning.thresholds.placing import thresholds_by_fold, with_thresholds
from iris_calib.tuning.tradeoffs import Deferral, deferral_of
from iris_calib.tuning.verdict.cascade import DEFER_SHARE, Stages, check_deferrable
from iris_calib.validation.choices import kept_choices
from iris_calib.validation.comparisons import comparisons
from iris_calib.validation.fitted_rules import is_frozen
from iris_calib.validation.folds import Folds
from iris_calib.validation.leaks import warn_of_leaks
from iris_calib.validation.record import with_record, write_scorecards
from iris_calib.validation.untuned import untuned, write_start

# For each goal, what is fitted and what is returned.
OBJECTIVES: dict[Goal, tuple[type[Objective], type[Fit]]] = {
    "agreement": (VerdictObjective, Fit),
    "balanced": (VerdictObjective, Fit),
    "ranking": (RankingObjective, RankingFit),
    "preference": (PreferenceObjective, PreferenceFit),
}


@spelled_out
def tune(
    data: Data,
    scorecard: Card = None,
    *,
    goal: Goal | None = None,
    false_pass_cost: float = 1,
    max_false_pass: float | None = None,
    max_error: float | None = None,
    review_share: float | None = None,
    defer: str | None = None,
    defer_share: float | None = None,
    confidence: float = 0.95,
    lock: Sequence[str] = (),
    bounds: Mapping[str, Range] | None = None,
    unlock: Sequence[str] = (),
    only: Only | None = None,
    max_rules: int | None = None,
    without: Sequence[str] | str | None = None,
    learn: bool = True,
    seed: int = 0,
    on_progress: Callable[[float], object] | None = None,
    **options: Unpack[Measuring],
) -> Fit:
    """Fit weights, rule thresholds and the verdict threshold to people's labels, together.

    Each rule is left with the threshold that `thresholds` would give it, where that costs the
    verdict nothing. Critical rules keep theirs unless you name them, and built-in rules keep their
    direction. The held-out figures are out-of-fold, from cross-validation that keeps groups whole.
    They flatter the best of several tries on the same labels.

    On pairs, it fits the weights so that the preferred output scores higher (Bradley and Terry,
    1952), and returns a `PreferenceFit`.

    Columns `label.<name>` are criteria. Each is tuned on the same folds, and the result is a
    `CriteriaFit`.

    `max_false_pass` and `max_error` are certified by Learn then Test (Angelopoulos et al., 2021).
    A guarantee is void if you edit or retune the scorecard, try seeds or options until one is
    certified, or labelled anything but a random sample (of all rows, or of the classes that
    `sampled_by` names), or if the traffic or people's standards change.

    Args:
        data: Measurements, or anything that `measure` takes. The latter is rolled up where each
            session has one label and one list of expected calls.
        scorecard: Where to start. By default, the one that the data was measured with.
        goal: "agreement", or "balanced" to give accepted and rejected rows an equal say. By default
            it is balanced where either is under a tenth and no `false_pass_cost` is given. Or
            "ranking", for a score that orders rows as the ratings do, by 12 rules at most unless
            `max_rules` says otherwise. The result then has `ratings`, its held-out correlations.
        false_pass_cost: How many false fails one false pass is worth.
        max_false_pass: Certify that no more than this share of rejected rows will pass, or raise
            `NotCertified`. `Fit.guarantee` says exactly what holds, and what voids it.
        max_error: Add a review band, certified to leave no more than this share of wrong verdicts
            on the other rows, or raise `NotCertified`. `Fit.review` says what holds.
        review_share: The reverse: send at most this share to review, and certify the error left.
        defer: A rule or column to consult only where the others are unsure. Tuning runs it on the
            labelled rows. By default the one that the scorecard defers already; "" is none.
        defer_share: The most of the rows to consult it on, by default as before or 0.3.
            `Fit.cascade` gives the held-out agreement at every share.
        confidence: The level of the confidence intervals and the guarantee.
        lock: Settings to leave alone: "threshold", "tie_margin", "dimension.<name>", a rule's name,
            or "<rule>.weight", ".threshold", ".ramp" or ".direction". Patterns work: "*.threshold".
            After "criteria.<name>.", a name is for that criterion alone.
        bounds: The lowest and highest value of settings, named likewise.
        unlock: Critical rules whose thresholds may move. So may one that `bounds` names.
        only: Tune only the "weights", or only the "thresholds".
        max_rules: The most rules that may count.
        without: Columns that production won't have, such as "expected". The rules that read them
            don't count, and `Fit.without` says what that costs. By default, those named before.
        learn: Fit the rule `learned` to the texts, and keep it if it clearly adds to the others.
            `Fit.learning` says what came of that. False also takes it out of the scorecard.
        seed: Chooses the folds. The rows' order doesn't matter.
        on_progress: Is called with the share of the work that is done.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.4, 0.1] * 30, "label": [True, False] * 30})
        >>> fit = ic.tune(frame, scores="judge")
        >>> ic.score(frame.head(2), fit.scorecard).passed.tolist()
        [True, False]
    """
    aim = goal or "agreement"
    plan = Plan(lock, bounds or {}, only, max_rules, aim, false_pass_cost, seed, unlock, confidence)
    plan = replace(plan, defer_share=defer_share or 0)
    bound = Bound(max_false_pass, max_error, review_share)
    bound.suits(aim, defer)
    measured = rows_to_tune(data, scorecard, plan, defer, **options)
    restarted = _restarted(measured, plan, allowed_by(options)) if bound.asked else None
    measured = measured if restarted is None else restarted
    plan = plan_for(measured, plan, bound)
    if plan.pairs is not None:
        measured, goal = comparisons(plan.pairs), plan.goal
    measured = without_text_weights(with_ranges(measured))
    plan = replace(plan, allowed=allowed_by(options))
    tune_one = partial(
        _tune_scorecard, goal=goal, defer_share=defer_share, without=without, learn=learn
    )
    if goal not in ("ranking", "preference"):
        measured = with_labelled_criteria(measured)
    if measured.scorecard.criteria:
        fit = tune_criteria(measured, plan, bound, on_progress, tune_one)
    else:
        fit = tune_one(measured, plan, bound, on_progress)
    return fit if restarted is None else replace(fit, restarted=True)


def _restarted(runs: Measurements, plan: Plan, allowed: Allowed) -> Measurements | None:
    """The rows under the untuned settings, since labels can't test a scorecard that they shaped.

    None if they didn't shape it, or if that would lose something that tuning would keep.
    """
    card = runs.scorecard
    if isinstance(runs, Pairs) or plan.lock or plan.only or card.cascade:
        return None
    if not (start := untuned(card)) or start is card or kept_choices(card, start, set()):
        return None
    if any(is_frozen(runs, name) for name in fitted_names(card)):
        return None
    shaped = Scores(runs).optimistic & runs.labels.notna().to_numpy()
    return measure(runs, start, **allowed.options) if shaped.any() else None


def _tune_scorecard(
    measured: Measurements,
    plan: Plan,
    bound: Bound,
    on_progress: Callable[[float], object] | None,
    *,
    goal: Goal | None,
    defer_share: float | None,
    without: Sequence[str] | str | None,
    learn: bool,
) -> Fit:
    """Tune one verdict: that of a scorecard without criteria, or a criterion's."""
    start, aim = measured.scorecard, plan.goal
    measured, plan = _without_band_or_cascade(measured, plan, defer_share)
    bound.suits(aim, plan.defer)
    absent = absent_columns(measured, without)
    rules = readers(measured, absent)
    all_rows = blanked(measured, absent)
    plan = replace(
        plan,
        goal=goal or default_goal(all_rows, plan.false_pass_cost),
        required=requirements(measured, plan),
        refit=[name for name in _to_refit(start) if name not in rules],
    )
    fit = _tune(all_rows, plan, bound, start.cascade, learn, on_progress)
    if absent:
        vetoes = tuple(name for name in rules if start.rules[name].critical)
        lost = [name for name in rules if name not in fit.scorecard.counted]
        ablation = Ablation(absent, lost, _lead(measured, rules, fit, learn), fit.validation.noun)
        fit = replace(fit, without=ablation, lost_vetoes=vetoes)
    dropped_band = bool(start.review and not fit.scorecard.review)
    return replace(fit, chose_balanced=plan.goal != aim, dropped_band=dropped_band)


def _to_refit(card: Scorecard) -> list[str]:
    """The rules to fit in every fold. One that only watches is fitted once, at the end."""
    return [name for name in fitted_names(card) if not card.rules[name].only_watches]


def _without_band_or_cascade(
    runs: Measurements, plan: Plan, share: float | None
) -> tuple[Measurements, Plan]:
    """Drop the start's band and cascade, which suit only its scores. The plan keeps the rule."""
    card = runs.scorecard
    if card.cascade:
        share = next(s for s in (share, card.cascade.share, DEFER_SHARE) if s is not None)
        plan = replace(plan, defer=card.cascade.rule, defer_share=share)
    elif share is not None:
        raise InputError(f"Name the rule to defer, with {option('--defer RULE')}.")
    if card.review or card.cascade or card.tuned.review or card.tuned.cascade_curve:
        void = {"review": None, "review_curve": (), "cascade_curve": ()}
        tuned = card.tuned.model_copy(update=void)
        runs = runs.with_scorecard(card.replace(review=None, cascade=None, tuned=tuned))
    return runs, plan


def _lead(all_rows: Measurements, rules: list[str], fit: Fit, learn: bool) -> Estimate | None:
    """How far tuning with the rules that a fit did without is ahead of it, if they have values."""
    validation = fit.cross_validated
    card = all_rows.scorecard.with_data(without=())
    required = {name: r for name, r in validation.plan.required.items() if name in card.rules}
    plan = replace(
        validation.plan, refit=_to_refit(card), required=required, fitter=None, learn=False
    )
    objective, _ = offered(validation.objective.of(all_rows.with_scorecard(card), plan), learn)
    objective = objective.with_fitted_rules()
    if objective.all_rows.values.filter(rules).isna().all(axis=None):
        return None
    return objective.gain(objective.cross_validate(), validation.predictions, validation.level)


def _tune(
    all_rows: Measurements,
    plan: Plan,
    bound: Bound,
    cascade: Cascade | None,
    learn: bool,
    on_progress: Callable[[float], object] | None,
) -> Fit:
    """`cascade` is the starting scorecard's own, which only the baseline `start` uses."""
    scores = Scores(all_rows) if plan.pairs is None else Preferences(plan.pairs)
    sampling = Representation(scores.out_of_fold(), plan.confidence)
    sampling.require_weights()
    if bound.asked and any("class" in part for part in sampling.unrepresented):
        advice = f"label {all_rows.noun}s of every class. {sampling.notes()[-1]}"
        raise NotCertified(f"Not certified: {advice}")
    Limits(plan, all_rows.scorecard)  # Refuse bad arguments before any work.
    objective_type, result_type = OBJECTIVES[plan.goal]
    objective = objective_type.of(all_rows, plan)
    start = objective.runs
    if plan.defer:
        check_deferrable(start, plan)
    warn_of_leaks(start)
    if cascade and cascade.low < cascade.high:
        start = start.with_scorecard(start.scorecard.replace(cascade=cascade))

    objective, untried = offered(objective, learn)
    certified = guarantee = review = None
    if bound.max_false_pass is not None:
        certified, guarantee = certify_false_passes(objective, bound.max_false_pass)
    elif bound.bands:
        certified, review = certify_band(objective, bound)
    # Most of the rows may have no label, and the rule needn't read those unless it is kept.
    waits = objective.plan.learn and not (certified or plan.defer or plan.pairs is not None)
    waits = waits and len(objective.all_rows) > len(objective.runs)
    waiting = [LEARNED] if waits else []
    objective = certified.objective if certified else objective.with_fitted_rules(waiting=waiting)
    training = _with_progress(objective.training_sets(), objective.folds.count, on_progress)
    # A cascade's curve needs each fold's stages, and not only its scorecard.
    stages = [Stages.of(runs, objective.plan) for runs in training] if plan.defer else []
    if certified:
        card, fold_cards = certified.scorecard, []
        predictions = passed = certified.verdicts.reindex(objective.runs.table.index)
    else:
        fold_cards = [each.scorecard for each in stages] or list(map(objective.fit, training))
        card = objective.fit(objective.all_rows)
        if waits and LEARNED in card.counted:
            objective = objective.with_fitted_rules()
        fold_scores = objective.fold_scores(fold_cards)
        predictions, passed = objective.pooled(fold_scores), objective.verdicts(fold_scores)

    start = _with_words_scored(start, objective.runs)
    # A guarantee has verdicts only for its test rows, so the baselines are judged on those too.
    baselines = {n: each.where(passed.notna()) for n, each in objective.baselines(start).items()}
    level = objective.level(predictions, card)
    validation = CrossValidation(objective, predictions, level, baselines)
    deferral = deferral_of(objective, stages, card) if stages else None
    learning = learning_of(validation, card, fold_cards, untried)
    set_aside = passed.notna().to_numpy() if certified else None
    objective, card = with_familiarity(objective, card, set_aside, bound.review_share)
    validation = verdicts = replace(validation, objective=objective)
    if objective_type is not VerdictObjective:
        verdicts = _verdict_figures(objective, start, passed, card)
    card = _finished(objective, card, fold_cards, passed, bound, learning)
    card = _with_curves(card, review, deferral)
    if on_progress:
        on_progress(1.0)
    figures = guarantee, review, deferral, validation, verdicts, sampling, learning
    return result_type(card, all_rows.scorecard, *figures)


def _with_words_scored(start: Measurements, fitted: Measurements) -> Measurements:
    """Words that had no score get their out-of-fold ones, or the start would fail all such rows."""
    for name in fitted_names(start.scorecard):
        rows = start.skipped_for(name, [NOT_FITTED])
        if rows.any() and name in fitted.scorecard.rules:
            start = start.with_measured(name, rows, fitted.take(rows))
    return start


def _with_progress(
    sets: Iterable[Measurements], folds: int, on_progress: Callable[[float], object] | None
) -> Iterator[Measurements]:
    """The folds' training sets, reporting as each is taken. The final fit is one step more."""
    shown = progress(sets, total=folds, desc="Tuning", disable=on_progress is not None)
    for done, runs in enumerate(shown, 1):
        if on_progress:
            on_progress(done / (folds + 1))
        yield runs


def _verdict_figures(
    objective: Objective, start: Measurements, passed: pd.Series, card: Scorecard
) -> CrossValidation:
    """The verdicts of a scorecard that was tuned for something else, on whatever has a label."""
    rows = objective.runs.labels.notna().to_numpy()
    judge = VerdictObjective(objective.runs.take(rows), objective.plan)
    baselines = {"start": starting_verdicts(start)[rows]}
    if judge.runs.groups.nunique() > 1:
        baselines |= replace(judge, plan=replace(judge.plan, refit=())).simpler(majority)
    return CrossValidation(judge, passed[rows], judge.level(passed[rows], card), baselines)


def _finished(
    objective: Objective,
    card: Scorecard,
    fold_cards: list[Scorecard],
    passed: pd.Series,
    bound: Bound,
    learning: Learning,
) -> Scorecard:
    """The scorecard with its rules' thresholds placed, and a record of its data and its tuning."""
    if objective.plan.learn and not learning.kept:
        objective = withdrawn(objective)
        card, *fold_cards = map(without_learned, [card, *fold_cards])
    plan, stored_folds = objective.plan, write_scorecards(card, fold_cards)
    runs, folds = objective.rows_to_record()
    if bound.asked:  # The guarantee's test rows are the one fold, and shape no setting.
        tested = runs.groups.isin(objective.runs.groups[passed.notna()]).to_numpy()
        card, folds = with_thresholds(runs.take(~tested), card, plan), Folds.single(tested)
    else:
        card = with_thresholds(runs, card, plan)
    fields = plan.to_record() | thresholds_by_fold(runs, card, plan, folds).write(card)
    fields |= {"folds": stored_folds, "max_false_pass": bound.max_false_pass}
    start = without_learned(runs.scorecard) if plan.learn else runs.scorecard
    fields |= {"start": write_start(start), "review_share": bound.review_share}
    unset = runs.labels.nunique() < 2 and (plan.pairs is not None or runs.scorecard.uncalibrated)
    fields["uncalibrated"] = card.threshold if unset else None
    fields["no_learn"] = learning.reason == "off"
    own, out_of_fold = objective.measured(runs, card), objective.fitter.held_out(runs, plan.refit)
    passed = passed.mask(objective.flattered).reindex(runs.table.index)
    card = with_record(own, passed, folds, out_of_fold, **fields)
    return remember_data(card, objective.measured(objective.all_rows, card))


def _with_curves(card: Scorecard, review: Review | None, cascade: Deferral | None) -> Scorecard:
    fields: dict[str, object] = {}
    if review:
        certificate = card.certificate_for(review.max_error, review.confidence)
        fields |= {"review": certificate, "review_curve": review.curve.points}
    if cascade:
        fields["cascade_curve"] = cascade.curve.points
    return card.replace(tuned=card.tuned.model_copy(update=fields))
