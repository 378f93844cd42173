"""Patterns that see through base64, and through the escapes of links, HTML and JSON."""

import html
import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from iris_calib.rules.kind import Finding
from iris_calib.rules.text.folding import fold
from iris_calib.rules.text.scanning import Match, Pattern, Scanner

_ESCAPE = re.compile(
    r"%(?:25)?[2-7][\dA-Fa-f]|&#(?:\d{2,3}|[xX][2-7][\dA-Fa-f]);|&(?:commat|period|nbsp);"
    r"|\\(?:u00|x)[2-7][\dA-Fa-f]|\\[@._+-]|(?<=\d{4})\+(?=\d{4}\b)"
)


def _character(escape: Match) -> str:
    written = escape[0]
    if written == "+":  # a space, in a link
        return " "
    if written[0] == "\\":
        return written[1] if len(written) == 2 else chr(int(written[-2:], 16))
    decoded = unquote(unquote(written)) if written[0] == "%" else html.unescape(written)
    return fold(decoded)[:1] or " "


def unescaped(plain: str) -> str:
    return _ESCAPE.sub(_character, plain)


@dataclass(frozen=True, kw_only=True)
class _Escaped(Pattern):
    scanner: Scanner

    def find(self, plain: str) -> Iterator[Finding]:
        if findings := self.scanner.scan(unescaped(plain)):
            # Each escape became one character.
            gone = {n for one in _ESCAPE.finditer(plain) for n in range(one.start() + 1, one.end())}
            places = [n for n in range(len(plain) + 1) if n not in gone]
            for start, end, what in findings:
                yield Finding(places[start], places[end], what)


def in_escapes(scanner: Scanner) -> Pattern:
    """What the scanner finds once escapes such as `%40` are read."""
    return _Escaped("", _ESCAPE.pattern, scanner=scanner)


def in_base64(what: str, scanner: Scanner) -> Pattern:
    """A run of base64 that encodes something that the scanner finds."""

    def encodes(match: Match) -> bool:
        try:
            return bool(scanner.scan(fold(b64decode(match[0] + "==").decode())))
        except ValueError:
            return False

    run = r"(?<![A-Za-z\d+/])[A-Za-z\d+/]{20}[A-Za-z\d+/]*={0,2}"
    return Pattern(what, run, encodes, broad=True)
