"""Pairs with people's preferences and the scorecard's held-out choices."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.analysis.basis import Basis
from iris_calib.analysis.slices import By, names_of, slices
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.preferences import Preferences
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.preferences import Preferred
from iris_calib.validation.preferences import HeldOut, held_out_preferences
from iris_calib.validation.training_rows import one_per_item

AGENTS = ["agent_a", "agent_b"]
GET_PREFERENCES = (
    "Label some pairs picked at random, with sample or in the workbench, or name a column of "
    f"preferences with {option('--column preference=NAME')}."
)


@dataclass(frozen=True, eq=False)
class PairSample(Basis):
    """What every analysis of pairs starts from. Each array has an entry per pair.

    Attributes:
        scores: The scored pairs, in which a fitted rule has its out-of-fold values.
        held: What a scorecard that never saw a pair's group makes of it.
        own: The lead of a under the saved scorecard.
        seen: Whether that was tuned on the pair's group.
        fold: The fold that left the pair out, or -1.
    """

    scores: Preferences
    held: HeldOut
    own: np.ndarray
    seen: np.ndarray
    fold: np.ndarray
    confidence: float

    @classmethod
    def of(cls, pairs: Pairs, confidence: float) -> Self:
        tail_of(confidence)
        pairs = one_per_item(pairs.with_outputs(with_ranges(pairs.outputs)))
        saved = Preferences(pairs)
        outputs = saved.outputs
        seen = outputs.optimistic[::2] | outputs.optimistic[1::2]
        scores, held = saved.out_of_fold(), held_out_preferences(pairs)
        return cls(scores, held, saved.difference, seen, outputs.fold[::2], confidence)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("own", "seen", "fold")}
        held = HeldOut(*(array[rows] for array in self.held))
        return replace(self, scores=Preferences(self.runs.take(rows)), held=held, **arrays)

    @property
    def runs(self) -> Pairs:
        return self.scores.runs

    @cached_property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.runs.sampled_preferences)

    @cached_property
    def held_out(self) -> np.ndarray:
        return self.labelled & self.held.known

    @property
    def tuned_on(self) -> int:
        return int((self.labelled & self.seen).sum())

    def people(self, rows: np.ndarray) -> Preferred:
        """The preferences that give estimates, on these pairs alone."""
        preferences = np.where(rows, self.runs.sampled_preferences, np.nan)
        return Preferred(preferences, self.groups, self.design)

    def slices(self, by: By) -> dict[str, np.ndarray]:
        """The positions of each slice's pairs. To slice by "agent" is to slice by who met whom."""
        runs = self.runs
        if "agent" in names_of(by) and set(AGENTS) <= set(runs.table):
            a, b = (runs.table[name].astype("str") for name in AGENTS)
            met = a.where(a < b, b) + " v " + b.where(a < b, a)
            runs = replace(runs, table=runs.table.assign(agent=met))
        return slices(runs, by) if by else {}

    def no_preferences(self) -> InputError:
        why = "has preferences only on targeted pairs" if self.left_out else "has no preferences"
        return InputError(f"{self.runs.source.name} {why}. {GET_PREFERENCES}")
