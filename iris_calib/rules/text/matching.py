"""Running RE2 on a column of texts.

Arrow compiles its pattern on every call, so a few texts go to RE2 directly.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

# From a pattern to the function that rewrites the texts that match it.
Rewrites = Mapping[str, Callable[[str], str]]
# Below this many texts, Arrow takes longer to start than Python to finish.
FEW_TEXTS = 200


@cache
def _compiled(*patterns: str) -> re2.Set:
    """An RE2 set is quicker than a search, which also works out where the match is."""
    compiled = re2.Set.SearchSet()
    for pattern in patterns:
        compiled.Add(pattern)
    compiled.Compile()
    return compiled


def contains(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts hold the pattern. None of them may be missing."""
    # Arrow takes longer to compile a longer pattern, so it needs more texts to repay that.
    if len(texts) < FEW_TEXTS + len(pattern):
        return np.fromiter(map(bool, map(_compiled(pattern).Match, texts.to_pylist())), bool)
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(False))


def rewrite(text: str, rewrites: Rewrites) -> str:
    if needed := _compiled(*rewrites).Match(text):
        for index, change in enumerate(rewrites.values()):
            text = change(text) if index in needed else text
    return text


def rewritten(texts: pa.Array, rewrites: Rewrites) -> pa.Array:
    """`rewrite` for a column."""
    needed = contains(texts, "|".join(rewrites))
    return mapped_where(texts, needed, lambda text: rewrite(text, rewrites))


def mapped_where(texts: pa.Array, chosen: np.ndarray, change: Callable[[str], str]) -> pa.Array:
    """Apply a function to the chosen texts. Only those few pass through Python."""
    if not chosen.any():
        return texts
    changed = pa.array(map(change, texts.filter(chosen).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, chosen, changed)
