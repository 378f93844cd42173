"""CPU time and peak memory of each command, its Python call and each action in the workbench.

python -m benchmarks.timing [--inputs short pairs] [--rows 200 2000] [--only tune] [--ways python]

It fails if time or memory grows faster than the rows. A command's figures include its start-up.
A Python call starts with the libraries loaded, and its memory is what it adds to them.
"""

import os
import resource
import shutil
import subprocess
import sys
import warnings
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import pairwise
from math import inf
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from typer.main import get_command

import iris_calib as ic
from benchmarks import _judges, _workloads
from iris_calib.cli.app import app

PROGRAM = Path(sys.executable).with_name("iris-calib")
NEW, OLD, CARD, LABELS = "new.jsonl", "old.jsonl", "card.toml", "out/labels.jsonl"
DATA, CALLS = f"{NEW} --scorecard {CARD}", 10**6
SCORES = "".join(f" --score {name}" for name in _workloads.SCORES)
# Each command's arguments, and the same in Python.
COMMANDS = {
    "demo": ("-o out", None),
    "lab": (f"{DATA} --version", None),  # Everything up to the server's start.
    "setup": (NEW, lambda: ic.Setup(NEW, suggest=True)),
    "sample": (
        f"{DATA} --rater lee --label-file {LABELS} -o out/a.xlsx",
        lambda: ic.sample(NEW, rater="lee", output="out/a.xlsx", scorecard=CARD, label_file=LABELS),
    ),
    "add-labels": (
        f"{NEW} sheet.csv --scorecard {CARD} --rater lee --label-file {LABELS}",
        lambda: ic.add_labels(NEW, "sheet.csv", rater="lee", scorecard=CARD, label_file=LABELS),
    ),
    "pair": (
        f"{DATA} --against {OLD} -o out/a.jsonl",
        lambda: ic.pair(NEW, against=OLD, output="out/a.jsonl", scorecard=CARD),
    ),
    "merge-labels": (f"lee.jsonl -o {LABELS}", lambda: ic.merge_labels(["lee.jsonl"], LABELS)),
    "plan": (DATA, lambda: ic.labels_needed(NEW, CARD, width=0.1)),
    "raters": (DATA, lambda: ic.raters(NEW, CARD)),
    "accuracy": (DATA, lambda: ic.accuracy(NEW, CARD)),
    "thresholds": (DATA, lambda: ic.thresholds(NEW, CARD)),
    "tune": (NEW + SCORES, lambda: ic.tune(NEW, scores=_workloads.SCORES)),
    "align": (
        f"{NEW} --scorecard judge.toml --judge --max-judge-calls {CALLS}",
        lambda: ic.align(NEW, "judge.toml", judge=ic.Judge(max_calls=CALLS), announce=str),
    ),
    "errors": (DATA, lambda: ic.errors(NEW, CARD)),
    "bands": (DATA, lambda: ic.tune_bands(NEW, CARD)),
    "score": (f"{DATA} -o out/a.parquet", lambda: ic.score_file(NEW, "out/a.parquet", CARD)),
    "measure": (f"{DATA} -o out/a.parquet", lambda: ic.measure(NEW, CARD).save("out/a.parquet")),
    "rollup": (f"steps.jsonl --scorecard {CARD}", lambda: ic.score_sessions("steps.jsonl", CARD)),
    "export": (f"{CARD} --to promptfoo -o out", lambda: ic.export(CARD, "out", to="promptfoo")),
    "report": (f"{DATA} -o out/a.html", lambda: ic.report(NEW, CARD).save("out/a.html")),
    "rates": (f"{DATA} --by week", lambda: ic.rates(NEW, CARD, by="week")),
    "compare": (f"{DATA} --against {OLD}", lambda: ic.compare(NEW, scorecard=CARD, against=OLD)),
    "drift": (DATA, lambda: ic.drift(NEW, CARD)),
    "check": (f"{DATA} --min-agreement 0.5", lambda: ic.check(NEW, CARD, min_agreement=0.5)),
}
# What an input has no use for.
REFUSED = {
    "pairs": "pair plan thresholds align errors bands rollup compare drift check",
    "criteria": "raters align",
}
# On the long inputs the last size takes many hours, so they get it only by --rows.
ROWS, LONG = (200, 2000, 20_000), ("20kb", "chats")
# Ten times the rows may take 12 times as much, which allows for sorting and noise.
SLACK = 1.2
# Below these seconds and megabytes, a figure is mostly noise.
FLOOR = 0.05, 25


def megabytes(usage):
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def usage_of(*words):
    """A program's CPU seconds with its workers', and the megabytes of its largest process."""
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    # A gate that isn't passed exits with 1, as a crash does.
    if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in said:
        raise RuntimeError(said)
    return usage.ru_utime + usage.ru_stime, megabytes(usage)


def timed(steps):
    """By name, each step's CPU seconds, and the most megabytes that have been added so far."""
    found, idle = {}, megabytes(resource.getrusage(resource.RUSAGE_SELF))
    for name, step in steps:
        start = process_time() + sum(os.times()[2:4])
        step()
        seconds = process_time() + sum(os.times()[2:4]) - start
        found[name] = seconds, megabytes(resource.getrusage(resource.RUSAGE_SELF)) - idle
    return found


def python(name):
    return timed([(name, lambda: str(COMMANDS[name][1]()))])


