import numpy as np
import pandas as pd
import pytest

import iris_calib as ic


def test_every_baseline_has_a_paired_difference(fit):
    assert list(fit.baselines) == ["start", "threshold_only", "best_rule", "majority"]
    for name, baseline in fit.baselines.items():
        lead = fit.held_out.agreement.value - baseline.agreement.value
        assert fit.differences[name].value == pytest.approx(lead)
        assert fit.differences[name].above(0)
    assert fit.finding.startswith("Tuning helped")


@pytest.mark.parametrize("seed", range(3))
def test_noise_yields_nothing(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((200, 15))).add_prefix("m").assign(label=rng.random(200) < 0.6)
    fit = ic.tune(ic.measure(frame, scores="*"))
    assert not fit.differences["majority"].above(0)
    assert "didn't clearly help" in fit.finding


def test_copies_do_not_leak_across_folds():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.random((30, 20))).add_prefix("m").assign(label=[True, False] * 15)
    frame = cases.loc[cases.index.repeat(10)].rename_axis("group").reset_index()
    grouped = ic.tune(ic.measure(frame, scores="*")).held_out.agreement
    ungrouped = ic.tune(ic.measure(frame.drop(columns="group"), scores="*")).held_out.agreement
    assert grouped.low < 0.5 and ungrouped.low < 0.5


def test_the_scorecard_remembers_its_groups_and_held_out_verdicts(fit, world):
    frame = pd.concat([world().iloc[::-1], world(50, seed=9)], ignore_index=True)
    scores = ic.score(frame, fit.scorecard)
    assert scores.optimistic.tolist() == [True] * 400 + [False] * 50
    assert (scores.held_out == frame["label"])[:400].mean() == fit.held_out.agreement.value
    edited = ic.score(frame, fit.scorecard.replace(threshold=0.1))
    assert edited.held_out.isna().tolist() == scores.optimistic.tolist()


def test_remembered_verdicts_do_not_hide_a_score_that_went_bad(world, columns):
    frame = world(100).rename_axis("id").reset_index()
    card = ic.tune(frame, columns()).scorecard
    assert ic.check(frame, card, min_agreement=0.6)
    assert not ic.check(frame.assign(good=1 - frame["good"]), card, min_agreement=0.6)


def test_tuning_again_says_that_the_start_has_seen_the_rows(fit, world):
    again = ic.tune(world(), fit.scorecard)
    assert again.baselines["start"].agreement.value == fit.held_out.agreement.value
    assert "optimistic" in " ".join(again.notes)


def test_targeted_and_unlabelled_rows_are_not_in_the_estimate(world, columns):
    frame = world(150).assign(picked=["targeted", "random", "random"] * 50)
    frame["label"] = frame["label"].astype("boolean").mask(frame.index >= 120)
    fit = ic.tune(frame, columns())
    assert fit.held_out.agreement.n == 80
    assert sum(fit.tuning_counts.values()) == 120


def test_both_rejections_in_one_group(world, columns):
    frame = world(20).assign(label=[False] * 2 + [True] * 18, group=np.arange(20) // 2)
    fit = ic.tune(frame, columns())
    assert fit.held_out.agreement.n == 20
    assert "rejected rows from 1" in " ".join(fit.notes)


@pytest.mark.parametrize(("label", "message"), [(True, "20 accepted and 0"), (None, "no labels")])
def test_labels_that_cannot_tune_are_refused(world, columns, label, message):
    with pytest.raises(ic.InputError, match=message):
        ic.tune(world(20).assign(label=label), columns())


def test_a_column_that_copies_the_label_is_a_likely_leak(world):
    runs = ic.measure(world(60).assign(copy=lambda f: f["label"] * 1.0), scores="*")
    with pytest.warns(ic.CalibrationWarning, match="leak.*'copy'"):
        ic.tune(runs)


def test_stability_tells_sure_settings(fit):
    table = fit.stability(resamples=6).table.set_index("setting")
    assert table.loc["good.share", "in_use"] == 1
    assert table.loc["good.share", "low"] > table.loc["fair.share", "high"]


def test_dropping_the_best_rule_costs_most(fit):
    costs = fit.drop_costs().table.set_index("rule")["cost"]
    assert costs["good"].low > costs["fair"].value > 0


def test_the_learning_curve_ends_at_the_held_out_figure(fit):
    curve = fit.learning_curve().table
    assert curve["labels"].tolist() == [40, 80, 160, 320]
    assert curve["agreement"].iloc[-1] == fit.held_out.agreement


def test_users_names_stay_text(world):
    frame = world(60).rename(columns={"good": "<b>[red]good"})
    fit = ic.tune(ic.measure(frame, scores="*"))
    assert "<b>[red]good" in repr(fit)
    assert "<b>" not in fit._repr_html_()
