"""Logistic regression on hashed features, and how a scorecard stores it.

Each feature is scaled by its naive Bayes log-count ratio (Wang and Manning, 2012). One telling
word in a long reply can then get a large weight, while the many idle ones are held near 0.
"""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator
from scipy.special import expit

from iris_calib._utils.errors import InputError
from iris_calib._utils.strict import Strict
from iris_calib._utils.threads import one_thread
from iris_calib.rules.learned.caution import FEWEST_GROUPS, Caution, group_support
from iris_calib.rules.learned.features import Features
from iris_calib.rules.learned.packing import pack, unpack

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_FEATURES = 2000
PENALTY = 0.2  # L2, which is 1 / C in scikit-learn
SMOOTHING = 4  # rows that are added to each feature's counts
# The fit is tighter around the rarer class's few rows, so that new rows lean to the commoner one.
# This share of the classes' log-odds is taken off the bias to make up for that.
LEAN = 0.25
# Over this range of chi-squared, a feature comes to stand out from thousands of idle ones. Those
# that do share a further prior variance, so a standard that hangs on a few words gets them in full.
CLEAR, BOOST = (10, 25), 100
_WEIGHT = np.dtype("<f2")
_ENTRY = np.dtype([("id", "<u4"), ("weight", _WEIGHT)])


class Model(Strict):
    """A row's value is the `bias` plus each of its features times that feature's weight.

    Attributes:
        weights: Packed, the features by rising id: 4 bytes for the id, and 2 for the weight.
        meaning: Packed, the weight of each dimension of the embeddings, if it has any.
        caution: What holds back a value above 0, where the opening is new.
        needs: The columns that it can't judge a row without.
        paired: Whether it was fitted to preferences, and so has the features of `Part.SUBSTANCE`.
    """

    bias: float
    weights: str
    meaning: str | None = None
    caution: Caution | None = None
    needs: tuple[str, ...] = ()
    paired: bool | None = None

    @classmethod
    def of(cls, bias: float, ids: np.ndarray, weights: np.ndarray, meaning: np.ndarray) -> Self:
        entries = np.rec.fromarrays([ids, weights], dtype=_ENTRY)
        packed = pack(meaning.astype(_WEIGHT)) if len(meaning) else None
        return cls(bias=round(float(bias), 3), weights=pack(entries), meaning=packed)

    @model_validator(mode="after")
    def _check(self) -> Self:
        unpack(self.weights, _ENTRY)
        if self.meaning is not None:
            unpack(self.meaning, _WEIGHT)
        return self

    def weights_of(self, ids: np.ndarray) -> np.ndarray:
        """The weight of each of these distinct, rising ids. It is 0 for those that it lacks."""
        entries, weights = unpack(self.weights, _ENTRY), np.zeros(len(ids))
        if len(ids):
            places = ids.searchsorted(entries["id"]).clip(max=len(ids) - 1)
            found = ids[places] == entries["id"]
            weights[places[found]] = entries["weight"][found]
        return weights

    def values(self, features: Features) -> np.ndarray:
        return features.matrix @ self.weights_of(features.ids) + self.bias

    def added_by(self, embeddings: np.ndarray) -> np.ndarray:
        """What each row's embeddings add to its value."""
        weights = np.zeros(0) if self.meaning is None else unpack(self.meaning, _WEIGHT)
        if len(weights) != embeddings.shape[1]:
            raise InputError("The learned rule was fitted with another `encoder`. Tune again.")
        # Later digits depend on which other texts were in the encoder's batch.
        return (embeddings @ weights).round(3)


def fit_model(
    features: Features,
    embeddings: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
) -> Model:
    """Good and bad rows get an equal say, so that a value of 0 is evidence of neither."""
    matrix, weights = features.matrix, weights / weights.mean()
    good, bad = weights * targets, weights * (1 - targets)
    columns, scales = _chosen(matrix, good, bad, groups)
    balanced = good / (2 * good.mean()), bad / (2 * bad.mean())
    bias, coefficients, meaning = regression(matrix[:, columns], scales, embeddings, *balanced)
    bias -= LEAN * np.log(good.sum() / bad.sum())
    return Model.of(bias, features.ids[columns], coefficients, meaning)


def _chosen(
    matrix: "csr_array", good: np.ndarray, bad: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that go most clearly with the labels, and the scale of each."""
    from scipy.sparse import csr_array

    present = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    columns = np.flatnonzero(group_support(matrix, groups) >= FEWEST_GROUPS)
    # Each as a share of its class's rows, in units of all the rows.
    in_good, in_bad = ((side @ present)[columns] / side.mean() for side in (good, bad))
    ratios = np.abs(np.log((in_good + SMOOTHING) / (in_bad + SMOOTHING)))
    rows = in_good * good.mean() + in_bad * bad.mean()
    chi_squared = (in_good - in_bad) ** 2 / ((rows + 1) * (len(groups) + 1 - rows))
    chi_squared *= len(groups) * (good.mean() * bad.mean()) ** 2 / np.var(good / (good + bad))
    best = np.sort(np.argsort(-chi_squared.round(9), kind="stable")[:MOST_FEATURES])
    return columns[best], ratios[best] * boosts(chi_squared[best])


def boosts(chi_squared: np.ndarray) -> np.ndarray:
    """By how much each feature's scale grows for standing out."""
    clear = np.interp(chi_squared, CLEAR, (0, 1)) ** 2
    return np.sqrt(1 + BOOST * clear / max(clear.sum(), 1))


@one_thread()
def regression(
    matrix: "csr_array",
    scales: np.ndarray,
    dense: np.ndarray,
    good: np.ndarray,
    bad: np.ndarray,
    *,
    bias: bool = True,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The bias, and each matrix's weights. A sparse column's is penalised in units of its scale."""
    from scipy.optimize import minimize

    transposed, total, end = matrix.T, good + bad, len(scales) + 1

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        logits = matrix @ (x[1:end] * scales) + dense @ x[end:] + x[0]
        errors = total * expit(logits) - good
        value = total @ np.logaddexp(0, logits) - good @ logits + PENALTY * x[1:] @ x[1:] / 2
        slopes = np.append(transposed @ errors * scales, errors @ dense)
        return value, np.append(errors.sum() if bias else 0, slopes + PENALTY * x[1:])

    start = np.zeros(end + dense.shape[1])
    x = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-3}).x
    return float(x[0]), x[1:end] * scales, x[end:]
