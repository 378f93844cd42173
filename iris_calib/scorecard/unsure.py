"""The ranges of scores where a verdict is unsure: a person's, and a deferred rule's."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from iris_calib._utils.errors import InputError
from iris_calib._utils.strict import Strict
from iris_calib.scorecard.rule import Number, at_least

# A tie passes, so it takes a threshold above every score to fail every row.
NONE_PASS = 1.01
# Why a deferred rule has no value on a row that the other rules decided.
NOT_DEFERRED = "not deferred"


class ScoreRange(Strict):
    """The scores from `low` up to, but not including, `high`. A `high` of 1.01 takes in 1."""

    low: Number = Field(ge=0, le=NONE_PASS)
    high: Number = Field(ge=0, le=NONE_PASS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise InputError(f"low is {self.low:g}, above high at {self.high:g}. Swap them.")
        return self

    def reaches(self, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """Where a score between these bounds may be in the range, or there is no score."""
        return ~(at_least(lowest, self.high) | (~at_least(highest, self.low) & ~np.isnan(highest)))

    def __str__(self) -> str:
        if self.high > 1:
            return f"{self.low:g} or more"
        return f"{self.low:g} to below {self.high:g}"


class Cascade(ScoreRange):
    """A rule that is consulted only where the score of the other rules is in the range.

    Attributes:
        rule: The deferred rule's name.
        share: The share of the rows that tuning was asked to defer. It bears on no verdict.
    """

    rule: str
    share: Number | None = Field(default=None, ge=0, le=1)


class Certificate(ScoreRange):
    """What tuning certified of a review band, and the settings that it speaks for.

    Attributes:
        max_error: The bound on disagreement with people among the decided rows.
        confidence: The confidence with which it holds.
        settings: The scorecard's fingerprint at the time.
    """

    max_error: Number = Field(gt=0, le=1)
    confidence: Number = Field(gt=0, lt=1)
    settings: str
