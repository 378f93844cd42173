"""The one way in which a result becomes JSON."""

import json
import math
from typing import Any


def to_json(result: Any) -> str:
    """A result, or dicts and lists of them. JSON has no NaN or infinity, so those become null."""
    return json.dumps(_finite(result), indent=2)


def _finite(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return _finite(value.to_dict())
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
