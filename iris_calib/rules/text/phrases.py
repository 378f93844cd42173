"""Words as they are written, in any script: listing those of many texts, and finding a phrase."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_LETTER, _JOINER = r"\pL\pN\pM_", "'’-"
# Scripts without spaces: Thai, kana and Han. Each character is taken for a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_GAP = re.compile(f" (?=[{_UNSPACED}])|(?<=[{_UNSPACED}]) ")
# What stands between words and ends a phrase. After a comma, a capital letter means a name.
COMMA, STOP = ",", "."
_SPLITS = (
    (r"[!-~]*(?:@|://|(?:\d[-.]?){4})[!-~]*", f" {STOP} "),  # addresses and long numbers
    (f"[^,{_LETTER}{_JOINER}]+", f" {STOP} "),
    (f"[,{_UNSPACED}]", r" \0 "),
    (f"(?:^| )[{_JOINER}]+|[{_JOINER}]+(?: |$)", f" {STOP} "),
    ("’", "'"),
)


class Tokens(NamedTuple):
    """The words and breaks of all texts in a row: each one's place in `vocabulary`, and its row."""

    codes: np.ndarray
    rows: np.ndarray
    vocabulary: list[str]


def tokens_of(texts: pa.Array) -> Tokens:
    """Each text, and each line in it, ends in a `STOP`. Case is kept."""
    ended = pc.binary_join_element_wise(texts, *(pa.scalar(s, texts.type) for s in ("", "\n")))
    chunks = pc.utf8_split_whitespace(pc.replace_substring(ended, "\n", f" {STOP} "))
    # Patterns are slow, so they see each distinct run of characters once.
    distinct = chunks.flatten().dictionary_encode()
    pieces = distinct.dictionary
    for pattern, replacement in _SPLITS:
        pieces = pc.replace_substring_regex(pieces, pattern, replacement)
    pieces = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pieces))
    words = pieces.flatten().dictionary_encode()
    split = pa.ListArray.from_arrays(pieces.offsets, words.indices).take(distinct.indices)
    rows = np.asarray(chunks.value_parent_indices(), np.int32).repeat(split.value_lengths())
    codes, vocabulary = np.asarray(split.flatten()), words.dictionary.to_pylist()
    kept = np.array([word != "" for word in vocabulary])[codes]
    return Tokens(codes[kept], rows[kept], vocabulary)


def phrase_of(words: Sequence[str]) -> str:
    return _GAP.sub("", " ".join(words))


def pattern_of(phrase: str) -> str:
    """RE2 for the phrase as whole words, whatever its case, spacing and apostrophes."""
    words = (
        "".join("['’]" if c in "'’" else c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in word)
        for word in phrase.split()
    )
    outside = f"(?:[^{_LETTER}{_JOINER}]|[{_UNSPACED}])"
    before = "" if _IS_UNSPACED.match(phrase) else f"(?:^|{outside})[{_JOINER}]*"
    after = "" if _IS_UNSPACED.match(phrase[-1]) else f"[{_JOINER}]*(?:$|{outside})"
    return "(?i)" + before + r"[\s\pZ]+".join(words) + after
