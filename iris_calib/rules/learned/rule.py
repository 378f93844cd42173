"""The kind `learned`."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from iris_calib.rules.batch import Batch, blank_rows, missing
from iris_calib.rules.kind import Examples, Measured, kind
from iris_calib.rules.learned.caution import fit_caution
from iris_calib.rules.learned.embeddings import embeddings
from iris_calib.rules.learned.explain import explained
from iris_calib.rules.learned.features import Features, features
from iris_calib.rules.learned.model import Model, fit_model
from iris_calib.rules.learned.pairwise import fit_pairwise
from iris_calib.rules.local.meaning import LOCAL_MODELS, Name
from iris_calib.rules.local.models import is_loaded

LEARNED = "learned"
Reads = tuple[Literal["input", "context", "expected", "tool_calls"], ...]
# A column that is blank on no more than this share of the examples is one that the rule needs.
MOST_BLANK = 0.01
ENOUGH_ROWS = 2500  # good ones, and as many bad ones


def _fit(
    examples: Examples, *, reads: Sequence[str] = (), encoder: str | None = None
) -> dict[str, Any] | None:
    batch = examples.whole
    usable, paired = ~missing(batch, "output")[examples.rows], examples.paired
    examples = examples.only((usable[::2] & usable[1::2]).repeat(2) if paired else usable)
    if len(np.unique(examples.targets)) < 2:
        return None
    # The examples come in the order of their hashed keys, so the first are a random sample.
    good = examples.is_good
    number = (
        np.arange(len(good)) // 2 + 1 if paired else np.where(good, good.cumsum(), (~good).cumsum())
    )
    examples = examples.only(number <= ENOUGH_ROWS)
    rows, (matrix, ids) = examples.rows, features(batch, tuple(reads), paired)
    own = Features(matrix[rows], ids), embeddings(batch, encoder, tuple(reads))[rows]
    needs = [name for name in reads if missing(batch, name)[rows].mean() <= MOST_BLANK]
    if paired:  # Caution protects a verdict, but would change which of two outputs is ahead.
        model = fit_pairwise(*own, examples.targets, examples.weights, examples.groups)
        return model.model_dump(exclude_none=True) | {"paired": True, "needs": needs}
    model = fit_model(*own, examples.targets, examples.weights, examples.groups)
    caution = fit_caution(examples, "input" in reads).model_dump()
    return model.model_dump(exclude_none=True) | {"caution": caution, "needs": needs}


@kind(
    dimension=LEARNED,
    weight=1,
    threshold=0,
    direction="higher",
    unit="log-odds",
    ramp=lambda threshold: (threshold - 4, threshold + 4),
    uses=lambda options: options.get("reads", ()),
    across_steps=True,
    default=False,
    fit=_fit,
    costly_with=("encoder", LOCAL_MODELS),
    at_hand=lambda options: is_loaded(options["encoder"]),
)
def learned(
    batch: Batch, *, reads: Reads = (), encoder: Name | None = None, fitted: Model
) -> Measured:
    """How much more the wording is like that of accepted outputs than of rejected ones."""
    model = Model.model_validate(fitted)
    meaning = model.added_by(embeddings(batch, encoder, tuple(reads)))
    values = model.values(features(batch, tuple(reads), bool(model.paired))) + meaning
    trust = model.caution.trust(batch, "input" in reads) if model.caution else np.ones(len(batch))
    measured = Measured(np.where(values > 0, values * trust, values))
    for column in model.needs:
        measured.skip(blank_rows(batch, column), f"no {column}", failed=True)
    return explained(measured, batch, model, tuple(reads), meaning)
