"""A person's next rows, as a sheet with no sign of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.display import Shown, counted
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.files import PathLike, check_output, protect
from iris_calib._utils.guard import refusal
from iris_calib._utils.options import option
from iris_calib._utils.signatures import spelled_out
from iris_calib.data.io.writing import side_files
from iris_calib.data.table import PREFERENCE, RATING
from iris_calib.data.votes import label_question
from iris_calib.labelling.evidence import Evidence
from iris_calib.labelling.naming import criterion_names
from iris_calib.labelling.picking import in_review
from iris_calib.labelling.sheet import (
    BETTER,
    FOR_REVIEW,
    KEY,
    NOT_ASKED,
    SETTLES,
    TEXT_COLUMNS,
    read_sheet,
    unless_sheet,
    write_sheet,
)
from iris_calib.labelling.sides import sides_for
from iris_calib.labels.draws import SHARED
from iris_calib.labels.preferences import name_of
from iris_calib.labels.store import LabelStore, Scale, scale_of
from iris_calib.labels.worklist import Agenda
from iris_calib.rows.marks import Mark
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs, refuse_on_pairs
from iris_calib.scoring.measure import Card, Data, Measuring, measure, score_rows
from iris_calib.scoring.rule_selection import labelled_criteria


@dataclass(frozen=True, repr=False, eq=False)
class Sheet(Shown):
    """What `sample` returns.

    Attributes:
        rows: The sheet's cells. It has none where no dispute is left to settle.
        rater: Whom it is for.
        path: The file that it was written to, if any.
        label_file: The label file, which records that these rows are out.
        replaced: How many filled rows were in the sheet that it replaced. All had been added.
    """

    rows: pd.DataFrame
    rater: str
    path: str | None
    label_file: str
    replaced: int = 0

    def to_frame(self) -> pd.DataFrame:
        """A copy of the sheet to fill in."""
        return self.rows.copy()

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        where = {"path": self.path, "label_file": self.label_file, "replaced": self.replaced}
        return {"rows": len(self.rows), "rater": self.rater, "ids": list(self.rows["id"])} | where


@spelled_out
def sample(  # type: ignore[misc]  # `label_file` is where it writes too
    data: Data,
    n: int = 50,
    *,
    rater: str,
    output: PathLike | None = None,
    grades: str | Scale | None = None,
    criteria: Sequence[str] | str | None = None,
    overall: bool = False,
    shared: float = SHARED,
    disputes: bool = False,
    review: bool = False,
    show_personal_data: bool = False,
    scorecard: Card = None,
    label_file: PathLike | None = None,
    force: bool = False,
    **options: Unpack[Measuring],
) -> Sheet:
    """Draw a person's next rows at random, as a sheet to label. `add_labels` takes it back.

    The sheet shows no scores. Rows that it leaves blank come again on that person's next one.
    For pairs it has the two outputs in a random order, and asks for left, right or tie.

    Args:
        data: A DataFrame, a file, "dataset:NAME" or measurements.
        n: How many rows.
        rater: Whom the sheet is for. Each person gets different rows, except for a shared part.
        output: The .xlsx or .csv file to write. It replaces only a sheet whose answers have all
            been added.
        grades: The scale, such as "1-5", to ask for grades.
        criteria: Names, such as ["correct", "polite"], to ask for a label on each. By default
            those of the scorecard and of the labels so far, unless you ask for grades.
        overall: Ask for the overall label beside the criteria's. By default only where there are
            overall labels already, and no `criteria` are named.
        shared: The share of the rows that everyone gets, to measure agreement.
        disputes: Give the rows that wait to be settled, for this person to settle.
        review: Give unlabelled rows that the scorecard's review band sends to a person. Their
            labels are targeted: they train the next tuning, and give no estimates.
        show_personal_data: Leave personal data in the texts unmasked.
        scorecard: A scorecard or its file, if it says how to read the data or what to mask.
        label_file: Where labels are saved. By default beside the data's file, or, for data that
            has none, in the working folder.
        force: Replace `output` whatever it holds.

    Example:
        >>> sheet = ic.sample("dataset:support", 20, rater="rater-a", grades="1-5", output="a.xlsx")
        >>> list(sheet.rows)[-5:]
        ['output', 'label', 'grade', 'note', 'key']
    """
    if not pd.api.types.is_integer(n) or n < 1:
        raise InputError(f"n is {n!r}. Give a number of rows from 1 up.")
    if disputes and review:
        raise InputError(f"A sheet is for {option('--disputes', '--review')}, not both.")
    if output is not None:
        if Path(output).suffix.lower() not in (".csv", ".xlsx"):
            raise InputError(
                f"Can't tell which format to write {output} in. End it in .xlsx or .csv."
            )
        protect(output, data, side_files(options))
        check_output(output, unless_sheet, force)
    options["skip_costly"] = not review  # Only a sheet for review needs the verdicts.
    scale, criteria = scale_of(grades), options.pop("criterion", None) or criteria
    scores = score_rows(data, scorecard, **options) if review else None
    runs = scores.runs if scores else measure(data, scorecard, **options)
    store = LabelStore(runs, label_file, rater, shared)
    questions = _questions(runs, criteria, overall, graded=bool(scale))
    store.check_scale(scale)
    if output is not None:
        protect(output, runs.source.paths, store.path)
    if disputes and not len(store.disputed(*questions)):
        empty = pd.DataFrame(columns=["id", "label", "note", KEY], dtype="str")
        return Sheet(empty, store.rater, None, str(store.path))
    replaced = 0 if output is None or force else _count_added(output, store)
    if scores:
        if not scores.scorecard.has_review:
            raise InputError(
                f"The scorecard {scores.scorecard.name!r} has no review band. Use one that was "
                f"tuned with {option('--max-error', '--review-share')}."
            )
        in_band = {
            name: store.work.unlabelled(name) & in_review(scores, name) for name in questions
        }
        agenda = Agenda(store.work.in_random_order(np.any([*in_band.values()], axis=0)), in_band)
        task, suffix = "review: none is both unlabelled and in the band", FOR_REVIEW
    elif disputes:
        agenda = Agenda.of({name: store.disputes(name) for name in questions}, len(runs))
        task, suffix = "settle: the rest need a second person", SETTLES
    else:
        agenda, task, suffix = _next_rows(store, questions), "label", ""
    if not (rows := agenda.rows[:n].tolist()):
        raise InputError(f"{runs.source.name} has no row left for {store.rater} to {task}.")
    suffixes = [suffix] * len(rows)
    if isinstance(runs, Pairs):
        texts, suffixes = _pair_texts(runs, store, rows, show_personal_data)
    else:
        texts = pd.DataFrame([_texts(runs, row, show_personal_data) for row in rows])
    sheet = texts.reindex(columns=["id", *(c for c in TEXT_COLUMNS if c in texts)])
    if questions == [RATING]:
        sheet["label"] = ""
    for question, asked in agenda.asked.items():
        title = {RATING: "grade", PREFERENCE: BETTER}.get(question, question)
        sheet[title] = np.where(asked[rows], "", NOT_ASKED)
    sheet["note"] = ""
    sheet["id"] = store.ids.iloc[rows].tolist()
    sheet[KEY] = [f"{store.rows.marks[row]}{end}" for row, end in zip(rows, suffixes, strict=True)]
    sheet = sheet.astype("str").fillna("")
    name = "DataFrame" if output is None else Path(output).name
    how = {"sheet": name, "scale": scale} | ({"picked": "informative"} if review else {})
    with store.saving(drawing=not review) as entries:
        if output is not None:
            write_sheet(sheet, output, scale)
        for row in rows:
            entries += (store.entry(row, "offer", asked, **how) for asked in agenda.questions(row))
    if not disputes and _all_labelled(store, questions):
        warn(f"Every row of {runs.source.name} has a label, so these are for a second opinion.")
    if not disputes and len(rows) < n:
        warn(f"{runs.source.name} has only {counted(len(rows), 'row')} left for {store.rater}.")
    if texts.columns.empty:
        warn(f"{runs.source.name} holds no texts, so the sheet gives only each row's id.")
    path = None if output is None else str(output)
    return Sheet(sheet, store.rater, path, str(store.path), replaced)


def _questions(
    runs: Measurements, criteria: Sequence[str] | str | None, overall: bool, graded: bool
) -> list[str]:
    if isinstance(runs, Pairs):
        refuse_on_pairs(runs.source, grades=graded, criteria=criteria, overall=overall)
        return [PREFERENCE]
    card = runs.scorecard
    names = list(dict.fromkeys([*card.criteria, *labelled_criteria(runs.table, card, runs.source)]))
    if criteria is not None:
        names = criterion_names(criteria, names)
    elif graded or not names:
        return [RATING if graded else "label"]
    else:
        overall = overall or runs.has_overall_labels
    questions = [label_question(name) for name in names]
    return questions + (["label"] if overall else []) + ([RATING] if graded else [])


def _all_labelled(store: LabelStore, questions: list[str]) -> bool:
    return not any(store.work.unlabelled(question).any() for question in questions)


def _next_rows(store: LabelStore, questions: list[str]) -> Agenda:
    work = store.work
    if not _all_labelled(store, questions):
        return work.agenda(questions)
    again = {
        q: pd.unique(np.append(work.for_second_opinion(q), work.waiting(q))) for q in questions
    }
    return Agenda.of(again, len(store.ids))


def _texts(runs: Measurements, row: int, reveal: bool) -> dict[str, str]:
    evidence = Evidence(runs, row, reveal=reveal)
    texts, transcript = evidence.plain_texts(), evidence.transcript()
    whole = transcript.entries and (runs.of_sessions or transcript.is_conversation)
    return texts | ({"transcript": str(transcript)} if whole else {})


def _pair_texts(
    pairs: Pairs, store: LabelStore, rows: list[int], reveal: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The pairs as this rater is to see them, and the end of each one's key."""
    if "output" not in pairs.outputs.table:
        raise InputError(
            f"{pairs.source.name} holds no texts of its pairs, so nobody could choose between "
            "them. Give the data with `output_a` and `output_b`."
        )
    shown = {row: sides_for(pairs, row, store.rater, reveal=reveal) for row in rows}
    lefts = [f".{name_of(store.rows.frame, row, sides.for_left)}" for row, sides in shown.items()]
    return pd.DataFrame([sides.plain_texts() for sides in shown.values()]), lefts


