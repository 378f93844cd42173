"""The figures of a confusion table whose rows have unequal weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from iris_calib.stats.estimate import Estimate
from iris_calib.stats.weighted import WeightedRows


@dataclass(frozen=True, eq=False)
class WeightedCells:
    """`cells` has the rows TP, FP, FN and TN, and a column for each of the `rows`."""

    rows: WeightedRows
    cells: np.ndarray

    def share(self, hits: list[int], misses: list[int], exact: bool) -> Estimate | None:
        """None where every row that the share could rest on weighs the same."""
        found, missed = (self.cells[side].sum(axis=0) > 0 for side in (hits, misses))
        used, rows = found | missed, self.rows.take(found | missed)
        possible = used | self._possible[hits + misses].any(axis=0)
        if not used.any() or self.rows.design[possible].plain:
            return None
        heaviest = self._heaviest(hits), self._heaviest(misses)
        return rows.share(found[used], missed[used], exact, heaviest)

    def correlation(self, formula: Callable[..., np.ndarray]) -> Estimate:
        """Move each cell's total over its Poisson interval, and add the squares of the effects."""
        rows, z = self.rows, self.rows.z

        def figure(weights: np.ndarray) -> float:
            return float(formula(*self.cells @ weights))

        sums, value = self.cells @ rows.weights, figure(rows.weights)
        padded = sums + 0.5 * rows.weights.min()
        # A complex step gives the gradient without a formula for it.
        derivatives = formula(*(padded[:, None] + 1e-20j * np.eye(4))).imag
        derivatives /= np.ptp(derivatives)
        errors, squares = derivatives @ self.cells, rows.weights**2
        # A row with several raters is spread over cells, whose totals then move together.
        overlap = errors**2 @ squares / max(derivatives**2 @ self.cells**2 @ squares, 1e-18)
        effect, moves = rows.effect(errors, rows.heaviest) * max(overlap, 1), np.zeros((2, 4))
        for cell, total in enumerate(sums):
            for side, sign in enumerate((-1, 1)):
                heaviest = self._heaviest([cell]) if sign > 0 else 0
                if not total and sign < 0:
                    continue
                unit = rows.unit(self.cells[cell], heaviest) * effect
                end = total + unit * z * (z / 2 + sign * sqrt(total / unit + z**2 / 4))
                moves[side, cell] = formula(*np.where(np.arange(4) == cell, end, sums)) - value
        down, up = (float(np.linalg.norm((sign * moves).max(axis=0).clip(0))) for sign in (-1, 1))
        limits = max(value - down, -1), min(value + up, 1)
        estimate = Estimate(value, *limits, self.cells.shape[1], unit="number")
        return rows.finish(estimate, figure, errors, (-1, 1))

    @cached_property
    def _possible(self) -> np.ndarray:
        """For each cell, the rows that might have fallen in it.

        Within a stratum the truth could have been the other. If the strata are the truth, the
        call could.
        """
        seen, design = self.cells > 0, self.rows.design
        true = seen[0] | seen[2]
        by_truth = design.accepted and len(np.unique(true == (design.strata == 1))) == 1
        return seen | seen[[2, 3, 0, 1] if by_truth else [1, 0, 3, 2]]

    def _heaviest(self, cells: list[int]) -> float:
        weights = self.rows.weights
        least = max(weights.min(), self.rows.design.unseen)
        return float(weights[self._possible[cells].any(axis=0)].max(initial=least))
