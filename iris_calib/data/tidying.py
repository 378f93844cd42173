"""Raw columns become the table's: named by role, and typed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from iris_calib._utils.display import listed
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.data import earlier, remembered, roles, unknown
from iris_calib.data.chat_columns import ChatColumns
from iris_calib.data.day_order import Dates
from iris_calib.data.label_columns import LabelColumns
from iris_calib.data.options import Reading, as_words, chosen_columns, joins_files
from iris_calib.data.parsing import cells, frozen, texts, times, tools
from iris_calib.data.parsing.column_types import is_mostly_numeric, kinds_in, unknown_words
from iris_calib.data.parsing.floats import as_doubles
from iris_calib.data.parsing.score_cells import Mended
from iris_calib.data.raw import flattened, repeated_headers
from iris_calib.data.score_columns import ScoreColumns
from iris_calib.data.stand_ins import Pattern, add_patterns, filled_in, find_stand_ins
from iris_calib.data.table import (
    ABOUT_TOOLS,
    BATCH,
    CHAT_PARTS,
    DISPUTED,
    FIRST_LABEL,
    IDENTITY,
    ITEM,
    LABEL_KEY,
    RATING_SOURCE,
    REMARKS,
    TEXTS,
    UNKNOWN,
    USAGE,
    VOTE_TIME,
    Source,
    Table,
    criterion_of,
    has_role,
    holds_ratings,
)
from iris_calib.data.turns import Turns

TEXT_PARSERS: dict[str, Callable[[pd.Series, str], pd.Series]] = {
    "output": texts.outputs,
    "input": texts.inputs,
    "context": texts.contexts,
    "expected": texts.references,
    "tool_calls": texts.tool_calls,
    **{role: partial(tools.checked, role) for role in ABOUT_TOOLS},
}


class Layout:
    """What must be decided for a source as a whole, so that all its batches are read alike.

    `survey` every batch, `settle`, then `tidy` what the surveys returned.
    """

    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.given = chosen_columns(reading)
        self.remembered = remembered.remembered(reading)
        # Until `settle`, this holds remembered columns that the source may turn out to lack.
        self.chosen = remembered.open_roles(reading) | self.given
        self.scores = reading.get("score_columns") or ()
        self.scales, self.labels = ScoreColumns(reading), LabelColumns(reading)
        self.kinds: dict[str, set[str]] = {}
        self.dates = Dates()
        self.patterns, self.chats = set[Pattern](), ChatColumns()
        # Columns whose name suggests a role that their cells don't fit.
        self.misnamed: set[str] = set()
        # If one batch has them, all get the column, so that their scores have the same columns.
        self.has_remarks = False
        # For each score column that holds words, those that stand for no number.
        self.words: dict[str, set[str]] = defaultdict(set)

    def survey(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Note what a batch's columns hold, and return it with its nested cells flattened."""
        self.has_remarks |= REMARKS in frame
        if marked := [*earlier.columns(frame), *(name for name in frame if name in CHAT_PARTS)]:
            return self.survey(frame.drop(columns=marked)).assign(**frame[marked])
        for name in frame:
            role = self.likely_role(name)
            unsure = role in ABOUT_TOOLS and name != role and name not in self.chosen.values()
            if role and unsure and not tools.could_be(role, frame[name]):
                self.misnamed.add(name)
        frame = flattened(frame, self._stays_whole)
        add_patterns(self.patterns, frame, self.likely_role)
        for name, column in frame.items():
            kinds = self.kinds.setdefault(name, set())
            role = self.likely_role(name)
            self.dates.survey(name, role, column)
            if role and (role.partition(".")[0] in ("label", "verdict") or criterion_of(role)):
                self.labels.survey(name, column)
            self._survey_scale(frame, name, role)
            if name in self.scores and "number" not in kinds and self.scales.may_be_words(name):
                self.words[name] |= unknown_words(column)
            if "text" not in kinds and not (role in TEXTS + IDENTITY and self._is_certain(name)):
                kinds |= kinds_in(column)
                is_used = role or name in self.scores or _is_metric_value(name, frame)
                if "text" in kinds and not is_used and is_mostly_numeric(column):
                    kinds.add("spoilt")
        return self.chats.survey(frame, self.likely_role)

    def _survey_scale(self, frame: pd.DataFrame, name: str, role: str | None) -> None:
        column = frame[name]
        if _is_metric_value(name, frame):
            self.scales.survey_metrics(frame, column)
            return
        is_named = name in self.scores or role in self.scores or _gives_votes(role or "")
        if is_named or (not role and self.scales.matches(name) and is_mostly_numeric(column)):
            self.scales.survey(name, column)

    def merge(self, other: "Layout") -> None:
        """Take in what another has surveyed, as if its batches had come next."""
        for name, kinds in other.kinds.items():
            self.kinds.setdefault(name, set()).update(kinds)
        for name, words in other.words.items():
            self.words[name] |= words
        self.scales.merge(other.scales)
        self.labels.merge(other.labels)
        self.dates.merge(other.dates)
        self.patterns |= other.patterns
        self.chats.merge(other.chats)
        self.misnamed |= other.misnamed
        self.has_remarks |= other.has_remarks
        self.source = self.source.including(other.source)

    def settle(self) -> None:
        """Decide each column's role, the decimal mark and the order of day and month."""
        names, where = list(self.kinds), self.source.name
        self.chosen = remembered.recall_columns(self.reading, names) | self.given
        chosen = dict(self.chosen)
        # The id that joins another file may go by the chosen name in only one of the two.
        if joins_files(self.reading) and not roles.find(chosen.get("id", ""), names):
            chosen.pop("id", None)
        roleless = [*self.scores, *self.remembered.passed_over, *self.misnamed]
        # A column that the user once passed over gets no role, even if it has the role's name.
        withheld = remembered.withheld_roles(self.reading, chosen, names)
        assigned = roles.assign(names, dict.fromkeys(withheld, "") | chosen, roleless, where)
        assigned = self._less_stand_ins(assigned, roleless)
        fills = self._find_chats(chosen, assigned)
        self._recall(chosen, assigned, fills)
        self.columns = roles.with_ratings(assigned, chosen, self.scores, self.labels.has_cutoff)
        self._settle_scales()
        numeric = [kinds for kinds in self.kinds.values() if "text" not in kinds]
        self.decimal_marks = set().union(*numeric) & {".", ","}
        self.decimal = self.reading.get("decimal") or _only(self.decimal_marks)
        # A remembered decimal mark holds only for the same file. Another may be written otherwise.
        if self.remembered.is_about(self.source.path) and not self.decimal_marks:
            self.decimal = self.decimal or self.remembered.decimal
        self.day_first, for_votes = self.dates.day_first(self.reading, self.source)
        self.source = replace(self.source, day_first=for_votes)
        renamed = [
            f"{old!r} as {roles.spoken(new)}"
            for new, old in assigned.items()
            if new != old and chosen.get(old) != ""
        ]
        if renamed and not self.source.pairs:  # A `PairLayout` knows both sides' names.
            self._note(f"Columns read: {', '.join(renamed)}.")
        if (unused := assigned.get("label")) and unused != self.columns["label"]:
            self._note(f"The labels are the ratings at the cut-off, and not the column {unused!r}.")
        if self.reading.get("true_is_bad") and any(map(holds_ratings, self.columns)):
            self.source = replace(self.source, rating_sign=-1)

    def tidy(self, frame: pd.DataFrame) -> Table:
        """A surveyed batch, with its columns named and typed."""

        def given(name: str) -> pd.Series:
            if name in frame:
                return frame[name]
            return pd.Series(index=frame.index, dtype="str", name=name)

        self.labels.check(self.source.name)
        self._check_repeats()
        frame = filled_in(frame, self.stand_ins)
        written = {name: given(old) for name, old in self.columns.items()}
        mended = {n: self._mend(n, written[n]) for n in written if n in self.scales.of_columns}
        for name in written:
            if _is_metric_value(name, written) and len(frame):
                written[name] = self.scales.mend_metrics(
                    frame, written[name], self.source.name, self.decimal
                )
        columns = {
            name: self._parse(name, mended[name].cells if name in mended else column)
            for name, column in written.items()
        }
        self._keep_earlier(frame, columns)
        # With turns, these name a session, and stored labels know it by the spelling as written.
        for name in ("id", "agent"):
            if name not in columns or self.source.turns:
                continue
            spelt = columns[name]
            columns[name] = cells.normalised_names(spelt, numbered=name == "id")
            if columns[name] is not spelt:
                earlier.keep(columns, name, spelt.fillna(""), earlier.SECOND)
        columns |= {name: frame[name].astype("str") for name in CHAT_PARTS if name in frame}
        if self.has_remarks:
            columns[REMARKS] = given(REMARKS).astype("str")
        for name in columns.keys() & {UNKNOWN, REMARKS}:
            columns[name] = unknown.renamed(columns[name], self.columns)
        if "session" in columns:  # There, a mere blank means that a metric doesn't apply.
            for name in filter(self.columns.__contains__, self.scores):
                unknown.note_formula_errors(columns, name, given(self.columns[name]))
        for name in filter(mended.__contains__, self.scores):
            unknown.note_causes(columns, name, mended[name].causes)
            if "text" not in self.kinds[self.columns[name]] and columns[name].dtype == float:
                earlier.keep_numbers(columns, name, self._parse(name, written[name]))
        self.chats.fill(frame, columns)
        for name in TEXTS:
            if name in columns:
                texts.refuse_overlong(columns[name], self.source.name)
        numbered = dict(self._numbered(written))
        tidied = pd.DataFrame(columns, frame.index, copy=False)
        if self.source.turns and len(frame):
            tidied, numbered = self.turns.split(tidied, self.chats.chats(frame)), {}
        return Table(unknown.without_placeholders(tidied), self.source, numbered)

    def _numbered(self, written: dict[str, pd.Series]) -> Iterator[tuple[str, pd.Series]]:
        for name in written.keys() & {"trace", "span"}:
            column = written[name]
            if column.dtype.kind in "iu":
                yield name, column
            elif isinstance(column.dtype, pd.CategoricalDtype):
                # Unless tidying makes one name of two, as it does of "a" and "a ".
                spelt = pd.Series(column.cat.categories)
                if texts.names(spelt, self.source.name).equals(spelt):
                    yield name, column.cat.codes

    def _settle_scales(self) -> None:
        """Decide which columns a pattern makes scores, and the scale of every score and grade."""
        scores = list(dict.fromkeys(self.scores))
        for name, written in self.columns.items():
            has_text = "text" in self.kinds[written]
            if name not in scores and not has_role(name) and self.scales.takes(written, has_text):
                scores.append(name)
            is_score = name in scores and not self._holds_words(name, written)
            if is_score or _gives_votes(name):
                self.scales.settle(name, written)
            elif "spoilt" in self.kinds[written]:
                self._note(f"The column {written!r} has text among its numbers, so it is no score.")
        self.scales.settle_metrics(all_are_scores=not scores and "output" not in self.columns)
        self.scores = scores
        self.source = replace(self.source, reading=self.scales.record(self.source.reading or {}))

    def _mend(self, name: str, column: pd.Series) -> Mended:
        if column.dtype.kind == "O" and not criterion_of(name):
            column = self._with_known_words(column)
        return self.scales.mend(name, column, self.source.name, self.decimal)

    def _less_stand_ins(self, assigned: dict[str, str], roleless: Iterable[str]) -> dict[str, str]:
        """The columns, less those that only fill another's blanks."""
        taken = [*roleless, *(old for new, old in assigned.items() if has_role(new))]
        self.stand_ins = find_stand_ins(self.patterns, assigned, taken, self.source.name)
        for own, others in self.stand_ins.items():
            self._note(f"Where {own!r} is blank, it is read from {listed(others, 5)}.")
            assigned = {new: old for new, old in assigned.items() if old not in others}
        return assigned

    def _find_chats(self, chosen: dict[str, str], assigned: dict[str, str]) -> dict[str, str]:
        """The roles that chats fill, each with its column."""
        sources = {new: [old, *self.stand_ins.get(old, ())] for new, old in assigned.items()}
        unused = [role for role, name in chosen.items() if name == ""]
        fills = self.chats.settle(sources, unused, self.source.name)
        for name in dict.fromkeys(old for role, old in fills.items() if role not in assigned):
            given = [role for role, old in fills.items() if old == name and role not in assigned]
            self._note(f"Read from the chats in {name!r}: {', '.join(given)}.")
        if (turns := self.reading.get("turns")) is None and self.chats.whole:
            nameless = self.reading.get("steps") and "session" not in (*assigned, *unused)
            turns = self.remembered.turns or nameless or None
        # A scorecard that was tuned on chats meets data in which they have another name.
        lost = turns is None and self.remembered.turns and self.reading.get("steps")
        if (turns or (lost and not {"session", "output"} & {*assigned})) and not self.chats.whole:
            raise InputError(
                f"{self.source.name} has no chats to take as turns. Name their column with "
                f"{option('--column output=NAME')}."
            )
        if turns:
            self._note("Each chat is a session, with a span for each of its turns.")
        self.reading, self.turns = self.reading | {"turns": turns}, Turns()
        return fills

    def _keep_earlier(self, frame: pd.DataFrame, columns: dict[str, pd.Series]) -> None:
        """Add what earlier releases made of the cells, where a row's hash depends on it."""
        where = self.source.name
        for marked in earlier.columns(frame):
            release, old = earlier.split(marked)
            for name in [new for new in self.columns if self.columns[new] == old] or [old]:
                columns[release + name] = texts.texts(frame[marked], where)
        if "id" in columns:
            return
        # Without an id, rows of the same texts are told apart by their other cells.
        if (calls := frame.get(self.columns.get("tool_calls"))) is not None:
            calls = cells.each(calls, where, frozen.tool_calls, "str")
            earlier.keep(columns, "tool_calls", calls.fillna(""))
        written = frame.get(self.columns.get("time"))
        is_text = written is not None and written.dtype == "str"
        if is_text and cells.matches(written, "(GMT|UTC)[-+]").any():
            as_first_read = self._parse("time", frozen.times(written))
            columns[f"{earlier.FIRST}time"] = as_first_read.astype("str")

    def _recall(
        self, chosen: dict[str, str], assigned: dict[str, str], fills: dict[str, str]
    ) -> None:
        """Take up the remembered options that fit these columns, and record how they are read."""
        self.reading = self.labels.settle(self.reading, assigned, self.source.name, self._is_rule)
        recorded = remembered.record(self.reading, chosen, assigned, self.source)
        read = {role: "" for role, name in chosen.items() if name == ""} | fills | assigned
        self.source = replace(
            self.source,
            read_only_tools=tuple(as_words(self.reading.get("read_only_tools"))),
            reading=self.labels.record(recorded),
            turns=bool(self.reading.get("turns")),
            columns={role: read[role] for role in (*TEXTS, *USAGE) if role in read},
        )

    def _check_repeats(self) -> None:
        """Of several columns with the name of a role or a score, only the user can choose."""
        for name, count in repeated_headers(self.kinds).items():
            role = roles.find(name, list(self.scores)) or roles.usual_role(name)
            is_used = any(old.startswith(f"{name} (") for old in self.chosen.values())
            if role and role not in self.chosen and not is_used:
                first = f"{name} (1 of {count})"
                raise InputError(
                    f"{self.source.name} has {count} columns named {name!r}. Rename all but one, "
                    f"or choose one, such as {first!r}, with {option(f'--column {role}=NAME')}."
                )

    def _is_rule(self, name: str) -> bool:
        known = (*self.source.scores, *self.source.firings_only)
        return name in (*known, *(self.reading.get("rule_names") or ()), *self.scores) or (
            name in self.kinds and self.scales.matches(name)
        )

    def _note(self, note: str) -> None:
        self.source = replace(self.source, notes=(*self.source.notes, note))

    def likely_role(self, name: str) -> str | None:
        chosen = (role for role, old in self.chosen.items() if roles.find(str(old), [name]))
        return next(chosen, None) or (None if name in self.misnamed else roles.usual_role(name))

    def _is_certain(self, name: str) -> bool:
        """Whether a column will keep its role, whatever other columns turn up."""
        return name in self.chosen.values() or (has_role(name) and name not in self.chosen)

    def _stays_whole(self, name: str) -> bool:
        """A text's nested cells aren't flattened, unless the user has named one of their parts."""
        opened = any(str(old).startswith(f"{name}.") for old in self.chosen.values())
        return self.likely_role(name) in TEXTS and not opened

    def _parse(self, name: str, column: pd.Series) -> pd.Series:
        """A column's cells in the type of its role. `name` is its name in the table."""
        where = self.source.name
        # Where nothing speaks for a decimal comma, 1.234 is read as a program would write it.
        doubtful = "," in self.decimal_marks or "either" in self.kinds[column.name]
        decimal = self.decimal or (None if doubtful else ".")
        if name in TEXT_PARSERS:
            return TEXT_PARSERS[name](column, where)
        about_vote = name if name in roles.ABOUT_VOTE and self.chosen.get(name) else None
        if name == "time" or about_vote == "updated_at" or name.startswith(VOTE_TIME):
            return times.times(column, where, day_first=self.day_first)
        if name in (*IDENTITY, LABEL_KEY, ITEM, BATCH) or about_vote in ("rater", "criterion"):
            return texts.names(column, where)
        if name.partition(".")[0] == "picked":
            return cells.each(column, where, _picked, "str").fillna("random")
        if name in USAGE:
            if name != "cost_usd" and decimal is None:
                # Tokens are whole, so 1,200 is in no doubt.
                column = column.replace(r"^([1-9]\d{0,2})[.,](\d{3})$", r"\1\2", regex=True)
            return cells.numbers(column, where, decimal=decimal)
        if name in (FIRST_LABEL, DISPUTED):
            return cells.verdicts(column, where)
        if name.startswith("verdict.") and column.name not in self.labels.tops:
            return cells.verdicts(self._with_known_words(column), where)
        if not has_role(name) or name.startswith(RATING_SOURCE):
            return self._without_role(name, column, decimal)
        return self.labels.parse(name, column, where, decimal)

    def _with_known_words(self, column: pd.Series) -> pd.Series:
        """A system's verdicts without the user's own words. Its true or 1 is always a pass."""
        meanings = self._meanings()
        return column.map(lambda cell: meanings.get(cells.word(cell), cell)) if meanings else column

    def _meanings(self) -> dict[str, str]:
        """The known word for each of the user's own."""
        reading: dict[str, Any] = dict(self.reading)
        return {
            cells.word(word): known
            for key, known in zip(remembered.WORD_LISTS, ("pass", "fail", ""), strict=True)
            for word in reading.get(key) or ()
            if cells.word(word) not in (*cells.WORDS, "0", "1")
        }

    def _holds_words(self, name: str, written: str) -> bool:
        """`name` is the column's name in the table, and `written` its name in the source."""
        is_named = name in as_words(self.reading.get("word_columns"))
        return is_named or not self.words[written] <= self._meanings().keys()

    def _without_role(self, name: str, column: pd.Series, decimal: str | None) -> pd.Series:
        where, kinds = self.source.name, self.kinds[column.name]
        if kinds == {"date"}:
            return column
        # In a long table of measurements, "correct" is a metric's name and no verdict.
        is_metric = roles.key(name) == "metric" and roles.find("value", list(self.columns))
        if is_metric or self._holds_words(name, str(column.name)):
            return texts.unless_blank(texts.texts(column, where))
        if kinds == {"truth"}:
            return cells.verdicts(column, where)
        # A rule with a scale must tell 72% from 0.72, and yes from 1.
        scaled = name in as_words(self.reading.get("as_written"))
        scaled = scaled or _is_metric_value(name, self.columns)
        if name in self.scores and "text" in kinds and not scaled:
            return cells.numbers(self._with_known_words(column), where, decimal=self.decimal)
        as_written = scaled and kinds & {"percent", "truth"}
        # "Unnamed: 0" is the index that pandas wrote: numbers, but no measurement.
        if not kinds or kinds & {"text", "date"} or as_written or name.startswith("Unnamed: "):
            return texts.unless_blank(texts.texts(column, where))
        # An infinity matters only if the column becomes a rule, which will refuse it.
        if pd.api.types.is_numeric_dtype(column):
            return as_doubles(column)
        return cells.numbers(column, where, decimal=decimal)


def _is_metric_value(name: str, columns: Iterable[str]) -> bool:
    """Whether this is the `value` column of a long table of measurements."""
    return roles.key(name) == "value" and bool(roles.find("metric", list(columns)))


def _gives_votes(column: str) -> bool:
    return remembered.gives_labels(column) or bool(criterion_of(column))


def _only(found: set[Any]) -> Any:
    """The one value, or None if there are none or several."""
    return next(iter(found)) if len(found) == 1 else None


def _picked(value: object) -> str | None:
    if cells.word(value) not in ("random", "targeted", ""):
        raise ValueError("should be random or targeted.")
    return cells.word(value) or None
