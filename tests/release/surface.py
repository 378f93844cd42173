"""How the public surface is read, for write_fixtures.py and test_surface.py alike."""

import inspect
import re
from collections.abc import Mapping
from functools import cache

import pandas as pd
import pytest
from typer.main import get_command

import iris_calib as ic
from iris_calib.cli.app import app

MODULES = {"ic": ic, "ic.datasets": ic.datasets, "ic.plots": ic.plots}
ROWS = "rows.csv --scorecard rows.toml"
START = "rows.csv --scorecard start.toml"
SESSIONS = "sessions.csv --scorecard sessions.toml"
# Each is run with --json, and exits with the status beside it.
COMMANDS = {
    f"accuracy {ROWS} --by agent --prevalence 0.1": 0,
    f"bands {START}": 0,
    f"check {ROWS} --min-agreement 0.1 --baseline report.json --max-drop 0.9": 0,
    f"compare {START} --scorecard rows.toml": 0,
    "export rows.toml --to promptfoo -o exported": 0,
    f"plan {ROWS}": 0,
    f"raters {ROWS}": 0,
    "rates decline.csv --scorecard start.toml --by week": 0,
    f"report {ROWS} --examples 1 -o new.json": 0,
    f"rollup {SESSIONS} -o written.csv": 0,
    f"score {START} --workers 1 -o written.csv": 0,
    f"tune {START} --explain --only weights --max-false-pass 0.6": 0,
    f"tune {START} --max-false-pass 0.001": 1,
}


def calls():
    """The results of the public calls, each made when first asked for, from the working folder."""
    runs, card = ic.measure("rows.csv", "start.toml"), ic.Scorecard.load("rows.toml")
    sessions = "sessions.csv", "sessions.toml"
    fit = cache(lambda: ic.tune(runs, only="weights", max_false_pass=0.6))
    bench = cache(lambda: ic.Workbench(runs, label_file="new.labels.jsonl", rater="rater-a"))
    tree = cache(lambda: ic.drill_down("sessions.csv", "s0", "sessions.toml"))
    # Findings come only from built-in rules. No verdict is taken from this one.
    pii, ssn = ic.Scorecard(rules={"no_pii": {}}), "The SSN is 536-22-8145."
    known = runs.table.dropna(subset="label")

    def declined():
        with pytest.raises(ic.NotCertified) as raised:
            ic.tune(runs, max_false_pass=0.001)
        return raised.value

    def polite(output):
        return "please" in output

    made = {
        "Scorecard.load()": lambda: card,
        "Scorecard.load().evaluate()": lambda: card.evaluate(judge=0.9, tone=0.5, risk=0.1),
        "Scorecard().evaluate().rule_results[0]": lambda: pii.evaluate(ssn).rule_results[0],
        "measure()": lambda: runs,
        "rollup()": lambda: ic.rollup(*sessions),
        "score()": lambda: ic.score(runs),
        "score_file()": lambda: ic.score_file("rows.csv", "scored.csv", card, workers=1),
        "score_sessions()": lambda: ic.score_sessions(*sessions),
        "drill_down()": tree,
        "drill_down().what_if()": lambda: tree().what_if({"task": 95}),
        "portfolio()": lambda: ic.portfolio(*sessions),
        "accuracy()": lambda: ic.accuracy(runs, card, by="agent", prevalence=0.1),
        "check()": lambda: ic.check(runs, card, min_agreement=0.1),
        "compare()": lambda: ic.compare(runs, "start.toml", card),
        "labels_needed()": lambda: ic.labels_needed(runs, width=0.1),
        "raters()": lambda: ic.raters(runs),
        "rates()": lambda: ic.rates("decline.csv", "start.toml", by="week"),
        "rates(by=agent)": lambda: ic.rates(runs, by="agent"),
        "report()": lambda: ic.report(runs, card, examples=1),
        "export()": lambda: ic.export(card, "exported", to="promptfoo"),
        "tune()": fit,
        "tune().stability()": lambda: fit().stability(),
        "tune().drop_costs()": lambda: fit().drop_costs(),
        "tune().learning_curve()": lambda: fit().learning_curve(),
        "tune() raises": declined,
        "tune_bands()": lambda: ic.tune_bands(runs),
        "rule()": lambda: ic.rule(polite),
        "Workbench()": bench,
        "Workbench().final_check()": lambda: bench().final_check(),
        "Workbench().auto_tune()": lambda: bench().auto_tune(),
        "ScorecardClassifier().fit()": lambda: ic.ScorecardClassifier().fit(
            known[["judge", "tone"]], known["label"].astype(bool)
        ),
    }
    return {name: cache(make) for name, make in made.items()}


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "iris_calib"


def items(value):
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) and not is_ours(type(value)) else []


def reach(value, path):
    """The objects at a path such as ".rules[*].precision"."""
    found = [value]
    for step in re.findall(r"\[\*\]|\w+", path):
        if step == "[*]":
            found = [item for one in found for item in items(one)]
        else:
            found = [getattr(one, step) for one in found]
        found = [one for one in found if one is not None]
    return found


def parameters(function):
    """Each as "name kind" or "name kind default"."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # An exception that adds nothing to Python's own.
        return []
    return [
        f"{p.name} {p.kind.name}" + ("" if p.default is p.empty else f" {p.default!r}")
        for p in listed
        if not p.name.startswith("_")
    ]


def flags():
    """For each command, whether each flag is required, repeats and takes a value, and its default.

    Arguments go by position, since nobody types their names.
    """
    program, found = get_command(app), {}
    for name, command in {"iris-calib": program, **program.commands}.items():
        found[name] = {}
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for p in command.params:
            about = ["required"] * p.required + ["repeats"] * p.multiple
            about.append("switch" if getattr(p, "is_flag", False) else "value")
            about += [f"default={p.default}"] * (p.default is not None)
            spellings = [*p.opts, *p.secondary_opts]
            if p in arguments:
                spellings = [f"argument {arguments.index(p) + 1}"]
            found[name] |= dict.fromkeys(spellings, " ".join(about))
    return found


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[*]")}
    if not isinstance(value, dict):
        return set()
    inner = {f"{path}.{key}": item for key, item in value.items()}
    return set(inner).union(*(key_paths(item, key) for key, item in inner.items()))


def output(command, document):
    """A command's JSON keys, and the columns that it wrote in the working folder."""
    found = {"keys": sorted(key_paths(document))}
    if "written.csv" in command:
        found["columns"] = list(pd.read_csv("written.csv"))
    return found
