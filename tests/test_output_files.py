"""Name an existing file as output: nothing that a person or another program wrote is lost."""

import json
import re
import shutil
from contextlib import ExitStack, chdir
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from typer.main import get_command

import iris_calib as ic
from benchmarks import _judges as judges
from iris_calib._utils.guard import CHECKSUM
from iris_calib.cli.app import app
from iris_calib.scorecard.scorecard_file import KEYS

TABLES = ["-o out.csv", "-o out.jsonl", "-o out.parquet"]
SCORECARD = ["-o out.toml"]
DATA = "runs.csv --scorecard start.toml"
# Each command's other arguments, and each way to name its output. A folder ends in a file of it.
COMMANDS = {
    "demo": ("", ["-o out/scorecard.toml", "-o out/report.html"]),
    "setup": ("runs.csv", SCORECARD),
    "sample": (f"{DATA} -n 3 --rater c", ["-o out.csv", "-o out.xlsx"]),
    "pair": ("said.csv --against was.csv", ["-o out.jsonl", "-o out.parquet"]),
    "merge-labels": ("theirs.jsonl", ["-o out.jsonl"]),
    "accuracy": (DATA, TABLES),
    "raters": (DATA, TABLES),
    "thresholds": (DATA, SCORECARD),
    "tune": (DATA, SCORECARD),
    "errors": (DATA, [*SCORECARD, "--disagreements out.csv"]),
    "align": (f"{DATA} --judge --candidates examples", SCORECARD),
    "score": (DATA, TABLES),
    "measure": (DATA, ["-o out.parquet"]),
    "compare": (f"{DATA} --scorecard strict.toml", TABLES),
    "rates": (DATA, TABLES),
    "drift": (f"{DATA} --against old.csv", TABLES),
    "report": (DATA, ["-o out.html", "-o out.md", "-o out.json", "-o out.csv"]),
    "check": (f"{DATA} --min-pass-rate 0.1", ["--junit out.xml", "--markdown out.md"]),
    "rollup": (DATA, TABLES),
    "bands": (f"{DATA} --sessions", SCORECARD),
    "export": ("start.toml --to promptfoo", ["-o out/promptfooconfig.yaml"]),
}
CASES = [(name, output) for name, (_, outputs) in COMMANDS.items() for output in outputs]
REPLACE_SCORECARDS = ("tune", "thresholds", "bands", "errors", "align")
HAND_WRITTEN = "threshold = 0.5\n[rules.judge]\n"
PEOPLES = [
    pd.DataFrame({"id": ["r1"], "label": ["pass"], "note": ["Fine"]}),
    pd.DataFrame({"id": ["r1"], "Bot said": ["It ships today."]}),
    pd.DataFrame({"id": ["r1"], "score": [0.5], "passed": [True]}),
]
TEXTS = {
    ".jsonl": ['{"messages": [{"role": "user", "content": "Hi"}]}\n'],
    ".json": ['{"title": "Ours", "finding": "None"}'],
    ".toml": ['[project]\nname = "mine"\n', 'extends = "base"\n[[rules]]\nid = "key"\n'],
    ".html": ["<!doctype html><title>Mine</title>"],
    ".xml": ['<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>'],
}


def rows(seed=0):
    random, ids = np.random.default_rng(seed), [f"r{n}" for n in range(80)]
    good = random.random(80) < 0.6
    frame = pd.DataFrame({"id": ids, "session": ids, "judge": 0.4 * good + random.random(80) / 2})
    # Ties leave a fifth of the labels blank in the tables that people may fill in.
    return frame.assign(**{"rater.a": good, "rater.b": good ^ (np.arange(80) % 5 == 0)})


def write_files():
    rows().to_csv("runs.csv", index=False)
    shutil.copy("runs.csv", "old.csv")
    Path("said.csv").write_text("id,output\nr1,Today.\n")
    Path("was.csv").write_text("id,output\nr1,Never.\n")
    Path("start.toml").write_text(HAND_WRITTEN)
    Path("strict.toml").write_text(HAND_WRITTEN.replace("0.5", "0.8"))
    answer = pd.DataFrame({"id": ["r1"], "label": ["pass"]})
    ic.add_labels("runs.csv", answer, rater="a", scorecard="start.toml")
    shutil.copy("runs.csv.labels.jsonl", "theirs.jsonl")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("files")):
        write_files()
        return Path.cwd()


