"""The four counts of a yes-or-no call against the truth, and every figure made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import Groups, effective_size, share_of, tail_of

TP, FP, FN, TN = range(4)


@dataclass(frozen=True)
class Confusion:
    """`cells` has the rows TP, FP, FN and TN, and a column per group."""

    cells: np.ndarray
    confidence: float = 0.95
    exact: bool = False

    @classmethod
    def of(
        cls, truth: np.ndarray, called: np.ndarray, groups: Groups, confidence: float, exact: bool
    ) -> Self:
        codes = np.arange(len(truth)) if groups is None else groups
        width = int(codes.max(initial=-1)) + 1
        cell = 2 * ~called + ~truth
        cells = np.bincount(cell * width + codes, minlength=4 * width).reshape(4, width)
        return cls(cells.astype(float), confidence, exact)

    @property
    def counts(self) -> list[int]:
        return [int(count) for count in self.cells.sum(axis=1)]

    def share(self, hits: list[int], misses: list[int], if_empty: str) -> Estimate:
        found = self.cells[hits].sum(axis=0)
        rows = found + self.cells[misses].sum(axis=0)
        return share_of(found, rows, self.confidence, exact=self.exact, if_empty=if_empty)

    def kappa(self, if_undefined: str) -> Estimate:
        return self._correlation(_kappa, if_undefined)

    def mcc(self, if_undefined: str) -> Estimate:
        return self._correlation(_mcc, if_undefined)

    def _correlation(self, formula: Callable[..., np.ndarray], if_undefined: str) -> Estimate:
        """The delta method on Fisher's scale, with half a row added to each cell."""
        counts, sizes = self.cells.sum(axis=1), self.cells.sum(axis=0)
        rows = int(counts.sum())
        with np.errstate(invalid="ignore", divide="ignore"):
            value = float(formula(*counts))
        if np.isnan(value):
            return Estimate.undefined(if_undefined, rows)

        def linearised(n: float) -> tuple[np.ndarray, np.ndarray]:
            shares = (counts / rows * n + 0.5) / (n + 2)
            # A complex step gives the exact gradient without a formula for it.
            return shares, formula(*(shares[:, None] + 1e-20j * np.eye(4))).imag * 1e20

        shares, slopes = linearised(rows)
        slopes = (slopes - slopes @ counts / rows) / np.ptp(slopes)
        residuals, used = slopes @ self.cells, sizes > 0
        n = effective_size(residuals[used], sizes[used], slopes**2 @ counts / rows, self.confidence)
        shares, slopes = linearised(n)
        centre = formula(*shares)
        reach = ndtri(1 - tail_of(self.confidence)) * np.sqrt(slopes**2 @ shares / n)
        low, high = np.tanh(np.arctanh(centre) + np.array([-reach, reach]) / (1 - centre**2))
        return Estimate(value, min(float(low), value), max(float(high), value), rows, unit="number")


def _kappa(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _mcc(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (fp + tn) * (tp + fn) * (fn + tn))
