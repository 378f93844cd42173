"""Choosing the penalty by cross-validation within the training rows, and pruning weak rules."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.clusters import design_effect, totals
from iris_calib.tuning.best_threshold import association, best_threshold
from iris_calib.tuning.verdict.model import FLIP_RANGE, FLIPS, RARE_FLIPS, Model, Penalty, accepted
from iris_calib.tuning.verdict.problem import Problem
from iris_calib.validation.folds import Folds

# From strong, which wins on few or noisy labels, to weak.
PENALTIES = (Penalty(0.2, 1, 2), Penalty(0.25, 0.08, 0.4), Penalty(0.1, 0.004, 0.15))
INNER_FOLDS = 4
ENOUGH_ROWS = 4000  # more don't change the choice
FEWEST_GROUPS = 4  # of each label, below which folds can't compare penalties
FEW_COLUMNS = 4  # so few directions, chosen on all the rows, leak too little to matter
SIGNAL = 1.5  # the z by which unseen rows' scores must follow their labels
# The log-likelihood that a rule must add to the others. One that follows the labels on its own
# (by this z) needs little, since averaging such rules helps even where they overlap.
RELATED = 2.5
WORTH_IF_RELATED = 0.15
WORTH = 2.0
SHARPNESSES, FLIP_RATES = np.geomspace(0.25, 32, 15), np.array([0.002, 0.02, 0.05, 0.1, 0.15])


class Choice(NamedTuple):
    """What the inner folds chose.

    Attributes:
        what: An index of `PENALTIES`, "start" for the starting weights, or "nothing" if no rule
            helps.
        margins: How far above the threshold it put the held-out rows: in log-odds for a penalty,
            and in score for the starting weights.
        offset: The margin at which those rows are best divided.
    """

    what: int | Literal["start", "nothing"]
    margins: pd.Series | None = None
    offset: float = 0


def path(model: Model, penalties: Sequence[Penalty]) -> Iterator[np.ndarray]:
    """A fit per penalty. Each starts from the last, so ramps narrow from wide and stay on track."""
    x = model.initial
    for penalty in penalties:
        yield (x := model.fit(x, penalty))


def choose(problem: Problem) -> Choice:
    """The strongest penalty that does about as well as any, unless something simpler wins."""
    groups = problem.runs.groups
    fewest = min(groups[problem.labels].nunique(), groups[~problem.labels].nunique())
    if fewest < FEWEST_GROUPS:
        return Choice(1 if fewest else "nothing")

    # On many rows, only as many folds take part as hold about ENOUGH_ROWS.
    count = INNER_FOLDS * -(-len(groups) // ENOUGH_ROWS)
    fold = Folds.by_label(problem.runs, f"inner {problem.plan.seed}", count).number
    used = np.flatnonzero(fold < INNER_FOLDS)
    margins = _inner_margins(problem, used, Folds.of(fold[used]))
    if not may_keep_start(problem) or Scores(problem.runs).optimistic.any():
        margins = margins[:-1]

    labels, sample_weights = problem.labels[used], problem.sample_weights[used]
    if max(association(row, labels) for row in margins) < SIGNAL:
        return Choice("nothing")
    losses = np.array([_log_losses(row, labels, sample_weights) for row in margins])
    fitted = losses[: len(PENALTIES)]
    best = fitted[fitted.sum(axis=1).argmin()]
    if len(losses) > len(fitted) and _behind(best, losses[-1], errors=1.5):
        return Choice("start", pd.Series(margins[-1], groups.index[used]))
    chosen = next(i for i, loss in enumerate(fitted) if not _behind(loss, best, errors=0.5))
    offset = _offset(margins[chosen], labels, sample_weights)
    majority_wrong = labels != (sample_weights @ labels >= sample_weights @ ~labels)
    wrong = labels != (margins[chosen] >= offset)
    if _behind(sample_weights * wrong, sample_weights * majority_wrong, errors=1.5):
        return Choice("nothing")
    return Choice(chosen, pd.Series(margins[chosen], groups.index[used]), offset)


def _inner_margins(problem: Problem, rows: np.ndarray, folds: Folds) -> np.ndarray:
    """Out-of-fold margins on these rows: a line per penalty, then one for the starting weights."""
    start = np.nan_to_num(problem.scores(problem.card))
    # Many columns of noise, picked and turned to suit all the labels, would seem to predict.
    choose_per_fold = sum(map(problem.limits.may_reverse, problem.ranks)) > FEW_COLUMNS
    shared = None if choose_per_fold else problem.shaped_by(rows).model()

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        train, test = rows[train], rows[test]
        model = shared or problem.shaped_by(train).model()
        held_out = model.take(test)
        fitted = [held_out.logits(x) for x in path(model.take(train), PENALTIES)]
        threshold, _ = best_threshold(
            start[train], model.labels[train], model.sample_weights[train]
        )
        return np.column_stack(
            [*fitted, start[test] - np.clip(threshold, *problem.limits.threshold)]
        )

    return folds.cross_fit(predict).T


def may_keep_start(problem: Problem) -> bool:
    return not problem.plan.bounds and len(problem.card.counted) <= problem.limits.max_rules


def _offset(margins: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray) -> float:
    """The log-odds at which held-out rows break even, or 0 as far as that may be chance.

    Many weak rules make a fit too sure of itself, so that it gives the rarer verdict too often.
    """

    def loss(x: np.ndarray) -> float:
        offset, slope, flips = x
        chance = accepted(slope * (margins - offset), flips)
        return -sample_weights @ np.log(np.where(labels, chance, 1 - chance)) + RARE_FLIPS * flips

    moved, unmoved = (
        minimize(loss, [0, 1, 0.03], bounds=[(-reach, reach), (0.05, 3), FLIP_RANGE])
        for reach in (20, 0)
    )
    # James and Stein's shrinkage, by the likelihood ratio's z².
    return float(moved.x[0] * (1 - 1 / max(2 * (unmoved.fun - moved.fun), 1)))


def _behind(losses: np.ndarray, others: np.ndarray, errors: float) -> bool:
    """Whether one fit is worse than another by more than so many standard errors."""
    excess = losses - others
    return bool(excess.sum() > errors * excess.std() * np.sqrt(len(excess)))


def _log_losses(margins: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """Each row's log loss, at the best sharpness and flip rate, since a verdict ignores both."""
    right = np.where(labels, margins, -margins) / (np.abs(margins).mean() + 1e-9)
    chances = accepted(right * SHARPNESSES[:, None, None], FLIP_RATES[:, None])
    losses = -sample_weights * np.log(chances.reshape(-1, len(labels)))
    return losses[losses.sum(axis=1).argmin()]


