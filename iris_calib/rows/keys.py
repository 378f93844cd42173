"""The recipes of a row's keys. Stored files hold their results, so they never change."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from iris_calib._utils.hashing import digest
from iris_calib.data.raw import BATCH_BYTES
from iris_calib.data.table import CONVERSATION, REMARKS, before_ratings, has_role, holds_labels

# The fewest characters by which an output alone identifies its row.
LONG_OUTPUT = 30


def row_keys(frame: pd.DataFrame) -> pd.Series:
    """A unique key per row, from its id, agent and texts, or without those from all its cells."""
    frame = before_ratings(frame)
    if "output" in frame or "id" in frame:
        names = [name for name in ("id", "agent", "input", "output") if name in frame]
    else:
        names = sorted(name for name in frame if not holds_labels(name))
    cells = frame[names]
    numeric = cells.select_dtypes(["number", "bool"])
    numbers = single_precision(numeric)
    texts = [cells[name].astype("str").fillna("").tolist() for name in names if name not in numeric]
    rows = zip(numbers, *texts, strict=True)
    content = ("\x1f".join([values.tobytes().hex(), *words]) for values, *words in rows)
    keys = pd.Series(list(map(digest, content)), frame.index, "str")
    if keys.is_unique:
        return keys

    # Twins, which share all that, are numbered by their other cells: a shuffle can't change those.
    # Stored keys were numbered without the conversation and the remarks.
    twins = frame[keys.duplicated(keep=False)].drop(
        columns=[CONVERSATION, REMARKS], errors="ignore"
    )
    twins = twins.astype("str")
    twins = twins.sort_values(sorted(twins, key=lambda name: (holds_labels(name), name)))
    number = twins.groupby(keys).cumcount().reindex(frame.index, fill_value=0)
    return keys.where(number == 0, keys + "-" + number.astype("str"))


def content_keys(frame: pd.DataFrame) -> pd.Series:
    """A key that equal rows share, whatever their id, agent, group or labels.

    It is made of the request and the output. Where those say too little, such as a bare "Yes",
    it is made of the scores too, and doesn't outlast a new score column.
    """
    # In parts, since long contexts would be copied several times over.
    parts = 1 + frame["context"].array.nbytes // BATCH_BYTES if "context" in frame else 1
    size = 1 + len(frame) // parts
    starts = range(0, len(frame) or 1, size)
    return pd.concat([_content_keys(frame.iloc[start : start + size]) for start in starts])


def _content_keys(frame: pd.DataFrame) -> pd.Series:
    blank = pd.Series("", frame.index, "str")
    output, request = (frame.get(name, blank).fillna("") for name in ("output", "input"))
    if "context" in frame:
        request = request.mask(request == "", frame["context"].fillna(""))
    worded, rest = (request != "").to_numpy() & ("output" in frame), blank
    worded[~worded] = output[~worded].str.strip().str.len() >= 20
    if not worded.all():
        rest = number_keys(frame.loc[~worded, score_columns(frame)]).reindex_like(blank).fillna("")
    parts = zip(worded.tolist(), request.tolist(), output.tolist(), rest.tolist(), strict=True)
    keys = [
        ("t" if text else "n") + digest("\x1f".join(map(_single_spaced, cells)))
        for text, *cells in parts
    ]
    return pd.Series(keys, frame.index, "str")


def cell_keys(frame: pd.DataFrame) -> list[str]:
    """A short hash of the cells that tell apart rows of the same content, the id aside."""
    names = sorted(name for name in frame if not holds_labels(name))
    cells = frame[names].drop(columns=["id", "input", "output"], errors="ignore")
    numbers = cells.select_dtypes(["number", "bool", "boolean"])
    words = [cells[name].astype("str").fillna("").tolist() for name in cells if name not in numbers]
    rows = zip(number_keys(numbers).tolist(), *words, strict=True)
    return [digest("\x1f".join(row))[:4] for row in rows]


def from_text(contents: pd.Series) -> np.ndarray:
    """Which content keys are made of text alone."""
    return contents.str.startswith("t").to_numpy(bool)


def score_columns(frame: pd.DataFrame) -> list[str]:
    """The columns of numbers that have no role."""
    numeric = frame.iloc[:0].select_dtypes(["number", "bool", "boolean"])
    return sorted(name for name in numeric if not has_role(name))


def number_keys(numbers: pd.DataFrame) -> pd.Series:
    """A hash of each row of numbers."""
    rows = single_precision(numbers)
    return pd.Series([digest(row.tobytes().hex()) for row in rows], numbers.index, "str")


def shared_value_keys(cells: pd.Series) -> pd.Series:
    """The key of the group of rows that have each value in this column."""
    codes, values = cells.factorize()
    keys = pd.array([digest(f"{cells.name}:{value}") for value in values], "str")
    return pd.Series(keys.take(codes, allow_fill=True), cells.index)


def output_keys(frame: pd.DataFrame, contents: pd.Series) -> pd.Series:
    """A key made of the output alone, so that a row is still found if its request changes.

    A short output gets none, and nor does one that several requests got: a new row could have it.
    """
    outputs = frame.get("output", pd.Series(index=frame.index, dtype="str"))
    outputs = outputs.map(_single_spaced, na_action="ignore").astype("str")
    requests = contents.groupby(outputs).transform("nunique")
    return shared_value_keys(outputs.where((outputs.str.len() >= LONG_OUTPUT) & (requests == 1)))


def group_keys(frame: pd.DataFrame, own_keys: Callable[[], pd.Series]) -> pd.Series:
    """Each row's cluster as the data declares it: its group, else its session, else itself."""
    keys = pd.Series(index=frame.index, dtype="str")
    for name in ("group", "session"):
        if name in frame:
            # Hashed, since a group may be a question, and saved measurements hold no texts.
            keys = keys.fillna(shared_value_keys(frame[name]))
    return keys.fillna(own_keys()) if keys.isna().any() else keys


def single_precision(numbers: pd.DataFrame) -> np.ndarray:
    """So that 1, 1.0 and a float that went through a CSV file are alike."""
    cells = numbers.to_numpy(float, na_value=np.nan).clip(-1e38, 1e38) + 0.0
    return np.where(np.isnan(cells), np.nan, cells).astype("<f4")  # NaN has many spellings


def _single_spaced(text: str) -> str:
    """Exports trim cells and change line ends."""
    return " ".join(text.split())
