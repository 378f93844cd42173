"""A batch's texts as arrays of word numbers, so that rules compare whole columns at once.

Arrow cuts the texts at spaces. Python then reads each distinct piece once, however often it occurs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib._utils.display import listed
from iris_calib.rules.batch import Batch, once
from iris_calib.rules.text.matching import replaced
from iris_calib.rules.text.spelling import plain, respelled
from iris_calib.rules.text.vocabulary import END, ITEM, NEXT, Vocabulary, numbered, tokens

_LIST_ITEM = r"\n[ \t]*(?:[-*+]|\d\d?[.)])[ \t]+(\S)"
# Only where another follows: "1. That is all" may well be an answer.
_FIRST_LIST_ITEM = rf"^[ \t]*1[.)][ \t]([^{ITEM}]*{ITEM})"


@dataclass(frozen=True)
class Words:
    """The words of some texts, in order. Words that match one another have the same `stem`."""

    texts: int
    vocabulary: Vocabulary
    text: np.ndarray
    word: np.ndarray
    # Numbered through all the texts.
    sentence: np.ndarray
    in_list: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Words":
        places = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        parts = self.text[places], self.word[places], self.sentence[places], self.in_list[places]
        return Words(self.texts, self.vocabulary, *parts)

    @cached_property
    def stem(self) -> np.ndarray:
        return self.vocabulary.stem[self.word]

    @cached_property
    def terms(self) -> "Words":
        """Without the stop words."""
        return self[~self.vocabulary.is_stop[self.word]]

    def _keys(self, codes: np.ndarray) -> np.ndarray:
        """One number for each word's text and code, in the narrow type that sorts quicker."""
        keys = self.text * len(self.vocabulary.stems) + codes
        return keys.astype(np.int32) if self.texts * len(self.vocabulary.stems) < 2**31 else keys

    @cached_property
    def keys(self) -> np.ndarray:
        return self._keys(self.stem)

    @cached_property
    def sorted_keys(self) -> np.ndarray:
        return np.sort(self.keys)

    @cached_property
    def previous(self) -> np.ndarray:
        """Where the same text last used each word's stem, or -1."""
        order = self.keys.argsort(kind="stable")
        again = (~starts(self.keys[order])).nonzero()[0]
        places = np.full(len(order), -1)
        places[order[again]] = order[again - 1]
        return places

    @cached_property
    def distinct(self) -> "Words":
        return self[self.previous < 0]

    def within(self, other: "Words", *, loosely: bool = False) -> np.ndarray:
        """Whether each word is in the other's text, or `loosely` one that begins like it."""
        if not loosely:
            return among(self.keys, other.sorted_keys)
        own, others = (one._keys(self.vocabulary.opening[one.stem]) for one in (self, other))
        return among(own, np.sort(others))

    def by_row(self, rows: np.ndarray, count: int) -> "Words":
        """The same words, with each text joined to the others of its row."""
        return Words(
            count, self.vocabulary, rows[self.text], self.word, self.sentence, self.in_list
        )

    @cached_property
    def numbers(self) -> "Words":
        return self[self.vocabulary.is_number[self.stem]]

    def spelt(self) -> list[str]:
        return [self.vocabulary.words[number] for number in self.word.tolist()]

    def run_together(self) -> np.ndarray:
        """Each text as one string of its words in their standard form, without spaces."""
        if self.texts == 1:
            return np.array(["".join(self.vocabulary.standard[self.word])], object)
        edges = np.append(0, np.cumsum(self.count()))
        standard = pa.array(self.vocabulary.standard, pa.large_string())
        lists = pa.LargeListArray.from_arrays(edges, standard.take(self.word))
        return pc.binary_join(lists, pa.scalar("", pa.large_string())).to_numpy(False)

    def phrases(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A number for each run of `size` words, which differs between texts, and its text."""
        first = np.flatnonzero(self.text[size - 1 :] == self.text[: 1 - size])
        keys = self.keys[first].astype(np.int64)
        for step in range(1, size):
            keys = keys * len(self.vocabulary.stems) + self.stem[first + step]
        return keys, self.text[first]

    def count(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.text, weights, self.texts)

    def share(self, chosen: np.ndarray) -> np.ndarray:
        """For each text, the share of its words that are chosen. NaN where it has none."""
        return ratio(self.count(chosen), self.count())

    @cached_property
    def length(self) -> np.ndarray:
        return self.count(self.vocabulary.size[self.word])


def starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    first = np.empty(len(values), bool)
    first[:1], first[1:] = True, values[1:] != values[:-1]
    return first


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def naming(lead: str, chosen: Words) -> dict[int, str]:
    """A note that lists the words. Messages are made for one row at a time, so others get none."""
    if chosen.texts != 1 or not len(chosen.word):
        return {}
    first: dict[int, str] = {}
    for stem, word in zip(chosen.stem.tolist(), chosen.spelt(), strict=True):
        first.setdefault(stem, word)
    return {0: f"{lead}: {listed(list(first.values()), 8)}."}


@once
def references(batch: Batch) -> tuple[pa.Array, np.ndarray]:
    """Every reference in plain spelling, and the row that each belongs to."""
    if "expected" not in batch:
        return pa.array([], pa.large_string()), np.zeros(0, int)
    lists = batch.cells("expected")
    texts = respelled(lists.flatten().cast(pa.large_string()))
    return texts, pc.list_parent_indices(lists).to_numpy()


def words(batch: Batch, column: str) -> Words:
    """A column's words. For `expected`, each reference is a text of its own."""
    return _all_words(batch)[column]


@once
def echoed(batch: Batch) -> np.ndarray:
    """Whether each of the output's terms is in the input."""
    return words(batch, "output").terms.within(words(batch, "input"))


@once
def _all_words(batch: Batch) -> dict[str, Words]:
    columns = {name: plain(batch, name) for name in ("output", "input", "context")}
    columns["output"] = _with_line_marks(columns["output"])
    columns["expected"] = references(batch)[0]
    cut = pc.ascii_split_whitespace(pa.concat_arrays(list(columns.values())))
    pieces = cut.flatten().dictionary_encode()
    codes, distinct = numbered(tokens(pieces.dictionary.to_pylist()))
    vocabulary = Vocabulary(distinct)
    is_next, is_end, is_item = (vocabulary.marking([mark]) for mark in (NEXT, END, ITEM))

    bounds = np.flatnonzero(is_next[codes])
    by_piece = pa.LargeListArray.from_arrays(
        bounds - np.arange(len(bounds)), codes[~is_next[codes]]
    )
    by_place = by_piece.take(pieces.indices)
    stream, edges = by_place.values.to_numpy(), by_place.offsets.to_numpy()[cut.offsets.to_numpy()]

    found, first, marks = {}, 0, is_end | is_item
    for name, texts in columns.items():
        own = edges[first : first + len(texts) + 1]
        word = stream[own[0] : own[-1]].astype(np.intp)
        text = np.arange(len(texts)).repeat(own[1:] - own[:-1])
        is_mark = marks[word]
        opens = is_mark | starts(text)
        sentence = opens.cumsum(dtype=np.int32) - 1
        in_list = is_item[word[opens]][sentence]
        found[name] = Words(len(texts), vocabulary, text, word, sentence, in_list)[~is_mark]
        first += len(texts)
    return found


def _with_line_marks(texts: pa.Array) -> pa.Array:
    marked = replaced(texts, _LIST_ITEM, rf" {ITEM} \1")
    marked = replaced(marked, _FIRST_LIST_ITEM, r"\1")
    return replaced(marked, r"\n[ \t\r]*\n", f" {END} ")
