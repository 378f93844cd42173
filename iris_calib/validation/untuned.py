"""The settings from before any label shaped a scorecard, which `Tuned.start` keeps.

Labels can certify only what owes them nothing. So a tuning that starts again from these settings
can be certified on the labels that an earlier one used.
"""

import json
from collections.abc import Collection
from typing import Any

from iris_calib.scorecard.criteria import criteria_with, with_criteria
from iris_calib.scorecard.fitted_values import damaged, fitted_names
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuned import Tuned

SETTINGS = ("weight", "threshold", "direction", "ramp", "critical")


def write_start(card: Scorecard) -> str:
    """For `Tuned.start` of a scorecard that is tuned from this one."""
    if card.tuned.groups:
        return card.tuned.start
    return _written(card.threshold, dict(card.dimensions), _settings(card, card.rules))


def with_unshaped(card: Scorecard, names: Collection[str]) -> Scorecard:
    """The scorecard, recording that these rules are as a set-up added them."""
    if not card.tuned.start:
        return card
    threshold, dimensions, rules = json.loads(card.tuned.start)
    added = [card.rules[name] for name in names]
    if dimensions:
        dimensions = {r.dimension: card.dimensions.get(r.dimension, 1) for r in added} | dimensions
    start = _written(threshold, dimensions, rules | _settings(card, names))
    return card.replace(tuned=card.tuned.model_copy(update={"start": start}))


def untuned(card: Scorecard) -> Scorecard | None:
    """The scorecard as it was, without the rules added since, or None if that isn't recorded."""
    # A judge's prompt may owe something to the labels, whatever its weight and threshold.
    if any(card.rules[name].definition.alignable for name in fitted_names(card)):
        return None
    if card.criteria:
        return _with_untuned_criteria(card)
    if not card.tuned.groups:
        return card
    if not card.tuned.start:
        return None
    start = _start_of(card)
    return card.replace(**start) if any(rule.weight for rule in start["rules"].values()) else None


def _with_untuned_criteria(card: Scorecard) -> Scorecard | None:
    criteria = {name: own for name in card.criteria if (own := untuned(card.criterion(name)))}
    if len(criteria) < len(card.criteria) or (card.tuned.groups and not card.tuned.start):
        return None
    if not card.tuned.groups:
        return with_criteria(card, criteria)
    start = _start_of(card)
    # If the score had a threshold of its own, tuning is what made the criteria decide.
    before = criteria_with(card, advisory=start["threshold"] > 0)
    return with_criteria(card, criteria, **start, criteria=before)


def _start_of(card: Scorecard) -> dict[str, Any]:
    """The recorded settings, as `Scorecard.replace` takes them."""
    try:
        threshold, dimensions, settings = json.loads(card.tuned.start)
        rules = {
            name: rule.replace(**dict(zip(SETTINGS, settings[name], strict=True)))
            for name, rule in card.rules.items()
            if name in settings
        }
        used = {rule.dimension for rule in rules.values()}
        weights = {name: weight for name, weight in dimensions.items() if name in used}
    except (ValueError, TypeError, AttributeError) as error:
        raise damaged(card) from error
    bare = {"review": None, "cascade": None, "tie_margin": None, "tuned": Tuned()}
    return {"threshold": threshold, "dimensions": weights, "rules": rules, **bare}


def _settings(card: Scorecard, names: Collection[str]) -> dict[str, list[Any]]:
    return {name: [getattr(card.rules[name], key) for key in SETTINGS] for name in names}


def _written(threshold: float, dimensions: dict[str, float], rules: dict[str, list[Any]]) -> str:
    return json.dumps([threshold, dimensions, rules], separators=(",", ":"))
