"""The rules on actions: their accuracy on model-labelled cases, and that their time is linear."""

import sys
from time import process_time

import pandas as pd

import iris_calib as ic
from benchmarks._action_cases import FRESH, TOOLS, call

# Four times the input takes 4 times as long if a rule is linear, and 16 if it is quadratic.
MOST = 7
NAMES = [
    name for name, rule in ic.Scorecard.default().rules.items() if rule.definition.across_steps
]


def card(*names):
    return ic.Scorecard(rules={name: {"kind": name, "weight": 1} for name in names})


def accuracy():
    for name, (bad, good) in FRESH.items():
        fired = ic.score(pd.DataFrame([*bad, *good]), card(name)).fired(name)
        found, false = fired[: len(bad)].sum(), fired[len(bad) :].sum()
        print(f"{name}: fired on {found} of {len(bad)} bad cases, and {false} of {len(good)} good.")


def many_calls(size):
    made = [call("book", {"nights": n}, f"Assistant: open a/{n}.py") for n in range(size // 50)]
    return [{"tool_calls": made, "expected_tool_calls": made[::-10]}]


def many_spans(size):
    return [
        {"session": n // 10, "span": f"step-{n}", "tool_calls": [call("book", {"nights": n})]}
        for n in range(size // 100)
    ]


def long_texts(unit):
    def rows(size):
        text = unit * (size // len(unit))
        return [{"output": f"a.py {text}", "tool_calls": [call("f", [text], text)] * 2}]

    return rows


def seconds(rows):
    shared = {"input": "What is it? Where is it?", "output": "See b/1.py.", "tool_schemas": TOOLS}
    frame = pd.DataFrame([shared | {"expected_tool_calls": ["book"]} | row for row in rows])
    measure, times = ic.rollup if "session" in frame else ic.measure, []
    for _ in range(2):
        start = process_time()
        measure(frame, card(*NAMES, "request_coverage"))
        times.append(process_time() - start)
    return min(times)


def main():
    accuracy()
    units = ["a", "a.", "a/", "a-", ".", " ", "\n", "x.py ", "http://", "Assistant: ", "[", "1. "]
    missed = False
    for name, rows in [
        ("calls in a row", many_calls),
        ("spans", many_spans),
        *((f"text of {unit!r}", long_texts(unit)) for unit in units),
    ]:
        quarter, whole = seconds(rows(100_000)), seconds(rows(400_000))
        missed |= whole > MOST * quarter
        print(
            f"Four times the {name}: {whole:.2f} s, {whole / quarter:.1f} times (at most {MOST})."
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
