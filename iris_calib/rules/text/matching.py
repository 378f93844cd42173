"""RE2 on a column of texts. Arrow compiles a pattern on every call, so one text goes without it."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

# In bytes. RE2's own `sub` takes a step in Python for every match.
SHORT = 5000


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode())


def _only(texts: pa.Array) -> bytes | None:
    if len(texts) == 1 and (cell := texts[0].as_buffer()) is not None and cell.size < SHORT:
        return bytes(cell.to_pybytes())
    return None


def holding(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts hold the pattern."""
    if (text := _only(texts)) is not None:
        return np.array([_compiled(pattern).search(text) is not None])
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(False))


def replaced(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    if len(texts) == 1 and not holding(texts, pattern)[0]:
        return texts
    return pc.replace_substring_regex(texts, pattern, replacement)
