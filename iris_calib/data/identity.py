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
    cells = frame[names]
    numeric = cells.select_dtypes(["number", "bool"])
    # Single precision, so that 1, 1.0 and a float that went through a CSV file are alike.
    numbers = numeric.to_numpy(float, na_value=np.nan).clip(-1e38, 1e38) + 0.0
    numbers = np.where(np.isnan(numbers), np.nan, numbers).astype("<f4")  # NaN has many spellings
    texts = [cells[name].astype("str").fillna("").tolist() for name in names if name not in numeric]
    rows = zip(numbers, *texts, strict=True)
    content = ("\x1f".join([values.tobytes().hex(), *words]) for values, *words in rows)
    keys = pd.Series(list(map(digest, content)), frame.index, "str")
    if keys.is_unique:
        return keys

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


def hash_to_unit(keys: Iterable[str], salt: object) -> np.ndarray:
    """A number in [0, 1) per key, as good as random but the same on every run and machine."""
    return np.array([int(digest(f"{salt}:{key}")[:13], 16) for key in keys]) / 16**13
