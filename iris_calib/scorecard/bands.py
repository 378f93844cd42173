"""A score as a whole percentage, and its colour."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from iris_calib._utils.errors import InputError
from iris_calib._utils.strict import Strict

NAMES = ("red", "orange", "green")
# 101 is above every score, and so leaves the band empty.
Start = Annotated[int, Field(ge=0, le=101, strict=True)]


def percent(scores: ArrayLike) -> np.ndarray:
    """Rounded half up, also where the half is 0.49999999999 in floating point."""
    return np.floor(np.asarray(scores, float) * 100 + 0.5 + 1e-9)


class Bands(Strict):
    """The lowest percent that is orange, and the lowest that is green. Red lies below both."""

    orange: Start = 51
    green: Start = 76

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.orange > self.green:
            raise InputError(
                f"orange starts at {self.orange}, above green at {self.green}. "
                "Give each band's lowest percent, such as orange = 51 and green = 76."
            )
        return self

    def ranks(self, scores: ArrayLike) -> np.ndarray:
        """0 for red, 1 for orange, 2 for green, and -1 where there is no score."""
        whole = percent(scores)
        return np.where(np.isnan(whole), -1, np.digitize(whole, [self.orange, self.green]))

    def of(self, scores: ArrayLike) -> np.ndarray:
        """Each score's band by name, and None where there is no score."""
        return np.array([*NAMES, None], object)[self.ranks(scores)]

    @property
    def ranges(self) -> dict[str, str]:
        starts = (0, self.orange, self.green, 101)
        return {
            name: f"{low} to {above - 1}" if low < above else "empty"
            for name, low, above in zip(NAMES, starts, starts[1:], strict=False)
        }

    def __str__(self) -> str:
        return ", ".join(f"{name} {span}" for name, span in self.ranges.items())
