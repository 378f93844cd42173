import krippendorff
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from iris_calib.stats import ranks


def alpha(a, b, weights):
    third = np.where(a > 2, np.nan, b)
    return ranks.ordinal_alpha(np.column_stack([a, b, third]), weights)


FIGURES = [ranks.spearman, ranks.kendall, ranks.weighted_kappa, alpha]


@pytest.fixture
def grades():
    rng = np.random.default_rng(0)
    return np.digitize(rng.normal(size=200) + rng.normal(size=(3, 200)), [-2, -1, 0, 1]) + 1.0


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_correlations_match_scipy(digits):
    rng = np.random.default_rng(digits)
    x, y = (rng.normal(size=300) + rng.normal(size=(2, 300))).round(digits)
    assert ranks.spearman(x, y, np.ones(300)).value == pytest.approx(stats.spearmanr(x, y)[0])
    assert ranks.kendall(x, y, np.ones(300)).value == pytest.approx(stats.kendalltau(x, y)[0])


def test_agreement_matches_the_reference_packages(grades):
    kappa = ranks.weighted_kappa(*grades[:2], np.ones(200))
    assert kappa.value == pytest.approx(cohen_kappa_score(*grades[:2], weights="quadratic"))
    grades[2, ::3] = np.nan
    expected = krippendorff.alpha(grades, level_of_measurement="ordinal")
    assert ranks.ordinal_alpha(grades.T, np.ones(200)).value == pytest.approx(expected)


@pytest.mark.parametrize("figure", FIGURES)
def test_a_weight_counts_as_so_many_rows(figure, grades):
    copies = np.arange(200) % 3 + 1
    repeated = figure(*grades[:2].repeat(copies, axis=1), np.ones(copies.sum()))
    assert figure(*grades[:2], copies * 0.5).value == pytest.approx(repeated.value, abs=1e-3)


@pytest.mark.parametrize("figure", FIGURES)
def test_a_rows_error_is_what_more_of_it_would_change(figure, grades):
    found = figure(*grades[:2], np.ones(200))
    for row in range(10):
        nudged = figure(*grades[:2], 1 + 1e-5 * (np.arange(200) == row))
        assert (nudged.value - found.value) / 1e-5 == pytest.approx(found.errors[row], rel=0.01)


def test_a_perfect_correlation_keeps_an_open_interval():
    x = np.arange(10.0)
    found = ranks.spearman(x, x, np.ones(10)).estimate(np.arange(10), 0.95, "")
    assert found.high == pytest.approx(1)
    assert 0.5 < found.low < 0.9
