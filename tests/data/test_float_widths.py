"""A number's width and format change no verdict."""

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

TENTHS = np.arange(1, 10) / 10
CARD = ic.Scorecard(
    threshold=0.7,
    rules={
        "judge": {"threshold": 0.7},
        "risk": {"threshold": 0.3, "direction": "lower", "weight": 0},
        "percent": {"threshold": 0.723, "scale": "percentage", "weight": 0},
        "cost_under_threshold": {"weight": 0},
    },
)
ROWS = pd.DataFrame({"judge": TENTHS, "risk": TENTHS, "percent": 72 + TENTHS, "cost_usd": TENTHS})
WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "csv": lambda frame, path: frame.astype(float).to_csv(path, sep=";", decimal=","),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": pd.DataFrame.to_excel,
}


def verdicts(data):
    return ic.score(data, CARD).to_frame().filter(like="passed")


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "float16"])
def test_narrow_floats_reach_their_thresholds(dtype):
    narrow = ROWS.astype(dtype).assign(output="Yes.")
    pd.testing.assert_frame_equal(verdicts(narrow), verdicts(ROWS.assign(output="Yes.")))


@pytest.mark.parametrize("suffix", WRITERS)
def test_so_do_those_that_were_widened_on_their_way_to_a_file(suffix, tmp_path):
    WRITERS[suffix](ROWS.astype("float32"), tmp_path / f"rows.{suffix}")
    pd.testing.assert_frame_equal(verdicts(tmp_path / f"rows.{suffix}"), verdicts(ROWS))


def test_single_values_ratings_and_functions_are_read_alike():
    @ic.rule(threshold=0.7)
    def narrow(output):
        return np.float32(0.7)

    card = ic.Scorecard(rules={"judge": {}})
    assert all(card.evaluate(judge=n).passed for n in (np.float32(0.7), np.float32(0.7).item()))
    assert card.with_rule(narrow).evaluate("Yes.", judge=0.7).passed
    rated = pd.DataFrame({"judge": 1, "label": np.float32([3.1, 3.0])})
    assert ic.measure(rated, card, label_cutoff=3.1).labels.tolist() == [True, False]
    assert card.replace(threshold=np.float32(0.3)).evaluate(judge=0.3).passed


def test_doubles_stay_as_they_are():
    values = np.append(np.random.default_rng(0).random(100_000), [0.6999999, 63 / 512, 1e-30])
    runs = ic.measure(pd.DataFrame({"judge": values}), ic.Scorecard(rules={"judge": {}}))
    assert np.array_equal(runs.values["judge"], values)
