"""Groups for data that names none: rows that repeat each other aren't independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from iris_calib.data.stand_ins import is_filled
from iris_calib.data.table import SWAPPED
from iris_calib.rows.copies import distinctive_texts, merge_linked
from iris_calib.rows.keys import LONG_OUTPUT, shared_value_keys
from iris_calib.stats.clusters import ENOUGH_GROUPS


class Grouping(NamedTuple):
    """Each row's group, the columns whose repeats made groups, and those that would make few."""

    keys: pd.Series
    by: tuple[str, ...] = ()
    not_by: tuple[str, ...] = ()


def group_rows(
    frame: pd.DataFrame, declared: pd.Series, contents: pd.Series, copies: pd.Series
) -> Grouping:
    """Join the `declared` groups that hold copies and, without a `group`, any that repeat."""
    groups = start = merge_linked(declared.factorize()[0], copies.to_numpy())
    free = frame["group"].isna().to_numpy() if "group" in frame else np.ones(len(frame), bool)
    by, not_by = [], []
    if free.any():
        repeating = {name: frame[name] for name in ("id", "input", "context") if name in frame}
        repeating["output"] = contents.where(distinctive_texts(contents))
        if SWAPPED in frame and "input" not in frame and "output_a" in frame:
            repeating["output"] = _sharing_an_output(frame)
        for name, cells in repeating.items():
            links = np.where(free & is_filled(cells), pd.factorize(cells.array)[0], -1)
            merged = merge_linked(groups, links)
            sizes = np.bincount(merged)
            if len(sizes) > groups.max():
                continue
            if len(sizes) >= ENOUGH_GROUPS and sizes.max() <= len(frame) / 2:
                groups = merged
                by.append(name)
            else:
                not_by.append(name)

    keys = declared
    if shared := next((name for name in ("context", "input") if name in by), None):
        # Named for what its rows share, a group keeps its fold when more of them are appended.
        several = pd.Series(start).groupby(groups).transform("nunique").to_numpy() > 1
        named = shared_value_keys(frame.loc[several, shared])
        keys = named.reindex(frame.index).fillna(declared.mask(several, "~" + declared))
    if groups.max() + 1 < keys.nunique():
        order = np.argsort(keys.to_numpy(), kind="stable")
        first = order[np.unique(groups[order], return_index=True)[1]]
        keys = keys.iloc[first[groups]].set_axis(frame.index)
    return Grouping(keys, tuple(by), tuple(not_by))


def _sharing_an_output(pairs: pd.DataFrame) -> pd.Series:
    """A number for the pairs that long outputs link, which must be answers to one request."""
    outputs = pd.concat([pairs["output_a"], pairs["output_b"]])
    links = outputs.where(outputs.str.len() >= LONG_OUTPUT).factorize()[0]
    return pd.Series(
        merge_linked(np.tile(np.arange(len(pairs)), 2), links)[: len(pairs)], pairs.index
    )
