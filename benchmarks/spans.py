"""How reading and scoring OTLP JSON grows with the spans.

python -m benchmarks.spans [SPANS]

Each run has a fresh process, and is timed in CPU seconds. The small file runs before and after
the large one, and its mean counts, so that a machine whose speed drifts favours neither.
"""

import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import iris_calib as ic

SPANS_PER_TRACE, TRACES_PER_SESSION, TRACES_PER_LINE = 5, 4, 100
TARGET = 11


def trace(number):
    """An agent that asks a model, runs a tool, searches, and asks again."""

    def message(role, **part):
        return json.dumps([{"role": role, "parts": [part]}])

    def chat(**part):
        return {
            "operation.name": "chat",
            "input.messages": message("user", type="text", content=f"Where is order {number}?"),
            "output.messages": message("assistant", **part),
            "usage.input_tokens": 100,
        }

    session = f"s{number // TRACES_PER_SESSION}"
    steps = [
        {"operation.name": "invoke_agent", "conversation.id": session},
        chat(type="tool_call", id="c", name="track", arguments={"order": number}),
        {"operation.name": "execute_tool", "tool.call.id": "c", "tool.call.result": "Leeds"},
        {"operation.name": "retrieval", "retrieval.documents": '["Orders come on Fridays."]'},
        chat(type="text", content=f"Order {number} is in Leeds. It should come on Friday."),
    ]
    for step, attributes in enumerate(steps, 1):
        start = 1_790_000_000 * 10**9 + number * 10**9 + step * 1000
        yield {
            "traceId": f"{number + 1:032x}",
            "spanId": f"{step:016x}",
            "parentSpanId": f"{1:016x}" if step > 1 else "",
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + 500),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": typed(value)} for key, value in attributes.items()
            ],
        }


def typed(value):
    return {"intValue" if isinstance(value, int) else "stringValue": str(value)}


def write(path, spans):
    count = spans // SPANS_PER_TRACE
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, count, TRACES_PER_LINE):
            numbers = range(start, min(count, start + TRACES_PER_LINE))
            batch = [span for number in numbers for span in trace(number)]
            print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": batch}]}]}), file=file)


def run(path):
    write(few := path.with_name("few.jsonl"), 100)
    ic.rollup(few)  # Imports and compiling patterns aren't timed.
    start = time.process_time()
    sessions = len(ic.rollup(path))
    seconds = time.process_time() - start
    return seconds, sessions, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(spans=50_000):
    times = []
    with TemporaryDirectory() as folder:
        for count in spans, 10 * spans, spans:
            if not (path := Path(folder, f"{count}.jsonl")).exists():
                write(path, count)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, sessions, memory = pool.submit(run, path).result()
            assert sessions == count // SPANS_PER_TRACE // TRACES_PER_SESSION
            print(f"{count:>9,} spans: {seconds:5.1f} s, {memory:.1f} GB", flush=True)
            times.append(seconds)
    before, large, after = times
    ratio = 2 * large / (before + after)
    print(f"Ten times the spans take {ratio:.1f} times the time (target: at most {TARGET})")
    return ratio > TARGET


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