def for_groups(penalty: Penalty, model: Model, x: np.ndarray, groups: pd.Series) -> Penalty:
    """The penalty, with that on ramps multiplied by the design effect of the fit's errors.

    Where errors go by group, the rows say less than their number suggests, and a ramp would bend
    to suit a few groups.
    """
    errors = model.labels - accepted(model.logits(x), x[FLIPS])
    effect = design_effect(*totals(errors - errors.mean(), pd.factorize(groups)[0]), errors.var())
    return penalty._replace(ramps=penalty.ramps * effect)


def prune(model: Model, x: np.ndarray, penalty: Penalty, room: int) -> np.ndarray:
    """Drop the least useful rule, let the rest make up for it, and repeat.

    Of the rules that are free to drop, at most `room` stay. The result marks all that stay.
    """
    effects, required = model.effects(x), model.bounds[0, model.blocks.weights] > 0
    live = np.flatnonzero(model.varies & ((effects > 0) | required))
    prior = np.diag([*[penalty.even] * len(live), 0.1])
    covariance = np.linalg.inv(model.information(x)[np.ix_([*live, -1], [*live, -1])] + prior)
    covariance, effects, optional = covariance[:-1, :-1], effects[live], ~required[live]
    alone = [association(model.values[j, model.ran[j]], model.labels[model.ran[j]]) for j in live]
    needed = np.where(np.abs(alone) > RELATED, WORTH_IF_RELATED, WORTH)

    stays = np.ones(len(live), bool)
    while len(droppable := np.flatnonzero(stays & optional)):
        worth = np.maximum(effects[droppable], 0) ** 2 / (2 * covariance.diagonal()[droppable])
        merit = worth / needed[droppable]
        if len(droppable) <= room and (merit.min() >= 1 or stays.sum() == 1):
            break
        j = droppable[merit.argmin()]
        stays[j] = False
        effects = effects - covariance[j] * effects[j] / covariance[j, j]
        covariance = covariance - np.outer(covariance[j], covariance[j]) / covariance[j, j]
    return np.isin(np.arange(len(required)), live[stays])
