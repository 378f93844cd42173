"""Columns that hold chats: from them come a row's answer, its request and its tool calls."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import warn
from iris_calib.data import earlier
from iris_calib.data.aliases import is_filled
from iris_calib.data.parsing import texts
from iris_calib.data.parsing.chats import Chat, looks_like_chat, read_chat
from iris_calib.data.parsing.history import history_before
from iris_calib.data.parsing.nested import as_text, plain_name
from iris_calib.data.table import HISTORY

# Names of a column that has no role and holds the whole chat, best first.
LOGS = (
    *("messages", "conversations", "conversation", "contents", "allmessages", "chat"),
    *("transcript", "trajectory", "dialogue", "dialog", "inputmessages", "requestmessages"),
    *("request", "requestbody", "inputs"),
)
# And those of one that holds the reply, as where each line is an API's response.
REPLIES = ("choices", "candidates", "outputmessages", "responsemessages", "responsebody", "outputs")
# Inside an object of such a name, a list of messages holds the reply.
_AROUND_REPLY = ("output", "outputs", "response", "result")
ROLES = ("output", "input", "context")
# Before a column's name, it marks what a survey made of its cells: a Chat, a text or None.
READ = "\0read."
Cell = Chat | str | None


def is_log(name: str) -> bool:
    return _last_name(name) in LOGS + REPLIES


class ChatColumns:
    """What a source's chats add to its table. `survey` every batch, `settle`, then `fill` each."""

    def __init__(self) -> None:
        # For each column of chats, whether any has a "request" or "calls", has "an output" beside
        # it, or ends in a reply though it has "another output".
        self.found: dict[str, set[str]] = {}
        self.has_outputs = False
        self.unread, self.unanswered = _Tally(), _Tally()

    def survey(self, frame: pd.DataFrame, role_of: Callable[[str], str | None]) -> pd.DataFrame:
        """The frame, with what was read in further columns, so that nothing is read twice."""
        read = {}
        for name, column in frame.items():
            role = role_of(name)
            if role in ROLES or (role is None and is_log(name)):
                rows = np.flatnonzero(texts.may_hold_chats(column))
                cells = np.empty(len(frame) if len(rows) else 0, object)
                for row, value in zip(rows, column.iloc[rows].tolist(), strict=True):
                    cells[row] = self._read(name, role, value, frame.index[row])
                if any(cell is not None for cell in cells[rows]):
                    read[READ + name] = pd.Series(cells, frame.index, object)
        # Beside an output, a chat is what led up to it, and must never stand in for a blank one.
        logs = [name for name in self.found if _is_whole_log(name) and READ + name in read]
        replies = [name for name in self.found if _is_reply(name) and READ + name in read]
        for output in [name for name in frame if role_of(name) == "output"] + replies:
            if logs or not self.has_outputs:
                filled = is_filled(frame[output])
                self.has_outputs |= bool(filled.any())
                for name in logs:
                    if beside := read[READ + name][filled].dropna().tolist():
                        self.found[name].add("an output")
                    if any(chat.ends_in_reply for chat in beside):
                        self.found[name].add("another output")
        return frame.assign(**read) if read else frame

    def merge(self, other: "ChatColumns") -> None:
        for name, found in other.found.items():
            self.found.setdefault(name, set()).update(found)
        self.has_outputs |= other.has_outputs
        self.unread.merge(other.unread)
        self.unanswered.merge(other.unanswered)

    def settle(
        self, sources: Mapping[str, Sequence[str]], unused: Collection[str], where: str
    ) -> dict[str, str]:
        """The roles that the chats fill, each with its column.

        `sources` are the columns of each of the table's, and `unused` roles are to stay so.
        """
        self.sources = {role: sources[role] for role in ROLES if role in sources}
        spare = [name for name in sources if name in sources[name]]
        found = sorted((name for name in spare if name in self.found and is_log(name)), key=_rank)
        self.sources.setdefault("output", list(filter(_is_reply, found)))
        self.sources["log"] = [name for name in found if name not in self.sources["output"]]
        output, request, log = (
            [name for name in self.sources.get(role, ()) if name in self.found]
            for role in ("output", "input", "log")
        )
        free = self.has_outputs or "output" not in sources
        self.log_answers = free and any("an output" not in self.found[name] for name in log)
        # Where the chats beside outputs are all prompts, one that ends in a reply is none.
        self.finished_answers = free and not any("another output" in self.found[n] for n in log)
        self.whole = [name for name in output + log if "request" in self.found[name]]
        self.has_history = bool(self.whole or request)
        fills = {
            "output": output or (log if self.log_answers else []),
            "input": self.whole,
            "tool_calls": output + log + [name for name in request if "calls" in self.found[name]],
        }
        self.fills = {role: old[0] for role, old in fills.items() if old and role not in unused}
        used = {*spare, *(name for names in self.sources.values() for name in names)}
        self._warn(used, output + (log if self.log_answers else []), where)
        return self.fills

    def fill(self, frame: pd.DataFrame, columns: dict[str, pd.Series]) -> None:
        """Amend the columns of a batch, keeping what they held for the files that know it."""
        cells = [self._cells(frame, role) for role in (*ROLES, "log")]
        if not self.fills and all(column is None for column in cells):
            return
        blank = [None] * len(frame)
        names = [role for role in (*ROLES, "tool_calls") if role in columns or role in self.fills]
        given = {name: _listed(columns[name]) if name in columns else blank for name in names}
        expects = "expected_tool_calls" in columns
        rows = [
            _row(dict(zip(names, row, strict=True)), read, self._answers, expects=expects)
            for row, *read in zip(
                zip(*given.values(), strict=True), *(one or blank for one in cells), strict=True
            )
        ]
        for name in names:
            if name in self.fills or name in ROLES:
                now = pd.Series([row[name] for row in rows], frame.index, "str", name)
                now = now.fillna("") if name == "output" else texts.unless_blank(now)
                earlier.amend(columns, name, now)
        if self.has_history:
            columns[HISTORY] = pd.Series([row.get(HISTORY) for row in rows], frame.index, "str")

    def chats(self, frame: pd.DataFrame) -> list[Chat | None]:
        """Each row's whole chat, if it has one."""
        blank = [None] * len(frame)
        pairs = zip(*(self._cells(frame, role) or blank for role in ("output", "log")), strict=True)
        return [next(filter(_is_whole, pair), None) for pair in pairs]

    def _answers(self, log: Cell, request: str | None) -> bool:
        """Whether a chat gives the output of a row that has none."""
        finished = isinstance(log, Chat) and log.ends_in_reply and request in (None, log.request)
        return self.log_answers or (self.finished_answers and finished)

    def _warn(self, used: Collection[str], answering: Collection[str], where: str) -> None:
        if places := self.unanswered.among(answering):
            warn(
                f"{where} has chats that end on a request with no reply: {places}. The assistant's "
                "last text is scored, which answers an earlier one. To fail such a chat, end it "
                "with an empty message of the assistant's."
            )
        if places := self.unread.among(used):
            warn(
                f"{where} has what looks like a chat, but can't be read as one: "
                f"{places}. It may be cut short, or have an unknown role or part, so "
                "the wrong text may be scored. Give the text itself, or the messages as JSON."
            )

    def _cells(self, frame: pd.DataFrame, role: str) -> list[Any] | None:
        read = [frame[READ + name] for name in self.sources.get(role, ()) if READ + name in frame]
        if not read:
            return None
        return [next((c for c in row if c is not None), None) for row in zip(*read, strict=True)]

    def _read(self, name: str, role: str | None, value: Any, row: int) -> Cell:
        chat = read_chat(value)
        if role is None and chat and not chat.messages[0].role:
            return None  # Bare parts don't say whose they are.
        if looks_like_chat(value) if chat is None else chat.unread:
            self.unread.add(name, row)
        if chat is None:
            return texts.unwrapped(role, value)
        found = self.found.setdefault(name, set())
        if _is_whole(chat):
            found.add("request")
        if chat.turns and chat.turns[-1].calls:
            found.add("calls")
        if chat.unanswered:
            self.unanswered.add(name, row)
        return chat


