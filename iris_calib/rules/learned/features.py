"""What the rule sees of a row: hashed words and pairs of words, from several parts of it.

A row's features depend on that row alone, so they are worked out once and serve every fit.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from iris_calib.data.parsing.calls import Call
from iris_calib.rules.batch import Batch, per_batch, text
from iris_calib.rules.builtin.calls import call_failed, calls_made
from iris_calib.rules.learned.tokens import tokenise
from iris_calib.rules.text.words import among, starts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

P = ParamSpec("P")
T = TypeVar("T", bound=Any)
STRETCH_BYTES = 2**24
# The columns that it can read beside the output.
READABLE = ("input", "context", "expected", "tool_calls")
# A feature's id is its part and then a hash of this many bits, which many phrases share.
HASH_BITS = 24
FIRST_TOKENS, OPENING_TOKENS = 12, 40
LENGTHS = 2 ** np.arange(1, 13, 0.5)
AMOUNTS = 2 ** np.arange(-0.5, 11, 0.5)
SHARES = np.arange(0.05, 1, 0.1)


class Part(IntEnum):
    REPLY = 0
    FIRST_WORDS = 1
    OPENING = 2
    # The reply's words that neither the request, the context nor a reference has.
    UNSUPPORTED = 3
    REQUEST = 4
    # The tools' names, their order, and whether they failed.
    CALLS = 5
    LENGTH = 6
    # How much of the reply is in its sources, and how much of a reference is in the reply.
    OVERLAP = 7
    # How many distinct words and pairs of words it has, and how many of them the request lacks.
    SUBSTANCE = 8


# The length of each part's vector, by `Part`. So a long reply doesn't drown its own opening.
NORMS = np.array([2, 0.7, 1, 0.7, 0.5, 1, 0.5, 1, 2])
# The parts whose features stand at some tokens of the output.
IN_OUTPUT = (Part.REPLY, Part.FIRST_WORDS, Part.OPENING, Part.UNSUPPORTED)


class Occurrences(NamedTuple):
    """Where some features of one part occur. Each covers `width` tokens, and ends at `place`."""

    part: Part
    row: np.ndarray
    hash: np.ndarray
    place: np.ndarray
    width: int = 1

    @property
    def ids(self) -> np.ndarray:
        return shortened(self.hash) | np.uint32(self.part << HASH_BITS)

    @property
    def keys(self) -> np.ndarray:
        """One number for each row and feature, which sorts by row."""
        return self.row << 32 | self.ids

    def only(self, chosen: np.ndarray, part: Part) -> "Occurrences":
        return Occurrences(
            part, self.row[chosen], self.hash[chosen], self.place[chosen], self.width
        )

    def within(self, *others: "Occurrences") -> np.ndarray:
        """Whether each is also in the same row of any of the others, whatever its part there."""
        keys = np.concatenate([other._replace(part=self.part).keys for other in others])
        return among(self.keys, np.sort(keys))


class Features(NamedTuple):
    """A sparse matrix with a row per row of a batch, and its columns' ids in rising order."""

    matrix: "csr_array"
    ids: np.ndarray


