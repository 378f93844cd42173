"""Whether an output keeps to its context."""

from functools import partial

import numpy as np

from iris_calib.rules.batch import Batch
from iris_calib.rules.kind import Measured, kind
from iris_calib.rules.words import among, ratio, words

context_kind = partial(kind, dimension="relevance", needs=("context",))


@context_kind(
    threshold=0.5, direction="higher", ramp=lambda t: (0, 2 * t), unit="share of the output's terms"
)
def context_overlap(batch: Batch) -> Measured:
    """The share of the output's terms that are in the context."""
    terms = words(batch, "output").terms
    shares = terms.share(terms.within(words(batch, "context")))
    return Measured(shares).skip(np.isnan(shares), "the output has no terms")


@context_kind(
    threshold=0.25, direction="higher", ramp=lambda t: (0, 2 * t), unit="share of word pairs"
)
def context_pair_overlap(batch: Batch) -> Measured:
    """The share of the output's pairs of neighbouring words that are in the context."""
    pairs, rows = words(batch, "output").phrases(2)
    found = among(pairs, np.sort(words(batch, "context").phrases(2)[0]))
    shares = ratio(np.bincount(rows, found, len(batch)), np.bincount(rows, minlength=len(batch)))
    return Measured(shares).skip(np.isnan(shares), "the output has under two words")
