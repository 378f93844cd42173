"""One parser for each kind of cell that holds a number or a verdict."""

import math
import re
import reprlib
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.data.options import Reading
from iris_calib.data.parsing.floats import as_doubles, restored, widened

MISSING = {"", "-", "--", "–", "—", "n/a", "n.a.", "na", "#n/a", "<na>", "nan", "none", "null"}
# A formula's failure, as a spreadsheet writes it into a CSV file. In a workbook it is a blank.
FORMULA_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#error!"}
NO_VALUE = MISSING | FORMULA_ERRORS
# `true_is_bad` reverses these, but not the judgements. Spreadsheets translate TRUE and FALSE.
TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"], True),
    **dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"], False),
}
JUDGEMENTS = {
    **dict.fromkeys(["pass", "passed", "good", "ok", "correct", "acceptable"], True),
    **dict.fromkeys(["accept", "accepted", "approved", "👍", "✅", "✓", "✔"], True),
    **dict.fromkeys(["fail", "failed", "bad", "incorrect", "wrong", "unacceptable"], False),
    **dict.fromkeys(["reject", "rejected", "not acceptable", "👎", "❌", "✗", "✘"], False),
}
WORDS = TRUTHS | JUDGEMENTS

# Full-width letters and digits, the minus sign, and the mark that makes a tick an emoji.
_TO_ASCII = {code + 0xFEE0: code for code in range(33, 127)} | {0x2212: 45, 0xFE0F: None}
_SPELLINGS = {
    point: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group}' ’]\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)"
        r"(e[-+]?\d{1,3})?"
    )
    for point, group in (".,", ",.")
}
_FRACTION = re.compile(r"(\d+(?:[.,]\d+)?) ?(?:/|⁄|out of|of) ?([1-9]\d*)(?:[.,]0)?")


class UnclearCell(InputError):
    """A cell that a reading option would settle. A caller without options gives other `advice`."""

    def __init__(self, fault: str, advice: str) -> None:
        self.fault, self.advice = fault, advice

    def __str__(self) -> str:
        return f"{self.fault} {self.advice}"


def blank(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def word(value: object) -> str:
    """A cell in lower case and plain characters, ready to compare with known words."""
    return "" if blank(value) else " ".join(str(value).translate(_TO_ASCII).casefold().split())


def normalised_names(names: pd.Series, *, numbered: bool) -> pd.Series:
    """Normalise names: compose their accents and, if `numbered`, write 7.0 as 7.

    macOS stores accents as separate characters, and pandas writes 7.0 where a column has blanks.
    """
    accents = "" if is_ascii(names) else r"|[\pM\x{1100}-\x{11FF}]"
    if not (rows := matches(names, rf"^\d+\.0${accents}")).any():
        return names
    odd = names[rows].str.normalize("NFC")
    if numbered:
        odd = odd.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return names.mask(names.index.isin(odd.index), odd)


def matches(column: pd.Series, pattern: str) -> np.ndarray:
    """Which texts match the pattern. This uses Arrow, as pandas may fall back to a slow loop."""
    return np.asarray(pc.match_substring_regex(pa.array(column), pattern).fill_null(False))


def is_ascii(column: pd.Series) -> bool:
    """Then a pattern can do without Unicode's classes, which are slow to compile."""
    return pc.all(pc.string_is_ascii(pa.array(column)), min_count=0).as_py()


def each(column: pd.Series, where: str, parse: Callable[[Any], Any], dtype: Any) -> pd.Series:
    """Parse each cell that isn't missing. A ValueError from `parse` says what is wrong with it."""
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype):
        codes, values = np.where(column.isna(), -1, np.arange(len(column))), column.tolist()
        values = [None if code < 0 else value for code, value in zip(codes, values, strict=True)]
    else:
        codes, distinct = column.factorize()
        values = distinct.tolist()
    parsed: list[Any] = []
    try:
        for value in values:
            parsed.append(None if value is None else parse(value))
    except ValueError as error:
        row = column.index[np.argmax(codes == len(parsed))] + 1
        shown = reprlib.repr(values[len(parsed)])
        cell = f"{where}, column {column.name!r}, data row {row}: {shown}"
        if isinstance(error, UnclearCell):
            raise UnclearCell(f"{cell} {error.fault}", error.advice) from None
        raise InputError(f"{cell} {error}") from None
    cells = pd.array([*parsed, None], dtype=dtype).take(codes)
    return pd.Series(cells, column.index, name=column.name)


def readings(text: str) -> dict[str, float]:
    """The number that a text spells, by each decimal mark ("." or ",") that can read it."""
    text = word(text)
    digits = re.sub(r"^([-+]?)(?:us\$|\$|usd) ?| ?(?:\$|usd|%)$", r"\1", text)
    scale = Decimal(100 if text.endswith("%") else 1)
    return {
        point: float(Decimal(re.sub(rf"[^-+e\d{point}]", "", digits).replace(",", ".")) / scale)
        for point, spelling in _SPELLINGS.items()
        if spelling.fullmatch(digits)
    }


