"""Whether an output gives the reference answer. Of several references, the best counts."""

from functools import partial

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import fuzz, process

from iris_calib.rules.batch import Batch, once
from iris_calib.rules.kind import Measured, kind
from iris_calib.rules.spelling import plain
from iris_calib.rules.words import Words, references, words

NO_WORDS = "the reference has no words"
reference_kind = partial(kind, dimension="completeness", direction="higher", needs=("expected",))


@once
def _wanted(batch: Batch) -> Words:
    """Each reference's terms, or all its words where it has none, as in "The Who"."""
    given = words(batch, "expected")
    bare = given.terms.count() == 0
    return given[~given.vocabulary.is_stop[given.word] | bare[given.text]].distinct


@once
def _found(batch: Batch) -> np.ndarray:
    return _wanted(batch).within(words(batch, "output"), references(batch)[1])


def _best(batch: Batch, values: np.ndarray, reason: str = NO_WORDS) -> Measured:
    best = np.full(len(batch), np.nan)
    np.fmax.at(best, references(batch)[1], values)
    return Measured(best).skip(np.isnan(best), reason)


@reference_kind(
    weight=1.5, threshold=0.5, ramp=lambda t: (0, 2 * t), unit="share of the reference's words"
)
def expected_coverage(batch: Batch) -> Measured:
    """The share of the reference's words that the output uses."""
    return _best(batch, _wanted(batch).share(_found(batch)))


@reference_kind(threshold=1, ramp=lambda t: (0, t), unit="share of the reference's numbers")
def expected_numbers(batch: Batch) -> Measured:
    """The share of the reference's numbers that the output gives, in digits or in words."""
    wanted = _wanted(batch)
    numbers = wanted.vocabulary.is_number[wanted.stem]
    shares = wanted[numbers].share(_found(batch)[numbers])
    return _best(batch, shares, "the reference has no numbers")


@reference_kind(threshold=0.8, ramp=lambda t: (2 * t - 1, 1), unit="similarity")
def expected_similarity(batch: Batch) -> Measured:
    """How closely some stretch of the output spells the reference."""
    texts, rows = references(batch)
    outputs = np.array(plain(batch, "output").to_pylist(), object)[rows]
    wanted = pc.utf8_slice_codeunits(texts, 0, 64).to_pylist()
    return _best(batch, process.cpdist(wanted, outputs, scorer=fuzz.partial_ratio) / 100)
