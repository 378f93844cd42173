"""The rows that a fit to preferences learns from: single outputs, each with its rival.

They are ordinary rows, so folds, fitted rules and records treat them as any others. Whole groups
stay together, and with them each pair's two outputs.
"""

from dataclasses import replace

import numpy as np

from iris_calib.data.pairs import both_outputs
from iris_calib.data.table import PREFERENCE, SIDE, SWAPPED
from iris_calib.labels.label_sample import Drawn
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs

WEIGHT = "weight of the preference"


def comparisons(pairs: Pairs) -> Measurements:
    """All the outputs, in an order that no shuffle of the file and no swap of a and b changes.

    The column `PREFERENCE` has 1 for an output that won, 0 for one that lost and 0.5 for a tie.
    Of a pair's copies, only one has that.
    """
    order = pairs.keys.argsort().to_numpy()
    positions = both_outputs(order) ^ pairs.table[SWAPPED].to_numpy()[order].repeat(2)
    sample, runs = pairs.label_sample, pairs.outputs.take(positions)
    won = sample.training_preferences()[order]
    own = {PREFERENCE: np.column_stack([won, 1 - won]).ravel(), SIDE: ["a", "b"] * len(pairs)}
    if sample.sampling or not sample.design.plain:
        own[WEIGHT] = sample.weights[order].repeat(2)
    if sample.sampling:  # Labels on single outputs get weights of their own, by the same classes.
        classes = sample.classes[order].repeat(2)
        runs = replace(runs, drawn=Drawn(replace(sample.sampling, classes=classes)))
    return replace(runs, table=runs.table.assign(**own))


def sampling_weights(runs: Measurements) -> np.ndarray:
    """How much traffic each row's judgement stands for: on `comparisons`, its preference."""
    return runs.table[WEIGHT].to_numpy() if WEIGHT in runs.table else runs.label_sample.weights


def outcomes(runs: Measurements) -> np.ndarray:
    return runs.table[PREFERENCE].to_numpy()


def is_first(runs: Measurements) -> np.ndarray:
    """Marks one output of each pair."""
    return (runs.table[SIDE] == "a").to_numpy()


def rivals(runs: Measurements) -> np.ndarray:
    """The position of the output that each one was compared with."""
    first, found = is_first(runs), np.empty(len(runs), int)
    found[first], found[~first] = np.flatnonzero(~first), np.flatnonzero(first)
    return found
