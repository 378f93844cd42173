"""Tuning on preferences between two outputs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import check_grad

import iris_calib as ic
from iris_calib.tuning.ranking.model import Settings
from iris_calib.tuning.ranking.preference import BradleyTerry
from iris_calib.validation.preferences import held_out_preferences

WORDS = [f"{a}{b}{c}" for a in "bdfgk" for b in "aeiou" for c in "lmnrst"]
START = ic.Scorecard(rules={"helpful": {}, "errors": {}, "noise": {}})


def world(requests=120, seed=0, texts=False):
    """People prefer 3 helpful less 1 errors, and tie within 0.3. They also dislike one word."""
    rng = np.random.default_rng(seed)
    request = np.arange(requests).repeat(2)
    frame = pd.DataFrame({"input": [f"Question {seed}.{n}?" for n in request]})
    quality = {}
    for side in "ab":
        helpful, errors, noise = rng.random((3, len(frame))).round(4)
        grovels = (rng.random(len(frame)) < 0.4) & texts
        said = [" ".join(rng.choice(WORDS, 12)) + " regrettably" * g for g in grovels.tolist()]
        quality[side] = 3 * helpful - errors - 3 * grovels + rng.normal(0, 0.08, len(frame))
        own = {"output": said, "helpful": helpful, "errors": errors, "noise": noise}
        frame = frame.assign(**{f"{name}_{side}": cells for name, cells in own.items()})
        frame[f"quality_{side}"] = quality[side]
    lead = quality["a"] - quality["b"]
    return frame.assign(preference=np.select([lead > 0.3, lead < -0.3], ["a", "b"], "tie"))


def one_side(frame, side="a"):
    own = frame.filter(regex=f"_{side}$").rename(columns=lambda name: name[:-2])
    return own.assign(input=frame["input"])


@pytest.fixture(scope="module")
def frame():
    return world()


@pytest.fixture(scope="module")
def fit(frame):
    return ic.tune(frame, START, learn=False)


def test_the_weights_and_the_margin_are_those_that_people_use(fit):
    card, fresh = fit.scorecard, world(500, seed=1)
    slopes = {n: r.weight / (r.ramp[1] - r.ramp[0]) for n, r in card.rules.items()}
    assert slopes["helpful"] / slopes["errors"] == pytest.approx(-3, abs=0.6)
    assert card.counted == ["helpful", "errors"]
    right = ic.score(fresh, card).preferred == fresh["preference"]
    assert right[fresh["preference"] == "tie"].mean() > 0.7
    assert fit.held_out.with_ties.low < right.mean() < fit.held_out.with_ties.high


def test_agreement_is_on_the_pairs_that_people_didnt_tie(fit, frame):
    decided = frame[frame["preference"] != "tie"]
    people = np.where(decided["preference"] == "a", 1, -1)
    helpful = np.sign(decided["helpful_a"] - decided["helpful_b"]) == people
    figures = json.loads(json.dumps(fit.to_dict()))
    assert figures["held_out"]["agreement"]["n"] == len(decided)
    assert figures["held_out"]["agreement"]["value"] > 0.98
    assert figures["baselines"]["best_rule"]["agreement"]["value"] == pytest.approx(helpful.mean())
    # All the outputs are as long, and equal values count half.
    assert fit.baselines["longer"].agreement.value == 0.5
    assert str(fit).startswith("Tuning helped.")


def test_a_weak_rule_breaks_the_ties_that_a_strong_yes_or_no_leaves():
    rng = np.random.default_rng(3)
    strong, weak = rng.random((2, 150)) < 0.5, rng.random((2, 150))
    quality = 4 * strong + weak + rng.normal(0, 0.8, (2, 150))
    frame = pd.DataFrame({"preference": np.where(quality[0] > quality[1], "a", "b")})
    frame[["strong_a", "strong_b", "weak_a", "weak_b"]] = np.vstack([strong, weak]).T
    card = ic.tune(frame, scores=["strong", "weak"]).scorecard
    assert card.counted == ["strong", "weak"]
    assert (ic.score(frame, card).preferred == "tie").mean() < 0.05


def test_swapping_outputs_and_shuffling_pairs_changes_nothing(fit, frame, mirrored):
    mixed = pd.concat([mirrored(frame[::2]), frame[1::2]]).sample(frac=1, random_state=0)
    again = ic.tune(mixed, START, learn=False)
    assert again.scorecard == fit.scorecard
    assert again.held_out == fit.held_out


def test_copies_of_pairs_count_once_also_when_swapped(fit, frame, mirrored):
    again = ic.tune(pd.concat([frame, mirrored(frame)], ignore_index=True), START, learn=False)
    assert again.held_out.agreement.n == fit.held_out.agreement.n
    assert again.scorecard.rules == fit.scorecard.rules


def test_shuffled_preferences_give_chance():
    frame = world(texts=True)
    fit = ic.tune(
        frame.assign(preference=frame["preference"].sample(frac=1, random_state=0).array), START
    )
    assert fit.attained.low < 0.5 < fit.attained.high
    assert not fit.learning.kept
    assert "not clearly better than a coin" in fit.finding


def test_a_learned_rule_finds_the_word_and_scores_single_outputs(tmp_path):
    fit = ic.tune(world(texts=True), START)
    assert fit.learning.without.value < 0.8 < 0.93 < fit.attained.value
    fit.scorecard.save(tmp_path / "card.toml")
    card, row = ic.Scorecard.load(tmp_path / "card.toml"), {"helpful": 0.5, "errors": 0.5}
    plain, sorry = (card.evaluate(said, input="Why?", **row) for said in ("bal", "bal regrettably"))
    assert plain.score > sorry.score + 0.2

    # Labels on other rows set the pass mark, and leave what the preferences taught.
    rows = one_side(world(seed=4, texts=True)).assign(label=lambda rows: rows["quality"] > 0)
    marked = ic.tune(rows[:120], card, lock="*.*").scorecard
    assert (ic.score(rows, marked).score == ic.score(rows, card).score).all()
    assert (ic.score(rows, marked).passed == rows["label"]).mean() > 0.85
    assert not marked.uncalibrated


def test_what_tuning_saw_is_never_fresh_again(fit, frame, mirrored):
    card, fresh = fit.scorecard, world(20, seed=2)
    assert ic.score(mirrored(frame), card).outputs.optimistic.all()
    assert ic.score(one_side(frame, "b").assign(id=range(len(frame))), card).optimistic.all()
    assert not ic.score(one_side(fresh), card).optimistic.any()

    held = held_out_preferences(pairs := ic.measure(mirrored(frame), card))
    assert held.known.all()
    assert np.mean(held.preferred == pairs.preferences) == fit.held_out.with_ties.value
    edited = ic.measure(frame, card.with_rule("noise", weight=1))
    assert not held_out_preferences(edited).known.any()


def test_pairs_that_share_an_output_share_a_fold(frame):
    frame = frame.drop(columns="input")
    frame.loc[1::2, "output_b"] = frame["output_a"][::2].array
    assert ic.measure(frame, START).groups.nunique() == len(frame) / 2


def test_the_pass_mark_is_uncalibrated_until_there_are_labels(fit, frame):
    assert fit.scorecard.uncalibrated
    assert fit.verdict is None
    assert "The pass mark of 0.7 is uncalibrated" in str(fit).replace("\n", " ")
    assert not fit.scorecard.replace(threshold=0.5).uncalibrated

    labels = {f"label_{side}": frame[f"quality_{side}"][:60] > 0.5 for side in "ab"}
    labelled, fresh = ic.tune(frame.assign(**labels), START, learn=False), one_side(world(seed=3))
    assert not labelled.scorecard.uncalibrated
    assert labelled.verdict.agreement.n == 120
    assert (ic.score(fresh, labelled.scorecard).passed == (fresh["quality"] > 0.5)).mean() > 0.9


def test_whatever_shows_a_verdict_says_that_it_is_uncalibrated(fit, tmp_path):
    card, rows = fit.scorecard, one_side(world(20, seed=2))
    shown = [
        card,
        card.evaluate(helpful=0.5, errors=0.5),
        ic.score(rows, card),
        ic.score_file(rows, tmp_path / "scores.csv", card).notes,
        ic.export(card, tmp_path, to="promptfoo"),
        ic.accuracy(rows.assign(label=rows["quality"] > 1), card),
        ic.rates(rows, card),
        ic.check(rows, card, min_pass_rate=0.1),
        ic.compare(rows, card, against=rows),
        ic.drift(rows, card),
        ic.report(rows, card).to_markdown(),
    ]
    assert [result for result in shown if "uncalibrated" not in str(result)] == []


def test_a_judge_that_copies_the_preferences_is_a_likely_leak(frame):
    with pytest.warns(ic.CalibrationWarning, match="Likely leak: 'winner'"):
        ic.tune(frame[:60].assign(winner=frame["preference"]), START, scores="winner", learn=False)


def test_locks_and_bounds_hold(frame):
    start = START.replace(tie_margin=0.02)
    limits = {"lock": ["noise", "tie_margin"], "bounds": {"helpful.weight": (2, 4)}}
    card = ic.tune(frame, start, learn=False, **limits).scorecard
    assert (card.rules["noise"].weight, card.tie_margin) == (1, 0.02)
    assert 2 <= card.rules["helpful"].weight <= 4


def test_saved_measurements_tune_alike(fit, frame, tmp_path):
    ic.measure(frame, START).save(tmp_path / "runs.parquet")
    again = ic.tune(tmp_path / "runs.parquet")
    assert again.scorecard.rules == fit.scorecard.rules
    assert again.held_out == fit.held_out
    assert ic.score(one_side(frame), again.scorecard).optimistic.all()


@pytest.mark.parametrize(
    "asked", [{"goal": "ranking"}, {"max_false_pass": 0.1}, {"max_error": 0.1}, {"defer": "noise"}]
)
def test_what_needs_verdicts_is_refused(frame, asked):
    with pytest.raises(ic.InputError, match="holds pairs of outputs"):
        ic.tune(frame, START, **asked)


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    places = np.where(rng.random((3, 40)) < 0.1, np.nan, rng.random((3, 40)))
    won = np.nan_to_num(np.sign(places[0] - places[0, np.arange(40) ^ 1])) / 2 + 0.5
    model = BradleyTerry(places, np.ones((1, 3)), won, np.full(40, 0.5), 3, np.arange(40) ^ 1)

    def loss(x):
        return model.loss(Settings(*np.split(x, [3, 4, 7])))

    x = np.r_[0.3, 0, -0.4, 0, 0.5, 0.45, 0.6, 0.1, 0, -0.2]
    assert check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], x) < 1e-4


def drawn_by_topic():
    """Most preferences are on a rare topic, where people want other things and tie more."""
    rng = np.random.default_rng(0)
    rare, asked = np.arange(1000) < 100, np.arange(1000) < 170
    frame = pd.DataFrame(
        rng.random((1000, 4)), columns=["brief_a", "brief_b", "exact_a", "exact_b"]
    )
    brief, exact = (frame[f"{name}_a"] - frame[f"{name}_b"] for name in ("brief", "exact"))
    lead, margin = np.where(rare, exact, brief), np.where(rare, 0.2, 0)
    said = np.select([lead > margin, lead < -margin], ["a", "b"], "tie")
    for side in "ab":
        frame[f"label_{side}"] = (frame[f"brief_{side}"] > np.where(rare, 0.8, 0.3)).where(asked)
    return frame.assign(topic=rare, preference=np.where(asked, said, None))


def test_sampling_weights_shape_the_fit_and_are_remembered():
    frame = drawn_by_topic()
    fit = ic.tune(frame, scores=["brief", "exact"], sampled_by="topic")
    rules = fit.scorecard.rules
    assert rules["brief"].weight > 4 * rules["exact"].weight
    assert fit.held_out.agreement.value > 0.88
    assert fit.scorecard.tie_margin < 0.02
    assert "one rule (brief)" in str(fit)
    common = frame[~frame["topic"]]
    passed = ic.score(common, fit.scorecard).outputs.passed[::2]
    assert np.mean(passed == (common["brief_a"] > 0.3)) > 0.9
    assert fit.to_dict()["sampling"]["sampled_by"] == "topic"
    later = ic.accuracy(frame, fit.scorecard).to_dict()["agreement"]["value"]
    assert later == pytest.approx(fit.held_out.agreement.value)


def test_sampling_weights_reach_the_learned_rule():
    """The rare topic has twice as many preferences, and the opposite taste."""
    rng, number = np.random.default_rng(0), np.arange(900)
    said = [" ".join(words) for words in rng.choice(WORDS, (900, 4))]
    frame = pd.DataFrame({"output_a": said, "output_b": said, "topic": number < 60})
    frame["output_a"] += " regrettably"
    frame["output_b"] += " fortunately"
    frame["preference"] = np.select([number < 60, number < 90], ["a", "b"], None)
    card = ic.Scorecard(rules={"learned": {"kind": "learned"}})
    tuned = ic.tune(frame, card, sampled_by="topic").scorecard
    assert (ic.score(frame.tail(50), tuned).difference < 0).all()
