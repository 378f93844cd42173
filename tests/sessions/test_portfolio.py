import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

CARD = ic.Scorecard(rules={"m": {"level": "session"}})


def sessions(values, **columns):
    frame = pd.DataFrame({"m": values, **columns})
    return frame.assign(session=frame.index)


def test_each_agent_counts_once():
    data = sessions([0.9] * 9 + [0.3, None], agent=["busy"] * 9 + ["quiet", "silent"])
    result = ic.portfolio(data, CARD)
    assert [agent.value for agent in result.agents.values()] == pytest.approx([0.9, 0.3, None])
    assert (result.overall.value, result.overall.n, result.unscored) == (pytest.approx(0.6), 10, 1)
    assert 0 <= result.overall.low < 0.5 and 0.7 < result.overall.high <= 1
    assert "60 orange" in str(result) and "1 session" in str(result)


def test_without_agents_the_portfolio_is_the_mean_of_the_sessions():
    result = ic.portfolio(sessions([0.2, 0.4, 0.9]), CARD)
    assert result.overall.to_dict() == pytest.approx(result.agents["(no agent)"].to_dict())


def test_agents_that_share_groups_are_not_independent_evidence():
    values = np.random.default_rng(0).random(60)
    one = ic.portfolio(sessions(values), CARD).overall
    copies = sessions(np.tile(values, 4), agent=np.repeat(list("abcd"), 60))
    shared = ic.portfolio(copies.assign(group=np.tile(range(60), 4)), CARD).overall
    apart = ic.portfolio(copies, CARD).overall
    assert (shared.low, shared.high) == pytest.approx((one.low, one.high))
    assert apart.high - apart.low == pytest.approx((one.high - one.low) / 2)


def test_bands_go_where_the_chance_of_acceptance_says():
    random = np.random.default_rng(0)
    values = random.random(4000)
    # The chance is 0.2 at 60 - 10 ln 4 = 46.1, and 0.8 at 73.9.
    labels = random.random(4000) < 1 / (1 + np.exp((0.6 - values) * 10))
    fit = ic.tune_bands(sessions(values, label=labels), CARD)
    assert (fit.scorecard.bands.orange, fit.scorecard.bands.green) == pytest.approx((47, 74), abs=2)
    assert fit.held_out["green"].low > 0.8 and fit.held_out["red"].high < 0.2
    assert fit.scorecard.fingerprint == CARD.fingerprint


def test_a_score_that_tells_nothing_is_all_orange():
    random = np.random.default_rng(0)
    fit = ic.tune_bands(sessions(random.random(400), label=random.random(400) < 0.5), CARD)
    assert fit.scorecard.bands.ranges == {"red": "empty", "orange": "0 to 100", "green": "empty"}
    assert "nothing is green" in str(fit)


def test_bands_need_both_labels_picked_at_random():
    data = sessions(np.linspace(0, 1, 20), label=[False] * 10 + [True] * 10)
    data["picked"] = ["targeted"] * 8 + ["random"] * 12
    with pytest.raises(ic.InputError, match="10 accepted and 2 rejected"):
        ic.tune_bands(data, CARD)


def test_the_command_saves_bands(cli, tmp_path):
    data = sessions([0.1] * 30 + [0.5] * 30, label=[False] * 30 + [True] * 30)
    data.to_csv(tmp_path / "in.csv", index=False)
    result = cli("bands", "in.csv", "--score", "m", "-o", "out.toml", "--json").json
    bands = ic.Scorecard.load(tmp_path / "out.toml").bands
    assert 10 < bands.orange < bands.green <= 50 and result["bands"]["green"] == bands.green
