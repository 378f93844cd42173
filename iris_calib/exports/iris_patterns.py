"""A regular expression as Iris takes it: in JavaScript's syntax, and accepted by safe-regex2."""

import re
from dataclasses import dataclass

# What RE2 has and JavaScript lacks, or reads as something else.
RE2_ONLY = re.compile(r"\\[ACPQapz]|\\x\{|\[:\^?[a-z]+:\]|\(\?[-PUims]|\(\?<\d|(?<!\\)\[\^?\]")
MOST_CHARACTERS, MOST_REPETITIONS = 1000, 25
_TOKEN = re.compile(
    r"(?P<open>\((?:\?:|\?<\w+>)?)|(?P<close>\))|(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)"
    r"|\\.|\[(?:\\.|[^\]\\])*\]|.",
    re.DOTALL,
)


@dataclass
class _Piece:
    text: str
    repetitions: int = 0


def for_iris(pattern: str) -> str:
    """A pattern that matches the same texts. A ValueError says why Iris could take none.

    safe-regex2 refuses any repetition inside another, even where the outer one is only `?`.
    Such an optional group is written as a choice between it and nothing.
    """
    if RE2_ONLY.search(pattern.replace("\\\\", "_")):
        raise ValueError("its pattern has syntax that JavaScript lacks")
    groups: list[list[_Piece]] = [[]]
    for token in _TOKEN.finditer(pattern):
        if token["open"]:
            groups.append([_Piece(token[0])])
        elif token["close"]:
            group = _joined([*groups.pop(), _Piece(")")])
            groups[-1].append(group)
        elif token["repeat"]:
            groups[-1].append(_repeated(groups[-1].pop(), token[0]))
        else:
            groups[-1].append(_Piece(token[0]))
    whole = _joined(groups[0])
    if whole.repetitions > MOST_REPETITIONS:
        raise ValueError(
            f"Iris refuses a pattern with more than {MOST_REPETITIONS} repetitions. "
            "Split it into several rules"
        )
    # JavaScript counts a character such as an emoji as two.
    if len(whole.text.encode("utf-16-le")) // 2 > MOST_CHARACTERS:
        raise ValueError(f"Iris refuses a pattern of more than {MOST_CHARACTERS} characters")
    return whole.text


def _joined(pieces: list[_Piece]) -> _Piece:
    return _Piece("".join(p.text for p in pieces), sum(p.repetitions for p in pieces))


def _repeated(piece: _Piece, repeat: str) -> _Piece:
    if piece.text in ("^", "$", r"\b", r"\B"):
        raise ValueError("its pattern has syntax that JavaScript lacks")
    if not piece.repetitions:
        return _Piece(piece.text + repeat, 1)
    if repeat in ("?", "??"):
        return _Piece(f"{piece.text[:-1]}|)", piece.repetitions)
    raise ValueError(
        f"Iris's safety check refuses a repetition inside another, as in {piece.text}{repeat}. "
        "Write the pattern without one"
    )
