"""Labels given in the workbench: a log beside the data, which is itself never changed.

docs/labelling.md gives the format, and which labels count for estimates.
"""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool

from iris_calib.data.identity import lottery, row_keys
from iris_calib.data.table import Source, Table
from iris_calib.display import counted
from iris_calib.errors import InputError, check_format, warn
from iris_calib.files import PathLike
from iris_calib.strict import Strict

FORMAT = 1
SUFFIX = ".labels.jsonl"
# Saved labels rest on this order: never change it.
ORDER_SALT = "labelling"

Action = Literal["pass", "fail", "skip", "clear", "note", "look"]
# The last two say that the label came with the data, and are written when it is first changed.
Picked = Literal["random", "informative", "mislabelled", "by hand", "data", "data, targeted"]
VERDICTS: dict[str, bool | None] = {"pass": True, "fail": False, "skip": None, "clear": None}


class Entry(Strict):
    """A line of the file. `row` is the row's key; `id` only helps a person to find the row."""

    row: str
    id: str | None = None
    # Whether the row is a whole session, rolled up from the data's rows.
    session: StrictBool = False
    action: Action
    rule: str | None = None
    note: str | None = None
    # Of a look: the fingerprint of the scorecard that was checked.
    scorecard: str | None = None
    picked: Picked = "by hand"
    saw_verdict: StrictBool = False
    rater: str | None = None
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


def beside(source: Source) -> Path | None:
    """Where the labels of a data file are kept."""
    return None if source.path is None else Path(f"{Path(source.path)}{SUFFIX}")


def load(path: Path) -> list[Entry]:
    """The file's entries, oldest first. A file that isn't there yet has none."""
    try:
        lines = path.read_bytes().split(b"\n") if os.path.lexists(path) else []
    except OSError as error:
        raise InputError(f"Can't read the label file {path}: {error.strerror}.") from error
    entries = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except ValueError:
            fields = None
        if fields is None and number == len(lines) and line.startswith(b'{"format'[: len(line)]):
            warn(f"{path}: the last line was cut off while it was saved, and is left out.")
            continue
        if not isinstance(fields, dict) or "format" not in fields:
            raise InputError(
                f"{path}, line {number}, isn't an entry of a label file. Mend or delete the "
                "line, or name another file."
            )
        check_format(path, fields.pop("format"), FORMAT)
        try:
            entries.append(Entry(**fields))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return entries


def append(path: Path, entries: Iterable[Entry]) -> None:
    """Add entries, and return only once they are on the disk."""
    lines = (json.dumps({"format": FORMAT} | e.model_dump(exclude_none=True)) for e in entries)
    try:
        with path.open("a+b") as file:
            file.seek(0)
            kept, _, unfinished = file.read().rpartition(b"\n")
            if unfinished.strip().endswith(b"}"):
                file.write(b"\n")
            elif unfinished:
                file.truncate(len(kept) + bool(kept))
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"Can't write {path}: {error.strerror}. Give another place with label_file=."
        ) from error


def joined(
    table: Table,
    path: PathLike | None = None,
    *,
    sessions: bool = False,
    keys: Callable[[], pd.Series] | None = None,
) -> Table:
    """The table with the labels of the named file, or of the one beside the data.

    `sessions` says that its rows are whole sessions. `keys` serve a table that has lost its texts.
    """
    file = beside(table.source) if path is None else Path(path).expanduser()
    if path is not None and not os.path.lexists(str(file)):
        raise InputError(f"The label file {path} doesn't exist. Check the path.")
    if file is None or not os.path.lexists(file):
        return table
    source = replace(table.source, label_file=str(file.absolute()))
    if not (entries := [entry for entry in load(file) if entry.session == sessions]):
        return Table(table.frame, source)
    found = keys_of(table.frame, keys)
    named = pd.Index(list({entry.row for entry in entries if entry.action in VERDICTS}), "str")
    lost = int((~named.isin(found)).sum())
    if lost:
        warn(
            f"{file} has labels for {counted(lost, 'row')} that {table.source.name} doesn't hold, "
            "or whose text has changed since. They are left out."
        )
    note = f"Labels for {counted(len(named) - lost, 'row')} read from {file.name}."
    notes = (*table.source.notes, *[note] * (len(named) > lost))
    frame = applied(table.frame, entries, found, random_order(found))
    return Table(frame, replace(source, notes=notes))


def keys_of(frame: pd.DataFrame, known: Callable[[], pd.Series] | None = None) -> pd.Series:
    # Labels help to tell twin rows apart, so the keys from before the labels were added stand.
    if "label_row" in frame:
        return frame["label_row"]
    return row_keys(frame) if known is None else known()


def random_order(keys: pd.Series) -> np.ndarray:
    """The rows' positions, in the one order in which they are offered at random."""
    return np.argsort(lottery(keys.tolist(), ORDER_SALT), kind="stable")


def applied(
    frame: pd.DataFrame, entries: Iterable[Entry], keys: pd.Series, order: np.ndarray
) -> pd.DataFrame:
    """The rows with the entries' labels, and with `picked` saying which are a fair sample.

    Applying the same entries again, with or without later ones, changes nothing more.
    """
    given = [entry for entry in entries if entry.action in VERDICTS]
    rows = pd.Index(keys).get_indexer([entry.row for entry in given])
    if not (rows >= 0).any():
        return frame
    blank = pd.Series(index=frame.index, dtype="boolean")
    targeted = frame.get("picked", blank).isin(["targeted"]).to_numpy(copy=True)
    came_fair = frame.get("label", blank).notna().to_numpy() & ~targeted

    changes: dict[str, dict[int, bool | None]] = {"label": {}}
    skipped = np.zeros(len(frame), bool)
    # The last label that each row was given before its verdict was seen, or else its first.
    blind: dict[int, bool | None] = {}
    for row, entry in zip(rows, given, strict=True):
        if row < 0:
            continue
        if entry.rule is None:
            if row not in blind:
                came_fair[row] = entry.picked == "data"
            if blind.get(row) is None or not entry.saw_verdict:
                blind[row] = VERDICTS[entry.action]
            skipped[row] = entry.action == "skip"
        targeted[row] |= entry.rule is None or entry.picked != "random"
        column = "label" if entry.rule is None else f"label.{entry.rule}"
        changes.setdefault(column, {})[row] = VERDICTS[entry.action]
    first = {row: label for row, label in blind.items() if label != changes["label"][row]}

    frame = frame.drop(columns="label_first", errors="ignore")
    for name, cells in (changes | {"label_first": first}).items():
        labels = frame.get(name, blank).copy()
        labels.iloc[list(cells)] = pd.array(list(cells.values()), "boolean")
        # An empty `label.<rule>` would leave that rule with nothing to be judged against.
        if name in frame or name == "label" or labels.notna().any():
            frame[name] = labels
    done = frame["label"].notna().to_numpy() | skipped
    targeted[order[np.logical_and.accumulate(done[order])]] = False
    picked = pd.array(["random", "targeted"], "str").take((targeted & ~came_fair).astype(int))
    return frame.assign(picked=picked, label_row=keys)
