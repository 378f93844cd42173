"""Which rows are copies of each other, and which are only equal by chance."""

import numpy as np
import pandas as pd

from iris_calib.data.identity import from_text, score_columns
from iris_calib.data.table import ITEM

# With fewer different rows than this, any row is likely to be met again.
FEWEST_DISTINCT = 15
# A scale with no more steps than this, such as 0 to 10 in halves, tells no row from another.
COARSE_STEPS = 21
# Shares of short texts, such as 22/81, have many digits and still recur.
DENOMINATORS = np.arange(1, 301)


def copy_numbers(frame: pd.DataFrame, contents: pd.Series) -> pd.Series:
    """A number that a row shares with its copies, and -1 where it has none.

    Copies say the same in all but their ids and labels. Rows that say too little to be told
    apart, such as a few yes/no scores, are copies only if their ids are equal too. The rows that
    several raters gave one item count as copies as well.
    """
    sets = np.arange(len(frame)) if contents.is_unique else _equal_rows(frame, contents)
    if ITEM in frame:
        sets = merge_linked(sets, frame[ITEM].factorize()[0])
    return pd.Series(np.where(np.bincount(sets)[sets] > 1, sets, -1), frame.index)


def _equal_rows(frame: pd.DataFrame, contents: pd.Series) -> np.ndarray:
    numbers = frame[score_columns(frame)].astype("float32")
    settings = frame.filter(["context", "agent", "time", "session", "trace", "span", "group"])
    equal = number_rows(pd.concat([contents, numbers, settings], axis=1))
    counts = np.bincount(equal)
    # A file that was pasted several times holds every row so often.
    pasted = len(counts) >= FEWEST_DISTINCT and np.gcd.reduce(counts) > 1
    if not pasted and counts.max() > 1:
        own = np.arange(len(frame))
        if "id" in frame:
            own = np.where(frame["id"].isna(), -1 - own, frame["id"].factorize()[0])
        known = telling_texts(contents) | telling_numbers(numbers)
        equal = number_rows(pd.DataFrame({"equal": equal, "id": np.where(known, 0, own)}))
    return equal


def telling_texts(contents: pd.Series) -> np.ndarray:
    """The rows whose text another row is unlikely to have by chance."""
    texts = from_text(contents)
    return texts & (contents[texts].nunique() >= FEWEST_DISTINCT)


def telling_numbers(numbers: pd.DataFrame) -> np.ndarray:
    """The rows whose numbers another row is unlikely to have by chance."""
    chance, precise = np.ones(len(numbers)), np.zeros(len(numbers), bool)
    for _, column in numbers.items():
        codes, values = column.astype("float32").factorize()
        if len(values) <= COARSE_STEPS:
            continue
        # Values pile up at a scale's ends, and in several columns at once.
        inner = (values > values.min()) & (values < values.max())
        shares = np.bincount(codes[codes >= 0]) / len(codes)
        chance *= np.append(np.where(inner, shares, 1), 1)[codes]
        undecided = np.unique(codes[(codes >= 0) & ~precise])
        precise |= np.isin(codes, undecided[_is_precise(values.to_numpy(float)[undecided])])
    return precise | (chance * len(numbers) < 0.01)


def merge_linked(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Group numbers from 0, once groups whose rows share a link are one. -1 links nothing."""
    linked = links >= 0
    if not linked.any() or np.bincount(links[linked]).max() == 1:
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = groups.max() + 1
    edges = np.ones(linked.sum()), (groups[linked], count + links[linked])
    graph = coo_array(edges, shape=(count + links.max() + 1,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][groups])[0]


def _is_precise(values: np.ndarray) -> np.ndarray:
    """Whether each has more than three decimals, and is no simple fraction."""
    precise = np.isfinite(values)
    values = np.where(precise, values, 0)
    for denominator in (*DENOMINATORS, 1000):
        scaled = values * denominator
        precise &= np.abs(scaled - scaled.round()) > 2e-7 * np.abs(scaled)
    return precise


def number_rows(cells: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
