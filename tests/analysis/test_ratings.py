import krippendorff
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics import cohen_kappa_score

import iris_calib as ic

OPTIONS = {"scores": ["judge", "flat"], "columns": {"rating": "stars"}}
RATERS = {"scores": "judge", "columns": {f"rating.{name}": name for name in "abc"}}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    quality = rng.random(200)
    grades = (quality * 5 + rng.normal(0.5, 0.8, (4, 200))).round().clip(1, 5)
    frame = pd.DataFrame(dict(zip(["stars", *"abc"], grades, strict=True)))
    frame.loc[::3, "c"] = None
    return frame.assign(judge=quality, flat=0.5, agent=["x", "y"] * 100)


def test_accuracy_needs_no_labels_and_matches_scipy(frame):
    result = ic.accuracy(frame, by="agent", **OPTIONS)
    figures = result.to_dict()["ratings"]
    for name, reference in ("spearman", spearmanr), ("kendall", kendalltau):
        expected = pytest.approx(reference(frame["judge"], frame["stars"])[0])
        assert figures[name]["value"] == figures["rules"]["judge"][name]["value"] == expected
    assert figures["rules"]["flat"]["spearman"]["reason"] == "every value is the same"
    assert result.slices["x"].ratings.spearman.n == 100
    assert result.to_frame().set_index("rule").loc["judge", "spearman.n"] == 200
    assert str(result.slices["y"].ratings.spearman) in str(result)


def test_without_ratings_there_are_no_figures(frame):
    result = ic.accuracy(frame.assign(label=frame["stars"] > 3), scores="judge")
    assert result.ratings is None
    assert "ratings" not in result.to_dict()


def test_a_rule_is_taken_in_its_direction_and_true_is_bad_turns_the_order(frame):
    card = ic.Scorecard(rules={"judge": {"direction": "lower"}})
    rules = ic.accuracy(frame, card, true_is_bad=True, **OPTIONS).ratings.rules
    assert str(rules["judge"]) == str(ic.accuracy(frame, **OPTIONS).ratings.rules["judge"])


def test_copies_and_near_copies_in_a_group_narrow_nothing(frame):
    once = ic.accuracy(frame, **OPTIONS).ratings.spearman
    copies = pd.concat([frame] * 4)
    near = copies.assign(group=copies.index, judge=copies["judge"] * np.linspace(1, 0.999999, 800))
    for rows in copies, near:
        assert ic.accuracy(rows, **OPTIONS).ratings.spearman.width > once.width * 0.97


def test_unevenly_rated_batches_are_weighed(frame):
    frame["kind"] = np.where(frame["stars"].isin([1, 5]), "clear", "middling")
    rated = frame.assign(
        stars=frame["stars"].mask((frame["kind"] == "middling") & (frame.index % 4 > 0))
    )
    batches = rated.assign(label_batch=rated["kind"].factorize()[0])
    truth = spearmanr(frame["judge"], frame["stars"])[0]
    plain = ic.accuracy(rated, **OPTIONS).ratings.spearman.value
    weighed = ic.accuracy(batches, **OPTIONS).ratings.spearman.value
    assert abs(weighed - truth) < abs(plain - truth)


def test_a_column_made_from_the_ratings_is_called_a_leak(frame):
    with pytest.warns(ic.CalibrationWarning, match="Likely leak: 'flat'"):
        ic.accuracy(frame.assign(flat=frame["stars"] / 5), **OPTIONS)


def test_raters_of_grades_alone(frame):
    result = ic.raters(frame, **RATERS)
    expected = krippendorff.alpha(frame[list("abc")].T, level_of_measurement="ordinal")
    assert result.to_dict()["ratings"]["alpha"]["value"] == pytest.approx(expected)
    pair = result.ratings.pairs[0]
    assert (pair.first, pair.second) == ("a", "b")
    kappa = cohen_kappa_score(frame["a"], frame["b"], weights="quadratic")
    assert pair.weighted_kappa.value == pytest.approx(kappa)
    assert "ordinal alpha" in str(result)


def test_a_row_for_each_rater_gives_the_same_figures(frame):
    long = frame.reset_index(names="id").melt(["id", "judge"], list("abc"), "rater", "grade")
    options = {"scores": "judge", "columns": {"rating": "grade"}}
    assert str(ic.raters(long, **options).ratings) == str(ic.raters(frame, **RATERS).ratings)
    assert str(ic.accuracy(long, **options).ratings) == str(ic.accuracy(frame, **RATERS).ratings)


@pytest.mark.parametrize("cutoff", [None, 4])
def test_the_report(frame, cutoff):
    page = ic.report(frame, label_cutoff=cutoff, **RATERS)
    figures, html = page.to_dict(), page.to_html()
    assert f"{figures['ratings']['spearman']['value']:.3f}" in figures["finding"]
    assert f"{figures['raters']['ratings']['alpha']['value']:.3f}" in html
    assert "The score, by grade" in html


def test_the_plot_shows_grades_as_they_were_written(frame):
    ax = ic.plots.grades(frame, "judge", true_is_bad=True, ax=Figure().subplots(), **OPTIONS)
    medians = frame.groupby("stars")["judge"].median()[::-1]
    assert [tick.get_text()[0] for tick in ax.get_xticklabels()] == list("54321")
    assert list(ax.lines[0].get_ydata()) == pytest.approx(medians.tolist())
