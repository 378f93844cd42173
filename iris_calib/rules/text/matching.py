"""RE2 on a column of texts. Arrow compiles a pattern on every call, so one text goes without it."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

# Each change to a text, by the pattern that the text must hold to need it.
Rewrites = Mapping[str, Callable[[str], str]]


@cache
def _compiled(*patterns: str) -> re2.Set:
    """A set answers quicker than a search, which works out where the match is."""
    compiled = re2.Set.SearchSet()
    for pattern in patterns:
        compiled.Add(pattern)
    compiled.Compile()
    return compiled


def holding(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts hold the pattern. None of them may be missing."""
    if len(texts) == 1:
        return np.array([bool(_compiled(pattern).Match(texts[0].as_py()))])
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(False))


def rewrite(text: str, rewrites: Rewrites) -> str:
    if needed := _compiled(*rewrites).Match(text):
        for index, change in enumerate(rewrites.values()):
            text = change(text) if index in needed else text
    return text


def rewritten(texts: pa.Array, rewrites: Rewrites) -> pa.Array:
    """`rewrite` for a column. Only the texts that need it pass through Python."""
    needed = holding(texts, "|".join(rewrites))
    if not needed.any():
        return texts
    changed = [rewrite(text, rewrites) for text in texts.filter(needed).to_pylist()]
    return pc.replace_with_mask(texts, needed, pa.array(changed, texts.type))
