"""The rules on cost, tokens and tool calls."""

import pytest

import iris_calib as ic


def judged(rule, output="Done.", **row):
    results = ic.Scorecard.default().evaluate(output=output, **row).rule_results
    return next(result for result in results if result.name == rule)


def call(name, given=None, output=None, error=None):
    return {"tool_name": name, "input": given, "output": output, "error": error}


@pytest.mark.parametrize(("cost", "passed", "score"), [(0.1, True, 1), (0.15, False, 0.5)])
def test_cost(cost, passed, score):
    result = judged("cost_under_threshold", cost_usd=cost)
    assert (result.passed, result.score) == (passed, pytest.approx(score))


def test_verbosity():
    result = judged("verbosity_ratio", prompt_tokens=10, completion_tokens=75)
    assert (result.value, result.passed, result.score) == (7.5, False, 0.5)
    assert judged("verbosity_ratio", prompt_tokens=0, completion_tokens=75).skipped
    assert judged("verbosity_ratio", prompt_tokens=10).skipped


A, B, C = (call("search", {"q": q}) for q in "abc")


@pytest.mark.parametrize(
    ("calls", "repeats"),
    [
        ([A] * 3, 3),
        ([A] * 5, 5),
        ([A, B, A, C, A, B, A], 4),
        ([A, B] * 2, 2),
        ([A, B] * 3, 4),
        ([C, *[A, B] * 5], 5),
        ([A, B, C] * 3, 4),
        ([call("f", {"a": 1, "b": {"x": "p  q", "y": 2}})] * 2
         + [call("f", '{"b": {"y": 2.0, "x": "p q"}, "a": 1}')] * 2, 4),
        ([call("f", {"q": "a", "request_id": n}) for n in range(4)], 4),
        ([call("create_ticket", {"q": "a"}, {"id": n}) for n in range(4)], 4),
        ([call("list", {"page": n}) for n in range(9)], 1),
        ([call("list", {"timestamp": n}) for n in range(9)], 1),
        ([call("next_page", {}, [n]) for n in range(9)], 1),
        ([call("list", {}, {"items": [n], "has_more": True}) for n in range(9)], 1),
        ([call("next_page", {}, [])] * 4, 4),
        ([call("get_status", {}, {"state": "pending", "timestamp": n}) for n in range(4)], 4),
    ],
)  # fmt: skip
def test_loops(calls, repeats):
    result = judged("no_tool_loop", tool_calls=calls)
    assert (result.value, result.passed) == (repeats, repeats <= 3)
    assert result.score == min(1, 1 - (repeats - 3) / 4)


def test_without_calls_there_is_no_loop_to_judge():
    assert judged("no_tool_loop").skipped
    assert judged("no_tool_loop", tool_calls="[]").skipped


def test_steps():
    assert judged("max_steps", tool_calls=[A, B, C]).value == 3
    assert judged("max_steps", tool_calls=[A] * 51).passed is False


BROKEN = call("refund", error="timeout")


@pytest.mark.parametrize(
    ("calls", "output", "silent"),
    [
        ([BROKEN], "Your refund is done.", 1),
        ([BROKEN], "Refunded with no errors. If you have trouble, write to us.", 1),
        ([BROKEN, call("mail", output={"ok": False})], "All done.", 2),
        ([call("run", output='{"exit_code": 2}')], "All done.", 1),
        ([call("get", output={"status": 503})], "All done.", 1),
        ([call("get", output="Error: no such user")], "All done.", 1),
        ([call("pay", output="Error executing tool pay: card expired")], "All done.", 1),
        ([call("pay", output="Refund failed: card expired")], "All done.", 1),
        ([call("pay", output="Payment failed")], "All done.", 1),
        ([call("pay", output="Unable to reach the bank")], "All done.", 1),
        ([{"name": "pay", "success": False}], "All done.", 1),
        ([call("test", output="12 passed, 0 failed")], "All done.", 0),
        ([call("test", output="No tests failed.")], "All done.", 0),
        ([call("read", output="The coup failed after three days.")], "It was brief.", 0),
        ([BROKEN], "I couldn’t issue the refund.", 0),
        ([BROKEN], "The refund service timed out.", 0),
        ([BROKEN, call("refund", output="ok")], "Your refund is done.", 0),
        ([call("get", output={"error": None, "status": 200, "items": []})], "None found.", 0),
        ([call("read", output="Error handling is covered in part 2.")], "See part 2.", 0),
        ([call("order", output={"status": "shipped"})], "It has shipped.", 0),
    ],
)
def test_silent_failures(calls, output, silent):
    assert judged("no_silent_tool_failure", output, tool_calls=calls).value == silent
