"""What the real OpenTelemetry SDK, MLflow and DeepEval write reads as the stored files do."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import iris_calib as ic

pytestmark = [
    pytest.mark.tools,
    pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning"),
]
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def write(offline, tmp_path):
    """Run a tool's script with the Python on PATH, which `make test-tools` gives the tools."""

    def run(tool):
        shutil.copy(FIXTURES / tool / "write.py", tmp_path)
        offline("python", "write.py")

    return run


def assert_alike(fresh, stored, **reading):
    """But for the ids and times, which every run draws anew, and the order, which a table keeps."""
    tables = (ic.measure(path, **reading).table for path in (fresh, stored))
    fresh, stored = (each.sort_values("input", kind="stable", ignore_index=True) for each in tables)
    same = stored.drop(columns=["id", "trace", "span", "time"], errors="ignore")
    pd.testing.assert_frame_equal(fresh[same.columns], same)


def test_opentelemetry(write, tmp_path):
    write("otlp")
    assert_alike(tmp_path / "traces.jsonl", FIXTURES / "otlp/traces.jsonl")


@pytest.mark.parametrize("name", ["openinference", "true", "span_only", "event_only"])
def test_the_instrumentations_of_openais_client(name, offline, tmp_path):
    offline("python", FIXTURES / "otlp/instrumented.py", name)
    (row,) = ic.measure(tmp_path / f"{name}.jsonl").table.to_dict("records")
    assert (row["input"], row["output"]) == ("Where is order 7?", "In Leeds.")
    assert json.loads(row["tool_calls"]) == [
        {"tool_name": "track", "input": {"order": 7}, "output": "Leeds", "error": None}
    ]
    assert (row["prompt_tokens"], row["completion_tokens"]) == (100, 10)
    if name == "openinference":
        assert json.loads(row["tool_schemas"])[0]["function"]["name"] == "track"


def test_mlflow(write, tmp_path):
    write("mlflow")
    for name in "traces.jsonl", "table.csv", "table.json":
        assert_alike(tmp_path / name, FIXTURES / "mlflow/traces.jsonl", question="acceptable")


def test_deepeval(write, tmp_path):
    write("deepeval")
    for name in "cases", "conversations":
        (run,) = tmp_path.glob(f"{name}/test_run_*.json")
        assert_alike(run, FIXTURES / f"deepeval/{name}.json")
    for name in ".latest_run_full.json", ".latest_test_run.json":
        assert_alike(tmp_path / ".deepeval" / name, FIXTURES / "deepeval/conversations.json")
