"""Normalised text, for comparing words: no accents, nothing invisible, ASCII punctuation.

Only Latin letters keep their capitals, which tell "40M" from "40m" and where a sentence starts.
Unlike `folding`, which undoes disguises, this leaves each word in its own alphabet.
"""

import re
import unicodedata
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib.rules.batch import Batch, per_batch, text
from iris_calib.rules.text.matching import FEW_TEXTS, contains, mapped_where
from iris_calib.rules.text.units import opening_unit

# Accents, Hebrew and Arabic vowel points, fillers and variation selectors. The marks of Indic
# scripts and Thai are parts of letters, and stay.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u0652\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u20e3\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# These stay, since "€5" isn't "$5".
UNIT_SIGNS = "€£¥₹₩₽¢°"
_REPLACEMENTS = {
    **dict.fromkeys("‘’ʼ´", "'"),
    **dict.fromkeys("“”«»「」", '"'),
    **dict.fromkeys("。।॥۔։።", ". "),
    **dict.fromkeys("\x85\u2028\u2029", "\n"),
    **dict.fromkeys("•◦▪‣", "* "),
    **dict.fromkeys("™℠", "|"),
    **{sign: sign for sign in UNIT_SIGNS},
    **dict.fromkeys("×·⋅", "*"),
    "【": "[",
    "】": "]",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ı": "i",
    "æ": "ae",
    "œ": "oe",
    "⁄": "/",
    "−": "-",
    "؟": "?",
}
# Python skips ahead several times faster to a pattern that opens with a single character.
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
# 10³ isn't 103.
_RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")

_COMMA_AMOUNT = re.compile(
    r"\d\.\d{3},\d\d?\b|(?:^|€\s?)\d+,\d\d(?![^\s.])"
    r"|(?<![\w,.])(?:0,\d+|\d+,\d\d?)\s?(?!in )(?P<unit>[^\s\d]{1,20})"
)
_POINT_AMOUNT = re.compile(r"(?<![\d.])\d+\.\d\d?(?!\.?\d)|\d,\d{3}[.,]\d")
# Money has no three decimals, so 1,500 euros stay that many.
_AMBIGUOUS_NUMBER = re.compile(
    r"(?<![\d.,])(?!(?<=[$€£])\d{1,3},)"
    r"[1-9]\d{0,2}(?:(?:\.\d{3}){1,5}|,\d{3}(?! ?(?i:€|eur|dollar|usd)))(?![.,]?\d)"
)
_SWAPPED = str.maketrans(".,", ",.")


@cache
def normalised_character(character: str) -> str:
    """Other symbols that ASCII lacks become "|", which is visible but no part of a word."""
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if character.isascii():
        return character
    parts = _IGNORED.sub("", unicodedata.normalize("NFKD", character).casefold())
    if parts != character:
        spelt = "".join(map(normalised_character, parts))
        if "⁄" in parts:  # 2½ isn't 21/2
            return f" {spelt}"
        return spelt.upper() if character.isupper() and spelt.isascii() else spelt
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Pd":
        return "-"
    if category in ("Cf", "Cc"):
        return ""
    return character if category[0] in "LMN" else " " if category[0] == "Z" else "|"


def _normalised_run(match: re.Match[str]) -> str:
    parts = "".join(map(normalised_character, _RAISED.sub(lambda power: f"^{power[0]}", match[0])))
    # Korean syllables and voiced kana were taken apart with the accented letters.
    return unicodedata.normalize("NFC", parts)


def normalise(texts: pa.Array) -> pa.Array:
    change = partial(_NOT_ASCII.sub, _normalised_run)
    if len(texts) < FEW_TEXTS:
        return pa.array(list(map(change, texts.to_pylist())), pa.large_string(), from_pandas=False)
    texts = texts.cast(pa.large_string())
    return mapped_where(texts, ~pc.string_is_ascii(texts).to_numpy(False), change)


def _uses_decimal_comma(written: str) -> bool:
    """Only an amount is evidence, since "pages 12,14" and a line of CSV are lists."""
    units = (amount["unit"] for amount in _COMMA_AMOUNT.finditer(written))
    has_comma = any(not unit or opening_unit(unit) for unit in units)
    return has_comma and not _POINT_AMOUNT.search(written)


@per_batch
def _has_decimal_comma(batch: Batch) -> np.ndarray:
    found = np.zeros(len(batch), bool)
    for texts in (text(batch, column) for column in ("context", "expected") if column in batch):
        for row in contains(texts, r"\b0,\d|\d,\d\d?(?:\D|$)").nonzero()[0].tolist():
            found[row] |= _uses_decimal_comma(texts[row].as_py())
    return found


def with_decimal_points(batch: Batch, texts: pa.Array, rows: np.ndarray | None = None) -> pa.Array:
    """Swap the marks in 1.500 and 1,500 where the row's context or reference writes "2,5 kg".

    `rows` gives each text's row, if the texts aren't one to a row.
    """
    chosen = _has_decimal_comma(batch) if rows is None else _has_decimal_comma(batch)[rows]
    swap = partial(_AMBIGUOUS_NUMBER.sub, lambda number: number[0].translate(_SWAPPED))
    return mapped_where(texts, chosen, swap)


@per_batch
def normalised(batch: Batch, column: str) -> pa.Array:
    texts = text(batch, column)
    return with_decimal_points(batch, normalise(texts)) if column in batch else texts
