"""What each stored file gives, by the public API alone. Paths are in the working folder.

write_fixtures.py records these results, and test_stored.py asks for them again.
"""

import json
import runpy

import pandas as pd

import iris_calib as ic


def plain(cells):
    return json.loads(pd.Series(cells).to_json(orient="values", double_precision=12))


def columns(frame):
    return {name: plain(cells) for name, cells in frame.items()}


def verdicts(scores):
    names = ("score", "passed", "undecided", "optimistic", "held_out")
    return {name: plain(getattr(scores, name)) for name in names}


def tuned(data, card):
    scores = ic.score(data, card)
    agreement = ic.accuracy(data, card).held_out.agreement
    return verdicts(scores) | {
        "fingerprint": scores.scorecard.fingerprint,
        "agreement": [agreement.value, agreement.low, agreement.high, agreement.n],
    }


def labelled():
    runs = ic.measure("labelled.csv", "start.toml")
    names = ["label", "label.tone", "picked", "label_first", "label_row"]
    agreement = ic.accuracy(runs).verdict.agreement
    return columns(runs.table[names]) | {"agreement": [agreement.value, agreement.n]}


def measured(path):
    runs = ic.measure(path)
    found = verdicts(ic.score(runs))
    found |= {name: plain(getattr(runs, name)) for name in ("keys", "groups", "labels")}
    for part in ("table", "values", "failed", "lowest", "highest"):
        if (frame := getattr(runs, part)) is not None:
            frame = frame.select_dtypes(exclude="datetimetz")
            found |= columns(frame.add_prefix(f"{part}/"))
    if "time" in runs.table:
        found["time"] = plain(runs.table["time"].dt.strftime("%Y-%m-%d %H:%M %z"))
    # The reasons for skipping are prose.
    found |= columns(runs.skips.notna().add_prefix("skipped/"))
    return found | {"fingerprint": runs.scorecard.fingerprint}


def graded(folder):
    """Call the exported script as promptfoo does."""
    script, results = runpy.run_path(f"{folder}/iris_verdict.py"), []
    for row in pd.read_csv("rows.csv").dropna(subset="tone").head(12).itertuples():
        variables = {"judge": row.judge, "tone": row.tone, "risk": row.risk}
        context = {"prompt": row.input, "vars": variables, "provider": {"id": "echo"}}
        result = script["get_assert"](row.output, context)
        if "verdict" in script:
            assertion = {"type": "llm-rubric", "metric": "rubric"}
            rubric = {"pass": True, "score": row.judge, "assertion": assertion}
            result = script["verdict"]({}, {"componentResults": [rubric, result]})
        results.append(result)
    return {key: [result[key] for result in results] for key in ("pass", "score")}
