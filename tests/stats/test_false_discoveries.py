import numpy as np
import pytest
from scipy.stats import false_discovery_control

from iris_calib.stats.false_discoveries import discoveries


@pytest.mark.parametrize(("dependent", "method"), [(False, "bh"), (True, "by")])
def test_discoveries_are_those_of_scipy(dependent, method):
    rng = np.random.default_rng(0)
    for tests in range(1, 60):
        p_values = rng.random(tests) ** 4
        expected = false_discovery_control(p_values, method=method) <= 0.05
        assert discoveries(p_values, 0.05, dependent=dependent).tolist() == expected.tolist()


def test_no_tests_give_no_discoveries():
    assert discoveries([], 0.05).tolist() == []
