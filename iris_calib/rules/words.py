"""A batch's texts as arrays of word numbers, so that rules compare whole columns at once.

Arrow cuts the texts at spaces. Python then reads each distinct piece once, however often it occurs.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib.rules import english
from iris_calib.rules.batch import Batch, once
from iris_calib.rules.spelling import plain, respelled

# Marks among the words. Plain spelling has none of these characters.
END, ITEM, NEXT = "¶", "•", "¦"
_HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff{_HAN}"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_CHINESE_STOP_WORDS = re.compile("(什么|什麼|[的了是在和吗嗎呢吧我你您请請哪谁誰])")
_LETTER = rf"[^\x00-\x60\x7b-\xbf{_UNSPACED}]"
_TOKEN = re.compile(
    rf"""
    [{END}{ITEM}{NEXT}]
    | {english.COMPOUND_NUMBER}\b
    | (?:[a-z]\.){{2,}}+ | [a-z](?:\.[a-z])++\b     # u.s.a.
    | {_LETTER}++ (?:'(?:t|m|d|re|ve|ll)\b)?
    | \d++ (?:,\d\d\d(?!\d))*+ (?:\.\d++)*+ (?:(?:st|nd|rd|th|s)\b)?
    | [{_UNSPACED}]++
    """,
    re.VERBOSE,
)
_POSSESSIVE = re.compile(r"'(?<=\w')s\b")
_SHORTENED = "".join(rf"(?<!\b{word}\.)" for word in ("[a-zа-я]", *english.ABBREVIATIONS))
_FULL_STOP = re.compile(rf"""[.!?](?=(?:["')\]*_]|\[\^?\d{{1,3}}\^?\]){{0,9}}\s){_SHORTENED}""")
_LIST_MARKER = r"(?:^|\n)[ \t]*(?:[-*+]|\d\d?[.)])[ \t]+(\S)"


@dataclass(frozen=True)
class Words:
    """The words of some texts, in order. Words that match one another have the same `stem`."""

    texts: int
    vocabulary: "Vocabulary"
    text: np.ndarray
    word: np.ndarray
    # Numbered through all the texts.
    sentence: np.ndarray
    in_list: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Words":
        parts = (self.text, self.word, self.sentence, self.in_list)
        return Words(self.texts, self.vocabulary, *(part[chosen] for part in parts))

    @cached_property
    def stem(self) -> np.ndarray:
        return self.vocabulary.stem[self.word]

    @cached_property
    def terms(self) -> "Words":
        """Without the stop words."""
        return self[np.flatnonzero(~self.vocabulary.is_stop[self.word])]

    @cached_property
    def keys(self) -> np.ndarray:
        """One number for each word's text and stem."""
        return self.text * len(self.vocabulary.stems) + self.stem

    @cached_property
    def sorted_keys(self) -> np.ndarray:
        return np.sort(self.keys)

    @cached_property
    def distinct(self) -> "Words":
        """The first of each stem in each text."""
        order = np.argsort(self.keys, kind="stable")
        return self[np.sort(order[starts(self.keys[order])])]

    def within(self, other: "Words", rows: np.ndarray | None = None) -> np.ndarray:
        """Whether each word is in the other's text of the same row, or of the `rows` given."""
        keys = self.keys
        if rows is not None:
            keys = rows[self.text] * len(self.vocabulary.stems) + self.stem
        return among(keys, other.sorted_keys)

    def phrases(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A number for each run of `size` words, which differs between texts, and its text."""
        first = np.flatnonzero(self.text[size - 1 :] == self.text[: 1 - size])
        keys = self.keys[first]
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


class Vocabulary:
    """What is known of each distinct word, by its number."""

    def __init__(self, words: pa.Array) -> None:
        self.words = words
        listed = words.to_pylist()
        stems = pa.array(list(map(english.stem, listed)), pa.large_string()).dictionary_encode()
        self.stem, self.stems = stems.indices.to_numpy(), stems.dictionary
        self.is_number = _mask(pc.ascii_is_decimal(pc.utf8_slice_codeunits(self.stems, 0, 1)))
        self.is_stop = np.array([word in english.STOP_WORDS for word in listed], bool)
        # A word of a script without spaces makes about three pieces.
        self.size = np.ones(len(listed))
        for number in np.flatnonzero(~_mask(pc.string_is_ascii(words))):
            if _UNSPACED_RUN.match(listed[number]):
                self.size[number] = 1 / 3
                self.is_stop[number] = bool(_CHINESE_STOP_WORDS.match(listed[number]))

    def marking(self, words: list[str]) -> np.ndarray:
        return _mask(pc.is_in(self.words, pa.array(words, self.words.type)))


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


@once
def references(batch: Batch) -> tuple[pa.Array, np.ndarray]:
    """Every reference in plain spelling, and the row that each belongs to."""
    if "expected" not in batch.frame:
        return pa.array([], pa.large_string()), np.zeros(0, int)
    lists = pa.chunked_array(pa.array(batch.frame["expected"])).combine_chunks()
    texts = respelled(lists.flatten().cast(pa.large_string()))
    return texts, pc.list_parent_indices(lists).to_numpy()


def words(batch: Batch, column: str) -> Words:
    """A column's words. For `expected`, each reference is a text of its own."""
    return _all_words(batch)[column]


@once
def _all_words(batch: Batch) -> dict[str, Words]:
    columns = {name: plain(batch, name) for name in ("output", "input", "context")}
    columns["output"] = _with_line_marks(columns["output"])
    columns["expected"] = references(batch)[0]
    cut = pc.ascii_split_whitespace(pa.concat_arrays(list(columns.values())))
    pieces = cut.flatten().dictionary_encode()
    tokens = pa.array(_tokens(pieces.dictionary.to_pylist()), pa.large_string()).dictionary_encode()
    vocabulary = Vocabulary(tokens.dictionary)
    is_next, is_end, is_item = (vocabulary.marking([mark]) for mark in (NEXT, END, ITEM))

    codes = tokens.indices.to_numpy()
    bounds = np.flatnonzero(is_next[codes])
    by_piece = pa.LargeListArray.from_arrays(
        bounds - np.arange(len(bounds)), codes[~is_next[codes]]
    )
    by_place = by_piece.take(pieces.indices)
    stream, edges = by_place.values.to_numpy(), by_place.offsets.to_numpy()[cut.offsets.to_numpy()]

    found, first = {}, 0
    for name, texts in columns.items():
        own = edges[first : first + len(texts) + 1]
        word = stream[own[0] : own[-1]].astype(np.intp)
        text = np.repeat(np.arange(len(texts)), np.diff(own))
        is_mark = (is_end | is_item)[word]
        opens = is_mark | starts(text)
        sentence = np.cumsum(opens) - 1
        in_list = is_item[word[opens]][sentence]
        found[name] = Words(len(texts), vocabulary, text, word, sentence, in_list)[~is_mark]
        first += len(texts)
    return found


def _with_line_marks(texts: pa.Array) -> pa.Array:
    listed = pc.replace_substring_regex(texts, _LIST_MARKER, rf" {ITEM} \1")
    return pc.replace_substring_regex(listed, r"\n[ \t\r]*\n", f" {END} ")


def _tokens(pieces: list[str]) -> list[str]:
    """The words and sentence ends in the pieces, with NEXT before and after each piece."""
    joined = f" {NEXT} ".join(["", *pieces, ""])
    joined = _FULL_STOP.sub(END, _POSSESSIVE.sub("", joined))
    return _TOKEN.findall(_UNSPACED_RUN.sub(_cut_unspaced, joined))


def _cut_unspaced(run: re.Match[str]) -> str:
    """Pairs of neighbouring characters stand in for words. A Han character is also one itself."""
    cut: list[str] = []
    for part in _CHINESE_STOP_WORDS.split(run[0]):
        if len(part) < 2 or _CHINESE_STOP_WORDS.match(part):
            cut.append(part)
            continue
        for character, following in pairwise(part):
            cut += [character] * bool(_HAN_CHARACTER.match(character)) + [character + following]
        cut += _HAN_CHARACTER.findall(part[-1])
    return f" {' '.join(cut)} "