@pytest.fixture(autouse=True)
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def run(cli, monkeypatch, request, tmp_path_factory):
    # The demo's own data would take most of this file's time.
    measure = ic.measure

    def quick(data, *arguments, **options):
        if isinstance(data, str) and data.startswith("dataset:"):
            return measure("runs.csv", "start.toml")
        return measure(data, *arguments, **options)

    def add_judge():
        judges.replies(0, 40).to_csv("runs.csv", index=False)
        judges.CARD.save("start.toml", force=True)
        monkeypatch.setenv("OPENAI_BASE_URL", servers.enter_context(judges.served(judges.ignores)))
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("IRIS_CALIB_JUDGE_CACHE", str(tmp_path_factory.mktemp("judge") / "db"))

    def run(name, output, *more, status=0):
        monkeypatch.setattr(ic, "measure", quick if name == "demo" else measure)
        named = output.partition("/")[0].split()
        return cli(name, *COMMANDS[name][0].split(), *named, *more, status=status)

    with ExitStack() as servers:
        if hasattr(request.node, "callspec") and request.node.callspec.params["name"] == "align":
            add_judge()
        yield run


def read_table(path):
    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}
    if path.suffix == ".jsonl":
        return pd.DataFrame(map(json.loads, path.read_text().splitlines()))
    return readers[path.suffix](path)


def write_table(frame, path):
    """As near as another program can come to the way that ours are written."""
    match path.suffix:
        case ".parquet":
            frame.to_parquet(path, index=False)
        case ".xlsx":
            frame.to_excel(path, index=False)
        case ".jsonl":
            records = frame.astype(object).where(frame.notna(), None).to_dict("records")
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        case _:
            pa.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)


def edits(name, path):
    """Leave each of the things that someone may do to the command's own file there in turn."""
    own = path.read_bytes()
    if name == "merge-labels" or (name in REPLACE_SCORECARDS and path.suffix == ".toml"):
        return
    if path.suffix in (".csv", ".jsonl", ".parquet", ".xlsx"):
        frame = read_table(path)
        yield write_table(frame.assign(reviewed="yes"), path)
        yield write_table(frame.assign(**{"my.passed": True}), path)
        for column, answer in ("label", True), ("label", "pass"), ("note", "Look again"):
            if column in frame:
                assert frame[column].isna().any()
                cells = frame[column].astype(object).fillna(answer)
                yield write_table(frame.assign(**{column: cells.astype(type(answer))}), path)
    if path.suffix == ".parquet":
        table = pq.read_table(pa.BufferReader(own))
        yield pq.write_table(table.append_column("reviewed", pa.nulls(len(table))), path)
    elif path.suffix == ".jsonl":
        yield path.write_bytes(own.rstrip().removesuffix(b"}") + b', "why": "Rude"}\n')
    elif path.suffix == ".csv":
        yield path.write_bytes(own.rstrip() + b",Rude\n")
    elif path.suffix == ".xlsx":
        path.write_bytes(own)
        book = openpyxl.load_workbook(path)
        book.active["A2"].comment = openpyxl.comments.Comment("Rude", "c")
        yield book.save(path)
    elif path.suffix == ".json":
        yield path.write_text(json.dumps(json.loads(own) | {"signed off": "yes"}))
    elif path.suffix == ".xml":
        yield path.write_bytes(own.replace(b"</testsuites>", b"<testsuite/></testsuites>"))
    else:
        yield path.write_bytes(own + b"# My own words\n")
        yield path.write_bytes(re.sub(rb"\d(?=\D)|verdict", rb"\g<0>1", own, count=2))


def others_files(name, path):
    yield path.write_text("My own words")
    for frame in PEOPLES if path.suffix in (".csv", ".jsonl", ".parquet", ".xlsx") else ():
        yield write_table(frame, path)
    for text in TEXTS.get(path.suffix, ()):
        yield path.write_text(text)
    if path.suffix == ".toml" and name not in REPLACE_SCORECARDS:
        yield path.write_text(HAND_WRITTEN)
    if path.suffix == ".jsonl" and name != "merge-labels":
        yield shutil.copy("theirs.jsonl", path)


