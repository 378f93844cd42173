"""Faults and limits, against a stand-in server on loopback. Each output scripts its own reply."""

import json
import signal
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import iris_calib as ic

KEY = "stand-in-key-0123456789"
pytestmark = pytest.mark.filterwarnings("ignore:The judge skipped")


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        output = json.loads(request["messages"][-1]["content"])["output"]
        with server.lock:
            server.requests.append(request | {"key": self.headers["Authorization"]})
            server.outputs.append(output)
            server.busy += 1
            server.most = max(server.most, server.busy)
        time.sleep(0.5 if output == "slow" else server.delay)
        with server.lock:
            server.busy -= 1
        self.answer(*self.reply(request, output))

    def reply(self, request, output):
        if output.startswith("http "):
            return int(output.split()[1]), {"error": {"message": f"Bad luck, {KEY}."}}
        if output == "busy once" and self.server.outputs.count(output) == 1:
            return 429, {}
        if output == "fussy" and "temperature" in request:
            return 400, {"error": {"message": "Unsupported value: 'temperature'"}}
        if output == "no choices":
            return 200, {"choices": []}
        scripted = output.startswith("say ")
        message = {"content": output[4:] if scripted else '{"reason": "Fine.", "score": 4}'}
        if output == "refuse":
            message = {"content": None, "refusal": "I can't."}
        ending = output if output in ("length", "content_filter") else "stop"
        return 200, {"choices": [{"index": 0, "message": message, "finish_reason": ending}]}

    def answer(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Always on, so that no test here can fall back to the client's default endpoint."""
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        vars(server).update(requests=[], outputs=[], busy=0, most=0, delay=0, lock=threading.Lock())
        server.handle_error = lambda *_: None
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("IRIS_CALIB_JUDGE_CACHE", str(tmp_path / "cache.sqlite"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def card(critical=False, **options):
    options = {"model": "small", "rubric": "Is it kind?"} | options
    return ic.Scorecard(rules={"kind": {"kind": "judge", "options": options, "critical": critical}})


def judged(outputs, scorecard=None, **limits):
    rows = pd.DataFrame({"output": outputs})
    return ic.measure(rows, scorecard or card(), judge=ic.Judge(**limits))


def test_a_grade_is_scored_over_its_scale_with_its_reason():
    [result] = card().evaluate("Hello", judge=ic.Judge()).rule_results
    assert (result.value, result.score, result.passed) == (4, 0.75, True)
    assert result.message.endswith("Fine.")
    [result] = card(scale=[0, 10]).evaluate("Hello", judge=ic.Judge()).rule_results
    assert (result.score, result.passed) == (0.4, False)


def test_the_usual_forms_of_reply_are_read():
    replies = [
        "2",
        '```json\n{"score": "2"}\n```',
        "It makes 3 points.\n**Score:** 2/5",
        '<think>{"score": 5}?</think>{"reason": "a {brace}", "score": 2}',
    ]
    assert judged([f"say {reply}" for reply in replies]).values["kind"].tolist() == [2] * 4


def test_a_bad_reply_is_a_skip_and_never_zero():
    reasons = {
        "refuse": "the model refused",
        "content_filter": "the model refused",
        "length": "the reply was cut off",
        "say I can't rate this from 1 to 5": "the reply has no score",
        "say ": "the reply has no score",
        "say 4/10": "the reply has no score",
        'say {"score": true}': "the reply has no score",
        'say {"score": 9}': "the score is off the scale",
        "no choices": "the answer isn't a chat completion",
        "http 400": "HTTP 400",
        "http 500": "HTTP 500",
    }
    runs = judged([*reasons, "good"], card(critical=True))
    assert runs.skips["kind"][:-1].tolist() == list(reasons.values())
    assert runs.values["kind"].count() == 1
    assert ic.score(runs).undecided.tolist() == [True] * len(reasons) + [False]
    assert judged(["slow"], timeout=0.05, retries=0).skips["kind"][0] == "no reply in time"


def test_it_retries_and_drops_a_setting_that_the_model_refuses(server):
    assert judged(["busy once", "fussy"]).values["kind"].tolist() == [4, 4]
    assert len(server.requests) == 4


def test_nothing_is_paid_for_twice_and_a_capped_run_resumes(server):
    outputs = ["a", "a", "refuse", "say no", "b", "c"]
    with pytest.warns(ic.CalibrationWarning, match="over the cap on calls"):
        capped = judged(outputs, max_calls=3, concurrency=1)
    assert capped.skips["kind"][4:].tolist() == ["over the cap on calls"] * 2
    assert len(server.outputs) == 3
    assert judged(outputs).values["kind"].count() == 4
    assert judged(outputs, max_calls=0).values["kind"].count() == 4
    assert sorted(server.outputs) == sorted(set(outputs))
    for changed in (card(model="large"), card(rubric="Is it brief?"), card(scale=[0, 5])):
        judged(["a"], changed)
    assert server.outputs.count("a") == 4


def test_a_run_that_stops_keeps_its_replies_and_a_failure_is_asked_again(server):
    with pytest.raises(ic.InputError, match="refused the key"):
        judged(["a", "http 503", "http 401", "b"], concurrency=1, retries=0)
    judged(["a", "http 503", "b"], concurrency=1, retries=0)
    assert server.outputs == ["a", "http 503", "http 401", "http 503", "b"]


@pytest.mark.skipif(
    sys.platform == "win32" or threading.current_thread() is not threading.main_thread(),
    reason="needs a signal to reach the main thread",
)
def test_an_interrupt_stops_the_calls_and_keeps_those_under_way(server):
    server.delay, outputs = 0.05, list(map(str, range(30)))

    def interrupt():
        while len(server.outputs) < 4:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        judged(outputs, concurrency=2)
    signal.signal(signal.SIGINT, before)
    assert len(server.outputs) < len(outputs)
    server.delay = 0
    assert judged(outputs).values["kind"].notna().all()
    assert sorted(server.outputs) == sorted(outputs)


def test_calls_overlap_up_to_the_limit(server):
    server.delay = 0.15
    judged(list("abcdefg"), concurrency=3)
    assert server.most == 3


def test_it_gives_up_on_an_endpoint_that_is_down():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        runs = judged(list(map(str, range(50))), base_url=url, retries=0, concurrency=1)
    counts = {"no connection": 10, "not asked, after repeated failures": 40}
    assert runs.skips["kind"].value_counts().to_dict() == counts


@pytest.mark.parametrize(
    ("rubric", "shown"),
    [("relevance", []), ("correctness", ["expected"]), ("groundedness", ["context"])],
)
def test_a_shipped_rubric_sends_only_what_it_needs(rubric, shown, server):
    texts = {name: ["text", None] for name in ("input", "expected", "context", "private")}
    rows = pd.DataFrame(texts | {"output": ["a", "b"], "label": [True, False]})
    runs = ic.measure(rows, card(rubric=rubric), judge=ic.Judge())
    [request] = server.requests
    assert list(json.loads(request["messages"][1]["content"])) == ["input", *shown, "output"]
    assert not runs.failed["kind"].any()


@pytest.mark.parametrize(
    "option", [{"base_url": "x"}, {"api_key": "x"}, {"shows": ["label"]}, {"rubric": "relevence"}]
)
def test_a_scorecard_cannot_set_the_key_or_endpoint_or_show_labels(option):
    with pytest.raises(ic.InputError, match=next(iter(option))):
        card(**option)


def test_only_the_flag_sends_rows_and_the_key_is_written_nowhere(server, cli, tmp_path):
    card().save(tmp_path / "card.toml")
    pd.DataFrame({"output": ["a", "http 400"]}).to_csv(tmp_path / "rows.csv", index=False)
    command = ("score", "rows.csv", "--scorecard", "card.toml", "-o", "out.csv")
    assert "add --judge" in cli(*command, status=2).stderr
    with pytest.raises(ic.InputError, match="Nothing was sent"):
        card().evaluate("a")
    assert not server.requests

    done = cli(*command, "--judge")
    assert "kind skipped 1 row: HTTP 400" in done.stdout
    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    assert KEY not in done.stdout + done.stderr + repr(ic.Judge())
    assert not [path for path in tmp_path.iterdir() if KEY.encode() in path.read_bytes()]


def test_saved_grades_need_no_judge(server, tmp_path):
    judged(["a"]).save(tmp_path / "runs.parquet")
    assert ic.score(tmp_path / "runs.parquet", card().with_rule("kind", weight=2)).passed.all()
    assert len(server.requests) == 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ic.InputError, match=r"\.\[judge\]"):
        ic.Judge()


def test_a_judge_that_tuning_left_at_weight_0_is_not_needed(server):
    idle = card().with_rule("non_empty_output").with_rule("kind", weight=0)
    assert idle.evaluate("a").rule_results[0].message == "Skipped: no judge was allowed."
    assert not server.requests


def test_compare_takes_a_judge_for_both_scorecards(server, cli, tmp_path):
    card().save(tmp_path / "small.toml")
    card(model="large").save(tmp_path / "large.toml")
    pd.DataFrame({"output": ["a", "b"]}).to_csv(tmp_path / "rows.csv", index=False)
    cli("compare", "rows.csv", "--scorecard", "small.toml", "--scorecard", "large.toml", "--judge")
    assert sorted(request["model"] for request in server.requests) == ["large"] * 2 + ["small"] * 2


@pytest.mark.parametrize("change", [{"model": "large"}, {"rubric": "Is it true?"}])
def test_another_model_or_rubric_voids_the_held_out_figures(change):
    rows = pd.DataFrame(
        {"input": [f"Request {n}" for n in range(40)], "output": ["say 1", "say 5"] * 20}
    )
    rows = rows.assign(label=(rows.index % 2 == 1) & (rows.index > 6))
    tuned, judge = ic.tune(rows, card(shows=[]), judge=ic.Judge()).scorecard, ic.Judge()
    assert ic.check(rows, tuned, judge=judge, min_agreement=0.5)

    changed = tuned.with_rule("kind", options=tuned.rules["kind"].options | change)
    runs, why = ic.measure(rows, changed, judge=judge), "model, rubric or other options of 'kind'"
    result = ic.accuracy(runs)
    assert result.sample.only_optimistic
    assert result.rules["kind"].optimistic
    assert why in " ".join(str(result).split())
    with pytest.warns(ic.CalibrationWarning, match=why):
        assert ic.check(runs, min_agreement=0.5).checks[0].outcome == "not held out"
    assert ic.drift(runs).label_again
