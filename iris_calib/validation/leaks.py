"""Score columns that give the label away."""

import numpy as np
import pandas as pd

from iris_calib._utils.display import listed
from iris_calib._utils.errors import warn
from iris_calib.data.table import PREFERENCE
from iris_calib.scorecard.measurements import Measurements

# Fewer labels than this of either kind are too often split perfectly by luck or by merit.
LEAK_LABELS = 10


def warn_of_leaks(runs: Measurements, *criteria: Measurements) -> list[str]:
    """Warn of score columns that look like copies of a label, and return their rules' names."""
    leaks = list(dict.fromkeys(name for each in (runs, *criteria) for name in _leaks(each)))
    if leaks:
        warn(
            f"Likely leak: {listed([repr(name) for name in leaks])} gives away the label on "
            f"(almost) every {runs.noun}. If it was made from the labels, leave it out: new "
            f"{runs.noun}s won't have it."
        )
    return leaks


def _leaks(runs: Measurements) -> list[str]:
    labels = runs.labels.to_numpy(float, na_value=np.nan)
    ratings = runs.label_sample.given_ratings().to_numpy(float)
    # For the outputs of pairs, whether each won.
    answers = [labels, *runs.table.filter([PREFERENCE]).to_numpy(float).T]
    return [
        name
        for name, rule in runs.scorecard.rules.items()
        if rule.column
        and (
            any(_copies(_values(runs, name, each), each) for each in answers)
            or _rescales(runs.arrays[name], ratings)
        )
    ]


def _values(runs: Measurements, name: str, labels: np.ndarray) -> np.ndarray:
    """The rule's values. Words may not be fitted yet, so a common one gets its mean label."""
    rule = runs.scorecard.rules[name]
    if rule.kind != "words" or rule.column not in runs.table:
        return runs.arrays[name]
    by_word = pd.Series(labels).groupby(runs.table[rule.column].array)
    return by_word.transform("mean").where(by_word.transform("count") >= LEAK_LABELS).to_numpy()


def _rescales(values: np.ndarray, ratings: np.ndarray) -> bool:
    """Whether the values are the ratings, perhaps on another scale."""
    known = ~np.isnan(values) & ~np.isnan(ratings)
    if known.sum() < 2 * LEAK_LABELS or not np.ptp(values[known]) or not np.ptp(ratings[known]):
        return False
    return bool(abs(np.corrcoef(values[known], ratings[known])[0, 1]) > 0.999)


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