@pytest.mark.parametrize(("name", "output"), CASES)
def test_nothing_that_anyone_else_wrote_is_lost(name, output, run):
    path = Path(output.split()[1])
    run(name, output)
    run(name, output)
    own = path.read_bytes()
    for files in edits(name, path), others_files(name, path):
        for _ in files:
            before, listed = path.read_bytes(), set(Path().rglob("*"))
            if output.startswith("--markdown"):
                run(name, output)
                assert path.read_bytes().startswith(before + b"\n\n### iris-calib")
            else:
                assert "--force" in run(name, output, status=2).stderr
                assert path.read_bytes() == before
            assert {file for file in Path().rglob("*") if file.suffix != ".lock"} <= listed
    run(name, output, "--force")
    assert path.read_bytes()[:4] == own[:4] and before not in path.read_bytes()


def test_every_command_that_writes_is_listed():
    found = set()
    for name, command in get_command(app).commands.items():
        flags = {flag: one for one in command.params for flag in one.opts}
        for flag, one in flags.items():
            says = getattr(one, "help", None) or ""
            if flag == "-o" or (
                flag != "--output" and re.match("Also (write|add)|Write|Save", says)
            ):
                found.add((name, flag))
                assert "--force" in flags
    assert found == {(name, output.split()[0]) for name, output in CASES}


def test_one_commands_table_is_not_anothers(run):
    names = [name for name, (_, outputs) in COMMANDS.items() if "-o out.csv" in outputs]
    for first in names:
        run(first, "-o out.csv", "--force")
        for second in set(names) - {first}:
            # These two write the same table.
            run(second, "-o out.csv", status=0 if {first, second} == {"accuracy", "report"} else 2)


@pytest.mark.parametrize("name", [name for name in COMMANDS if "runs.csv" in COMMANDS[name][0]])
def test_force_spares_the_data_and_its_labels(name, run):
    flag = COMMANDS[name][1][0].split()[0]
    pd.DataFrame({"id": ["r1"], "label": [True]}).to_csv("more.csv", index=False)
    for file in map(Path, ["runs.csv", "runs.csv.labels.jsonl", "more.csv"]):
        before = file.read_bytes()
        run(name, f"{flag} {file}", "--force", "--labels", "more.csv", status=2)
        assert file.read_bytes() == before


@pytest.mark.parametrize("name", [name for name in COMMANDS if "runs.csv" in COMMANDS[name][0]])
def test_the_refusal_comes_before_the_data_is_read(name, run):
    Path("runs.csv").unlink()
    output = COMMANDS[name][1][0]
    Path(output.split()[1]).write_text("My own words")
    assert "won't be replaced" in run(name, output, status=2).stderr


@pytest.mark.parametrize("name", ["score", "compare", "raters", "rollup", "report", "setup"])
def test_a_rerun_may_have_other_data_and_rules(name, run):
    output = COMMANDS[name][1][0]
    run(name, output)
    before = (path := Path(output.split()[1])).read_bytes()
    Path("runs.csv.labels.jsonl").unlink()
    rows(1).assign(id=rows()["id"][::-1].to_numpy(), other=np.arange(80) / 80).to_csv(
        "runs.csv", index=False
    )
    run(name, output, "--score", "other")
    assert path.read_bytes() != before


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("setup", "-o out.toml"),
        ("report", "-o out.html"),
        ("report", "-o out.md"),
        ("check", "--markdown out.md"),
    ],
)
def test_a_file_from_before_checksums_is_replaced_unless_added_to(name, output, run):
    run(name, output)
    path = Path(output.split()[1])
    old = CHECKSUM.sub("", path.read_text()).rstrip() + "\n"
    path.write_text(old.replace("\n", "\r\n"))
    run(name, output)
    assert CHECKSUM.search(path.read_text()) and len(path.read_text()) < 1.5 * len(old) + 100
    path.write_text(edited := f"{old}\n# Mine\n")
    run(name, output, status=0 if name == "check" else 2)
    assert path.read_text().startswith(edited)


def test_setup_replaces_the_workbenchs_set_up_of_a_table_without_texts(run):
    rows()[["judge"]].to_csv("bare.csv", index=False)
    ic.Setup("bare.csv", "out.toml").save()
    ic.Setup("bare.csv").save("out.toml")
    assert CHECKSUM.search(Path("out.toml").read_text())


