import numpy as np
import pandas as pd
import pytest

import iris_calib as ic


@pytest.fixture(scope="session")
def world():
    """Rows that people accept when 2 × good + fair is high. `noise` has no bearing."""

    def sample(rows=400, seed=0, flips=0.05):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.random((rows, 3)), columns=["good", "fair", "noise"])
        label = (2 * frame["good"] + frame["fair"] > 1.4) ^ (rng.random(rows) < flips)
        return frame.assign(label=label)

    return sample


@pytest.fixture(scope="session")
def columns():
    """A scorecard of the world's columns, with some rules' settings changed."""

    def card(dimensions=(), **rules):
        listed = {"good": {}, "fair": {}, "noise": {}} | rules
        return ic.Scorecard(rules=listed, dimensions=dict(dimensions))

    return card


@pytest.fixture(scope="session")
def fit(world, columns):
    return ic.tune(world(), columns())
