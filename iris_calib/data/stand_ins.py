"""One role under several names, as in a log whose `response` became `output` halfway."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from iris_calib._utils.errors import warn
from iris_calib.data import earlier

# A role, with those of its columns that one row has filled.
Pattern = tuple[str, frozenset[str]]


def add_patterns(
    seen: set[Pattern], frame: pd.DataFrame, role_of: Callable[[str], str | None]
) -> None:
    candidates = defaultdict(list)
    for name in frame:
        if role := role_of(name):
            candidates[role].append(name)
    for role, names in candidates.items():
        if len(names) > 1:
            filled = pd.DataFrame({name: is_filled(frame[name]) for name in names})
            for row in filled.drop_duplicates().to_numpy():
                seen.add((role, frozenset(filled.columns[row])))
        elif (role, frozenset(names)) not in seen and is_filled(frame[names[0]]).any():
            seen.add((role, frozenset(names)))


def find_stand_ins(
    seen: set[Pattern], assigned: Mapping[str, str], taken: Collection[str], where: str
) -> dict[str, list[str]]:
    """For a role's column, the others that are filled only where it is blank."""
    found: dict[str, list[str]] = {}
    for role, own in assigned.items():
        patterns = [names for of, names in seen if of == role]
        spare = sorted({n for names in patterns if own not in names for n in names} - {*taken})
        if any(len(names & {own, *spare}) > 1 for names in patterns):
            warn(
                f"{where}: some rows have {spare[0]!r} and no {own!r}, and others have both. "
                f"Only {own!r} is read as {role}. If they mean the same, make them one column."
            )
        elif spare:
            found[own] = spare
    return found


def filled_in(frame: pd.DataFrame, stand_ins: Mapping[str, list[str]]) -> pd.DataFrame:
    """The frame with each column's blanks taken from its stand-ins."""
    for own, others in stand_ins.items():
        columns = [frame[name] for name in (own, *others) if name in frame]
        if parts := [column[is_filled(column)] for column in columns if is_filled(column).any()]:
            joined = pd.concat(parts).reindex(frame.index)
            blank = ~is_filled(frame[own]) if own in frame else True
            frame = earlier.with_blanks(frame, own, blank & is_filled(joined))
            frame[own] = joined
        # The first release kept the stand-ins as columns, whose cells told equal rows apart.
        frame = frame.assign(**frame.filter(others).add_prefix(earlier.FIRST))
    return frame


def is_filled(column: pd.Series) -> np.ndarray:
    filled = ~np.asarray(column.array.isna())
    if isinstance(column.dtype, pd.StringDtype):
        return np.asarray(filled & (column.array != ""), bool)
    return filled
