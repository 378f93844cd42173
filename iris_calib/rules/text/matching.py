"""RE2 on a column of texts. Arrow compiles a pattern on every call, so one text goes without it."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2


@cache
def _compiled(pattern: str) -> re2.Set:
    """A set of one: it answers quicker than a search, which works out where the match is."""
    patterns = re2.Set.SearchSet()
    patterns.Add(pattern)
    patterns.Compile()
    return patterns


def holding(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts hold the pattern. None of them may be missing."""
    if len(texts) == 1:
        return np.array([bool(_compiled(pattern).Match(texts[0].as_py()))])
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(False))
