"""The one matcher, which finds rows again for labels, for tuned scorecards and between runs.

A caller describes both sides as tables of keys, and tries one set of columns after another, the
surest first. Each table's index holds positions, and its order decides between equal rows.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

# The fewest rows whose scores can show that ids have changed.
FEWEST_MOVED = 5


class Matcher:
    """Finds a row for each of `count` things that are sought. What is found stays found.

    Every attempt compares the columns of `rows`. `found` has each one's row, or -1. `taken` are
    the rows that are spoken for from the start.
    """

    def __init__(self, count: int, taken: Iterable[int] = ()) -> None:
        self.found = np.full(count, -1)
        self._taken = np.fromiter(taken, int)

    def free(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that nothing has been matched with."""
        return rows[~rows.index.isin(np.append(self._taken, self.found))]

    def pair(self, sought: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Match one to one, with the rows that are still free. Returns the rows that it took."""
        free = self.free(rows)
        return free.iloc[self._deal(sought, free, reuse=False)]

    def share(self, sought: pd.DataFrame, rows: pd.DataFrame) -> None:
        """Match with any rows, taken or not. Equal rows take turns."""
        self._deal(sought, rows, reuse=True)

    def look_up(self, sought: pd.DataFrame, rows: pd.DataFrame) -> None:
        """Match with any rows, taken or not. Of equal rows, the last takes all."""
        if len(rows) and len(sought := sought[self.found[sought.index] < 0]):
            wanted, offered = _kinds(sought, rows)
            last = np.full(len(sought) + len(rows), -1)
            np.maximum.at(last, offered, np.arange(len(rows)))
            self.found[sought.index] = np.append(rows.index, -1)[last[wanted]]

    def _deal(self, sought: pd.DataFrame, rows: pd.DataFrame, reuse: bool) -> np.ndarray:
        """Give the first of some equal rows to the first that seeks one, and so on."""
        sought = sought[self.found[sought.index] < 0]
        if sought.empty or rows.empty:
            return np.zeros(0, int)
        wanted, offered = _kinds(sought, rows)
        counts = np.bincount(offered, minlength=wanted.max() + 1)
        turn = pd.Series(wanted).groupby(wanted).cumcount().to_numpy()
        if reuse:
            turn = turn % counts[wanted].clip(1)
        served = turn < counts[wanted]
        starts = counts.cumsum() - counts
        places = np.argsort(offered, kind="stable")[(starts[wanted] + turn)[served]]
        self.found[sought.index[served]] = rows.index[places]
        return places


def is_among(sought: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Which of the sought agree with some row, in the columns of `rows`."""
    return np.isin(*_kinds(sought, rows))


def are_renumbered(
    sought: pd.DataFrame, rows: pd.DataFrame, total: int, *, scores: bool = False
) -> bool:
    """Whether the rows have new ids, so that an id is no longer evidence of anything.

    `rows` has an `id`, and its other columns are the content. `sought` may leave out any of the
    `total` that are known to be unchanged. With `scores`, the content is numbers and not text.
    """
    contents = rows.drop(columns="id")
    under_other_id = ~is_among(sought, rows)
    if not scores:
        return (under_other_id & is_among(sought, contents)).sum() > total / 2
    # New scores under the old ids match some row's by chance, but then about as many match none.
    moved = (under_other_id & is_among(sought, contents.drop_duplicates(keep=False))).sum()
    lost = (~is_among(sought, contents)).sum()
    return moved >= max(FEWEST_MOVED, total / 4) + 6 * lost


def number_kinds(keys: pd.DataFrame) -> np.ndarray:
    """A number from 0 that rows share if they agree in every column."""
    return _numbered(cells for _, cells in keys.items())


def _numbered(columns: Iterable[pd.Series]) -> np.ndarray:
    kinds = np.zeros(1, int)
    for cells in columns:
        codes, distinct = pd.factorize(cells.array, use_na_sentinel=False)
        kinds = pd.factorize(kinds * len(distinct) + codes)[0]
    return kinds


def _kinds(sought: pd.DataFrame, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    kinds = _numbered(pd.concat([sought[name], rows[name]], ignore_index=True) for name in rows)
    return kinds[: len(sought)], kinds[len(sought) :]