def fraction(text: str) -> tuple[float, float] | None:
    """The two numbers of a `word` such as "4/5" or "4 out of 5"."""
    found = _FRACTION.fullmatch(text)
    return (float(found[1].replace(",", ".")), float(found[2])) if found else None


def plain_numbers(column: pd.Series) -> pd.Series | None:
    """The column as floats if it needs no interpreting, which is usual and far quicker."""
    if isinstance(column.dtype, pd.StringDtype):
        try:
            empty = column.array == ""
            written = pa.array(column.mask(empty) if empty.any() else column)
            written[:100].cast("double")  # Arrow would go on, and word an error for every cell.
            values = written.cast("double").to_numpy(False)
        except pa.ArrowInvalid:
            return None
        column = pd.Series(values, column.index, name=column.name)
    if not pd.api.types.is_numeric_dtype(column):
        return None
    column = as_doubles(column)
    return None if np.isinf(column.to_numpy()).any() else column


def number(value: object, decimal: str | None = ".") -> float | None:
    """One cell's number. With no `decimal`, one that could be read two ways is refused."""
    if isinstance(value, Real | Decimal | np.bool_):
        spelt_out = isinstance(value, np.floating) or (isinstance(value, int) and value > 1)
        found = [float(str(value)) if spelt_out else float(value)]
    elif (text := word(value)) in NO_VALUE:
        return None
    elif text in WORDS:
        return float(WORDS[text])
    else:
        spelt = readings(text)
        found = [spelt[decimal]] if decimal in spelt else list(set(spelt.values()))
    if len(found) > 1:
        raise UnclearCell(
            f"could be {min(found):g} or {max(found):g}.",
            f"Say which is the decimal mark: {option('--decimal .', '--decimal ,')}.",
        )
    if not found or math.isinf(found[0]):
        raise ValueError("is not a finite number. Correct it, or leave the cell blank.")
    return found[0]


def numbers(column: pd.Series, where: str, *, decimal: str | None = ".") -> pd.Series:
    """Floats from numbers, booleans, yes/no and pass/fail words and percentages."""
    may_be_plain = decimal == "." or pd.api.types.is_numeric_dtype(column)
    if may_be_plain and (plain := plain_numbers(column)) is not None:
        return plain
    return as_doubles(each(column, where, lambda value: number(value, decimal), "float64"))


def verdicts(
    column: pd.Series, where: str, reading: Reading | None = None, decimal: str | None = "."
) -> pd.Series:
    """Nullable booleans, true where acceptable: the one parser of labels."""
    reading = reading or Reading()
    own, skipped = _user_words(reading)
    true_is_bad, cutoff = bool(reading.get("true_is_bad")), reading.get("label_cutoff")

    def verdict(value: object) -> bool | None:
        text = _label_word(value)
        if text not in own and text.rstrip(".!") in (*own, *WORDS):
            text = text.rstrip(".!")
        if text in skipped:
            return None
        if text in own:
            return own[text]
        if text in JUDGEMENTS:
            return JUDGEMENTS[text]
        if text in TRUTHS:
            return TRUTHS[text] != true_is_bad
        if text in NO_VALUE:
            return None
        if not readings(text):
            raise UnclearCell(
                "is not a known label.",
                "Use pass and fail, leave it blank, or say what it means "
                f"with {option('--pass-label', '--fail-label', '--skip-label')}.",
            )
        rating = number(value, decimal) or 0.0
        if cutoff is None and rating not in (0, 1):
            raise UnclearCell(
                "is neither 0 nor 1.",
                "If these are ratings, give the lowest that passes with "
                f"{option('--label-cutoff')}, or name them with {option('--column rating=NAME')}.",
            )
        rating = restored(np.array([rating])).item()
        return (rating >= (1 if cutoff is None else cutoff)) != true_is_bad

    return each(widened(column), where, verdict, "boolean")


def grades(column: pd.Series, where: str, reading: Reading, decimal: str | None = ".") -> pd.Series:
    """Numbers. Under a cut-off, a verdict such as "pass" or one of the user's words is blank."""
    own, skipped = _user_words(reading)

    def grade(value: object) -> float | None:
        if (text := _label_word(value)) in skipped or word(value) in skipped:
            return None
        if text not in own and text not in WORDS:
            return number(value, decimal)
        if reading.get("label_cutoff") is None:
            raise ValueError("is a verdict, and no grade. Write a number, or leave the cell blank.")
        return None

    return as_doubles(each(widened(column), where, grade, "float64"))


def _user_words(reading: Reading) -> tuple[dict[str, bool], set[str]]:
    """Whether each of the user's words for a label is a pass, and their words for no label."""
    own = {word(name): True for name in reading.get("pass_labels") or ()}
    own |= {word(name): False for name in reading.get("fail_labels") or ()}
    return own, set(map(word, reading.get("skip_labels") or ()))


def _label_word(value: object) -> str:
    return word(int(value) if isinstance(value, float) and value.is_integer() else value)
