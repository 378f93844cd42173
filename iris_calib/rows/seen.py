"""Knowing rows that have been seen before, by hashes that outlast new ids and new columns.

To take a seen row for a fresh one flatters a figure, so here any match counts.

A row's name is a hash of its text or else of its `values`, and then four digits that tell apart
the rows of one hash. Lookalikes are rows that say too little for that, such as a few yes/no scores.
They are named by all that they say and counted, and are known only as a whole set.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from iris_calib._utils.hashing import SHORT, hashes
from iris_calib.rows.copies import FEWEST_DISTINCT, distinctive_numbers, distinctive_texts
from iris_calib.rows.identity import RowIdentity
from iris_calib.rows.keys import from_text, number_keys, output_keys, row_keys, shared_value_keys
from iris_calib.rows.matching import Matcher

NAME_LENGTH = 16


def name_rows(
    identity: RowIdentity, values: pd.DataFrame, labels: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """The names of the distinctive rows and those of the lookalikes, each by position."""
    parts, by_text = _parts(identity, values), distinctive_texts(identity.contents)
    distinctive = by_text | distinctive_numbers(values)
    names = parts["text"].where(by_text, parts["numbers"]) + parts["detail"]
    return names[distinctive], _name_lookalikes(identity, parts, labels.fillna(""), ~distinctive)


def name_groups(identity: RowIdentity, grouped_by: Collection[str]) -> set[str]:
    """The hashes of all that could tie another row to one of these rows' groups."""
    return set(hashes({key for keys in _group_keys(identity, grouped_by) for key in keys.dropna()}))


def hashed_keys(identity: RowIdentity, known: Collection[str] = ()) -> pd.Index:
    """A hash of each row's key. Where only that of an alias is `known`, it is the alias's."""
    keys = pd.Index(hashes(identity.keys))
    for alias in identity.aliases if known else ():
        former = pd.Index(hashes(alias.keys))
        keys = keys.where(keys.isin(known) | ~former.isin(known), former)
    return keys


@dataclass(frozen=True)
class SeenRows:
    """What a file keeps of some rows.

    Attributes:
        rows: An entry for each distinctive row: its name, and then whatever the file adds.
        lookalikes: The same for the other rows.
        groups: What `name_groups` gave.
        grouped_by: The texts whose repeats made those groups.
        format_1: Whether it is from the first release, which knew a row only by its key.
    """

    rows: frozenset[str]
    lookalikes: frozenset[str]
    groups: frozenset[str] = frozenset()
    grouped_by: tuple[str, ...] = ()
    format_1: bool = False

    def find(
        self, identity: RowIdentity, values: pd.DataFrame, labellings: Sequence[pd.Series]
    ) -> tuple[pd.Series, np.ndarray]:
        """Each row's entry or a blank, and whether any row of its group has been seen.

        The lookalikes may have been named by any of the `labellings`, and are among its labelled
        rows.
        """
        entries = pd.Series(index=range(len(values)), dtype="str")
        seen = np.zeros(len(values), bool)
        for reading in identity, *identity.aliases:
            found = self._entries(reading, values, labellings)
            known = found.notna().to_numpy(copy=True)
            if self.groups and len(rest := np.flatnonzero(~known)):
                known[rest] = self._in_groups(reading.take(rest))
            if reading is not identity:  # Rows that used to read alike could stand for each other.
                known = reading.groups.isin(reading.groups[known & ~seen]).to_numpy()
            entries, seen = entries.fillna(found), seen | known
        return entries, identity.groups.isin(identity.groups[seen]).to_numpy()

    def only(self, names: frozenset[str]) -> Self:
        """The rows and groups that have these names."""
        rows, lookalikes = (
            frozenset(entry for entry in entries if entry[:NAME_LENGTH] in names)
            for entries in (self.rows, self.lookalikes)
        )
        return replace(self, rows=rows, lookalikes=lookalikes, groups=self.groups & names)

    def possible_keys(self, identity: RowIdentity) -> Iterator[pd.Series]:
        """Each key under which the file may keep something about a row alone."""
        readings = [identity, *identity.aliases]
        # Another reading may number twins the other way round, so the file's own comes first.
        for reading in reversed(readings) if self.format_1 else readings:
            for keys in self._keys(reading):
                # Format 1 let copies fall in different folds, so it can't speak for any of them.
                yield keys.mask(reading.copies.array >= 0, "") if self.format_1 else keys

    def _keys(self, reading: RowIdentity) -> Iterator[pd.Series]:
        yield reading.keys
        if not reading.label_keys.equals(reading.keys):
            yield reading.label_keys
        if self.format_1 and "agent" in reading.table:  # The column may have been added since.
            yield row_keys(reading.as_read.drop(columns="agent"))

    def _in_groups(self, reading: RowIdentity) -> np.ndarray:
        keys = [*_group_keys(reading, self.grouped_by), *self._keys(reading)]
        codes, distinct = pd.concat(keys).fillna("").factorize()
        known = np.array([name in self.groups for name in hashes(distinct.tolist())])
        return known[codes].reshape(len(keys), -1).any(axis=0)

    def _entries(
        self, reading: RowIdentity, values: pd.DataFrame, labellings: Sequence[pd.Series]
    ) -> pd.Series:
        if not (self.rows or self.lookalikes):
            return pd.Series(index=range(len(values)), dtype="str")
        parts, stored = _parts(reading, values), pd.Series(sorted(self.rows), dtype="str")
        names = pd.DataFrame({"hash": stored.str[:SHORT], "detail": stored.str[SHORT:NAME_LENGTH]})
        matcher = Matcher(len(parts))
        for content in "text", "numbers":
            for columns in ["hash", "detail"], ["hash"]:
                matcher.look_up(parts.rename(columns={content: "hash"}), names[columns])
        entries = stored.reindex(matcher.found).reset_index(drop=True)

        alike = {entry[:NAME_LENGTH]: entry for entry in sorted(self.lookalikes)}
        unknown = matcher.found < 0
        named = [_name_lookalikes(reading, parts, each, unknown) for each in labellings if alike]
        found = [names.map(alike) for names in named if _are_same_set(set(alike), set(names))]
        return entries.fillna(max(found, key=pd.Series.count)) if found else entries


