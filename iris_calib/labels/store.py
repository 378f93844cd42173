"""The rows' labels as they stand, kept in step with the label file."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from iris_calib._utils.files import PathLike, protect
from iris_calib.data.identity import ids
from iris_calib.labels.attach import apply_entries, keys_of, random_order
from iris_calib.labels.label_file import (
    SUFFIX,
    VERDICTS,
    Action,
    Entry,
    Picked,
    append_entries,
    label_file_path,
    read_entries,
)
from iris_calib.labels.label_sample import LabelSample

if TYPE_CHECKING:
    from iris_calib.scorecard.measurements import Measurements


class LabelStore:
    """Rows go by position. A `rule` of None means the overall label."""

    def __init__(self, runs: "Measurements", path: PathLike | None, rater: str | None) -> None:
        source = runs.source
        name = (
            source.name.removeprefix("dataset:") if source.name.startswith("dataset:") else "data"
        )
        usual = source.label_file or label_file_path(source) or name + SUFFIX
        self.path = Path(path or usual).expanduser().absolute()
        protect(self.path, source.path)
        self.rater = rater or _user()
        self.keys = keys_of(runs.table, lambda: runs.keys)
        self.ids = ids(runs.table)
        self.order = random_order(self.keys)
        self._sessions = runs.lowest is not None
        self.entries = [e for e in read_entries(self.path) if e.session == self._sessions]
        self._given = runs.table
        self.table = apply_entries(self._given, self.entries, self.keys, self.order)
        # Rows whose verdict has been on show, and labels that were given since this was opened.
        self.seen: set[int] = set()
        self._fresh: set[tuple[int, str | None]] = set()

    @property
    def sample(self) -> LabelSample:
        return LabelSample(self.table)

    def column(self, rule: str | None = None) -> np.ndarray:
        """1 for a pass, 0 for a fail and NaN for no label."""
        return self.sample.given(rule).to_numpy(float, na_value=np.nan)

    def give(
        self, row: int, action: Action, rule: str | None = None, picked: Picked = "by hand"
    ) -> None:
        """Save a pass, a fail, a skip or a clearing. Nothing changes unless it was saved."""
        old = self.column(rule)[row]
        earlier = any(e.rule == rule and e.action in VERDICTS for e in self._about(row))
        entries = []
        if not earlier and not np.isnan(old):
            targeted = LabelSample(self._given).targeted[row]
            came: Picked = "data, targeted" if targeted else "data"
            entries.append(
                self._entry(row, "pass" if old else "fail", rule=rule, picked=came, rater=None)
            )
        if not earlier and np.isnan(old):
            self._fresh.add((row, rule))
        # Nobody can tell whether the verdict of a row that was labelled before has been seen.
        saw = row in self.seen or (row, rule) not in self._fresh or picked == "mislabelled"
        self._save(*entries, self._entry(row, action, rule=rule, picked=picked, saw_verdict=saw))
        self.table = apply_entries(self._given, self.entries, self.keys, self.order)

    def note(self, row: int) -> str:
        return next((e.note or "" for e in self._about(row)[::-1] if e.action == "note"), "")

    def set_note(self, row: int, text: str) -> None:
        if text != self.note(row):
            self._save(self._entry(row, "note", note=text))

    def skipped(self, rule: str | None = None) -> np.ndarray:
        given = (e for e in self.entries if e.rule == rule and e.action in VERDICTS)
        last = {entry.row: entry.action for entry in given}
        return self.keys.isin([key for key in last if last[key] == "skip"]).to_numpy()

    def reviewed(self) -> np.ndarray:
        """The rows that were offered as likely mislabelled, and labelled again."""
        return self.keys.isin([e.row for e in self.entries if e.picked == "mislabelled"]).to_numpy()

    def looks(self) -> list[str | None]:
        """The fingerprint of the scorecard at each final check of these rows, oldest first."""
        looks = [entry for entry in self.entries if entry.action == "look"]
        ours = pd.Index([look.row for look in looks], "str").isin(self.keys)
        return [look.scorecard for look, counts in zip(looks, ours, strict=True) if counts]

    def add_look(self, row: int, fingerprint: str) -> None:
        """Count a final check. One of its rows ties it to this data."""
        self._save(self._entry(row, "look", scorecard=fingerprint))

    def _about(self, row: int) -> list[Entry]:
        key = self.keys.iloc[row]
        return [entry for entry in self.entries if entry.row == key]

    def _entry(self, row: int, action: Action, **fields: object) -> Entry:
        which = {"row": self.keys.iloc[row], "id": self.ids.iloc[row], "session": self._sessions}
        return Entry(**which | {"action": action, "rater": self.rater} | fields)

    def _save(self, *entries: Entry) -> None:
        append_entries(self.path, entries)
        self.entries += entries


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
