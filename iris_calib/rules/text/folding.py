"""Text as a reader sees it, so that no disguise hides a finding, and the way back to positions."""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib.rules.batch import Batch, once, text
from iris_calib.rules.kind import Finding
from iris_calib.rules.text.matching import holding

# Python skips ahead much faster to a pattern that opens with a single character.
_ODD = re.compile(r"[^\t\n\r -~][^\t\n\r -~]*")
# Blank fillers and variation selectors, and the marks that sit on Latin, Greek and Cyrillic.
_DROPPED = re.compile(
    "[\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u20d0-\u20ff\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
# Tag characters spell ASCII that only a machine sees. A flag emoji has at most seven.
_SPELT_IN_TAGS = re.compile("[\U000e0020-\U000e007e][\U000e0020-\U000e007e]{7,}")
_JSON = re.compile(r'\s*(?:\[\s*)?[{\[]\s*"')
_JSON_ESCAPE = re.compile(r'\\[nrt"\\]')
_UNESCAPED = {r"\n": " \n", r"\r": "  ", r"\t": "  ", r"\"": ' "', r"\\": r"\\"}
# A footnote mark, a fraction or a trade mark is no part of what it stands beside.
_ASIDES = ("<super>", "<fraction>")
_LATIN = dict(zip("аеорсухіјѕкмтнвοαιρκ", "aeopcyxijskmthboaipk", strict=True))
_LOOK_ALIKES = (
    _LATIN
    | {odd.upper(): plain.upper() for odd, plain in _LATIN.items()}
    | dict.fromkeys("‘’‚‛ʼ′", "'")
    | dict.fromkeys("“”„‟«»「」『』", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("\x85\u2028\u2029", "\n")
    | {"\u2800": " ", "ı": "i", "ß": "ss", "。": "."}
)


@cache
def _plain(character: str) -> str:
    if character in _LOOK_ALIKES or character in "\t\n\r":
        return _LOOK_ALIKES.get(character, character)
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    if category in ("Cc", "Cf", "Cs") or _DROPPED.match(character):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if unicodedata.decomposition(character).startswith(_ASIDES):
        return character
    parts = unicodedata.normalize("NFKD", character)
    if parts == character:
        return character
    return unicodedata.normalize("NFC", "".join(map(_plain, parts)))


def fold(original: str) -> str:
    """Plain forms of letters, digits, quotes and spaces, without accents or invisible characters.

    Case is kept. Look-alike Cyrillic and Greek letters become Latin, so whatever is compared
    with folded text must be folded too.
    """
    return _ODD.sub(lambda run: "".join(map(_plain, run[0])), _revealed(original))


def _revealed(original: str) -> str:
    """The same number of characters, with JSON's escapes and tag characters made readable."""
    if _JSON.match(original):
        original = _JSON_ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], original)
    return _SPELT_IN_TAGS.sub(lambda run: "".join(chr(ord(c) & 127) for c in run[0]), original)


def placed(findings: list[Finding], original: str) -> list[Finding]:
    """Move findings from their places in the folded text to those in the original."""
    if not findings or not _ODD.search(original):
        return findings
    lengths = np.ones(len(original), int)
    for run in _ODD.finditer(_revealed(original)):
        lengths[run.start() : run.end()] = [len(_plain(character)) for character in run[0]]
    source = np.repeat(np.arange(len(lengths)), lengths)

    def end(last: int) -> int:
        """Past the accents that were dropped from the last character."""
        position = int(source[last]) + 1
        while position < len(original) and unicodedata.combining(original[position]):
            position += 1
        return position

    return [Finding(int(source[a]), end(b - 1), what) for a, b, what in findings]


@once
def folded(batch: Batch, column: str) -> pa.Array:
    """A column of folded text. Only the rows that aren't plain already pass through Python."""
    texts = text(batch, column)
    odd = holding(texts, r'[^\t\n\r -~]|\\[nrt"]')
    if not odd.any():
        return texts
    plain = pa.array(map(fold, texts.filter(odd).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, odd, plain)