def _count_added(path: PathLike, store: LabelStore) -> int:
    """How many rows of a sheet are filled in. Refuses it unless the label file has them all."""
    file = Path(path).expanduser()
    if not file.exists() or not file.stat().st_size:
        return 0
    try:
        plain = PREFERENCE if store.source.pairs else "label"
        lines = read_sheet(file, store.source.reading or {}, plain)
    except InputError as error:
        raise refusal(path, f"has an answer that can't be read ({error})") from None
    lines = [line for line in lines if not line.is_blank or line.note]
    raters = _fillers(file.name, store)
    rows = store.rows.find(Mark.parse(line.key) for line in lines)
    for row, line in zip(rows, lines, strict=True):
        notes = {"", *(entry.note for entry in store.ledger.others["note"].get(row, ()))}
        line = line if row < 0 else line.in_fixed_order(store, row)
        if row < 0 or line.note not in notes or all(line.unsaved(store, row, r) for r in raters):
            raise refusal(
                path,
                f"has an answer for id {line.id!r} that would be lost unless it is taken in with "
                "add-labels (in Python, ic.add_labels)",
            )
    return len(lines)


def _fillers(name: str, store: LabelStore) -> set[str | None]:
    """Whom the latest sheet of this name was for, and who has added one of that name since.

    Only their answers count as saved, even if someone else gave the same ones.
    """
    ledger = store.ledger
    offers = [e for row in ledger.others["offer"].values() for e in row if e.sheet == name]
    since, rater = max(((e.time, e.rater) for e in offers), default=("", None))
    kept = [*(one.entries for one in ledger.histories.values()), *ledger.others["note"].values()]
    return {rater} | {e.rater for row in kept for e in row if e.sheet == name and e.time > since}
