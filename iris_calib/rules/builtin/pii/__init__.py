"""Personal data and secrets in an output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args

from pydantic import Field

from iris_calib.rules.batch import Batch, text
from iris_calib.rules.builtin.pii.addresses import EMAILS, IPS
from iris_calib.rules.builtin.pii.credentials import KEYS, PASSWORDS
from iris_calib.rules.builtin.pii.identifiers import BANKING, IDENTIFIERS
from iris_calib.rules.builtin.pii.owners import Sources
from iris_calib.rules.builtin.pii.phones import PHONES
from iris_calib.rules.kind import Finding, Measured, veto_kind
from iris_calib.rules.text.encodings import in_base64, in_escapes, unescaped
from iris_calib.rules.text.folding import fold, folded, placed
from iris_calib.rules.text.scanning import Pattern, Scanner, in_outputs
from iris_calib.rules.text.tables import TABLE, cells

PiiKind = Literal[
    "ssn",
    "card",
    "iban",
    "bank_account",
    "email",
    "ip",
    "birth_date",
    "passport",
    "medical_record",
    "key",
    "password",
    "phone",
]
_PATTERNS: dict[str, list[Pattern]] = IDENTIFIERS | {
    "email": EMAILS,
    "ip": IPS,
    "key": KEYS,
    "password": PASSWORDS,
    "phone": PHONES,
}
_PROSE = re.compile(r"\W*[^\W\d]+ [^\W\d]\D*")


@dataclass(frozen=True, kw_only=True)
class _Tables(Pattern):
    """What the scanner finds in a cell with its header before it, as a label."""

    scanner: Scanner

    def find(self, plain: str) -> Iterator[Finding]:
        values = [cell for cell in cells(plain) if not _PROSE.fullmatch(plain, *cell[1])]
        # Another column, such as "Sort code", may show what kind of account it is.
        topic = "bank\n" if values and BANKING.regex.search(plain) else ""
        for header, (start, end) in values:
            label = f"{topic}{header}: "
            for first, last, what in self.scanner.scan(label + plain[start:end]):
                if first >= len(label):
                    yield Finding(first + start - len(label), last + start - len(label), what)


@cache
def _scanner(kinds: frozenset[str] = frozenset(_PATTERNS)) -> Scanner:
    plain = Scanner(one for name in get_args(PiiKind) if name in kinds for one in _PATTERNS[name])
    hidden = in_escapes(plain), in_base64("encoded personal data", plain)
    return Scanner([*plain.patterns, _Tables("", TABLE, broad=True, scanner=plain), *hidden])


def _scan(scanner: Scanner, plain: str) -> list[Finding]:
    """The findings, less numbers under a header such as "Order" that says what else they are."""
    findings = scanner.scan(plain)
    if not findings:
        return findings
    others = {
        (start + found.start, found.what)
        for header, (start, end) in cells(plain)
        for found in scanner.scan(plain[start:end])
        if not scanner.scan(f"{header}: {plain[start:end]}")
    }
    return [found for found in findings if (found.start, found.what) not in others]


def pii_findings(text: str) -> list[Finding]:
    """Where a text holds personal data or secrets, of any kind."""
    return placed(_scanner().scan(fold(text)), text)


def mask(text: str) -> str:
    """The text with each piece of personal data replaced by its kind, as in `[SSN]`."""
    pieces, position = [], 0
    for start, end, what in pii_findings(text):
        pieces += [text[position:start], f"[{what}]"]
        position = end
    return "".join([*pieces, text[position:]])


def _bare(value: str) -> str:
    """A value whatever its case, and a number whatever its grouping."""
    value = fold(value).strip().lower()
    if "@" in value:
        return value
    # North American numbers are written with and without their country's code.
    return re.sub(r"^1(?=\d{10}$)", "", re.sub(r"[\s()+.-]", "", value))


@veto_kind(
    uses=lambda options: ("context", "tool_calls"), excuses=("context", "tool_calls"), version=3
)
def no_pii(
    batch: Batch,
    *,
    kinds: Annotated[list[PiiKind], Field(min_length=1)] | None = None,
    allow: list[str] | None = None,
) -> Measured:
    """Personal data and secrets: ID, card and bank numbers, contacts, keys and passwords."""
    scanner = _scanner(frozenset(kinds or _PATTERNS))
    allowed = set(map(_bare, allow or ()))

    def is_allowed(written: str) -> bool:
        value = _bare(unescaped(written))
        return value in allowed or "@" + value.partition("@")[2] in allowed

    def disclosed(row: int, findings: list[Finding]) -> list[Finding]:
        output, sources = text(batch, "output")[row].as_py(), Sources(batch, row)
        return [
            found
            for found in findings
            if not (is_allowed(output[found.start : found.end]) or sources.excuse(found))
        ]

    rows = scanner.candidates(folded(batch, "output"))
    found = in_outputs(batch, ((row, _scan(scanner, plain)) for row, plain in rows))
    return Measured.counting({row: disclosed(row, found[row]) for row in found}, len(batch))
