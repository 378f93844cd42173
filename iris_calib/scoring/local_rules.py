"""Adding the local model rules to a scorecard, for the user who allows them."""

from typing import Any

from pydantic import BaseModel

from iris_calib.rules.batch import Allowed
from iris_calib.rules.kind import KINDS
from iris_calib.rules.local.meaning import LOCAL_MODELS
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard


def is_local(rule: Rule) -> bool:
    return rule.definition.permission is LOCAL_MODELS


def with_local_rules(card: Scorecard, allowed: Allowed) -> Scorecard:
    """With those rules at weight 0, if they are allowed and it has none."""
    if not allowed.local_models or any(map(is_local, card.rules.values())):
        return card
    kinds = [name for name, kind in KINDS.items() if kind.permission is LOCAL_MODELS]
    added = {f"local.{name}" if name in card.rules else name: {"kind": name} for name in kinds}
    wider = card.replace(rules=card.rules | added)
    # No verdict changes, so the held-out figures and the guarantees still stand.
    prints = card.fingerprint, wider.fingerprint
    return wider.replace(tuned=_restamped(card.tuned, *prints), data=_restamped(card.data, *prints))


def _restamped(part: Any, old: str, new: str) -> Any:
    if isinstance(part, BaseModel):
        given = {name: getattr(part, name) for name in part.model_fields_set}
        return part.model_copy(update={n: _restamped(v, old, new) for n, v in given.items()})
    return new if isinstance(part, str) and part == old else part
