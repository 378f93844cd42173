"""The one definition of which of two outputs a scorecard prefers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iris_calib._utils.display import Shown
from iris_calib.data.pairs import SIDES, preference_words
from iris_calib.data.table import ids
from iris_calib.data.votes import TIE
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores

# Two scores that are equal but for rounding error tie.
DECIMALS = 12


def leads(outputs: Scores, rivals: np.ndarray) -> np.ndarray:
    """Each output's score less that of the one at its rival's position. NaN if either has none.

    An output that is vetoed loses to one that isn't, by the most that scores can differ. Where only
    one of the two lacks a value, the lead is the least that it could be, or NaN if that value could
    decide. Where both lack it, the other rules decide.
    """
    lead = outputs.score - outputs.score[rivals]
    if unknown := outputs.totals.unknown:
        uneven = np.any([rows != rows[rivals] for rows in unknown.values()], axis=0)
        low, high = outputs.totals.at_worst, outputs.totals.at_best
        least, most = low - high[rivals], high - low[rivals]
        lead = np.select([~uneven, least > 0, most < 0], [lead, least, most], np.nan)
    by_veto = outputs.vetoed[rivals].astype(int) - outputs.vetoed
    return np.where(by_veto, by_veto, lead.round(DECIMALS))


def differences(outputs: Scores) -> np.ndarray:
    """The lead of a over b, for the outputs of `Pairs`."""
    return leads(outputs, np.arange(len(outputs.runs)) ^ 1)[::2]


def preferred_by(difference: np.ndarray, margin: float | np.ndarray | None = None) -> np.ndarray:
    """1 where a is ahead by more than the margin, 0 where b is, and otherwise `TIE`."""
    decided = np.abs(difference) > (0 if margin is None else margin)
    return np.where(decided, difference > 0, TIE)


@dataclass(frozen=True, repr=False, eq=False)
class Preferences(Shown):
    """What `score` returns for pairs, as arrays with an entry per pair.

    Attributes:
        runs: The pairs that are scored, with their scorecard.

    Example:
        >>> frame = pd.DataFrame({"judge_a": [0.9, 0.5], "judge_b": [0.4, 0.5]})
        >>> scored = ic.score(frame, scores="judge")
        >>> scored.preferred.tolist(), scored.difference.tolist()
        (['a', 'tie'], [0.5, 0.0])
    """

    runs: Pairs

    @property
    def scorecard(self) -> Scorecard:
        """The scorecard that scores the outputs."""
        return self.runs.scorecard

    @property
    def caveat(self) -> str | None:
        """What to say wherever these are shown. The pass mark plays no part in them."""
        return self.runs.source.caveat

    @cached_property
    def outputs(self) -> Scores:
        """The single outputs' scores: a and then b of each pair in turn."""
        return Scores(self.runs.outputs)

    @cached_property
    def difference(self) -> np.ndarray:
        """The score of a less that of b. It is 1 or -1 where only one of the two is vetoed."""
        return differences(self.outputs)

    @property
    def undecided(self) -> np.ndarray:
        """Where an output has no score, or lacks a value that could decide. These pairs tie."""
        return np.isnan(self.difference)

    @cached_property
    def preferred(self) -> np.ndarray:
        """The output that is ahead by more than the scorecard's `tie_margin`: a, b or tie."""
        return preference_words(preferred_by(self.difference, self.scorecard.tie_margin)).to_numpy()

    def out_of_fold(self) -> "Preferences":
        """With each fitted rule's values from fits that left the pair out."""
        return Preferences(self.runs.with_outputs(self.outputs.out_of_fold().runs))

    def to_frame(self) -> pd.DataFrame:
        """A row per pair, in order, with the columns that `iris-calib score` writes."""
        columns = {
            "id": ids(self.runs.table),
            "preferred": pd.array(self.preferred, "str"),
            "difference": self.difference,
            "undecided": self.undecided,
        }
        own = self.outputs.to_frame()
        shown = ["score", "passed", "critical_failures"]
        shown += [f"{rule}.value" for rule in self.scorecard.rules]
        for name in *shown, *(f"{rule}.reason" for rule in self.runs.outputs.reasons):
            columns |= {f"{name}_{side}": own[name].array[at::2] for at, side in enumerate(SIDES)}
        return pd.DataFrame(columns, self.runs.table.index)
