"""A table's votes, and the label that they give each of its rows."""

from collections.abc import Callable
from functools import cached_property, partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from iris_calib._utils.hashing import hash_to_unit
from iris_calib.data.table import DISPUTED, FIRST_LABEL, ITEM, PREFERENCE
from iris_calib.data.votes import (
    NOBODY,
    TIE,
    UNDATED,
    is_numeric,
    rater_prefix,
    votes_in_columns,
)
from iris_calib.labels.pooling import (
    Pooled,
    Tally,
    as_records,
    is_standing,
    mean_by_item,
    plurality_by_item,
    pool,
)
from iris_calib.rows.identity import RowIdentity

MOST_RATERS = 6
Method = TypeVar("Method", bound=Callable[..., Any])


def _once_per_question(method: Method) -> Method:
    """Like `cached_property`, for a method that takes a question."""

    @wraps(method)
    def cached(self: Any, question: str) -> Any:
        if (key := (method.__name__, question)) not in self._results:
            self._results[key] = method(self, question)
        return self._results[key]

    return cast(Method, cached)


class Votes:
    """Every vote on some rows. They are pooled by item, which is a row together with its copies.

    `table` has a `Vote` in each row. By default it has those in the rows' own columns. Arrays
    have a place for each row, and are shared: don't change them.
    """

    def __init__(self, identity: RowIdentity, table: pd.DataFrame | None = None) -> None:
        self.identity, self._table = identity, table
        self._results: dict[tuple[str, str], Any] = {}

    def __len__(self) -> int:
        return len(self.identity.as_read)

    @cached_property
    def table(self) -> pd.DataFrame:
        return votes_in_columns(self.identity.table) if self._table is None else self._table

    @cached_property
    def by_question(self) -> dict[str, pd.DataFrame]:
        questions = self.table["question"]
        if len(names := questions.unique()) == 1:
            return {names[0]: self.table}
        return {name: self.table[questions == name] for name in names}

    @property
    def items(self) -> np.ndarray:
        """Each row's item, as a number below the number of rows."""
        return self.identity.items

    @_once_per_question
    def pooled(self, question: str) -> Pooled:
        """For each row, what the votes on its item come to."""
        if question not in self.by_question:
            nothing, never = np.full(len(self), np.nan), np.zeros(len(self), bool)
            return Pooled(nothing, nothing, never, never, never)
        coin = None if is_numeric(question) else partial(self._coin, question)
        return pool(self._records(question), len(self), coin, _tally(question)).at(self.items)

    @_once_per_question
    def labels(self, question: str) -> np.ndarray:
        """Each row's label or rating, and NaN for a row that has no vote itself."""
        plain = self.plain_labels(question)
        if self.is_plain(question):
            return plain
        pooled = np.isnan(plain) & self._voted_on(question)
        return np.where(pooled, self.item_labels(question), plain)

    def labelled(self, *questions: str) -> np.ndarray:
        """The rows that have a label for any of these questions."""
        rows = np.zeros(len(self), bool)
        for question in questions:
            rows |= ~np.isnan(self.labels(question))
        return rows

    def item_labels(self, question: str) -> np.ndarray:
        """The label of each row's item, which is the one that trains.

        A correction of the overall label trains at once. Others wait for a second person.
        """
        pooled = self.pooled(question)
        if question == "label":
            return pooled.label
        return np.where(pooled.corrected, pooled.blind_label, pooled.label)

    @_once_per_question
    def plain_labels(self, question: str) -> np.ndarray:
        """The labels that came in a plain column, which a row shows whatever its copies say.

        It is NaN for the rows of an item that has any other vote.
        """
        if question not in self.by_question:
            return np.full(len(self), np.nan)
        votes, plain = self.by_question[question], self._are_plain(question)
        rows, labels = votes["row"].to_numpy(), np.full(len(self), np.nan)
        labels[rows[plain]] = votes["value"].to_numpy()[plain]
        if plain.any() and not plain.all():
            labels[np.isin(self.items, self.items[rows[~plain]])] = np.nan
        return labels

    def is_plain(self, question: str) -> bool:
        """Whether all labels are plain ones. Then only an estimate needs to find the copies."""
        return question not in self.by_question or bool(self._are_plain(question).all())

    @_once_per_question
    def by_rater(self, question: str) -> dict[str, np.ndarray]:
        """Each rater's own blind vote on each row."""
        if self.is_plain(question):
            return {}
        votes, names = self._records(question), self.by_question[question]["rater"].unique()
        votes = votes[votes["named"] & votes["blind"] & ~votes["settles"]]
        votes, voted = votes[is_standing(votes)], self._voted_on(question)
        # The data's raters come in the order of their columns, and the label file's by name.
        raters = sorted(pd.unique(votes["rater"]), key=names.__getitem__)
        found = {}
        for rater in dict.fromkeys([*pd.unique(votes["rater"][~votes["logged"]]), *raters]):
            values = _tally(question)(votes[votes["rater"] == rater], len(self))[self.items]
            has_vote = voted if is_numeric(question) else voted & (values != TIE)
            found[names[rater]] = np.where(has_vote, values, np.nan)
        return found

    def standing(self, question: str) -> pd.DataFrame:
        """The votes on a question that no newer one has replaced."""
        votes = self.by_question[question]
        return votes if self.is_plain(question) else votes[is_standing(self._records(question))]

    def label_columns(self) -> dict[str, Any]:
        """The labels and each rater's own, for `runs.table`. Estimates don't read those columns."""
        columns = {}
        for question in self.by_question:
            columns[question] = as_cells(self.labels(question), question)
            for rater, values in self.by_rater(question).items():
                columns[rater_prefix(question) + rater] = as_cells(values, question)
        return columns

    def dispute_columns(self, frame: pd.DataFrame) -> dict[str, Any]:
        """Which overall labels wait to be settled, and the label for estimates if it differs."""
        if self.is_plain("label"):
            return {}
        # Copies that show plain labels show their tie by differing.
        pooled = self.pooled("label")
        labelled = self.labelled("label") & np.isnan(self.plain_labels("label"))
        differs = pooled.blind_label != pooled.label
        changed = labelled & (pooled.corrected | (pooled.tied & differs))
        columns = {}
        if changed.any() or FIRST_LABEL in frame:
            columns[FIRST_LABEL] = as_cells(np.where(changed, pooled.blind_label, np.nan))
        if pooled.disputed.any() or DISPUTED in frame:
            columns[DISPUTED] = pd.array(labelled & pooled.disputed, "boolean")
        return columns

    def take(self, rows: np.ndarray, *, merged: bool = False) -> "Votes":
        """The votes of some rows. If `merged`, each row has the labels of its whole item."""
        return _Subset(self, rows, merged)

    @_once_per_question
    def _records(self, question: str) -> np.ndarray:
        return as_records(self.by_question[question], self.items)

    @_once_per_question
    def _are_plain(self, question: str) -> np.ndarray:
        """Which votes are just a row's one label: nobody's, undated, and no settlement or tie."""
        votes = self.by_question[question]
        rows, values = votes["row"].to_numpy(), votes["value"].to_numpy()
        has_value = ~np.isnan(values) & ((values != TIE) | (is_numeric(question)))
        unsigned = (votes["rater"] == NOBODY).to_numpy() & (votes["time"].to_numpy() == UNDATED)
        return unsigned & has_value & ~votes["settles"].to_numpy() & (np.bincount(rows)[rows] == 1)

    def _voted_on(self, question: str) -> np.ndarray:
        """The rows that have a vote. Where each rater has a row, all an item's rows share them."""
        voted = np.bincount(self.by_question[question]["row"], minlength=len(self)) > 0
        frame = self.identity.as_read
        return voted | frame[ITEM].notna().to_numpy() if ITEM in frame else voted

    def _coin(self, question: str, items: np.ndarray) -> np.ndarray:
        """A fair coin for each item, which no layout, order or name of the votes can change."""
        rows = np.empty(len(self), int)
        rows[self.items] = np.arange(len(self))
        return hash_to_unit(self.identity.item_keys[rows[items]], f"tie:{question}") < 0.5


