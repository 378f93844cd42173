"""Splitting labelled rows so that no group is on both sides."""

import numpy as np
import pandas as pd

from iris_calib.data.identity import hash_to_unit
from iris_calib.scorecard.measurements import Measurements


def labelled(runs: Measurements) -> Measurements:
    """The labelled rows in the order of their keys, so that a file's order changes nothing."""
    rows = np.flatnonzero(runs.labels.notna())
    return runs.take(rows[runs.keys.iloc[rows].argsort()])


def assign_folds(runs: Measurements, folds: int, salt: object) -> np.ndarray:
    """Each row's fold. Groups stay whole, and are shuffled and stratified by their labels."""
    codes, groups = pd.factorize(runs.groups)
    accepted = np.bincount(codes, runs.labels.to_numpy(float)) / np.bincount(codes)
    order = np.lexsort([hash_to_unit(groups, salt), np.round(accepted * 2)])
    return (np.argsort(order) % folds)[codes]
