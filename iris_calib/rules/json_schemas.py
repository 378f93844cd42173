"""JSON Schema validators that fetch nothing and run in linear time."""

import json
from functools import lru_cache
from typing import Any

from iris_calib._utils.errors import InputError

NO_BACKTRACKING = "Patterns run in linear time, so they have no lookaround or backreferences."


@lru_cache
def validator_for(schema: str, mask: str | None = None) -> Any:
    """With a `mask`, its errors say that in the place of a value."""
    import jsonschema_rs as schemas

    try:
        return schemas.validator_for(
            json.loads(schema),
            offline=True,
            pattern_options=schemas.RegexOptions(),
            mask=mask,
        )
    except (ValueError, RecursionError) as error:
        fault = str(error).partition("\n")[0].rstrip(".")
        hint = NO_BACKTRACKING if '"regex"' in fault else ""
        if "Retrieval" in fault:
            hint = "Nothing is fetched: copy what it refers to under $defs."
        raise InputError(f"this isn't a usable JSON schema: {fault}. {hint}".strip()) from None
