"""Measurements of pairs. Rules only ever measure single outputs, so these hold those."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import flag, option
from iris_calib.data.pairs import both_outputs, choices
from iris_calib.data.table import PREFERENCE, SWAPPED, Source, Table
from iris_calib.labels.attach import Labelled
from iris_calib.rows.pairs import to_fixed_order, to_given_order
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard


@dataclass(frozen=True, repr=False, eq=False)
class Pairs(Measurements):
    """What `measure` returns for pairs of outputs: `Measurements` with a row for each pair.

    Its `values` are each rule's value for a less that for b.

    Attributes:
        outputs: Ordinary measurements of the single outputs: a and then b of each pair in turn.

    Example:
        >>> frame = pd.DataFrame({"judge_a": [1, 0], "judge_b": [0, 1], "preference": ["a", "tie"]})
        >>> pairs = ic.measure(frame, scores="judge")
        >>> pairs.outputs.values["judge"].tolist(), pairs.preferences.tolist()
        ([1.0, 0.0, 0.0, 1.0], [1.0, 0.5])
    """

    # `identity`, `votes` and `label_sample` have each pair in the fixed order of `rows/pairs.py`.
    # `table` and everything else have it as the data did.
    outputs: Measurements = field(kw_only=True)

    @classmethod
    def of(cls, labelled: Labelled, outputs: Measurements) -> Self:
        """From the pairs in the fixed order, and their outputs in the given one."""
        table, identity, votes = labelled
        frame = to_given_order(table.frame)
        return cls(frame, identity=identity, votes=votes, **_from_outputs(outputs, frame.index))

    @property
    def single(self) -> Measurements:
        return self.outputs

    @property
    def noun(self) -> str:
        return "pair"

    @cached_property
    def preferences(self) -> np.ndarray:
        """What people prefer: 1 for a, 0 for b, 0.5 for a tie, and NaN where nobody has said."""
        return self.as_given(self.votes.labels(PREFERENCE))

    @cached_property
    def sampled_preferences(self) -> np.ndarray:
        """Those that give estimates: blind, drawn at random, and once for each set of copies."""
        return self.as_given(self.label_sample.preferences().to_numpy())

    @cached_property
    def choices(self) -> dict[str, np.ndarray]:
        """Each column of a judge's choices in the same numbers, with `NAME_swapped` by itself."""
        return choices(self.table)

    def as_given(self, preferences: np.ndarray) -> np.ndarray:
        """From the order of `votes` to that of `table`, or back."""
        return np.where(self.table[SWAPPED], 1 - preferences, preferences)

    def take(self, rows: ArrayLike) -> Self:
        positions = np.arange(len(self))[np.asarray(rows, None if np.size(rows) else int)]
        return replace(super().take(rows), outputs=self.outputs.take(both_outputs(positions)))

    def with_outputs(self, outputs: Measurements) -> Self:
        """The same pairs, with their outputs measured or scored anew."""
        if outputs is self.outputs:
            return self
        return replace(self, **_from_outputs(outputs, self.table.index))

    def with_scorecard(self, scorecard: Scorecard) -> Self:
        return replace(self, scorecard=scorecard, outputs=self.outputs.with_scorecard(scorecard))

    def as_table(self) -> Table:
        """The pairs in the fixed order, as `with_table` and `with_labels` take them back."""
        return Table(to_fixed_order(self.table), self.source)

    def with_table(self, table: Table) -> Self:
        outputs = replace(self.outputs, source=table.source)
        return replace(
            self, table=to_given_order(table.frame), source=table.source, outputs=outputs
        )

    def with_labels(self, labelled: Labelled) -> Self:
        return replace(super().with_labels(labelled), table=to_given_order(labelled.table.frame))


def for_single_outputs(source: Source, what: str) -> InputError:
    """The refusal of `what` makes no sense on pairs, with what does."""
    return InputError(
        f"{source.name} holds pairs of outputs. {what} needs single outputs, each with its own "
        "verdict. On pairs, `tune` fits a scorecard to people's preferences, `score` says which "
        "output it prefers, `accuracy` gives its agreement with people, and `rates` gives win "
        "rates."
    )


def refuse_on_pairs(source: Source, **options: object) -> None:
    """Refuse any of these options, which are for verdicts, that is neither None nor False."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise for_single_outputs(source, option(flag(name)))


def _from_outputs(outputs: Measurements, index: pd.Index) -> dict[str, Any]:
    """The fields of `Pairs` that follow from its outputs."""

    def sides(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        return frame.iloc[::2].set_axis(index), frame.iloc[1::2].set_axis(index)

    skips_a, skips_b = sides(outputs.skips)
    return {
        "outputs": outputs,
        "scorecard": outputs.scorecard,
        "source": outputs.source,
        "values": pd.DataFrame.sub(*sides(outputs.values)),
        "skips": skips_a.mask(skips_a.isna(), skips_b),
        "failed": pd.DataFrame.__or__(*sides(outputs.failed)),
    }
