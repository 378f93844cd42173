"""What a judge is shown, its reasons and its finer grades, against a stand-in on loopback."""

import json
import math
from itertools import cycle

import pandas as pd
import pytest

import iris_calib as ic
from iris_calib.exports.promptfoo import grade

pytestmark = [
    pytest.mark.usefixtures("server"),
    pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning"),
]
OPENING = '{"reason": "Of 4 parts, \\"score\\": 4.", "score":'


def completion(text, logprobs=None):
    choice = {"message": {"content": text}, "logprobs": logprobs}
    return 200, {"choices": [choice], "model": "small-1"}


def with_tokens(*tokens):
    """A token is a text, or the probabilities of the chosen one and then of its alternatives."""
    content = []
    for token in tokens:
        chances = {token: 1} if isinstance(token, str) else token
        top = [{"token": text, "logprob": math.log(p)} for text, p in chances.items()]
        content.append(top[0] | {"top_logprobs": top})
    text = "".join(one["token"] for one in content).replace("Ġ", " ")
    return lambda request, _: completion(text, request.get("logprobs") and {"content": content})


def in_turn(*scores):
    replies = cycle(json.dumps({"reason": f"Worth {n}.", "score": n}) for n in scores)
    return lambda *_: completion(next(replies))


def shown(server):
    return [json.loads(request["messages"][-1]["content"]) for request in server.requests]


@pytest.mark.parametrize(
    ("scale", "tokens", "expected"),
    [
        ([1, 5], [OPENING, " ", {"4": 0.6, "5": 0.3, "1": 0.1}, "}"], 4.0),
        ([1, 5], [OPENING, {" 4": 0.4, "4": 0.1, " 2": 0.3, " 9": 0.1, ' "': 0.1}, "}"], 3.25),
        ([1, 5], [OPENING, {"Ġ4}": 0.5, "Ġ5}": 0.5}], 4.5),
        ([1, 5], ['{"score":', {"4": 0.5, "3": 0.5}, ',"reason":"score: ', {"4": 1}, '"}'], 3.5),
        ([1, 5], ['<think>{"score":', "4", "}</think>", OPENING, {"4": 0.5, "2": 0.5}, "}"], 3),
        ([1, 5], ["4 of them. \n**Score:** ", {"4": 0.75, "5": 0.25}, "/", "5"], 4.25),
        ([1, 5], [{"4": 0.5, "5": 0.5}], 4.5),
        ([0, 10], [OPENING, {"9": 0.5, "10": 0.4, "1": 0.1}, "}"], 8.6),
        ([0, 10], [OPENING, {"1": 0.8, "9": 0.2}, {"0": 0.75, "}": 0.25}, "}"], 8.0),
        ([0, 10], [OPENING, {"1": 0.8, "2": 0.2}, {"}": 0.75, "0": 0.25}], 3.0),
        ([-2, 2], [OPENING, {" -": 0.5, " 1": 0.5}, {"1": 0.5, "2": 0.5}, "}"], -0.25),
    ],
)
def test_the_expected_grade_weighs_each_by_its_probability(
    server, scale, tokens, expected, card, judged
):
    server.script = with_tokens(*tokens)
    for _ in "asked", "cached":
        runs = judged(["Hello"], card(scale=scale, logprobs=True))
        assert runs.values["kind"][0] == pytest.approx(expected)
    assert len(server.requests) == 1


def test_a_digit_that_could_begin_several_grades_is_not_guessed(server, card, judged):
    server.script = with_tokens(OPENING, {"9": 0.6, "1": 0.4}, "}")
    assert judged(["Hello"], card(scale=[0, 10], logprobs=True, draws=2)).values["kind"][0] == 9
    assert len(server.requests) == 3


@pytest.mark.parametrize("status", [None, 400, 403])
def test_without_log_probabilities_it_draws(server, status, card, judged):
    draw = in_turn(2, 3)
    refusal = status, {"error": {"message": "You are not allowed to request logprobs"}}
    server.script = lambda request, _: refusal if status and "logprobs" in request else draw()
    with pytest.warns(ic.CalibrationWarning, match="no usable log-probabilities"):
        runs = judged(["Hello"], card(logprobs=True, draws=4), concurrency=1)
    assert runs.values["kind"][0] == 2.5


def test_a_provider_with_fewer_alternatives_still_gives_the_expected_grade(server, card, judged):
    answer = with_tokens(OPENING, {"4": 0.5, "5": 0.5}, "}")
    refusal = 400, {"error": {"message": "'top_logprobs' must be less than or equal to 5"}}
    server.script = lambda r, output: refusal if r["top_logprobs"] > 5 else answer(r, output)
    assert judged(["Hello", "Bye"], card(logprobs=True)).values["kind"].tolist() == [4.5, 4.5]