class VotesByRow(Votes):
    """Votes that are pooled without looking for copies, and whose ties are left as `TIE`.

    Copies are found with the help of these labels, and a roll-up has no use for copies.
    """

    @cached_property
    def items(self) -> np.ndarray:
        frame, own = self.identity.as_read, np.arange(len(self))
        if ITEM not in frame:
            return own
        codes = frame[ITEM].factorize()[0]
        return pd.factorize(np.where(codes < 0, -1 - own, codes))[0]

    @property
    def has_ties(self) -> bool:
        return any(self.pooled(question).tied.any() for question in self.by_question)

    def _coin(self, question: str, items: np.ndarray) -> np.ndarray:
        return np.full(len(items), TIE)


class _Subset(Votes):
    """Some rows keep the labels that they have among all of them."""

    def __init__(self, whole: Votes, rows: np.ndarray, merged: bool) -> None:
        super().__init__(whole.identity.take(rows))
        self._whole, self._rows, self._merged = whole, np.arange(len(whole))[rows], merged

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A vote on a row that was left behind moves to a copy of it, if one was taken."""
        items, votes = self._whole.items, self._whole.table
        by_item = np.full(len(items), -1)
        by_item[items[self._rows]] = np.arange(len(self))
        places = by_item[items]
        places[self._rows] = np.arange(len(self))
        return votes.assign(row=places[votes["row"]]).loc[lambda moved: moved["row"] >= 0]

    @_once_per_question
    def pooled(self, question: str) -> Pooled:
        return self._whole.pooled(question).at(self._rows)

    @_once_per_question
    def labels(self, question: str) -> np.ndarray:
        if self._merged:
            return self.item_labels(question)
        return self._whole.labels(question)[self._rows]

    def by_rater(self, question: str) -> dict[str, np.ndarray]:
        return {rater: own[self._rows] for rater, own in self._whole.by_rater(question).items()}


def busiest(votes: pd.DataFrame) -> list[str]:
    """The columns with the most votes. A crowd has too many raters to show two by two."""
    return list(votes.count().nlargest(MOST_RATERS).index)


def _tally(question: str) -> Tally:
    return plurality_by_item if question == PREFERENCE else mean_by_item


def as_cells(values: np.ndarray, question: str = "label") -> Any:
    """Grades and preferences as floats, and labels as nullable booleans."""
    if is_numeric(question):
        return values.copy()
    return pd.arrays.BooleanArray(values > TIE, np.isnan(values) | (values == TIE))
