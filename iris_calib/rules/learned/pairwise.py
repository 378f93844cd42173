"""Fitting the rule to preferences: a Bradley-Terry model of the differences in features.

Whatever the two outputs of a pair share, such as their request, cancels out. The result is an
ordinary `Model`, which gives a single output its value.
"""

from typing import TYPE_CHECKING

import numpy as np

from iris_calib.rules.learned.caution import FEWEST_GROUPS, group_support
from iris_calib.rules.learned.features import HASH_BITS, Features, Part
from iris_calib.rules.learned.model import MOST_FEATURES, Model, boosts, regression

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The prior spread of a weight. A pair shows less of any one word than a label does.
WORDS, AMOUNTS, MEANING = 0.15, 0.3, 0.3


def fit_pairwise(
    features: Features,
    embeddings: np.ndarray,
    won: np.ndarray,
    traffic: np.ndarray,
    groups: np.ndarray,
) -> Model:
    """The rows are the two outputs of each pair in turn. A value of 0 is an average output's."""
    matrix, won, groups = features.matrix[::2] - features.matrix[1::2], won[::2], groups[::2]
    traffic = traffic[::2] / traffic.mean()
    columns = np.flatnonzero(group_support(matrix, groups) >= FEWEST_GROUPS)
    chi_squared = _sign_test(matrix[:, columns].sign(), (2 * won - 1) * traffic)
    is_amount = np.isin(features.ids[columns] >> HASH_BITS, (Part.LENGTH, Part.SUBSTANCE))
    best = np.sort(np.lexsort([-chi_squared.round(9), ~is_amount])[:MOST_FEATURES])
    columns, is_amount = columns[best], is_amount[best]
    scales = np.where(is_amount, AMOUNTS, WORDS) * boosts(chi_squared[best] * ~is_amount)

    dense = (embeddings[::2] - embeddings[1::2]) * MEANING
    outcomes = won * traffic, (1 - won) * traffic
    _, weights, meaning = regression(matrix[:, columns], scales, dense, *outcomes, bias=False)
    meaning = meaning * MEANING
    average = np.mean(features.matrix[:, columns] @ weights + embeddings @ meaning)
    return Model.of(-average, features.ids[columns], weights, meaning)


def _sign_test(signs: "csr_array", outcomes: np.ndarray) -> np.ndarray:
    """For each feature, how clearly the output with more of it wins, or loses."""
    return (outcomes @ signs) ** 2 / (outcomes**2 @ abs(signs) + 1)
