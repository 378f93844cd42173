"""The classes within which labels were drawn at random, and the weights that follow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from iris_calib._utils.strict import Strict
from iris_calib.data.table import BATCH, ITEM
from iris_calib.stats.design import Design

if TYPE_CHECKING:
    from iris_calib.stats.rogan_gladen import AcceptedShare


class RuleSettings(Strict):
    """What a rule's part in a verdict depends on."""

    dimension: str
    weight: float
    threshold: float
    direction: Literal["higher", "lower"]
    ramp: tuple[float, float]
    critical: bool


class Draw(Strict):
    """How labels were drawn, as a scorecard or saved measurements keep it.

    Attributes:
        by: "label", "verdict" or a column.
        accepted_share: The share of the traffic that people accept, if the user gave it.
        threshold: Of the scorecard whose verdict chose the rows. Tuning doesn't change the draw.
        dimensions: That scorecard's weights of dimensions.
        rules: The rules that bore on its verdict.
        cascade: Its deferred rule, and the ends of the range of scores where that counted.
    """

    by: str
    accepted_share: float | None = None
    threshold: float | None = None
    dimensions: dict[str, float] = Field(default={})
    rules: dict[str, RuleSettings] = Field(default={})
    cascade: tuple[str, float, float] | None = None


@dataclass(frozen=True, eq=False)
class Sampling:
    """What a `Draw` comes to on a table.

    Attributes:
        draw: How the labels were drawn.
        classes: Each row's class, by name. None where the classes are the labels.
        accepted: Where they are the labels, the share of the traffic that people accept.
        regressed: Whether that comes from a regression, for want of a good enough verdict.
    """

    draw: Draw
    classes: np.ndarray | None = None
    accepted: "AcceptedShare | None" = None
    regressed: bool = False


def traffic_rows(table: pd.DataFrame) -> np.ndarray:
    """One row for each output, where each of its raters has a row."""
    if ITEM not in table:
        return np.ones(len(table), bool)
    return (table[ITEM].isna() | ~table[ITEM].duplicated()).to_numpy()


def design_of(
    table: pd.DataFrame,
    sampling: Sampling | None,
    overall: pd.Series,
    labelled: np.ndarray,
    distinct: np.ndarray,
) -> Design:
    """The weights of the `labelled` rows, with a stratum for each class in each batch."""
    if sampling and sampling.accepted:
        strata = overall.to_numpy(float, na_value=2).astype(int)
        return Design.by_label(strata, labelled, sampling.accepted)
    strata = np.zeros(len(table), int)
    for classes in table.get(BATCH), sampling.classes if sampling else None:
        if classes is not None:
            codes, names = pd.factorize(classes, use_na_sentinel=False)
            strata = strata * len(names) + codes
    return Design.stratified(pd.factorize(strata)[0], labelled, traffic_rows(table), distinct)
