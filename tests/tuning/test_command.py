import pytest

import iris_calib as ic


@pytest.fixture
def data(world, tmp_path):
    world(80).to_csv(tmp_path / "runs.csv", index=False)
    return "runs.csv", "--score", "*"


def test_nq301_with_its_judges(cli, public, tmp_path):
    public("nq301")
    judges = ["--score", "bem", "--score", "gpt4", "--score", "davinci"]
    result = cli("tune", "dataset:nq301", *judges, "-o", "card.toml", "--json").json
    agreement = result["held_out"]["agreement"]
    assert agreement["low"] < agreement["value"] < agreement["high"]
    assert agreement["value"] >= 0.845 > result["baselines"]["start"]["agreement"]["value"]
    assert "gpt4" in ic.Scorecard.load(tmp_path / "card.toml").counted


def test_limits_and_explanations(cli, data):
    limits = ["--lock", "noise.weight", "--bound", "good.weight=4:"]
    result = cli("tune", *data, *limits, "--explain", "--json").json
    assert result["scorecard"]["rules"]["noise"]["weight"] == 1
    assert result["scorecard"]["rules"]["good"]["weight"] >= 4
    assert len(result["learning_curve"]["rows"]) == 4
    assert result["stability"]["rows"][0]["setting"] == "threshold"
    costs = {row["rule"]: row["cost"] for row in result["drop_costs"]["rows"]}
    assert costs["fair"]["n"] == 80
    assert "locked" in costs["noise"]["reason"]


def test_a_declined_guarantee_saves_nothing(cli, data, tmp_path):
    done = cli("tune", *data, "--max-false-pass", 0.05, "-o", "card.toml", "--json", status=1)
    assert done.json["labels_needed"] > 0
    assert not (tmp_path / "card.toml").exists()


def test_the_data_is_never_overwritten(cli, data, tmp_path):
    before = (tmp_path / "runs.csv").read_bytes()
    assert "also an input" in cli("tune", *data, "-o", "runs.csv", status=2).stderr
    assert (tmp_path / "runs.csv").read_bytes() == before


def test_the_demo_falls_back_to_the_bundled_set(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("IRIS_CALIB_DATA", str(tmp_path))
    done = cli("demo")
    assert "nq301 can't be reached" in done.stderr
    assert "model-labelled" in done.stdout
    assert ic.Scorecard.load(tmp_path / "demo" / "scorecard.toml").tuned.groups
    assert "model-labelled" in (tmp_path / "demo" / "report.html").read_text("utf-8")