def _parts(identity: RowIdentity, values: pd.DataFrame) -> pd.DataFrame:
    numbers = number_keys(values).reset_index(drop=True)
    texts = identity.contents.where(from_text(identity.contents), "").reset_index(drop=True)
    return pd.DataFrame(
        {
            "text": texts.str[1 : 1 + SHORT],
            "numbers": numbers.str[:SHORT],
            "detail": numbers.str[SHORT:],
        }
    )


def _name_lookalikes(
    identity: RowIdentity, parts: pd.DataFrame, labels: pd.Series, among: np.ndarray
) -> pd.Series:
    """For the labelled ones `among` the rows: what each says, and how many before say the same."""
    parts = parts.assign(label=labels.array)[among].dropna()
    if parts.empty:  # pandas 3.0 can't add to an empty column of text.
        return parts["text"]
    said = (parts["text"] + parts["numbers"] + parts["label"]).tolist()
    names = pd.Series(hashes(said), parts.index, "str")
    names = names.iloc[identity.keys.iloc[parts.index].argsort()]
    return names + (names.groupby(names).cumcount() % 16**4).map("{:04x}".format).astype("str")


def _are_same_set(stored: set[str], here: set[str]) -> bool:
    """Whether two sets of lookalikes are more alike than chance would make them."""
    kinds, shared = len({name[:SHORT] for name in stored}), len(stored & here)
    if kinds < FEWEST_DISTINCT:
        return stored == here
    if kinds > 0.9 * len(stored):  # Few repeat each other, so few fresh ones would match either.
        return shared > max(min(len(stored), len(here)) * 0.9, FEWEST_DISTINCT)
    return shared == len(stored)


def _group_keys(identity: RowIdentity, grouped_by: Collection[str]) -> list[pd.Series]:
    texts = identity.table.filter(list(grouped_by))
    shared = [shared_value_keys(cells) for _, cells in texts.items()]
    outputs = output_keys(identity.table, identity.contents)
    return [identity.declared_groups, identity.groups, *shared, outputs]
