"""Raw columns become the table's: named by role, and typed."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from iris_calib.data import cells, roles, texts, times
from iris_calib.data.options import Reading
from iris_calib.data.raw import flattened
from iris_calib.data.table import IDENTITY, TEXTS, USAGE, Source, Table, has_role

TEXT_PARSERS = {
    "output": texts.outputs,
    "input": texts.inputs,
    "context": texts.contexts,
    "expected": texts.references,
    "tool_calls": texts.tool_calls,
}
_PLAIN = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?"
# Digits that name something, and that a float would spoil: 007, or a long account number.
_CODE = re.compile(r"0\d+|\d{16,}")


def tidy(frame: pd.DataFrame, source: Source, **reading: Unpack[Reading]) -> Table:
    """The table of a frame that is whole. Its index, plus 1, gives the rows' numbers."""
    layout = Layout(source, reading)
    frame = layout.survey(frame)
    layout.settle()
    return layout.tidy(frame)


class Layout:
    """What must be decided for a source as a whole, so that all its batches are read alike.

    `survey` every batch, `settle`, then `tidy` what the surveys returned.
    """

    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.chosen = reading.get("columns") or {}
        self.kinds: dict[str, set[str]] = {}
        self.marks: set[str] = set()
        self.day_orders: set[bool] = set()

    def survey(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = flattened(frame, self._stays_whole)
        for name, column in frame.items():
            kinds = self.kinds.setdefault(name, set())
            role = self._likely_role(name)
            if role == "time":
                self.day_orders |= times.day_orders(column)
            if "text" not in kinds and not (role in TEXTS + IDENTITY and self._is_certain(name)):
                found, marks = _kinds(column)
                kinds |= found
                self.marks |= marks
        return frame

    def settle(self) -> None:
        names, chosen = list(self.kinds), dict(self.chosen)
        # The id that joins a label file may go by the chosen name in only one of the two files.
        if self.reading.get("labels") is not None and not roles.find(chosen.get("id", ""), names):
            chosen.pop("id", None)
        self.columns = roles.assign(names, chosen, self.source.name)
        # Where the file proves no mark, 1.234 is read as a program would write it.
        self.decimal = self.reading.get("decimal") or _only(self.marks)
        self.day_first = self.reading.get("day_first")
        if self.day_first is None:
            self.day_first = _only(self.day_orders)
        renamed = [
            f"{old!r} as {new}"
            for new, old in self.columns.items()
            if new != old and chosen.get(old) != ""
        ]
        if renamed:
            note = f"Columns read: {', '.join(renamed)}."
            self.source = replace(self.source, notes=(*self.source.notes, note))

    def tidy(self, frame: pd.DataFrame) -> Table:
        def given(name: str) -> pd.Series:
            if name in frame:
                return frame[name]
            return pd.Series(index=frame.index, dtype="str", name=name)

        columns = {name: self._parse(name, given(old)) for name, old in self.columns.items()}
        raters = {name: columns[name] for name in columns if name.startswith("rater.")}
        if raters and "label" not in columns:
            columns["label"] = majority(raters.values())
        return Table(pd.DataFrame(columns, frame.index, copy=False), self.source)

    def _likely_role(self, name: str) -> str | None:
        chosen = (role for role, old in self.chosen.items() if roles.find(str(old), [name]))
        return next(chosen, None) or roles.usual_role(name)

    def _is_certain(self, name: str) -> bool:
        return name in self.chosen.values() or (has_role(name) and name not in self.chosen)

    def _stays_whole(self, name: str) -> bool:
        opened = any(str(old).startswith(f"{name}.") for old in self.chosen.values())
        return self._likely_role(name) in TEXTS and not opened

    def _parse(self, name: str, column: pd.Series) -> pd.Series:
        where, reading = self.source.name, self.reading
        kinds = self.kinds[column.name]
        decimal = self.decimal or (None if "," in self.marks or "comma" in kinds else ".")
        if name in TEXT_PARSERS:
            column = TEXT_PARSERS[name](column, where)
            texts.refuse_overlong(column, where)
            return column
        if name == "time":
            return times.times(column, where, day_first=self.day_first)
        if name in IDENTITY:
            return texts.names(column, where)
        if name == "picked":
            return cells.each(column, where, _picked, "str").fillna("random")
        if name in USAGE:
            return cells.numbers(column, where, decimal=decimal)
        if name.startswith("verdict."):
            return cells.verdicts(column, where)
        if has_role(name):
            overall = not name.startswith("label.")
            return cells.verdicts(
                column,
                where,
                pass_labels=reading.get("pass_labels") or (),
                fail_labels=reading.get("fail_labels") or (),
                true_is_bad=overall and bool(reading.get("true_is_bad")),
                cutoff=reading.get("label_cutoff") if overall else None,
                decimal=decimal,
            )
        if kinds == {"other"}:
            return column
        if kinds == {"truth"}:
            return cells.verdicts(column, where)
        if kinds and not kinds & {"text", "other"} and not _is_row_number(name):
            return cells.numbers(column, where, decimal=decimal)
        return texts.unless_blank(texts.texts(column, where))


def majority(raters: Iterable[pd.Series]) -> pd.Series:
    """The verdict of most of those who gave one. A tie is unlabelled."""
    lead = pd.concat([rater.astype("float64") - 0.5 for rater in raters], axis=1).sum(axis=1)
    return (lead > 0).astype("boolean").mask(lead == 0)


def _only(found: set[Any]) -> Any:
    return next(iter(found)) if len(found) == 1 else None


def _is_row_number(name: str) -> bool:
    # What pandas calls the index that it wrote: numbers, but no measurement.
    return name.startswith("Unnamed: ")


def _picked(value: object) -> str | None:
    if cells.word(value) not in ("random", "targeted", ""):
        raise ValueError("should be random or targeted.")
    return cells.word(value) or None


def _kinds(column: pd.Series) -> tuple[set[str], set[str]]:
    """The kinds of cell in a column, and the decimal marks that its numbers prove."""
    if pd.api.types.is_bool_dtype(column):
        return {"truth"}, set()
    if pd.api.types.is_numeric_dtype(column):
        return {
            "text" if column.dtype.kind in "iu" and column.abs().max() > 2**53 else "number"
        }, set()
    if column.dtype.kind in "mM":
        return {"other"}, set()
    if isinstance(column.dtype, pd.StringDtype):
        column = column[column != ""].dropna()
        if column.str.fullmatch(_PLAIN).all():
            proved = column.str.fullmatch(r"0\.\d+|\d+\.(\d\d?|\d{4,})").any()
            return {"number"} if len(column) else set(), {"."} if proved else set()
        column = column.drop_duplicates()
    kinds, marks = set(), set()
    for value in column:
        text = cells.word(value)
        if text in cells.MISSING:
            continue
        spelt = {} if text in cells.WORDS else cells.readings(text)
        if text in cells.WORDS:
            kinds.add("truth")
        elif not spelt or _CODE.fullmatch(text):
            return {"text"}, set()
        else:
            kinds.add("number")
            if isinstance(value, str) and len(spelt) == 1:
                marks |= set(spelt)
            elif "," in text:
                kinds.add("comma")
    return kinds, marks
