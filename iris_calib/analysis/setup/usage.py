"""Commands and code that apply a saved scorecard to the user's own data, and run as shown."""

import keyword
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

import pandas as pd

from iris_calib._utils.files import PathLike, files_in
from iris_calib.analysis.setup.describing import shown
from iris_calib.data.table import TEXTS, USAGE
from iris_calib.rules.builtin.pii import mask
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard

NO_FILE = "# The command line needs the data in a file."
ALLOWING = {"judge": "ic.Judge()", "local_models": "True"}


def command_line(
    name: str, data: Any, path: PathLike, card: Scorecard, options: Mapping[str, Any], *more: str
) -> str:
    """A comment instead, where the data or its labels are in no file."""
    names, labels = _names(data), [options.get(key) for key in ("labels", "label_file")]
    if not names or isinstance(labels[0], pd.DataFrame):
        return NO_FILE
    words = ["iris-calib", name, *names, "--scorecard", _argument(path)]
    for flag, file in zip(("--labels", "--label-file"), labels, strict=True):
        if file is not None and files_in(file):
            words += [flag, _argument(file)]
    words += [f"--{option.replace('_', '-')}" for option in _permissions(card)]
    line = (list2cmdline if os.name == "nt" else shlex.join)([*words, *more])
    if any(rule.kind == "python" for rule in card.rules.values()):
        return f"# With your Python rules in a file, add --rules FILE.py to: {line!r}"
    return line


def score_command(runs: Measurements, path: PathLike, options: Mapping[str, Any]) -> str:
    inputs = {file.name for file in files_in(runs.source.paths, options.get("labels"))}
    output = "verdicts.csv" if "scores.csv" in inputs else "scores.csv"
    return command_line("score", runs, path, runs.scorecard, options, "-o", output)


def example_code(runs: Measurements, path: PathLike) -> str:
    """Python that judges the first of these rows, or all the sessions."""
    card, load = runs.scorecard, f"card = ic.Scorecard.load({str(path)!r})"
    allowing = [f"{option}={ALLOWING[option]}" for option in _permissions(card)]
    if runs.lowest is not None:
        if not (names := _names(runs)):
            return f"{load}  # for ic.score_sessions"
        data = repr(names[0] if len(names) == 1 else names)
        return f"{load}\nic.score_sessions({', '.join([data, 'card', *allowing])})"
    columns = [rule.column for rule in card.acting.values() if rule.column]
    reads = {column for rule in card.acting.values() for column in rule.reads}
    known = [
        n for n in (*TEXTS, *USAGE) if n in reads and (n in runs.table or n in card.data.columns)
    ]
    cells = {name: _cell(runs, name) for name in dict.fromkeys([*known, *columns])}
    plain = [n for n in cells if n.isascii() and n.isidentifier() and not keyword.iskeyword(n)]
    arguments = [f"{name}={cells.pop(name)!r}" for name in plain]
    arguments += [f"**{cells!r}"] * bool(cells) + allowing
    return f"{load}\ncard.evaluate(\n{''.join(f'    {one},{chr(10)}' for one in arguments)})"


@dataclass(frozen=True, repr=False)
class Usage:
    """How to apply the saved scorecard. Both are empty until there is one.

    Attributes:
        command: For a terminal: it scores the data's file.
        code: Python that judges one output, with a row of the data as its example.
        note: What to do first, if anything.
    """

    command: str = ""
    code: str = ""
    note: str = ""

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.note, self.command, self.code]))

    def _repr_html_(self) -> str:
        blocks = (
            f"<p>{title}</p><pre>{escape(text)}</pre>"
            for title, text in (("In a terminal:", self.command), ("In Python:", self.code))
            if text
        )
        note = f"<p>{escape(self.note)}</p>" if self.note else ""
        return f'<div class="tex2jax_ignore mathjax_ignore">{note}{"".join(blocks)}</div>'


def _permissions(card: Scorecard) -> list[str]:
    needed = {rule.definition.permission for rule in card.rules.values()}
    return [option for option in ALLOWING if any(one and one.option == option for one in needed)]


def _names(data: Any) -> list[str]:
    if isinstance(data, Measurements):
        source = data.source
        data = list(source.paths) or [source.name] * source.name.startswith("dataset:")
    if isinstance(data, str | os.PathLike):
        data = [data]
    return [_argument(name) for name in data] if isinstance(data, list | tuple) else []


def _argument(path: Any) -> str:
    """Quoting keeps a shell from expanding ~, and a leading dash would make a flag."""
    name = str(Path(path).expanduser()) if str(path).startswith("~") else str(path)
    return f"./{name}" if name.startswith("-") else name


def _cell(runs: Measurements, name: str) -> object:
    cell = runs.table[name].array[0] if name in runs.table else None
    if cell is None or (pd.api.types.is_scalar(cell) and pd.isna(cell)):
        return None
    if name == "expected":
        return [shown(text, name, 200) for text in cell]
    if name in ("output", "input", "context"):
        return shown(cell, name, 200)
    if name in TEXTS:
        # A cut or a mask could break the JSON.
        return cell if len(cell) <= 400 and mask(cell) == cell else None
    return cell.item() if hasattr(cell, "item") else cell
