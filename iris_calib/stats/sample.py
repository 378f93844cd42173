"""Which labels and verdicts an estimate may rest on."""

import numpy as np
import pandas as pd

from iris_calib.display import listed
from iris_calib.errors import warn
from iris_calib.scoring.measurements import Measurements

# Fewer labels than this of either kind are too often split perfectly by luck or by merit.
LEAK_LABELS = 10


def fair_labels(runs: Measurements) -> pd.Series:
    """The labels that are a fair sample, and missing elsewhere.

    Targeted rows were picked for being hard, so they are left out. A label that was changed
    after its rater saw the verdict counts as it was first given.
    """
    labels = runs.labels
    if "label_first" in runs.table:
        labels = runs.table["label_first"].astype("boolean").fillna(labels).mask(labels.isna())
    return labels.mask(targeted(runs)).rename("label")


def targeted(runs: Measurements) -> np.ndarray:
    if "picked" not in runs.table:
        return np.zeros(len(runs), bool)
    return runs.table["picked"].isin(["targeted"]).to_numpy()


def warn_of_leaks(runs: Measurements) -> list[str]:
    """Warn of score columns that look like copies of the label, and return their rules' names."""
    labels = runs.labels.to_numpy(float, na_value=np.nan)
    leaks = [
        name
        for name, rule in runs.scorecard.rules.items()
        if rule.column and _copies(runs.values[name].to_numpy(), labels)
    ]
    if leaks:
        warn(
            f"Likely leak: {listed([repr(name) for name in leaks])} gives away the label on "
            "(almost) every row. If it was made from the labels, leave it out: new rows won't "
            "have it."
        )
    return leaks


def _copies(values: np.ndarray, labels: np.ndarray) -> bool:
    accepted, rejected = (values[(labels == label) & ~np.isnan(values)] for label in (1, 0))
    fewest = min(len(accepted), len(rejected))
    if fewest == 0 or len(accepted) + len(rejected) < LEAK_LABELS:
        return False
    middles = np.median(accepted), np.median(rejected)
    if middles[0] == middles[1]:
        return False
    if min((accepted == middles[0]).mean(), (rejected == middles[1]).mean()) >= 0.99:
        return True
    apart = accepted.min() > rejected.max() or accepted.max() < rejected.min()
    return bool(apart and fewest >= LEAK_LABELS)