def gestures():
    """A visit to the workbench, which opens every tab."""
    bench = ic.Workbench.__new__(ic.Workbench)
    yield "read", partial(bench.__init__, NEW, CARD, rater="lee", label_file=LABELS)
    yield "draw", bench._repr_mimebundle_
    screen = bench._screen

    def press(name, action):
        yield name, action
        if "Not done" in (said := screen.desk.status.value):
            raise RuntimeError(said)

    for index, title in enumerate(screen.tabs.titles):
        yield from press(f"{title} tab", partial(setattr, screen.tabs, "selected_index", index))
        if title == "Tune":
            line = screen.tune.rules[next(iter(screen.tune.rules))]
            yield from press("weight slider", partial(line.weight.slide, 0.7))
            yield from press("threshold slider", partial(line.threshold.slide, 0.4))
            for name in "undo", "redo", "reset", "auto_tune":
                yield from press(name, getattr(screen, name).click)
        elif title == "Explore":
            for _, chart in screen.explore.chart.options[::-1]:
                yield from press(chart, partial(setattr, screen.explore.chart, "value", chart))
        elif title == "Rows":
            yield from press("open a row", partial(setattr, screen.rows.rows, "index", 1))
        elif title == "Label":
            gesture, value = ("prefer", "0.5") if bench.runs.noun == "pair" else ("pass", "")
            message = {"id": "1", "gesture": gesture, "value": value}
            message["question"] = screen.label.queue.question.model_dump()
            yield from press("label", partial(screen.label.widget.receive, message))
        elif title == "Errors":
            yield from press("search for errors", screen.errors.search.click)
        elif title == "Final check":
            yield from press("final check", bench.final_check)
    yield "save", partial(bench.save, "out/card.toml")
    yield "load", partial(bench.load, "out/card.toml")
    yield "set-up", bench._show_step
    yield "start", bench.apply_setup


def workbench():
    return timed(gestures())


def quietly(folder, work, *arguments):
    os.chdir(folder)
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    return work(*arguments)


def measured(name, rows, only, ways):
    """Each job's seconds and megabytes, from a process of its own."""
    context, found = get_context("forkserver"), {}
    views = ["iris_calib.views.workbench", "iris_calib.views.report.page"]
    context.set_forkserver_preload(["benchmarks._judges", *views])
    jobs = [(way, job) for job in COMMANDS for way in ("command", "python") if job in only]
    with TemporaryDirectory() as folder, chdir(folder):

        def apart(*work):
            with ProcessPoolExecutor(1, context) as fresh:
                return fresh.submit(quietly, folder, *work).result()

        apart(_workloads.write, name, rows)
        for way, job in [*jobs, ("workbench", "")]:
            if way not in ways or job in REFUSED.get(name, "").split():
                continue
            shutil.rmtree("out", ignore_errors=True)
            Path("out").mkdir()
            try:
                if way == "command":
                    found[way, job] = usage_of(PROGRAM, job, *COMMANDS[job][0].split())
                elif not job or COMMANDS[job][1]:
                    steps = apart(python, job) if job else apart(workbench)
                    found |= {(way, step): figures for step, figures in steps.items()}
            except Exception as error:  # One fault shouldn't cost hours of other figures.
                print(f"FAILED {name}, {rows:,} rows, {way} {job}: {error!r}", flush=True)
                found[way, job] = inf, inf
    return found


def is_steep(figures):
    """Whether the time or the memory grows faster than the rows, from any size to the next."""
    return any(
        after > SLACK * more / fewer * max(before, floor)
        for fewer, more in pairwise(sorted(figures))
        for before, after, floor in zip(figures[fewer], figures[more], FLOOR, strict=True)
    )


def main():
    parser, ways = ArgumentParser(usage=__doc__), ["command", "python", "workbench"]
    for flag, choices in ("--inputs", _workloads.INPUTS), ("--only", COMMANDS), ("--ways", ways):
        parser.add_argument(flag, nargs="+", choices=choices, default=choices)
    parser.add_argument("--rows", nargs="+", type=int)
    asked, missed = parser.parse_args(), False
    if lacking := get_command(app).commands.keys() ^ COMMANDS.keys():
        return f"COMMANDS and the program differ in: {', '.join(lacking)}"
    with _judges.served(lambda output, *_: 1 if "whatever" in output else 4) as address:
        os.environ.update(OPENAI_BASE_URL=address, OPENAI_API_KEY="none")
        os.environ.update(IRIS_CALIB_JUDGE_CACHE="out/judge.sqlite", IRIS_CALIB_LOOKS="out/looks")
        for name in asked.inputs:
            counts = asked.rows or (ROWS[:-1] if name in LONG else ROWS)
            sizes = {rows: measured(name, rows, asked.only, asked.ways) for rows in counts}
            print(f"\n{name:<36}" + "".join(f"{rows:>14,} rows" for rows in sizes))
            for job in sizes[counts[-1]]:
                figures = {rows: found[job] for rows, found in sizes.items() if job in found}
                steep = is_steep(figures)
                missed |= steep or (inf, inf) in figures.values()
                cells = (f"{seconds:8.2f} s{peak:6.0f} MB" for seconds, peak in figures.values())
                print(f"{' '.join(job):<36}{''.join(cells)}{'  TOO STEEP' * steep}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
