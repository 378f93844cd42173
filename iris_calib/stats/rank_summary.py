"""How well some numbers order rows as people's ratings do."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from iris_calib._utils.display import Part, Shown
from iris_calib.stats.binomial import z_of
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.ranks import kendall, spearman
from iris_calib.stats.tables import tabulated


@dataclass(frozen=True, repr=False)
class RankSummary(Shown):
    """Rank correlations with the ratings: 1 is the same order, 0 is unrelated, -1 is reversed.

    Attributes:
        spearman: Spearman's rho.
        kendall: Kendall's tau-b, which usually lies nearer 0.
    """

    spearman: Estimate
    kendall: Estimate

    @property
    def row(self) -> dict[str, Any]:
        """The estimates under their headings, for a table."""
        return {"rows": self.spearman.n, "Spearman": self.spearman, "Kendall": self.kendall}

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return {"spearman": self.spearman.to_dict(), "kendall": self.kendall.to_dict()}

    def _parts(self) -> list[Part]:
        return tabulated([self.row])


class Rated(NamedTuple):
    """Per row: its rating or NaN, its group's code and its weight. A NaN value leaves a row out."""

    ratings: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def summary(self, values: np.ndarray, confidence: float) -> RankSummary:
        rows = self._known(values)
        x, y, weights = values[rows], self.ratings[rows], self.weights[rows]
        why = f"every {'rating' if len(set(y)) == 1 else 'value'} is the same"
        figures = spearman(x, y, weights), kendall(x, y, weights)
        return RankSummary(*(each.estimate(self.groups[rows], confidence, why) for each in figures))

    def lead(self, ours: np.ndarray, theirs: np.ndarray, confidence: float) -> Estimate:
        """By how much one's Spearman correlation is ahead, on the rows that have both."""
        rows = self._known(ours + theirs)
        first, second = (
            spearman(values[rows], self.ratings[rows], self.weights[rows])
            for values in (ours, theirs)
        )
        return first.lead(second, self.groups[rows], confidence)

    def widened(self, confidence: float, held_out: np.ndarray, own: np.ndarray) -> float:
        """The level at which out-of-fold intervals hold for the saved scorecard, with scores `own`.

        The less the folds' scorecards order rows as it does, the less they speak for it.
        Simulation set the factor of 3.
        """
        rows = self._known(held_out + own)
        alike = spearman(held_out[rows], own[rows], self.weights[rows]).value
        fit = spearman(held_out[rows], self.ratings[rows], self.weights[rows]).value
        if not alike < 1 - 1e-12 or np.isnan(fit):
            return confidence
        factor = np.sqrt(1 + 3 * (1 - alike) / max(1 - fit**2, 1 - alike))
        return min(float(2 * ndtr(z_of(confidence) * factor) - 1), 1 - 1e-9)

    def _known(self, values: np.ndarray) -> np.ndarray:
        return ~np.isnan(values) & ~np.isnan(self.ratings)
