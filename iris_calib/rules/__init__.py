"""A table becomes measurements. Importing a family of rules registers its kinds."""

from iris_calib.rules import (  # noqa: F401
    blocklist,
    column,
    cost,
    custom,
    grounding,
    hallucination,
    injection,
    judge,
    length,
    pii,
    python,
    reference,
    refusal,
    relevance,
    stubs,
    tools,
)