class _Tally:
    """For each column, how many cells have some fault, and the first row that does."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first: dict[str, int] = {}

    def add(self, name: str, row: int) -> None:
        self.counts[name] += 1
        self.first.setdefault(name, row)

    def merge(self, other: "_Tally") -> None:
        self.counts += other.counts
        self.first = other.first | self.first

    def among(self, names: Collection[str]) -> str:
        return "; ".join(
            f"{counted(count, 'cell')} of {name!r}, first in data row {self.first[name] + 1}"
            for name, count in self.counts.items()
            if name in names
        )


def _row(
    row: dict[str, Any],
    cells: Sequence[Cell],
    log_answers: Callable[[Cell, str | None], bool],
    *,
    expects: bool,
) -> dict[str, Any]:
    """A row's texts. What it gives outright comes before what a chat in another column implies."""
    output, request, context, log = cells
    calls = []
    if output is None and not row.get("output") and log_answers(log, row.get("input")):
        output = log
    if isinstance(request, Chat):
        row["input"], row[HISTORY] = texts.request_in(request), history_before(request)
        # Those of earlier turns belong to other rows.
        calls = request.turns[-1].calls if request.turns else []
    elif request is not None:
        row["input"] = request
    if isinstance(context, Chat):
        row["context"] = texts.passages_in(context)
    if isinstance(output, Chat):
        row["output"] = texts.answer_in(output)
    elif output is not None:
        row["output"] = output

    whole = next(filter(_is_whole, (output, log)), None)
    if isinstance(whole, Chat):
        answers = whole is output or whole.answer == row.get("output")
        calls = whole.calls if answers else whole.turns[-1].calls
        before = history_before(whole, whole.last_answered if answers else None)
        row[HISTORY] = before or row.get(HISTORY)
        if not row.get("input") or whole == request:
            row["input"] = (answers and whole.last_answered.request) or whole.request
    if isinstance(output, Chat) and output is not whole:
        calls = calls + [call for call in output.calls if call not in calls]
    # No calls is an answer only to a rule that expects some. Others have nothing to measure.
    if not row.get("tool_calls") and (calls or (expects and (whole or isinstance(output, Chat)))):
        row["tool_calls"] = as_text(calls)
    return row


def _last_name(column: str) -> str:
    return plain_name(column.rpartition(".")[2])


def _is_reply(column: str) -> bool:
    inside = _last_name(column.rpartition(".")[0]) in _AROUND_REPLY
    return _last_name(column) in REPLIES or (inside and is_log(column))


def _is_whole_log(column: str) -> bool:
    return is_log(column) and not _is_reply(column)


def _rank(column: str) -> int:
    return (REPLIES + LOGS).index(_last_name(column))


def _is_whole(cell: Cell) -> bool:
    return isinstance(cell, Chat) and any(message.role == "user" for message in cell.messages)


def _listed(column: pd.Series) -> list[str | None]:
    return column.to_numpy(object, na_value=None).tolist()
