"""A stand-in for a model's server, on loopback. Each output scripts its own reply."""

import json
import select
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import iris_calib as ic

KEY = "stand-in-key-0123456789"


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        material = json.loads(request["messages"][-1]["content"].splitlines()[-1])
        output = material["output" if "output" in material else "output_1"]
        with server.lock:
            sent = {"key": self.headers["Authorization"], "api-key": self.headers["api-key"]}
            server.requests.append(request | sent | {"path": self.path})
            server.outputs.append(output)
            server.busy += 1
            server.most = max(server.most, server.busy)
        if output in ("hang", "trickle"):
            return self.stall(output)
        time.sleep(0.5 if output == "slow" else server.delay)
        with server.lock:
            server.busy -= 1
        return self.answer(*server.script(request, output) or self.reply(request, output))

    def do_GET(self):
        self.answer(200, {"data": [{"id": name} for name in self.server.listed]})

    def stall(self, output):
        """Never finishes, and notes when the client hangs up."""
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while not select.select([self.connection], [], [], 0.02)[0]:
                self.wfile.write(b" " * (output == "trickle"))
        self.server.hung_up.release()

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
        choices = [{"index": 0, "message": message, "finish_reason": ending}]
        return 200, {"choices": choices, "model": self.server.model}

    def answer(self, status, document, headers=(("retry-after-ms", "1"),)):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Every test of a judge uses it, so that none can fall back to the default endpoint."""
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        vars(server).update(requests=[], outputs=[], busy=0, most=0, delay=0, lock=threading.Lock())
        server.script, server.hung_up = lambda *_: None, threading.Semaphore(0)
        server.model, server.listed = "small-1", []
        server.handle_error = lambda *_: None
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        # It speaks plain HTTP, and each run would load these certificates anew.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("IRIS_CALIB_JUDGE_CACHE", str(tmp_path / "cache.sqlite"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def card():
    """Makes a scorecard of one judge, with these options."""

    def card(critical=False, **options):
        options = {"model": "small", "rubric": "Is it kind?"} | options
        rule = {"kind": "judge", "options": options, "critical": critical}
        return ic.Scorecard(rules={"kind": rule})

    return card


@pytest.fixture
def judged(card, server):
    """Measures some outputs with the stand-in, under these limits."""

    def judged(outputs, scorecard=None, **limits):
        rows = pd.DataFrame({"output": outputs})
        return ic.measure(rows, scorecard or card(), judge=ic.Judge(**limits))

    return judged
