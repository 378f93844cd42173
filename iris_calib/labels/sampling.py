"""The classes within which labels were drawn at random, and the weights that follow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from iris_calib.data.table import ITEM
from iris_calib.stats.design import Design

if TYPE_CHECKING:
    from iris_calib.stats.rogan_gladen import AcceptedShare

BATCH = "label_batch"


@dataclass(frozen=True, eq=False)
class Sampling:
    """What `sampled_by` came to on a table.

    Attributes:
        by: "label", "verdict" or a column.
        classes: Each row's class, by name. None where the classes are the labels.
        accepted: Where they are the labels, the share of the traffic that people accept.
        regressed: Whether that comes from a regression, for want of a good enough verdict.
    """

    by: str
    classes: pd.Series | None = None
    accepted: "AcceptedShare | None" = None
    regressed: bool = False

    @property
    def given_share(self) -> float | None:
        return self.accepted.value if self.accepted and self.accepted.given else None


def traffic_rows(table: pd.DataFrame) -> np.ndarray:
    """One row for each output, where each of its raters has a row."""
    if ITEM not in table:
        return np.ones(len(table), bool)
    return (table[ITEM].isna() | ~table[ITEM].duplicated()).to_numpy()


def design_of(
    table: pd.DataFrame, sampling: Sampling | None, overall: pd.Series, labelled: np.ndarray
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
    return Design.stratified(pd.factorize(strata)[0], labelled, traffic_rows(table))
