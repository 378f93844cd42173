"""Which row is which: its keys, its copies, its group, and what earlier releases called it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data import earlier
from iris_calib.data.table import LABEL_KEY
from iris_calib.rows.copies import contents_without_text, copy_numbers
from iris_calib.rows.grouping import Grouping, group_rows
from iris_calib.rows.keys import content_keys, from_text, group_keys, row_keys

# Each part's column in saved measurements, for the rows and for an alias, as released.
SAVED = {
    "keys": ("key", "keys"),
    "declared_groups": ("group", "_declared_groups"),
    "contents": ("content", "contents"),
    "copies": ("copy", "copies"),
    "groups": ("cluster", "groups"),
    "label_keys": ("label_key", "label_keys"),
}
ALIAS_PREFIX = "earlier/"


def without_earlier_cells(table: pd.DataFrame) -> pd.DataFrame:
    """A table that has been read, less what the readers kept for its rows' aliases."""
    return table.drop(columns=kept) if (kept := earlier.columns(table)) else table


class RowIdentity:
    """The identity of a table's rows. Each part is worked out on first use, from all the rows.

    `as_read` is the table as the readers left it, with the cells that earlier releases read
    differently. Here those cells become `aliases`, and `table` is the table without them.
    """

    def __init__(self, as_read: pd.DataFrame) -> None:
        self.as_read = as_read

    @cached_property
    def table(self) -> pd.DataFrame:
        return without_earlier_cells(self.as_read)

    @cached_property
    def keys(self) -> pd.Series:
        """A key per row that doesn't depend on the rows' order."""
        return row_keys(self.as_read)

    @cached_property
    def label_keys(self) -> pd.Series:
        """The keys that the label file uses. They differ from `keys` only between twins.

        Twins share an id and texts, and are numbered by their other cells, labels included. So
        the keys from before the label file's labels were added stand.
        """
        if LABEL_KEY in self.table and self.table[LABEL_KEY].notna().all():
            return self.table[LABEL_KEY]
        if earlier.SECOND not in earlier.releases(self.as_read):
            return self.keys
        # Where former twins now read differently, one mustn't take the key that the other had.
        former = self.aliases[0].label_keys
        return self.keys.mask(self.keys.isin(former), former)

    @cached_property
    def contents(self) -> pd.Series:
        """A key of what each row says, which outlasts new ids. Equal rows share it."""
        return content_keys(self.table)

    @cached_property
    def copies(self) -> pd.Series:
        """A number that a row shares with its copies, and -1 where it has none."""
        has_text = any(name in self.table for name in ("input", "context", "output"))
        contents = self.contents if has_text else contents_without_text(self.table)
        return copy_numbers(self.table, contents)

    @cached_property
    def items(self) -> np.ndarray:
        """A number from 0 that copies share, and that any other row has to itself."""
        copies = self.copies
        return pd.factorize(np.where(copies < 0, -1 - np.arange(len(copies)), copies))[0]

    @cached_property
    def item_keys(self) -> np.ndarray:
        """For each row a key of its item, the same whether it has one row or a row for each rater.

        That is its content if no other item has it, because raters' rows may have ids of their
        own. An item without texts goes by its id, if it has just one: its scores may change.
        """
        order = self.label_keys.argsort().to_numpy()
        first = order[np.unique(self.items[order], return_index=True)[1]]
        contents, has_id = self.contents.iloc[first], np.zeros(len(first), bool)
        if "id" in self.table:
            has_id = self.table["id"].groupby(self.items).nunique().to_numpy() == 1
        by_content = ~contents.duplicated(keep=False) & (from_text(contents) | ~has_id)
        return np.where(by_content, contents, self.label_keys.iloc[first])[self.items]

    @cached_property
    def declared_groups(self) -> pd.Series:
        """Each row's `group`, else its session, else its own key."""
        return group_keys(self.table, lambda: self.keys)

    @cached_property
    def grouping(self) -> Grouping:
        """The declared groups, joined where their rows repeat each other."""
        return group_rows(self.table, self.declared_groups, self.contents, self.copies)

    @property
    def groups(self) -> pd.Series:
        return self.grouping.keys

    @cached_property
    def group_codes(self) -> np.ndarray:
        return pd.factorize(self.groups)[0]

    @cached_property
    def aliases(self) -> "list[RowIdentity]":
        """The same rows as earlier releases read them, the latest first. For `rows/` alone."""
        return list(map(RowIdentity, earlier.readings(self.as_read)))

    def copy_sets(self) -> pd.Series:
        """The `copies` numbers of the rows that have any, by position, in the order of the keys."""
        rows = np.flatnonzero(self.copies.to_numpy() >= 0)
        rows = rows[self.keys.iloc[rows].argsort()] if len(rows) else rows
        return pd.Series(self.copies.to_numpy()[rows], rows)

    def take(self, rows: np.ndarray, *, distinct: bool = False) -> "RowIdentity":
        """The identity of some of the rows. If `distinct`, none of them counts as a copy."""
        return _SubsetIdentity(self, rows, distinct)

    def with_label_keys(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of these rows whose `label_keys` stay as they are, whatever labels it has."""
        releases = zip(earlier.releases(table), self.aliases, strict=False)
        keys = {release + LABEL_KEY: alias.label_keys for release, alias in releases}
        return table.assign(**keys, **{LABEL_KEY: self.label_keys})

    def with_earlier_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of these rows to start from again, so that its sessions get aliases too."""
        return table.assign(**self.as_read[earlier.columns(self.as_read)])

    def to_frame(self) -> pd.DataFrame:
        """The columns from which `SavedIdentity` knows the rows without their texts."""
        columns: dict[str, pd.Series] = {}
        for depth, reading in enumerate([self, *self.aliases]):
            names = _saved_names(depth)
            if reading.label_keys.equals(reading.keys):
                del names["label_keys"]
            columns |= {name: getattr(reading, part) for part, name in names.items()}
        return pd.DataFrame(columns)


class SavedIdentity(RowIdentity):
    """The identity of rows that were saved without their texts.

    `saved` has the columns of `to_frame`, and `grouped` says which columns did and didn't make
    groups. An alias has a `depth` of 1 or more.
    """

    def __init__(
        self, table: pd.DataFrame, saved: pd.DataFrame, grouped: tuple = (), depth: int = 0
    ) -> None:
        super().__init__(table)
        names = _saved_names(depth)
        self.keys, self.declared_groups = saved[names["keys"]], saved[names["declared_groups"]]
        # The first release saved only those two.
        self.grouping = Grouping(saved.get(names["groups"], self.declared_groups), *grouped)
        self.copies = saved.get(names["copies"], pd.Series(-1, saved.index))
        for part in "contents", "label_keys":
            if names[part] in saved:
                setattr(self, part, saved[names[part]])
        self.aliases = []
        if _saved_names(depth + 1)["keys"] in saved:
            alias = SavedIdentity(earlier.restored(table, earlier.FIRST), saved, (), depth + 1)
            self.aliases = [alias, *alias.aliases]


def _part_of_whole(name: str) -> Any:
    """A part of a `_SubsetIdentity` that is the whole table's, at its rows."""
    return cached_property(lambda self: getattr(self._whole, name).take(self._rows, axis=0))


class _SubsetIdentity(RowIdentity):
    """Some rows keep the identity that they have among all of them."""

    as_read = _part_of_whole("as_read")
    keys = _part_of_whole("keys")
    label_keys = _part_of_whole("label_keys")
    contents = _part_of_whole("contents")
    item_keys = _part_of_whole("item_keys")
    declared_groups = _part_of_whole("declared_groups")

    def __init__(self, whole: RowIdentity, rows: np.ndarray, distinct: bool) -> None:
        self._whole, self._distinct = whole, distinct
        self._rows = np.flatnonzero(rows) if rows.dtype == bool else rows

    @cached_property
    def copies(self) -> pd.Series:
        copies = self._whole.copies.iloc[self._rows]
        return pd.Series(-1, copies.index) if self._distinct else copies

    @cached_property
    def grouping(self) -> Grouping:
        return self._whole.grouping._replace(keys=self._whole.groups.iloc[self._rows])

    @cached_property
    def aliases(self) -> list[RowIdentity]:
        return [alias.take(self._rows) for alias in self._whole.aliases]


def _saved_names(depth: int) -> dict[str, str]:
    return {
        part: ALIAS_PREFIX * depth + of_alias if depth else own
        for part, (own, of_alias) in SAVED.items()
    }