def in_stretches(derive: Callable[Concatenate[Batch, P], T]) -> Callable[Concatenate[Batch, P], T]:
    """Derive a matrix and its columns' ids from a few rows at a time, if the texts are many.

    The words of a text take some 20 times its memory, and are dropped after each stretch.
    """

    @wraps(derive)
    def joined(batch: Batch, /, *args: P.args, **kwargs: P.kwargs) -> T:
        from scipy.sparse import csr_array, vstack

        if len(batch) == 1:  # The row of `evaluate` has no frame, and making one is slow.
            return derive(batch, *args, **kwargs)
        size = sum(batch.frame[name].nbytes for name in ("output", *READABLE) if name in batch)
        step = max(len(batch) * STRETCH_BYTES // max(size, 1), 1)
        if len(batch) <= step:
            return derive(batch, *args, **kwargs)
        parts = [
            derive(
                replace(batch, frame=batch.frame.iloc[i : i + step], derived={}), *args, **kwargs
            )
            for i in range(0, len(batch), step)
        ]
        ids = np.unique(np.concatenate([own for _, own in parts]))
        for matrix, own in parts:
            matrix.indices[:] = ids.searchsorted(own)[matrix.indices]
        wide = [csr_array((m.data, m.indices, m.indptr), (m.shape[0], len(ids))) for m, _ in parts]
        return type(parts[0])(vstack(wide, "csr"), ids)

    return joined


@per_batch
@in_stretches
def features(batch: Batch, reads: tuple[str, ...], substance: bool = False) -> Features:
    """A feature counts once in a row, however often it occurs there."""
    from scipy.sparse import csr_array

    found = [*occurrences(batch, reads), *(_substance(batch, reads) if substance else ())]
    keys = np.sort(np.concatenate([each.keys for each in found]))
    keys = keys[starts(keys)]
    row, ids = keys >> 32, keys.astype(np.uint32)
    part = ids >> HASH_BITS
    row_part = row * len(Part) + part
    values = NORMS[part] / np.sqrt(np.bincount(row_part)[row_part])
    columns, distinct = pd.factorize(ids, sort=True)
    ends = row.searchsorted(np.arange(len(batch) + 1))
    entries = values, columns.astype(np.int32), ends.astype(np.int32)
    return Features(csr_array(entries, (len(batch), len(distinct))), distinct)


def occurrences(batch: Batch, reads: tuple[str, ...]) -> Iterator[Occurrences]:
    """Every feature of the outputs, and of the columns that the rule `reads`."""
    words, pairs = phrases(batch, "output")
    for each in words, pairs:
        yield each
        yield each.only(each.place < FIRST_TOKENS, Part.FIRST_WORDS)
        yield each.only(each.place < OPENING_TOKENS, Part.OPENING)
    yield _steps(Part.LENGTH, 0, np.bincount(words.row, minlength=len(batch)), LENGTHS)

    read = {column: phrases(batch, column) for column in reads}
    if "input" in read:
        yield read["input"][0]
    if "tool_calls" in read:
        yield from (each._replace(part=Part.CALLS) for each in read.pop("tool_calls"))
    if sources := [read[column] for column in ("context", "expected") if column in read]:
        yield words.only(~words.within(*(each for each, _ in read.values())), Part.UNSUPPORTED)
        source_words, source_pairs = zip(*sources, strict=True)
        yield _overlap(0, words, source_words, len(batch))
        yield _overlap(1, pairs, source_pairs, len(batch))
    if "expected" in read:
        yield _overlap(2, read["expected"][0], (words,), len(batch))


def _substance(batch: Batch, reads: tuple[str, ...]) -> Iterator[Occurrences]:
    """Length counts a loop or an echo of the request in full, and these don't."""
    for number, own in enumerate(phrases(batch, "output")):
        own = own.only(np.unique(own.keys, return_index=True)[1], own.part)
        counted = [own.row]
        if "input" in reads:
            counted.append(own.row[~own.within(phrases(batch, "input")[number])])
        for kind, rows in enumerate(counted):
            counts = np.bincount(rows, minlength=len(batch))
            yield _steps(Part.SUBSTANCE, 2 * number + kind, counts, AMOUNTS)


def _text(batch: Batch, column: str) -> pa.Array:
    if column == "tool_calls":
        made = calls_made(batch)
        said = [" ".join([*map(_word, made.get(row, ())), "."]) for row in range(len(batch))]
        return pa.array(said, pa.large_string())
    return text(batch, column)


def _word(call: Call) -> str:
    """A call as one token, whatever characters the tool's name has, and another if it failed."""
    name = str(call["tool_name"]).encode(errors="replace").hex()
    return f"{name} !" if call_failed(call) else name


@per_batch
def phrases(batch: Batch, column: str) -> tuple[Occurrences, Occurrences]:
    """The words, and each word paired with the one before it, or with the start of the text."""
    tokens = tokenise(_text(batch, column))
    part, place = Part.REPLY if column == "output" else Part.REQUEST, tokens.places()
    before = np.where(place > 0, np.roll(tokens.hash, 1), np.uint32(1))
    words, pairs = mixed(tokens.hash), mixed(mixed(before) + tokens.hash)
    return (
        Occurrences(part, tokens.row, words, place),
        Occurrences(part, tokens.row, pairs, place, width=2),
    )


def _overlap(
    number: int, own: Occurrences, others: tuple[Occurrences, ...], rows: int
) -> Occurrences:
    sizes = np.bincount(own.row, minlength=rows).clip(1)
    shares = np.bincount(own.row, own.within(*others), rows) / sizes
    return _steps(Part.OVERLAP, number, shares, SHARES)


def _steps(part: Part, number: int, values: np.ndarray, edges: np.ndarray) -> Occurrences:
    """A feature for the side of each edge that a row's value is on. `number` names the value."""
    sides = 2 * (number * len(edges) + np.arange(len(edges))) + (values[:, None] > edges)
    row = np.arange(len(values)).repeat(len(edges))
    return Occurrences(part, row, mixed(sides.ravel().astype(np.uint32)), np.zeros_like(row))


def mixed(hashes: np.ndarray) -> np.ndarray:
    """Multiplicative hashing by the golden ratio, which spreads every bit into the high ones."""
    return (hashes ^ (hashes >> 15)) * np.uint32(0x9E3779B1)


def shortened(hashes: np.ndarray) -> np.ndarray:
    return hashes >> (32 - HASH_BITS)
