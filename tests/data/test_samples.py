"""Real chats and traces from other projects, in the folder that IRIS_CALIB_SAMPLES names."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
SUGGESTIONS = [f"get_{kind}_suggestion" for kind in ("pun", "dad_joke", "one_liner")]
# How the final answer starts and ends, and the tools called.
TRACES = {
    "langfuse/frameworks/autogen*": ("Hello", "World!", []),
    "langfuse/frameworks/claude*": ("Great!", "destinations?", ["mcp__weather__get_weather"] * 2),
    "langfuse/frameworks/crewai*": ("```html", "```", []),
    "langfuse/frameworks/google*": ("**Langfuse**", "production.", []),
    "langfuse/frameworks/langgraph*": ("The search", "function.", ["Web-Search"]),
    "langfuse/frameworks/llamaindex*": ("Langfuse is", "effective.", []),
    "langfuse/frameworks/openai*": ("The weather", "!", ["get_weather"]),
    "langfuse/frameworks/pydantic*": ("Why do", "many bugs!", [*SUGGESTIONS, "final_result"]),
    "langfuse/frameworks/vercel*": ("", "", ["getWeather"]),  # It stops after the call.
    "langfuse/trace_2025-10*": ("The weather", "19°C.", ["get_weather"]),
    "langfuse/trace_2025-12*": ("Current", "23°C.", ["get_weather"]),
    "openinference/*.json": ("Meta Platforms", "billion.", []),
    "otel_genai/*.json": ("There are two", "me know!", ["helm_list_releases"]),
}


@pytest.fixture(scope="module")
def samples():
    if not os.environ.get("IRIS_CALIB_SAMPLES"):
        pytest.skip("IRIS_CALIB_SAMPLES names no folder of other projects' files")
    return Path(os.environ["IRIS_CALIB_SAMPLES"])


@pytest.mark.parametrize("pattern", TRACES)
def test_a_trace_gives_its_final_answer_and_its_calls(pattern, samples, columns):
    (path,), (start, end, tools) = samples.glob(pattern), TRACES[pattern]
    table = columns(path)
    (output,), (calls,) = table["output"], table.get("tool_calls", ["[]"])
    assert (output.startswith(start), output.endswith(end), bool(output)) == (True, True, bool(end))
    assert [call["tool_name"] for call in json.loads(calls)] == tools
    ran = [call for call in json.loads(calls) if call["tool_name"] != "final_result"]
    assert all(call["output"] and isinstance(call["input"], dict) for call in ran)
    assert not table["input"][0].startswith(("{", "[", "id="))


def test_a_file_of_chats_gives_each_last_answer(samples, columns):
    path = samples / "openai_chat/chat_validation.jsonl"
    chats = [json.loads(line)["messages"] for line in path.read_text().splitlines()]
    table = columns(path)
    assert [text.strip() for text in table["output"]] == [c[-1]["content"].strip() for c in chats]
    assert table["input"] == [chat[-2]["content"] for chat in chats]


def test_inspect_logs_give_each_last_answer(samples, columns):
    for name in "popularity.json", "popularity_scored.eval", "popularity_unscored.eval":
        assert set(columns(samples / "inspect" / name)["output"]) <= {"Yes", "No"}


def test_iris_tool_spans_are_calls(samples, columns):
    table = columns(samples / "iris/iris-0.4.2.db")
    spanned = [json.loads(cell) for cell in table["tool_calls"][::4]]
    assert [calls[0]["tool_name"] for calls in spanned] == ["search_kb"] * 5
