"""Where words end, and which words count as the same."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import count, filterfalse, pairwise

import numpy as np
from Stemmer import Stemmer

from iris_calib.rules.text import english, korean
from iris_calib.rules.text.normalising import UNIT_SIGNS
from iris_calib.rules.text.sentences import END, ITEM, STOP

# A mark between pieces of text. Normalised text lacks this character.
NEXT = "¦"
_HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
# Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff{_HAN}"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}][{UNSPACED}]*")
_CHINESE_STOP_WORD = re.compile("(什么|什麼|[的了是在和吗嗎呢吧我你您请請哪谁誰])")
_THAI_CLAUSE = re.compile("[\u0e00-\u0eff]{12}")
_TOKEN = re.compile(
    rf"""[ ]?+\(?+(
    [{END}{ITEM}{NEXT}]
    | [a-z]++(?=[ ,)]) | \d++(?=[ )])                                # most words, for speed
    | {english.COMPOUND_NUMBER}\b
    | (?:[a-z]\.){{2,}}+ | [a-z](?:\.[a-z])++\b                      # u.s.a.
    | [a-z](?:\+\+|\#)(?!\w)                                         # c++
    | [^\x00-\x60\x7b-\xbf{ITEM}]++ (?:'(?:t|m|d|re|ve|ll)\b)?       # `\w` lacks Hindi's vowels
    | (?:(?<=[\s($])[-.])? \d++ (?:,\d\d\d(?!\d))*+ (?:\.\d++)*+ (?:(?:st|nd|rd|th|s)\b)?
    )[),]?""",
    re.VERBOSE,
)
_UNIT_SIGN = re.compile(f"[{UNIT_SIGNS}]")
_POSSESSIVE = re.compile(r"'(?<=\w')s\b")
# Normalised text took the accent off й, which the Russian stemmer looks for.
_SHORT_I = re.compile("(?<=[аеоуыя])и")
_STOP_WORDS = frozenset(english.STOP_WORDS) | korean.STOP_WORDS
_MONTHS = frozenset(Stemmer("english").stemWords(english.MONTHS))
_DAYS = frozenset(map(str, range(1, 32)))


def tokens(pieces: list[str]) -> list[str]:
    """The words and sentence ends in pieces of plain text, with NEXT around each piece."""
    joined = _UNSPACED_RUN.sub(_cut_unspaced, f" {NEXT} ".join(["", *pieces, ""]))
    joined = korean.WORD.sub(lambda word: f" {korean.without_particles(word[0])} ", joined)
    joined = _UNIT_SIGN.sub("$", joined)
    return _TOKEN.findall(STOP.sub(f" {END} ", _POSSESSIVE.sub("", joined)))


def _cut_unspaced(run: re.Match[str]) -> str:
    """Pairs of neighbouring characters stand in for words. A Han character is also one itself."""
    cut = []
    for part in _CHINESE_STOP_WORD.split(run[0]):
        if len(part) < 2 or _CHINESE_STOP_WORD.match(part):
            cut.append(part)
            continue
        for one, following in pairwise([*part, ""]):
            if one >= "\u3400":
                cut.append(one)
            if following:
                cut.append(one + following)
    # Thai has no full stop: it puts a space after a clause.
    if _THAI_CLAUSE.match(run[0]) and run.string[run.end()] == " ":
        cut.append(END)
    return f" {' '.join(cut)} "


def factorize(words: list[str]) -> tuple[np.ndarray, list[str]]:
    """A number for each word, and the distinct words in that order."""
    numbers = defaultdict[str, int](count().__next__)
    return np.fromiter(map(numbers.__getitem__, words), np.int32, len(words)), list(numbers)


class Vocabulary:
    """What is known of each distinct word, by its number, and of each stem, by its own."""

    def __init__(self, words: list[str]) -> None:
        self.words, self._numbers = words, dict(zip(words, range(len(words)), strict=True))
        self.is_stop = np.fromiter(map(_STOP_WORDS.__contains__, words), bool, len(words))
        self.size = np.ones(len(words))
        standard = list(map(english.standard, words))
        self.standard = np.array(standard, object)
        # A stemmer can't be shared between threads, and needs no cache for distinct words.
        stems = Stemmer("english", 0).stemWords(standard)
        if foreign := list(filterfalse(str.isascii, words)):
            self._read_foreign(foreign, stems)
        self.stem, self.stems = factorize(stems)

    def _read_foreign(self, words: list[str], stems: list[str]) -> None:
        russian, hindi = Stemmer("russian", 0), Stemmer("hindi", 0)
        for number in map(self._numbers.__getitem__, words):
            word = self.standard[number]
            if _UNSPACED_RUN.match(word):
                # A word of such a script makes about three pieces.
                self.size[number] = 1 / 3
                self.is_stop[number] = bool(_CHINESE_STOP_WORD.match(word))
            else:
                stems[number] = hindi.stemWord(russian.stemWord(_SHORT_I.sub("й", stems[number])))

    def marking(self, words: Iterable[str]) -> np.ndarray:
        marked = np.zeros(len(self.words), bool)
        for word in self._numbers.keys() & words:
            marked[self._numbers[word]] = True
        return marked

    @cached_property
    def is_number(self) -> np.ndarray:
        # A minus and the digits sort before the first character of every other word.
        stems = np.array(self.stems, object)
        return (stems >= "-") & (stems < ":")

    @cached_property
    def is_month(self) -> np.ndarray:
        return np.fromiter(map(_MONTHS.__contains__, self.stems), bool, len(self.stems))

    @cached_property
    def is_day(self) -> np.ndarray:
        return np.fromiter(map(_DAYS.__contains__, self.stems), bool, len(self.stems))

    @cached_property
    def prefix(self) -> np.ndarray:
        """A number for each stem's first four letters, shared by "Antarctic" and "Antarctica"."""
        stems = zip(self.stems, self.is_number.tolist(), strict=True)
        return factorize([stem if is_number else stem[:4] for stem, is_number in stems])[0]
