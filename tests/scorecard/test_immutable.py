import copy
import pickle

import pytest

import iris_calib as ic

CHANGES = [
    "del card.rules['judge']",
    "card.rules.pop('judge')",
    "card.rules.clear()",
    "card.dimensions['other'] = 1",
    "card.rules['words'].options['keywords'] = []",
    "card.rules['words'].options['keywords'].append('more')",
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda card: pickle.loads(pickle.dumps(card))]
)
def test_nothing_inside_a_scorecard_can_be_changed(change, twin):
    words = {"kind": "contains_keywords", "options": {"keywords": ["refund"]}}
    card = ic.Scorecard(rules={"judge": {}, "words": words})
    other = twin(card)
    with pytest.raises(TypeError, match="never changes"):
        exec(change, {"card": other})
    assert other == card
