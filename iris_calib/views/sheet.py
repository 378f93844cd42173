"""A person's next rows, as a sheet with no sign of their scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, Shown, counted
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.files import PathLike, protect
from iris_calib._utils.signatures import spelled_out
from iris_calib.data.options import Reading
from iris_calib.data.table import RATING
from iris_calib.labels.draws import SHARED
from iris_calib.labels.filled_sheet import read_sheet
from iris_calib.labels.rows import Mark
from iris_calib.labels.sheet import KEY, SETTLES, Scale, check_suffix, scale_of, write_sheet
from iris_calib.labels.store import LabelStore
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scoring.measure import Card, Data, Measuring
from iris_calib.scoring.to_label import measure_to_label
from iris_calib.views import evidence

# The output comes last, next to the label.
TEXT_COLUMNS = ("transcript", "input", "context", "expected", "tool_calls", "output")


@dataclass(frozen=True, repr=False, eq=False)
class Sheet(Shown):
    """What `sample` returns.

    Attributes:
        rows: The sheet's cells.
        rater: Whom it is for.
        path: The file that it was written to, if any.
        label_file: The label file, which records that these rows are out.
    """

    rows: pd.DataFrame
    rater: str
    path: str | None
    label_file: str

    def to_frame(self) -> pd.DataFrame:
        """A copy of the sheet to fill in."""
        return self.rows.copy()

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        where = {"path": self.path, "label_file": self.label_file}
        return {"rows": len(self.rows), "rater": self.rater, "ids": list(self.rows["id"])} | where

    def _parts(self) -> list[Part]:
        asked = "`grade`" if "grade" in self.rows else "`label` with pass or fail"
        return [
            f"{self.path or 'The sheet'} has {counted(len(self.rows), 'row')} for {self.rater}. "
            f"Fill in {asked}, and take it back with add-labels (in Python, "
            "ic.add_labels)."
        ]


@spelled_out
def sample(  # type: ignore[misc]  # `label_file` is where it writes too
    data: Data,
    n: int = 50,
    *,
    rater: str,
    output: PathLike | None = None,
    grades: str | Scale | None = None,
    shared: float = SHARED,
    disputes: bool = False,
    show_personal_data: bool = False,
    scorecard: Card = None,
    label_file: PathLike | None = None,
    **options: Unpack[Measuring],
) -> Sheet:
    """Draw a person's next rows at random, as a sheet to label. `add_labels` takes it back.

    The sheet shows no scores. Rows that it leaves blank come again on that person's next one.

    Args:
        data: A DataFrame, a file, "dataset:NAME" or measurements.
        n: How many rows.
        rater: Whom the sheet is for. Each person gets different rows, except for a shared part.
        output: The .xlsx or .csv file to write.
        grades: The scale, such as "1-5", to ask for grades.
        shared: The share of the rows that everyone gets, to measure agreement.
        disputes: Give the rows that wait to be settled, for this person to settle.
        show_personal_data: Leave personal data in the texts unmasked.
        scorecard: A scorecard or its file, if it says how to read the data or what to mask.
        label_file: Where labels are saved. By default beside the data's file, or, for data that
            has none, in the working folder.

    Example:
        >>> sheet = ic.sample("dataset:support", 20, rater="rater-a", grades="1-5", output="a.xlsx")
        >>> list(sheet.rows)[-5:]
        ['output', 'label', 'grade', 'note', 'key']
    """
    if not pd.api.types.is_integer(n) or n < 1:
        raise InputError(f"n is {n!r}. Give a number of rows from 1 up.")
    scale, runs = scale_of(grades), measure_to_label(data, scorecard, **options)
    store, column = LabelStore(runs, label_file, rater, shared), RATING if scale else "label"
    if output is not None:
        check_suffix(output)
        protect(output, runs.source.path, store.path)
        _keep_unsaved_work(output, store)
    waiting = store.disputes(column) if disputes else _next_rows(store, column)
    if not (rows := waiting[:n].tolist()):
        task = "settle" if disputes else "label"
        raise InputError(f"{runs.source.name} has no row left for {store.rater} to {task}.")
    texts = pd.DataFrame([_texts(runs, row, show_personal_data) for row in rows])
    blanks = ["label", "grade", "note"] if scale else ["label", "note"]
    sheet = texts.reindex(columns=["id", *(c for c in TEXT_COLUMNS if c in texts), *blanks])
    sheet["id"] = store.ids.iloc[rows].tolist()
    sheet[KEY] = [f"{store.rows.marks[row]}{SETTLES if disputes else ''}" for row in rows]
    sheet = sheet.astype("str").fillna("")
    name = "DataFrame" if output is None else Path(output).name
    with store.saving(drawing=True) as entries:
        if output is not None:
            write_sheet(sheet, output, scale)
        entries += (store.entry(row, "offer", column, sheet=name, scale=scale) for row in rows)
    if not disputes and not store.work.unlabelled(column).any():
        warn(f"Every row of {runs.source.name} has a label, so these are for a second opinion.")
    if not disputes and len(rows) < n:
        warn(f"{runs.source.name} has only {counted(len(rows), 'row')} left for {store.rater}.")
    if texts.columns.empty:
        warn(f"{runs.source.name} holds no texts, so the sheet gives only each row's id.")
    return Sheet(sheet, store.rater, None if output is None else str(output), str(store.path))


def _next_rows(store: LabelStore, column: str) -> np.ndarray:
    rows = store.work.waiting(column)
    if store.work.unlabelled(column).any():
        return rows
    return pd.unique(np.append(store.work.for_second_opinion(column), rows))


def _texts(runs: Measurements, row: int, reveal: bool) -> dict[str, str]:
    pieces = evidence.texts(runs, row, reveal=reveal, marked=False, longest=None)
    texts = {title: "".join(piece.text for piece in pieces[title]) for title in pieces}
    if runs.steps is not None and texts:
        return {"transcript": "\n\n".join(f"{title}: {text}" for title, text in texts.items())}
    return {column: texts[title] for column, title in evidence.TITLES.items() if title in texts}


def _keep_unsaved_work(path: PathLike, store: LabelStore) -> None:
    """Refuse to replace a file, unless it is a sheet that has nothing more to add."""
    if not Path(path).expanduser().exists():
        return
    try:
        lines = [line for line in read_sheet(path, Reading()) if not line.is_blank or line.note]
    except InputError as error:
        raise InputError(f"{path} would be replaced. Write to another file. ({error})") from None
    saved = {
        (row, entry.value)
        for (_, row), tally in store.ledger.tallies.items()
        for entry in tally.entries
        if entry.sheet
    }
    rows = store.rows.find(Mark.parse(line.key) for line in lines)
    for row, line in zip(rows, lines, strict=True):
        values = [value for value in line.answer if value is not None]
        noted = not line.note or line.note in store.notes(row).values()
        if not noted or any((row, value) not in saved for value in values):
            raise InputError(
                f"{line.where} is filled in, and would be lost. Add the sheet with add-labels (in "
                "Python, ic.add_labels), or write to another file."
            )
