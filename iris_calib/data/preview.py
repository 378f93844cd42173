"""A source's own columns, and what the reader takes each for, before any cell is parsed."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from iris_calib._utils.errors import InputError
from iris_calib.data.chat_columns import READ
from iris_calib.data.criterion_rows import criterion_column, spread
from iris_calib.data.io.formats import WORKBOOKS
from iris_calib.data.options import Reading
from iris_calib.data.pair_layout import PairLayout, layout_for
from iris_calib.data.pairs import SIDES
from iris_calib.data.parsing.column_types import is_mostly_numeric
from iris_calib.data.parsing.texts import names
from iris_calib.data.raw import headers, with_prefix
from iris_calib.data.reading import Data, for_own_file, joined_scores, raw_batches
from iris_calib.data.table import (
    BOOKKEEPING,
    CHAT_PARTS,
    EARLIER,
    PREFERENCE,
    RATING_SOURCE,
    VOTE_TIME,
    Source,
    Table,
    has_role,
)

INTERNAL = (RATING_SOURCE, VOTE_TIME, EARLIER, READ)
SAMPLE_ROWS = 1000
JOINING = ("id", "agent", "session", "trace", "span")


@dataclass(frozen=True)
class Preview:
    """A source under one set of options.

    Attributes:
        frame: The cells as they were given.
        columns: The source's column for each of the table's.
        source: Where they came from.
        reading: The options that hold, with those that a scorecard recalls.
        chats: The roles that a column of chats fills, each with that column.
        stand_ins: The columns that fill another's blanks, each with that other.
        joined: The columns from a file of scores, which can have no role.
        criteria: The options that hold for each `label.<name>`.
        paired: For pairs, both sides' cells under each name that has two columns and no role.
        parts: The columns that fill a role together with others, each with that role.
    """

    frame: pd.DataFrame
    columns: dict[str, str]
    source: Source
    reading: Reading
    chats: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    joined: tuple[str, ...] = ()
    criteria: dict[str, Reading] = field(default_factory=dict)
    paired: dict[str, pd.Series] = field(default_factory=dict)
    parts: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_table(cls, frame: pd.DataFrame, source: Source) -> Self:
        own = [n for n in frame if n not in BOOKKEEPING and not n.startswith(INTERNAL)]
        return cls(frame[own], {name: name for name in own}, source, Reading())


class RawSource:
    """A source that is opened once, and can then be laid out under any roles."""

    def __init__(self, data: Data, reading: Reading) -> None:
        batches, self.source = raw_batches(data, for_own_file(reading, None))
        self.frames = []
        for frame, source in batches:
            self.source = self.source.including(source)
            self.frames.append(frame.set_axis(headers(frame, source.name), axis=1))
        if not sum(map(len, self.frames)):
            raise InputError(f"{self.source.name} has no rows of data.")
        # Without nested objects, the columns don't depend on the roles, and a sample is enough.
        nested = any(dtype == "object" for frame in self.frames for dtype in frame.dtypes)
        self._flat = None if nested else pd.concat(self.frames, ignore_index=True)

    def preview(self, reading: Reading) -> Preview:
        # A stray cell there is for the reader to refuse, once the columns have been shown.
        scores = joined_scores(reading | {"text_as_missing": True})
        reading, frames, flat = for_own_file(reading, scores), self.frames, self._flat
        source = self.source
        if criterion_column(list(frames[0]), reading):
            flat = pd.concat(frames, ignore_index=True)
            flat, source = spread(flat, source, reading) or (flat, source)
            frames, flat = [flat], None
        layout = layout_for(frames[0], source, reading)
        if isinstance(layout, PairLayout):
            return _of_pairs(layout, pd.concat(frames, ignore_index=True))
        if flat is None:
            frame = pd.concat(map(layout.survey, frames), ignore_index=True)
        else:
            frame = flat
            for batch in frames:
                layout.survey(batch.iloc[:SAMPLE_ROWS])
        layout.settle()
        source, joined_names = layout.source, tuple[str, ...]()
        if scores:
            found = layout.columns.items()
            keys = {new: names(frame[old], source.name) for new, old in found if new in JOINING}
            joined = scores.join(Table(pd.DataFrame(keys, frame.index), source))
            added = joined.frame.drop(columns=[*keys, *frame], errors="ignore")
            # Its texts can't be given a role.
            texts = [n for n in added if added[n].dtype == "str" and n not in scores.named]
            added = added.drop(columns=[n for n in texts if not is_mostly_numeric(added[n])])
            frame, source = frame.join(added), joined.source
            joined_names = tuple(added)
        detected = Reading(decimal=layout.decimal, day_first=layout.day_first)
        return Preview(
            frame[[name for name in frame if not name.startswith((EARLIER, READ, *CHAT_PARTS))]],
            layout.columns | {name: name for name in joined_names},
            source,
            layout.reading | detected,
            layout.chats.fills,
            {other: own for own, others in layout.stand_ins.items() for other in others},
            joined_names,
            {name: layout.labels.options_for(f"label.{name}") for name in layout.labels.directions},
        )


def _of_pairs(layout: PairLayout, frame: pd.DataFrame) -> Preview:
    surveyed = layout.survey(frame)
    layout.settle()
    a, b = (with_prefix(surveyed, side) for side in SIDES)
    columns, paired, shared = {}, {}, []
    for name, old in layout.sides.columns.items():
        own = [layout.written_name(old, side) for side in SIDES]
        if layout.is_shared(name):
            columns[name] = old
            shared.append(old)
        elif has_role(name) and {*own} <= {*frame}:
            columns |= {f"{name}_{side}": each for side, each in zip(SIDES, own, strict=True)}
        else:
            columns[name] = old
            paired[old] = pd.concat([a[old], b.get(old)], ignore_index=True)
    for name, to in layout.whole.items():
        if (old := layout.written.get(name, name)) in frame:
            columns["preference" if to == PREFERENCE else to.replace(PREFERENCE, "rater")] = old
    parts = dict.fromkeys(layout.shape.one_hot, "preference")
    parts |= {"instruction": "input"} if layout.has_instruction else {}
    # An output's two columns are shown by themselves, and a nested column as its fields.
    shown = frame.loc[:, frame.columns.isin([*columns.values(), *parts])]
    shown = shown.join(a[[name for name in dict.fromkeys(shared) if name not in frame]])
    sides = layout.sides
    detected = Reading(decimal=sides.decimal, day_first=sides.day_first)
    detected["preference_codes"] = layout.preferences.codes
    reading = sides.reading | detected
    return Preview(
        shown, columns, layout.source, reading, sides.chats.fills, paired=paired, parts=parts
    )


def sheet_names(data: object) -> list[str]:
    """A workbook's sheets. Anything else has none."""
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in WORKBOOKS:
        with suppress(CalamineError, OSError), Path(data).expanduser().open("rb") as file:
            return CalamineWorkbook.from_filelike(file).sheet_names
    return []
