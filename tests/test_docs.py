"""The manual's links lead somewhere, its flags exist, and its how-to pages run as they stand."""

import re
import shlex
import shutil
import tomllib
from functools import cache
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import iris_calib as ic
from iris_calib.cli.app import app
from iris_calib.rules.kind import KINDS
from iris_calib.rules.python import DEFINED

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "datasets/README.md"])
# These need JupyterLab, a model or a download, so only their flags are checked.
NOT_RUN = {"use-the-workbench", "use-a-judge", "use-local-models", "find-errors", "tune-on-ratings"}
NOT_RUN |= {"align-a-judge", "tune-on-preferences", "compare-win-rates"}
HOW_TO = [page for page in PAGES if page.parent.name == "how-to" and page.stem not in NOT_RUN]
OTHER_PROGRAMS_FLAGS = {"--alone", "--format", "--no-deps", "--port", "--speed"}


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    found = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    return [link for link in found if link and "://" not in link]


def anchors(page):
    """The headings, as GitHub spells them in a link."""
    parsed = tokens(page)
    headings = [
        parsed[n + 1].content for n, each in enumerate(parsed) if each.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def target(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def test_every_link_leads_to_a_page_and_a_heading():
    def leads_somewhere(page, link):
        path, anchor = target(page, link), link.partition("#")[2]
        return path.exists() and (not anchor or anchor in anchors(path))

    found = [(page, link) for page in PAGES for link in links(page)]
    assert not [f"{page.name}: {link}" for page, link in found if not leads_somewhere(page, link)]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(target(index, link) for link in links(index))}
    assert set(ROOT.glob("docs/**/*.md")) <= listed


def test_the_code_names_only_pages_that_exist():
    files = [ROOT / "Makefile", *ROOT.glob("iris_calib/**/*.py"), *ROOT.glob("notebooks/*.ipynb")]
    text = "\n".join(file.read_text("utf-8") for file in files)
    assert not [
        name for name in re.findall(r"docs/[\w/-]+\.md", text) if not (ROOT / name).exists()
    ]


def test_every_flag_exists():
    options = [p for command in get_command(app).commands.values() for p in command.params]
    known = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    shown = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))
    assert shown - known - OTHER_PROGRAMS_FLAGS == {"--help"}


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """The files that the pages take the reader to have, in the working folder."""
    monkeypatch.chdir(tmp_path)
    random, row = np.random.default_rng(0), np.arange(90)
    good = row % 3 > 0
    runs = pd.DataFrame(
        {
            "id": row,
            "Ticket": row // 2,
            "output": [f"Order {number} ships on Friday." for number in row],
            "judge": (0.3 + 0.4 * good + random.normal(0, 0.1, 90)).clip(0, 1).round(2),
            "rater.ben": good,
            "rater.cho": good ^ (row % 10 == 0),
        }
    )
    runs.to_csv("runs.csv", index=False)
    for name in "runs.jsonl", "new.jsonl", "main.jsonl":
        runs.to_json(name, orient="records", lines=True)
    runs.to_csv("old.csv", index=False)
    runs.assign(output=runs["output"] + " Thanks!").to_csv("new.csv", index=False)
    card = ic.Scorecard(threshold=0.5, rules={"judge": {}})
    card.save("old.toml")
    card.replace(threshold=0.6).save("new.toml")
    Path("theirs.labels.jsonl").touch()

    fixtures = ROOT / "tests/fixtures"
    Path("traces").mkdir()
    shutil.copy(fixtures / "otlp/traces.jsonl", "traces")
    shutil.copy(fixtures / "promptfoo/results.json", ".")
    Path("review.csv").write_text("id,label\n0-0,pass\n1-0,fail\n2-0,pass\n3-0,fail\n")

    with patch.dict(DEFINED):
        yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
@pytest.mark.parametrize("page", HOW_TO, ids=lambda page: page.stem)
def test_the_how_to_runs_and_prints_what_it_quotes(page, readers_files, cli):
    text = page.read_text("utf-8")
    if "--scorecard scorecard.toml" in text and "-o scorecard.toml" not in text:
        ic.thresholds("runs.csv", "old.toml").scorecard.save("scorecard.toml")

    printed, names = "", {}
    blocks = re.findall(r"(?:in `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    for file, language, block in blocks:
        if file:
            Path(file).write_text(block, "utf-8")
        elif language == "sh":
            commands = [shlex.split(line, comments=True) for line in block.splitlines()]
            printed = " ".join(cli(*arguments).stdout for _, *arguments in commands)
        elif language == "text":
            for line in block.splitlines():
                assert " ".join(line.split()) in " ".join(printed.split())
        elif language == "python":
            exec(block, names)


@pytest.mark.filterwarnings("error::iris_calib.CalibrationWarning")
def test_the_readmes_python_runs_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [block], names = (
        re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8")),
        {},
    )
    exec(block, names)
    with pytest.warns(ic.CalibrationWarning, match="leaves out") as warned:
        names["card"].evaluate("It ships on Friday.", input="When?")
    assert warned[0].filename == __file__


def test_the_layout_lists_the_packages_in_the_order_of_their_layers():
    page = (ROOT / "docs/development.md").read_text("utf-8")
    cells = re.findall(r"^\| (`\w+/`.*?) \|", page, re.MULTILINE)
    _, *listed = re.findall(r"\w+", " ".join(cells))
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    height = {name: n for n, layer in enumerate(layers[::-1]) for name in layer.split(" | ")}
    assert set(listed) == {path.parent.name for path in ROOT.glob("iris_calib/*/__init__.py")}
    assert listed == sorted(listed, key=height.get)


def test_the_fitted_rule_learns_nothing_from_coin_flips():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S)
    rows = pd.DataFrame({"output": [f"Word{number} comes first." for number in range(200)]})
    rows["label"] = np.random.default_rng(0).random(200) < 0.5
    with patch.dict(KINDS):
        exec(code, {})
        fit = ic.tune(rows, ic.Scorecard(rules={"toy": {"kind": "opening"}}))
        assert (ic.measure(rows, fit.scorecard).values["toy"] == rows["label"]).all()
        assert 0.4 < fit.held_out.agreement.value < 0.6
