"""Which rules earn their place."""

import numpy as np

from iris_calib.tuning.cuts import association
from iris_calib.tuning.model import Model, Penalty

# The log-likelihood that a rule must add to the others. One that follows the labels on its own
# (by this z) needs little, since averaging such rules helps even where they overlap.
RELATED = 2.5
WORTH_IF_RELATED = 0.15
WORTH = 2.0


def useful(model: Model, x: np.ndarray, penalty: Penalty, room: int) -> np.ndarray:
    """Drop the least useful rule, let the rest make up for it, and repeat.

    Of the rules that are free to drop, at most `room` stay. The result marks all that stay.
    """
    effects, required = model.effects(x), model.bounds[0, model.blocks.weights] > 0
    live = np.flatnonzero(model.varies & ((effects > 0) | required))
    stiffness = np.diag([*[penalty.even] * len(live), 0.1])
    doubt = np.linalg.inv(model.information(x)[np.ix_([*live, -1], [*live, -1])] + stiffness)
    doubt, effects, optional = doubt[:-1, :-1], effects[live], ~required[live]
    alone = [association(model.values[j, model.ran[j]], model.labels[model.ran[j]]) for j in live]
    needed = np.where(np.abs(alone) > RELATED, WORTH_IF_RELATED, WORTH)

    stays = np.ones(len(live), bool)
    while len(droppable := np.flatnonzero(stays & optional)):
        worth = np.maximum(effects[droppable], 0) ** 2 / (2 * doubt.diagonal()[droppable])
        merit = worth / needed[droppable]
        if len(droppable) <= room and (merit.min() >= 1 or stays.sum() == 1):
            break
        j = droppable[merit.argmin()]
        stays[j] = False
        effects = effects - doubt[j] * effects[j] / doubt[j, j]
        doubt = doubt - np.outer(doubt[j], doubt[j]) / doubt[j, j]
    return np.isin(np.arange(len(required)), live[stays])
