"""Measuring whole sessions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from iris_calib.data.reading import Reading
from iris_calib.files import PathLike
from iris_calib.scoring.measurements import Measurements
from iris_calib.scoring.measuring import Data, measure_as
from iris_calib.scoring.scorecard import Scorecard

if TYPE_CHECKING:
    from iris_calib.rules.judge_client import Judge


def rollup(
    data: Data,
    scorecard: Scorecard | PathLike | None = None,
    *,
    scores: Sequence[str] | str = (),
    judge: "Judge | None" = None,
    **reading: Unpack[Reading],
) -> Measurements:
    """Measure each span, trace and session, and roll the values up to a row per session.

    The data is a long table (`session`, `trace`, `span`, `metric`, `value`), or has a row per span
    with score columns or text. The arguments are those of `measure`, which rolls up by itself when
    the table is long or a rule has a `level`. The result serves wherever measurements do.
    """
    return measure_as(data, scorecard, scores, reading, judge, sessions=True)
