"""A result's parts as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable

import pandas as pd

from iris_calib._utils.display import Heading, Part, printable

# What could start markup, HTML, a link or mathematics. Inside a word, an underscore can't.
MARKUP = re.compile(
    r"[\\`*<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//)|(?<=www)\.|^[-+=](?!\d)"
)


def as_markdown(parts: Iterable[Part]) -> list[str]:
    """A block for each part."""
    return [
        _table(part)
        if isinstance(part, pd.DataFrame)
        else ("### " if isinstance(part, Heading) else "") + escaped(part)
        for part in parts
    ]


def escaped(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def _table(frame: pd.DataFrame) -> str:
    rows = [map(escaped, frame), ["---"] * frame.shape[1]]
    rows += [map(escaped, row) for row in frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
