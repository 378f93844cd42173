"""The sampling design of the labelled rows: their strata and weights."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from iris_calib.stats.rogan_gladen import AcceptedShare


@dataclass(frozen=True, eq=False)
class Design:
    """A stratified random sample, with an entry per row. Index it as you do the rows.

    Attributes:
        weights: In proportion to the traffic that a labelled row stands for.
        strata: The code of the class that the row was drawn within.
        drawn: How many labels the row's stratum has, before any indexing.
        known: From 0 to 1, the share of the row's stratum that is unlabelled, and so adds
            knowledge of the stratum's size.
        accepted: Where the strata are the labels (0 rejected, 1 accepted), the share of the
            traffic that the weights give to the accepted rows.
        influence: The row's part in that share's error, in standard errors.
        unseen: In a slice, the greatest weight of a stratum that has no label within it.
    """

    weights: np.ndarray
    strata: np.ndarray
    drawn: np.ndarray
    known: np.ndarray
    influence: np.ndarray
    accepted: "AcceptedShare | None" = None
    unseen: float = 0

    @classmethod
    def of(cls, weights: np.ndarray) -> Self:
        """Weights with no strata."""
        none = np.zeros(len(weights))
        return cls(np.asarray(weights, float), none.astype(int), none, none, none)

    @classmethod
    def stratified(
        cls, strata: np.ndarray, labelled: np.ndarray, traffic: np.ndarray, distinct: np.ndarray
    ) -> Self:
        """Each label stands for its stratum's `traffic` rows. The labels' mean weight is 1.

        Only the `distinct` rows, which copy no other, make a stratum's size better known.
        """
        drawn = np.bincount(strata, labelled)[strata]
        sizes = np.maximum(np.bincount(strata, traffic)[strata], drawn.clip(1))
        weights = np.ones(len(strata))
        if (covered := drawn > 0).any():
            weights[covered] = sizes[covered] / drawn[covered]
            weights[covered] /= weights[labelled].mean()
        known = 1 - drawn / np.maximum(np.bincount(strata, distinct)[strata], drawn.clip(1))
        return cls(weights, strata, drawn, known, np.zeros(len(strata)))

    @classmethod
    def by_label(cls, strata: np.ndarray, labelled: np.ndarray, accepted: "AcceptedShare") -> Self:
        """Rejected (0) and accepted (1) rows stand for their shares. Stratum 2 has no label."""
        drawn, share = np.bincount(strata, labelled, 3), accepted.value
        weights = np.ones(3)
        if share is not None and drawn[:2].all():
            weights[:2] = np.array([1 - share, share]) / drawn[:2] * drawn[:2].sum()
        known = np.ones(len(strata))
        return cls(weights[strata], strata, drawn[strata], known, accepted.influence, accepted)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        arrays = self.weights, self.strata, self.drawn, self.known, self.influence
        weights, strata, drawn, known, influence = (array[rows] for array in arrays)
        return type(self)(weights, strata, drawn, known, influence, self.accepted, self.unseen)

    def sliced(self, rows: np.ndarray, labelled: np.ndarray) -> Self:
        """Some rows, and which of them are `labelled`. A heavy stratum may have no label there."""
        part = self[rows]
        if not labelled.any() or (self.accepted and labelled.all()):
            return part
        # Where the strata are the labels, an unlabelled row could be in either.
        possible = self if self.accepted else part
        lacking = (possible.drawn > 0) & ~np.isin(possible.strata, part.strata[labelled])
        unseen = possible.weights[lacking].max(initial=0)
        return replace(part, unseen=unseen) if unseen > part.weights[labelled].min() else part

    def holds_every_label(self, labelled: np.ndarray) -> bool:
        """Whether these rows have all the labels of both kinds that were drawn."""
        strata = self.strata[labelled]
        complete = np.array_equal(np.bincount(strata)[strata], self.drawn[labelled])
        return complete and len(set(strata)) > 1

    @property
    def covered(self) -> np.ndarray:
        """The rows that the labelled sample represents."""
        return (self.drawn > 0) | bool(self.accepted)

    @property
    def heaviest(self) -> float:
        return float(self.weights.max(initial=self.unseen))

    @property
    def plain(self) -> bool:
        """Whether the rows can be taken for a simple random sample."""
        if not len(self.weights):
            return True
        return not self.rests_on_share and bool(self.heaviest <= self.weights.min() * (1 + 1e-9))

    @property
    def rests_on_share(self) -> bool:
        """Whether these rows' weights depend on an accepted share that was estimated."""
        return bool(self.accepted and not self.accepted.given and np.ptp(self.strata))

    def weights_at(self, share: float) -> np.ndarray:
        """The weights, were this the accepted share."""
        assert self.accepted
        assert self.accepted.value is not None
        used = self.accepted.value
        return self.weights * np.where(self.strata == 1, share / used, (1 - share) / (1 - used))

    def between_strata(self, errors: np.ndarray) -> float:
        """The part of `errors @ errors` that drawing within strata takes out of their variance."""
        others = np.bincount(self.strata, errors)[self.strata] - errors
        return max(float(errors * others @ (self.known / np.maximum(self.drawn - 1, 1))), 0)


Weights: TypeAlias = Design | np.ndarray | None
