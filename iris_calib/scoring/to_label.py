"""Rows as every other call reads them, for the calls that need no score."""

from typing import Unpack

from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.measurements_file import holds_measurements
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.scoring.rule_selection import as_scorecard


def measure_to_label(data: Data, scorecard: Card, **options: Unpack[Measuring]) -> Measurements:
    """Like `measure`, but a free rule stands in for each costly one, such as a judge."""
    measured = isinstance(data, Measurements) or holds_measurements(data)
    if scorecard is not None and not measured:
        card = as_scorecard(scorecard)
        rules = {
            name: {"kind": "non_empty_output", "level": rule.level}
            if rule.definition.costly
            else rule
            for name, rule in card.rules.items()
        }
        scorecard = card.replace(rules=rules, dimensions={}, cascade=None)
    return measure(data, scorecard, **options | {"local_models": False})