def test_setup_keeps_a_scorecard_that_someone_has_worked_on(run):
    run("setup", "-o out.toml")
    card = ic.Scorecard.load("out.toml")
    for worked in (
        card.replace(threshold=0.65),
        card.with_rule("judge", weight=3),
        card.with_rule("judge", threshold=0.3),
        ic.tune("runs.csv", card).scorecard,
    ):
        worked.save("out.toml")
        with pytest.raises(ic.InputError, match="force=True"):
            ic.Setup("runs.csv").save("out.toml")
        # A set-up that was opened on it keeps its settings, and gains no claim to it.
        ic.Setup("runs.csv", "out.toml").save()
        run("setup", "-o out.toml", status=2)
        assert ic.Scorecard.load("out.toml").fingerprint == worked.fingerprint


@pytest.mark.parametrize("name", REPLACE_SCORECARDS)
def test_tuning_replaces_any_scorecard_but_the_one_it_starts_from(name, run):
    assert set(KEYS.split()) == {"format", "fitted", "order", *ic.Scorecard.model_fields}
    run(name, "-o strict.toml")
    assert Path("strict.toml").read_text().startswith("format")
    assert "also an input" in run(name, "-o start.toml", status=2).stderr
    run(name, "-o start.toml", "--force")


@pytest.mark.parametrize("name", ["summary.md", "step_summary_1cb22d7f"])
def test_each_summary_is_added_to_a_github_steps(name, run, monkeypatch):
    if name == "summary.md":
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path(name).absolute()))
    (path := Path(name)).touch()
    with path.open("a") as held_open:
        run("check", f"--markdown {name}")
        run("check", f"--markdown {name}", "--force")
        held_open.write("A line without an end")
    run("check", f"--markdown {name}")
    assert path.read_text().count("### iris-calib") == 3
    assert "A line without an end\n\n### iris-calib" in path.read_text()


def test_a_summary_is_never_added_to_a_table(run):
    before = Path("old.csv").read_bytes()
    run("check", "--markdown old.csv", status=2)
    assert Path("old.csv").read_bytes() == before


def test_an_old_run_has_its_own_file_of_scores(cli):
    frame = rows()
    for name, judge in ("runs", 0.1), ("old", 0.9):
        frame[["id"]].assign(output=frame["id"]).to_csv(f"{name}.csv", index=False)
        frame[["id"]].assign(judge=judge).to_csv(f"{name}-judge.csv", index=False)
    Path("runs.csv.labels.jsonl").unlink()
    given = f"compare {DATA} --scores-from runs-judge.csv --against old.csv".split()
    given += ["--against-scores-from", "old-judge.csv"]
    assert cli(*given, "--json").json["pass_rate"]["change"]["value"] == -1
    for file in "runs-judge.csv", "old-judge.csv":
        assert "also an input" in cli(*given, "-o", file, "--force", status=2).stderr


def test_python_has_the_same_guard():
    runs = ic.measure("runs.csv", "start.toml")
    calls = {
        "a.toml": runs.scorecard.save,
        "b.toml": ic.Setup("runs.csv").save,
        "c.parquet": runs.save,
        "d.json": ic.report(runs).save,
        "e.csv": lambda path, **force: ic.score_file(runs, path, **force),
        "f.csv": lambda path, **force: ic.sample(runs, 2, rater="c", output=path, **force),
        "g.xml": lambda path, **force: ic.check(runs, min_pass_rate=0.1, junit=path, **force),
        "h.jsonl": lambda path, **force: ic.merge_labels("theirs.jsonl", path, **force),
        "config.json": lambda _, **force: ic.export(runs.scorecard, ".", to="iris", **force),
    }
    for name, write in calls.items():
        (path := Path(name)).write_text("My own words\n")
        with pytest.raises(ic.InputError, match="force=True"):
            write(path)
        assert path.read_text() == "My own words\n"
        write(path, force=True)
        write(path)
        assert b"My own words" not in path.read_bytes()


def test_a_file_that_is_edited_during_a_long_run_is_kept():
    ic.score_file("runs.csv", "out.csv", "start.toml")

    @ic.rule
    def meanwhile(judge):
        Path("out.csv").write_text("My own words")
        return judge

    with pytest.raises(ic.InputError, match="won't be replaced"):
        ic.score_file("runs.csv", "out.csv", ic.Scorecard.load("start.toml").with_rule(meanwhile))
    assert Path("out.csv").read_text() == "My own words"
