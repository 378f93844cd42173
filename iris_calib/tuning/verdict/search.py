"""One fit: choose a penalty, fit, prune, fix the ramps, fit the weights again, and round."""

import numpy as np
import pandas as pd

from iris_calib._utils.threads import one_thread
from iris_calib.scorecard.defaults import without_unrun_weights
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.rounding import Range
from iris_calib.tuning.best_threshold import verdict_threshold, with_best_threshold
from iris_calib.tuning.blending.weighing import fit_with_learned
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.required import required_where_deciding, requirements
from iris_calib.tuning.thresholds.placing import with_steps_moved
from iris_calib.tuning.verdict.model import THRESHOLD, Model
from iris_calib.tuning.verdict.problem import Problem
from iris_calib.tuning.verdict.regularisation import (
    PENALTIES,
    choose,
    for_groups,
    may_keep_start,
    path,
    prune,
)
from iris_calib.validation.training_rows import labelled

ROUNDING = 0.02  # of a weight, at most


def fit_scorecard(runs: Measurements, plan: Plan | None = None) -> Scorecard:
    """The scorecard that suits these labels. Only cross-validation can say how well it does."""
    plan = plan or Plan(required=requirements(runs, Plan()))
    return fit_with_learned(lambda *given: fit_with_margins(*given)[0], runs, plan)


@one_thread()
def fit_with_margins(runs: Measurements, plan: Plan) -> tuple[Scorecard, pd.Series | None]:
    """The scorecard, and how far the inner folds' held-out scores are above their threshold."""
    runs = with_ranges(runs)
    training = labelled(runs)
    problem = Problem(training, plan)
    card, margins = _majority_class(problem), None
    # The smooth model can miss a tie, or rows that its rules leave undecided.
    if (fitted := _best_fit(problem)) and _cost(problem, fitted[0]) <= _cost(problem, card) + 1e-9:
        card, margins = fitted
    card = without_unrun_weights(card, training.ran, problem.limits.must_count)
    return with_steps_moved(runs, required_where_deciding(card, plan.required), plan), margins


def _best_fit(problem: Problem) -> tuple[Scorecard, pd.Series | None] | None:
    if problem.varied.isdisjoint(problem.names):
        return None
    choice, margins, offset = choose(problem)
    if choice == "start":
        allowed = problem.limits.threshold
        return with_best_threshold(problem.runs, problem.sample_weights, allowed), margins
    problem = problem.shaped_by(np.ones(len(problem.labels), bool))
    if choice != "nothing" and (fitted := _fitted(problem, problem.model(), choice, offset)):
        card, sharpness = fitted
        return card, None if margins is None else (margins - offset) / sharpness
    return None


def _cost(problem: Problem, card: Scorecard) -> float:
    passed = Scores(problem.runs.with_scorecard(card)).passed
    return float(problem.sample_weights @ (passed != problem.labels))


def _fitted(
    problem: Problem, model: Model, choice: int, offset: float
) -> tuple[Scorecard, float] | None:
    """The scorecard and its log-odds per unit of score, unless no rule keeps a weight."""
    penalty, limits, names = PENALTIES[choice], problem.limits, problem.names
    *_, x = path(model, PENALTIES[: choice + 1])
    stays = prune(model, x, penalty, limits.max_rules - len(limits.must_count))
    penalty = for_groups(penalty, model, x, problem.runs.groups)
    ranges = model.bounds[:, model.blocks.weights].T
    x = model.within(np.where((stays | ~model.varies)[:, None], ranges, 0)).fit(x, penalty)

    rules, stays = problem.with_fitted_ramps(model, x), stays & (model.effects(x) > 0)
    fitted = {name: weight for name, weight, kept in zip(names, x, stays, strict=False) if kept}
    allowed = _weight_ranges(problem, fitted)
    model = problem.with_fixed_ramps(model, rules).within(
        np.array([allowed[name] for name in names])
    )
    x = model.fit(x, penalty)
    if not model.effects(x)[model.varies].any():
        return None

    weights = {name: low for name, (low, _) in allowed.items()}
    weights |= dict(zip(names, x[model.blocks.weights], strict=True))
    dimensions = dict(zip(problem.dimensions, x[model.blocks.dimensions], strict=True))
    card = limits.with_weights(problem.card, weights, dimensions, rules, ROUNDING)
    sharpness = model.effects(x).sum()
    exact = min(x[THRESHOLD] + offset / sharpness, 1)
    threshold = verdict_threshold(problem.scores(card), exact, limits.threshold)
    return card.replace(threshold=threshold), sharpness


def _weight_ranges(problem: Problem, fitted: dict[str, float]) -> dict[str, Range]:
    """Kept rules' weights stay free. The others get their idle weight, within `max_rules`."""
    limits, ranges = problem.limits, {}
    room = limits.max_rules - len({*fitted, *limits.must_count})
    for name, rule in problem.card.rules.items():
        low, high = limits.weight(name)
        if name in fitted and name in problem.untested:
            low = max(low, min(fitted[name], rule.weight) / 2)
        elif name not in fitted:
            if not low and room > 0 and problem.idle_weight(name):
                room -= 1
                low = problem.idle_weight(name)
            high = low = problem.idle_weight(name) if low else 0
        ranges[name] = low, high
    return ranges


def _majority_class(problem: Problem) -> Scorecard:
    """The scorecard that gives every row the commoner verdict."""
    # A tie passes, as in the baseline. Under the balanced goal it is always one.
    passes = problem.sample_weights @ np.where(problem.labels, 1, -1) >= -1e-9
    card, limits = problem.card, problem.limits
    if not may_keep_start(problem):
        weights = limits.starting_weights(problem.names)
        card = limits.with_weights(card, weights, card.dimensions, {}, ROUNDING)
    card = card.replace(threshold=limits.threshold[0 if passes else 1])
    return _scoring_more_rows(problem, card) if passes else card


def _scoring_more_rows(problem: Problem, card: Scorecard) -> Scorecard:
    """A row with no score fails at any threshold, so count a column that such rows have."""
    unscored = np.isnan(problem.scores(card))
    spare = [name for name in problem.names if card.rules[name].column and name not in card.counted]
    if not unscored.any() or not spare or len(card.counted) >= problem.limits.max_rules:
        return card
    name = min(spare, key=lambda name: np.isnan(problem.values[name][unscored]).sum())
    wider = card.with_rule(name, weight=float(np.clip(1, *problem.limits.weight(name))))
    return wider if _cost(problem, wider) < _cost(problem, card) else card
