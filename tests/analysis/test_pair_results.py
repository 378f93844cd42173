"""`accuracy`, `rates`, `raters` and `report` on pairs."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

SKILL = {"best": 1.5, "twin1": 0, "twin2": 0, "worst": -1.5}
CARD = ic.Scorecard(rules={"grade": {"ramp": [-8, 8]}})
HASTY = ic.Scorecard(rules={"hasty": {"kind": "choice"}, "min_output_length": {"weight": 0}})


def words(lead, within=0):
    return np.select([lead > within, lead < -within], ["a", "b"], "tie")


def league(skill=SKILL, pairs=600, labelled=300, seed=0):
    """The grade follows what people feel, but flatters the worst agent into first place."""
    rng = np.random.default_rng(seed)
    agents = np.array([rng.choice(list(skill), 2, replace=False) for _ in range(pairs)])
    felt = np.vectorize(skill.get, [float])(agents) + rng.normal(0, 0.7, agents.shape)
    grades = felt + 3.5 * (agents == "worst") + rng.normal(0, 0.2, agents.shape)
    frame = pd.DataFrame({"input": [f"Secret question {n}?" for n in range(pairs)]})
    for at, side in enumerate("ab"):
        frame[f"output_{side}"] = [f"Secret {side}" + "!" * n for n in rng.integers(1, 99, pairs)]
        frame[f"agent_{side}"], frame[f"grade_{side}"] = agents[:, at], grades[:, at]
    preference = pd.Series(words(felt @ [1, -1], 0.3))
    return frame.assign(preference=preference.mask(frame.index >= labelled))


@pytest.fixture(scope="module")
def four():
    return league()


@pytest.fixture(scope="module")
def two():
    """People find the two agents even."""
    return league({"new": 0, "worst": 0}, labelled=100).assign(topic=["x", "y"] * 300)


@pytest.fixture(scope="module")
def judged():
    """One judge is sound, one takes the first on every other pair, and one takes the longer."""
    frame = league(pairs=200, labelled=200)
    truth, wavers = frame["preference"], frame.index % 2 == 0
    longer = words(frame["output_a"].str.len() - frame["output_b"].str.len())
    return frame.assign(
        sound=truth,
        sound_swapped=truth,
        hasty=truth.mask(wavers, "a"),
        hasty_swapped=truth.mask(wavers, "b"),
        once=truth.mask(wavers, "a"),
        wordy=longer,
    )


def test_each_judge_has_its_agreement_and_its_biases(judged):
    result = ic.accuracy(judged, HASTY)
    sound, hasty, once, wordy = (result.judges[n] for n in ("sound", "hasty", "once", "wordy"))
    people = judged["preference"].map({"a": 1, "b": 0, "tie": 0.5})
    decided, wavers = people != 0.5, judged.index % 2 == 0
    assert (sound.agreement.value, sound.agreement.n) == (1, decided.sum())
    assert sound.changes_with_order.value == sound.favours_first.value == 0
    assert hasty.agreement.value == pytest.approx(1 - wavers[decided].mean() / 2)
    assert (hasty.changes_with_order.value, hasty.favours_first.value) == (0.5, 0.25)
    assert once.changes_with_order.value is None
    assert once.favours_first.value == pytest.approx(((1 - people) * wavers).mean())
    long = judged["wordy"].map({"a": 1, "b": 0}).dropna()
    with_people = 1 - (long - people[long.index]).abs()
    assert wordy.favours_longer.value == pytest.approx(1 - with_people.mean())
    assert wordy.agreement == result.longer
    assert result.leanings == {"hasty": ["first"], "once": ["first"], "wordy": ["longer"]}
    assert result.rules["hasty"].agreement == hasty.agreement == result.held_out.agreement
    assert "wordy favours the longer reply more than people do." in " ".join(str(result).split())


def test_a_judge_that_is_only_noisy_isnt_said_to_favour_a_side():
    rng = np.random.default_rng(0)
    felt = rng.normal(
        -1, 1, 1000
    )  # People mostly take b, so noise takes a more often than they do.
    columns = {"preference": felt, "noisy": felt + rng.normal(0, 2, 1000), "late": felt - 1}
    frame = pd.DataFrame({name: words(lead) for name, lead in columns.items()})
    result = ic.accuracy(frame.assign(grade_a=felt, grade_b=0), CARD)
    assert result.judges["noisy"].favours_first.above(0)
    assert result.leanings == {"late": ["second"]}


def test_a_scorecard_that_decides_nothing_has_no_agreement(two):
    assert ic.accuracy(two.assign(grade_a=np.nan), CARD).headline.agreement.value is None


def test_agents_are_set_against_a_baseline_that_is_in_every_pair(four):
    pairs = ic.measure(four[(four["agent_a"] == "best") | (four["agent_b"] == "best")], CARD)
    assert {one.against for one in ic.rates(pairs).matchups} == {"best"}
    assert list(ic.accuracy(pairs, by="agent").slices) == [f"best v {n}" for n in [*SKILL][1:]]


def test_without_preferences_only_the_order_can_be_judged(judged):
    bare = judged.drop(columns="preference")
    hasty = ic.accuracy(bare, CARD).judges["hasty"]
    assert hasty.favours_first.value == 0.25
    assert hasty.agreement.value is hasty.favours_longer.value is None
    with pytest.raises(ic.InputError, match="has no preferences"):
        ic.accuracy(bare.drop(columns=["sound_swapped", "hasty_swapped"]), CARD)


def test_a_tuned_scorecard_is_judged_held_out_until_it_is_edited(two):
    fit = ic.tune(two, CARD, learn=False)
    result = ic.accuracy(two, fit.scorecard)
    assert result.held_out == fit.held_out
    edited = fit.scorecard.replace(tie_margin=0.4)
    assert ic.accuracy(two, edited).held_out is None
    assert "optimistic" in str(ic.accuracy(two, edited))
    rates = ic.rates(two, edited).overall
    assert rates.win_rate == rates.labelled_win_rate


def test_the_labels_correct_a_biased_scorecard(two):
    result = ic.rates(two, CARD, by="topic")
    found, new_is_a = result.overall, two["agent_a"] == "new"
    people = two["preference"].map({"a": 1, "b": 0, "tie": 0.5})
    wins = people.where(new_is_a == (found.agent == "new"), 1 - people)
    assert found.labelled_win_rate.value == pytest.approx(wins.mean())
    assert abs(found.scorecard_win_rate.value - 0.5) > 0.45
    assert found.win_rate.low < 0.5 < found.win_rate.high
    assert found.win_rate.width < 0.8 * found.labelled_win_rate.width
    assert "can't be told apart" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["win_rate"] == found.win_rate.to_dict()
    assert [(m.agent, m.pairs) for [m] in result.slices.values()] == [(found.agent, 300)] * 2


def test_without_labels_or_agents_it_is_the_scorecards_rate_of_a_against_b(two):
    result = ic.rates(two.drop(columns=["preference", "agent_a", "agent_b"]), CARD)
    assert result.win_rate.value == pytest.approx((two["grade_a"] > two["grade_b"]).mean())
    assert (result.overall.agent, result.overall.corrected) == ("a", False)
    assert "uncorrected" in str(result)


def test_the_place_of_a_chosen_output_reaches_no_figure():
    frame = pd.DataFrame({"chosen": [f"Yes {n}." for n in range(40)], "rejected": "No."})
    frame = frame.assign(prompt=frame["chosen"], hasty=["chosen"] * 30 + ["rejected"] * 10)
    pairs = ic.measure(frame, HASTY)
    judge = ic.accuracy(pairs).judges["hasty"]
    assert (judge.agreement.value, judge.favours_first.value) == (0.75, None)
    assert "win rate" not in ic.report(pairs).to_markdown().lower()
    with pytest.raises(ic.InputError, match="needs the agent"):
        ic.rates(pairs)
    winners, losers = ["new"] * 24 + ["old"] * 16, ["old"] * 24 + ["new"] * 16
    found = ic.rates(frame.assign(chosen_model=winners, rejected_model=losers), HASTY).overall
    assert (found.agent, found.win_rate.value) == ("new", 0.6)


def test_labels_on_the_closest_pairs_get_a_warning(two):
    gap = (two["grade_a"] - two["grade_b"]).abs()
    with pytest.warns(ic.CalibrationWarning, match="don't look like a random sample"):
        ic.rates(two.assign(preference=pd.Series("a", two.index)[gap < gap.quantile(0.2)]), CARD)


def test_the_ranking_follows_people_and_doesnt_part_twins(four):
    places = {p.agent: (p.best, p.worst) for p in ic.rates(four, CARD).ranking}
    assert places == {"best": (1, 1), "twin1": (2, 3), "twin2": (2, 3), "worst": (4, 4)}
    assert ic.rates(four.drop(columns="preference"), CARD).ranking[0].agent == "worst"


@pytest.mark.filterwarnings("ignore:The labelled pairs don't look like")
def test_an_agent_without_labels_or_a_rival_isnt_ranked(four):
    has_worst = four[["agent_a", "agent_b"]].eq("worst").any(axis=1)
    frame = four.assign(preference=four["preference"].mask(has_worst))
    frame.loc[0, "agent_a"], frame.loc[1, "agent_b"] = None, frame.loc[1, "agent_a"]
    result = ic.rates(frame, CARD)
    assert (len(result.ranking), result.unranked, result.unmatched) == (3, ["worst"], 2)
    assert [m.corrected for m in result.matchups] == [m.against != "worst" for m in result.matchups]


def test_swapping_the_outputs_mirrors_every_figure(two, four, judged, mirrored):
    for frame in two, four:
        one, other = (ic.rates(each, CARD) for each in (frame, mirrored(frame)))
        ours, theirs = one.win_rate, other.win_rate
        mirror = 1 - theirs.value, 1 - theirs.high, 1 - theirs.low
        assert (ours.value, ours.low, ours.high) == pytest.approx(mirror, abs=1e-12)
    assert (one.ranking, one.matchups) == (other.ranking, other.matchups)
    # What was shown first is still shown first.
    orders = {"hasty": "hasty_swapped", "hasty_swapped": "hasty"}
    swapped = mirrored(judged).rename(columns=orders)
    one, other = (ic.accuracy(each, CARD) for each in (judged, swapped))
    assert (one.headline, one.rules) == (other.headline, other.rules)
    assert one.judges["hasty"] == other.judges["hasty"]


def test_saved_pairs_give_the_same_figures(judged, tmp_path):
    pairs = ic.measure(judged, HASTY)
    pairs.save(tmp_path / "pairs.parquet")
    for call in ic.accuracy, ic.rates:
        assert call(tmp_path / "pairs.parquet").figures() == call(pairs).figures()


def test_raters_agree_on_preferences(judged, mirrored):
    frame = judged.iloc[:, :7].assign(**{"rater.ann": judged["sound"], "rater.bob": judged["once"]})
    result, same = ic.raters(frame, CARD), judged["sound"] == judged["once"]
    assert result.pairs[0].with_ties.value == same.mean()
    assert result.disputed["rater.bob"].tolist() == ["a"] * (~same).sum()
    assert result.alpha == ic.raters(mirrored(frame), CARD).alpha
    with pytest.raises(ic.InputError, match="has two raters"):
        ic.raters(judged, CARD)


@pytest.mark.parametrize(
    ("call", "given"),
    [
        (ic.raters, {"epsilon": 0}),
        (ic.raters, {"details": True}),
        (ic.report, {"epsilon": 0.1}),
        (ic.report, {"exact": True}),
        (ic.accuracy, {"prevalence": 0.1}),
        (partial(ic.sample, rater="ann"), {"overall": True}),
    ],
)
def test_options_for_single_outputs_are_refused(judged, call, given):
    with pytest.raises(ic.InputError, match=f"--{next(iter(given))} .* needs single outputs"):
        call(judged.head(4), scorecard=CARD, **given)


def test_the_report_has_the_figures_and_no_text_unless_asked(judged, tmp_path):
    frame = judged.assign(**{"rater.ann": judged["sound"], "rater.secretary": judged["sound"]})
    pairs = ic.measure(frame.replace("best", "<b>best"), CARD)
    page = ic.report(pairs)
    assert page.to_dict()["win_rate"] == ic.rates(pairs).win_rate.to_dict()
    assert page.to_dict()["held_out"] == ic.accuracy(pairs).held_out.to_dict()
    for name in "report.json", "report.json", "report.csv", "report.csv", "report.md":
        page.save(tmp_path / name)
        assert "secret" not in (tmp_path / name).read_text("utf-8").lower()
    html = page.to_html()
    assert html.count("<figure>") == 1
    assert "secret" not in html.lower() and "<b>" not in html
    assert ic.report(pairs, examples=2).to_markdown().count("Secret question") == 4


def test_plots_of_single_outputs_refuse_results_on_pairs():
    pairs = ic.measure(pd.DataFrame({"j_a": [1, 0], "j_b": 0, "preference": "a"}), scores="j")
    with pytest.raises(ic.InputError, match="Pairs have no precision"):
        ic.plots.forest(ic.accuracy(pairs))
    with pytest.raises(ic.InputError, match="needs single outputs"):
        ic.plots.trend(ic.rates(pairs))


def test_a_draw_without_votes_is_the_scorecards():
    said = str(ic.rates(pd.DataFrame({"j_a": [1, 0], "j_b": [0, 1]}), scores="j"))
    assert "can't be told apart by the scorecard" in said
