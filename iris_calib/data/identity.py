"""Which row is which, and which rows belong together, whatever their order in a file."""

from collections.abc import Callable, Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from iris_calib.data.table import holds_labels


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def ids(frame: pd.DataFrame) -> pd.Series:
    """Each row's `id`, or its number from 1 where it has none."""
    numbers = pd.Series(frame.index + 1, frame.index, name="id").astype("str")
    return frame["id"].fillna(numbers) if "id" in frame else numbers


def row_keys(frame: pd.DataFrame) -> pd.Series:
    """A unique key per row, from its content. Saved files hold these: never change the recipe."""
    if "output" in frame or "id" in frame:
        names = [name for name in ("id", "agent", "input", "output") if name in frame]
    else:
        names = sorted(name for name in frame if not holds_labels(name))
    content = pd.Series("", frame.index, dtype="str")
    for name in names:
        content += _spelled(frame[name]) + "\x1f"
    keys = content.map(digest).astype("str")

    # Twins are numbered in the order of their other cells, which a shuffle can't change.
    twins = frame[keys.duplicated(keep=False)].astype("str")
    twins = twins.sort_values(sorted(twins, key=lambda name: (holds_labels(name), name)))
    number = twins.groupby(keys).cumcount().reindex(frame.index, fill_value=0)
    return keys.where(number == 0, keys + "-" + number.astype("str"))


def group_keys(frame: pd.DataFrame, own_keys: Callable[[], pd.Series]) -> pd.Series:
    """Each row's cluster, for every fold and interval: its group, else its session, else itself."""
    keys = pd.Series(index=frame.index, dtype="str")
    for name in ("group", "session"):
        if name in frame:
            # Hashed, since a group may be a question, and saved measurements hold no texts.
            hashed = (f"{name}:" + frame[name]).map(digest, na_action="ignore")
            keys = keys.fillna(hashed.astype("str"))
    return keys.fillna(own_keys()) if keys.isna().any() else keys


def lottery(keys: Iterable[str], salt: object) -> np.ndarray:
    """A number in [0, 1) per key, as good as random but the same on every run and machine."""
    return np.array([int(digest(f"{salt}:{key}")[:13], 16) for key in keys]) / 16**13


def _spelled(column: pd.Series) -> pd.Series:
    # Single precision, so that 1, 1.0 and a float that went through a CSV file are spelt alike.
    if pd.api.types.is_numeric_dtype(column):
        column = column.astype("float32")
    return column.astype("str").fillna("")
