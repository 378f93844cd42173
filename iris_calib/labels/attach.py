"""A label file's entries become a table's labels, with a record of how each row was picked."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.files import PathLike
from iris_calib.data.identity import hash_to_unit, row_keys
from iris_calib.data.table import Table
from iris_calib.labels.label_file import VERDICTS, Entry, label_file_path, read_entries
from iris_calib.labels.label_sample import label_column

# Saved labels rest on this order: never change it.
ORDER_SALT = "labelling"


def attach_labels(
    table: Table,
    path: PathLike | None = None,
    *,
    sessions: bool = False,
    keys: Callable[[], pd.Series] | None = None,
) -> Table:
    """The table with the labels of the named file, or of the one beside the data.

    `sessions` says that its rows are whole sessions. `keys` serve a table that has lost its texts.
    """
    file = label_file_path(table.source) if path is None else Path(path).expanduser()
    if path is not None and not os.path.lexists(str(file)):
        raise InputError(f"The label file {path} doesn't exist. Check the path.")
    if file is None or not os.path.lexists(file):
        return table
    source = replace(table.source, label_file=str(file.absolute()))
    if not (entries := [entry for entry in read_entries(file) if entry.session == sessions]):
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
    notes = (*table.source.notes, note) if len(named) > lost else table.source.notes
    frame = apply_entries(table.frame, entries, found, random_order(found))
    return Table(frame, replace(source, notes=notes))


def keys_of(frame: pd.DataFrame, known: Callable[[], pd.Series] | None = None) -> pd.Series:
    # Labels help to tell twin rows apart, so the keys from before the labels were added stand.
    if "label_row" in frame:
        return frame["label_row"]
    return row_keys(frame) if known is None else known()


def random_order(keys: pd.Series) -> np.ndarray:
    """The rows' positions, in the one order in which they are offered at random."""
    return np.argsort(hash_to_unit(keys.tolist(), ORDER_SALT), kind="stable")


def apply_entries(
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
        changes.setdefault(label_column(entry.rule), {})[row] = VERDICTS[entry.action]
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