def test_draws_count_against_the_cap_and_are_cached_apart(server, card, judged):
    server.script, limits = in_turn(1, 4, 5), {"concurrency": 1}
    runs = judged(["a", "b"], card(draws=3), max_calls=5, **limits)
    assert runs.values["kind"][0] == pytest.approx(10 / 3)
    assert (runs.skips["kind"][1], runs.reasons["kind"][0]) == ("over the cap on calls", "Worth 4.")
    assert judged(["a", "b"], card(draws=3), **limits).values["kind"][1] == pytest.approx(10 / 3)
    assert [request["temperature"] for request in server.requests] == [1] * 6
    assert judged(["a"], **limits).values["kind"][0] == 1
    assert "draw" not in server.requests[0]
    assert server.requests[-1].keys().isdisjoint(["logprobs", "top_logprobs"])


def test_accuracy_says_how_often_the_judge_disagrees_with_itself(server, tmp_path, card):
    server.script = in_turn(2, 3, 4, 4, 4, 4)
    rows = pd.DataFrame({"output": ["a", "b"], "label": [True, False]})
    runs = ic.measure(rows, card(draws=3), judge=ic.Judge(concurrency=1))
    runs.save(saved := tmp_path / "runs.parquet")
    for data in runs, saved:
        figures = ic.accuracy(data).to_dict()["self_disagreement"]["kind"]
        assert figures["grade"]["value"] == pytest.approx(1 / 2)
        assert figures["verdict"]["value"] == pytest.approx(1 / 3)
    assert "two different grades 50.0%" in " ".join(str(ic.accuracy(saved)).split())
    assert ic.measure(saved).reasons.empty


def test_reasons_are_kept_from_the_cache_and_follow_their_rows(server, card, judged):
    server.script = lambda _, output: completion(json.dumps({"reason": output * 2, "score": 4}))
    judged(["a", "b", "c"])
    runs = judged(["c", "a", "b"], max_calls=0)
    assert runs.take([2, 0]).reasons["kind"].tolist() == ["bb", "cc"]
    assert ic.measure(runs, card(critical=True)).reasons["kind"].tolist() == ["cc", "aa", "bb"]
    server.script = in_turn(2)
    again = ic.measure(runs, card(rubric="Is it brief?"), judge=ic.Judge())
    assert set(ic.score(again).to_frame()["kind.reason"]) == {"Worth 2."}


def test_a_session_has_the_reason_of_its_worst_step(server, card):
    server.script = in_turn(5, 2, 4)
    steps = pd.DataFrame({"session": ["s", "s", "t"], "output": ["a", "b", "c"]})
    runs = ic.rollup(steps, card(), judge=ic.Judge(concurrency=1))
    assert runs.reasons["kind"].tolist() == ["Worth 2.", "Worth 4."]


def test_any_column_is_shown_alike_in_a_table_a_file_a_call_and_an_export(server, tmp_path, card):
    rows = pd.DataFrame({"output": ["Hi"], "Plan": ["gold"], "seats": [3], "other": ["x"]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    scorecard, judge = card(shows=["plan", "seats"]), ic.Judge()
    ic.measure(rows, scorecard, judge=judge)
    ic.score_file(tmp_path / "rows.csv", tmp_path / "scores.csv", scorecard, judge=judge)
    assert scorecard.evaluate("Hi", plan="gold", seats=3, judge=judge).passed
    scorecard.save(path := tmp_path / "card.toml")
    seen = {"prompt": "", "provider": {}, "response": {"output": "Hi"}}
    assert grade(path, seen | {"vars": {"plan": "gold", "seats": 3}}, judge=True)["pass"]
    assert shown(server) == [{"plan": "gold", "seats": 3, "output": "Hi"}]
    exported = ic.export(scorecard, tmp_path / "out", to="promptfoo", judge=True)
    assert "Give each test these variables: plan, seats." in exported.steps
    with pytest.raises(ic.InputError, match="to be shown 'seats'"):
        scorecard.evaluate("Hi", plan="gold", judge=judge)


@pytest.mark.parametrize(
    "name",
    "label label.tone rater.ann annotator2 human_label label_rating preference "  # noqa: SIM905
    "notes ReviewerComment reason annotator chat_part.remarks".split(),
)
def test_a_column_that_is_named_as_the_raters_is_refused(name, card):
    with pytest.raises(ic.InputError, match="never shown a label"):
        card(shows=[name])


def test_the_raters_work_is_not_shown_under_another_name(server, card):
    rows = pd.DataFrame({"output": [f"Answer number {n} of many." for n in range(30)]})
    rows["ok"] = rows.index % 2 == 0
    rows["outcome"] = rows["ok"].map({True: "shipped", False: "held"})
    rows["fault"] = ("Wrong in line " + rows.index.astype(str)).where(~rows["ok"])
    long = pd.concat([rows.assign(rater=who, thoughts=f"{who} says") for who in ("ann", "bo")])
    for data, name, why in [
        (rows, "ok", "reads under a role's name"),
        (rows, "outcome", "gives away every label"),
        (rows, "fault", "gives away every label"),
        (long, "thoughts", "differs between the raters"),
    ]:
        with pytest.raises(ic.InputError, match=why):
            ic.measure(data, card(shows=[name]), columns={"label": "ok"}, judge=ic.Judge())
    assert not server.requests
