"""The checkable particulars of a text: amounts, dates, times, names, quotations and links."""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from iris_calib.rules.text.dates import MONTH
from iris_calib.rules.text.scanning import Cue

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SMALL = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_SPELT = {word: n for n, word in enumerate(_SMALL.split("|"), 1)}
_SPELT |= {word: 10 * n for n, word in enumerate(_TENS.split("|"), 2)}
_SCALES = {"hundred": 100, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_SCALES |= dict.fromkeys(("b", "bn", "billion"), 1e9)
# Each word's unit, and how many of that unit it is.
_MEASURES: dict[str, dict[str, float]] = {
    "money": {"$ € £ ¥ ₹ usd eur gbp dollar euro": 1, "cent": 0.01},
    "percent": {"% percent": 1},
    "hours": {"second sec": 1 / 3600, "minute min": 1 / 60, "hour hr h": 1},
    "days": {"day": 1, "week": 7, "month": 30, "year": 360},
    "metres": {"mm": 1e-3, "cm": 0.01, "m meter metre": 1, "km kilometer kilometre": 1e3},
    "grams": {"mg": 1e-3, "g gram": 1, "kg kilogram": 1e3},
    "bytes": {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
}
_UNITS = {
    word: (unit, size)
    for unit, sizes in _MEASURES.items()
    for words, size in sizes.items()
    for word in words.split()
}
_COMMON = """a about after again all also an and any are as at be because been before being but by
can could did do does each for from had has have he her here his how i if in into is it its just
may more most my no not now of on only or our out over per please said says she should so some such
than that the their them then there these they this those to until up was we were what when where
which while who will with within would yes you your"""
COMMON = frozenset(_COMMON.split())
_NO_NAMES = COMMON | {"dr", "mr", "mrs", "ms", "prof", "ceo", "faq", "pdf", "url", "usd", "eur"}
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_NAME = r"(?:[A-Z][a-z]{1,20}(?:[A-Z][a-z]{1,20})?|[A-Z]{3,6})"
_FACT = Cue(
    # Most words can start no fact, and the lookahead leaves them at once.
    r"(?<![\w.])(?=(?-i:[^a-z\s])|ht|ww|v\d|usd|gbp|[efnost][eghilnouvw]|[a-z]+day|[a-z]+\.?,? \d)"
    r"(?:"
    r"""(?P<link>(?:https?://|www\.)[^\s<>"'`)\]]{3,300})"""
    r"|(?P<iso>\d{4}-\d\d-\d\d)(?:T|\b)"
    r"|(?P<slashed>\d\d?/\d\d?/\d{4}|\d\d?\.\d\d?\.\d{4})\b"
    rf"|(?P<date>(?:{_DAY} (?:of )?{MONTH}|{MONTH}\.? {_DAY})(?: ?,? \d{{4}})?|{MONTH},? \d{{4}})\b"
    r"|(?P<time>[012]?\d(?:(?::\d\d)? ?[ap]\.?m\b|:\d\d))"
    r"|v?(?P<version>\d{1,4}(?:\.\d{1,4}){2,3})\b"
    r"|(?P<sign>[$€£¥₹] ?|(?:usd|eur|gbp) )?(?P<number>\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,6})?"
    rf"|\d{{1,18}}(?:\.\d{{1,6}}|,\d\d\b)?|(?:{_TENS})(?:[ -](?:{_SMALL}))?\b|(?:{_SMALL})\b)(?!\d)"
    r"(?: ?(?P<scale>k|hundred|thousand|million|billion|bn|(?-i:[MB]))\b)?"
    r"(?=(?:(?: ?(?:-|to|and) ?\d{1,6})?[ -]?(?:(?:business|working|calendar|full|more) )?"
    r"(?P<unit>[%€$]|[a-z]{1,15}\b))?)"
    r"|(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
    rf"|(?P<name>(?-i:{_NAME}(?: (?!{MONTH}\b){_NAME}){{0,3}}))\b"
    r")"
)
_QUOTATION = Cue(r""""([^"\n]{8,400})"|(?<!\w)'([^'\n]{12,400})'(?!\w)""")
_LABEL = Cue(r"([a-z]{2,15})[\s:#=\"-]{1,4}(?:(?:number|no\.|code|is|was)[ :#]{1,2}){0,2}\Z")


class Fact(NamedTuple):
    """A particular, where it stands. Two facts can disagree only if their units are the same."""

    start: int
    end: int
    what: str
    unit: str
    value: Hashable
    # For a number: as it was written, and half of its last digit's worth in the unit.
    written: float = 0
    rounding: float = 0


def words(plain: str) -> list[str]:
    return re.findall(r"\w+", plain.lower())


def facts(plain: str) -> Iterator[Fact]:
    """Every particular but quotations, in order."""
    for match in _FACT.regex.finditer(plain):
        span, written = match.span(), match[0].lower()
        if match["number"]:
            yield _amount(match)
        elif match["link"]:
            address = re.sub(r"^(?:https?://)?(?:www\.)?|#.*", "", written).rstrip(".,;:!?/*")
            end = span[0] + len(written.rstrip(".,;:!?*"))
            yield Fact(span[0], end, "link", f"link to {address.partition('/')[0]}", address)
        elif match["name"]:
            if parts := tuple(word for word in written.split() if word not in _NO_NAMES):
                yield Fact(*span, "name", "name", parts)
        elif match["time"]:
            hour, minute = map(int, [*re.findall(r"\d+", written), "0"][:2])
            yield Fact(*span, "time", "time", (hour % 12, minute))
        elif match["weekday"]:
            yield Fact(*span, "date", "weekday", written)
        elif match["version"]:
            yield Fact(*span, "number", "version", match["version"])
        else:
            yield Fact(*span, "date", "date", _readings(match))


def quotations(plain: str) -> Iterator[Fact]:
    for match in _QUOTATION.regex.finditer(plain):
        if len(said := words(match[0])) >= 3:
            yield Fact(*match.span(), "quotation", "quotation", tuple(said))


def _readings(match: re.Match[str]) -> tuple[tuple[int, int, int], ...]:
    """The (year, month, day) that a date may mean, with 0 for a part that it leaves out."""
    numbers = [int(number) for number in re.findall(r"\d+", match[0])]
    if match["iso"]:
        return ((numbers[0], numbers[1], numbers[2]),)
    if match["slashed"]:
        return (numbers[2], numbers[0], numbers[1]), (numbers[2], numbers[1], numbers[0])
    month = next(n for n, name in enumerate(_MONTHS, 1) if name in match[0].lower())
    year = numbers.pop() if numbers[-1] > 39 else 0
    return ((year, month, numbers[0] if numbers else 0),)


def _amount(match: re.Match[str]) -> Fact:
    digits = re.sub(r",(?=\d\d$)", ".", match["number"].lower()).replace(",", "")
    written = float(sum(_SPELT.get(word, 0) for word in words(digits)) or digits)
    word = (match["sign"] or match["unit"] or "").strip().lower()
    singular = word.removesuffix("s") if len(word) > 2 else word
    scale = _SCALES.get((match["scale"] or "").lower(), 1)
    if singular in _UNITS:
        unit, size = _UNITS[singular]
    elif re.fullmatch(r"1[5-9]\d\d|20\d\d", match[0]) and (word in COMMON or word[-1:] != "s"):
        return Fact(*match.span(), "date", "year", written, written)
    elif word and word not in COMMON:
        unit, size = f"count of {singular}", 1
    else:
        # What a bare number counts is said before it, as in "port 8080".
        label = _LABEL.regex.search(match.string, max(0, match.start() - 30), match.start())
        unit, size = f"#{label[1].lower()}" if label and label[1].lower() not in COMMON else "", 1
    size *= scale
    rounding = 0.5 * 10 ** -len(digits.partition(".")[2]) * size
    return Fact(*match.span(), "number", unit, written * size, written * scale, rounding)
