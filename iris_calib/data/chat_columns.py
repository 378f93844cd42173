"""Reading the columns that hold chats, which give a row its output, input and tool calls."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from operator import is_
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import warn
from iris_calib._utils.garbage import gc_paused
from iris_calib.data import earlier, request_settings, unknown
from iris_calib.data.parsing import chats, frozen, texts, tools
from iris_calib.data.parsing.cells import matches
from iris_calib.data.parsing.chats import Chat
from iris_calib.data.parsing.conversation import as_cell, events_of
from iris_calib.data.parsing.history import history_before, with_system_prompt
from iris_calib.data.parsing.nested import as_text, plain_name
from iris_calib.data.stand_ins import is_filled
from iris_calib.data.table import CONVERSATION, HISTORY, UNKNOWN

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
_CELLS = (*ROLES, "log")
# Before a column's name, it marks what a survey made of its cells. Each is None or a pair: the
# `Cell` as it is read, and as the second release read it, which is the same object if they agree.
READ = "\0read."
Cell = Chat | str | None


class BrokenChat(str):
    """The text of a chat that can't be read, and so mustn't be scored as the reply."""

    __slots__ = ()


def is_log(name: str) -> bool:
    return _last_name(name) in LOGS + REPLIES


class ChatColumns:
    """Reads a source's chats in two passes: `survey` every batch, `settle`, then `fill` each."""

    def __init__(self) -> None:
        # For each column of chats, what any chat in it has: a "request", "calls", "tools", a
        # "system" prompt, "an output" in its row, or a "reply and an output" as well.
        self.found: dict[str, set[str]] = {}
        self.has_outputs = False
        # For each column, how many chats couldn't be read in full, and the first such row.
        self.unread: Counter[str] = Counter()
        self.first_unread: dict[str, int] = {}
        # The columns that hold a request's "system" prompt or its "tools".
        self.settings: dict[str, str] = {}

    def survey(self, frame: pd.DataFrame, role_of: Callable[[str], str | None]) -> pd.DataFrame:
        """Note what a batch's chats hold. The parsed chats are added as columns for `fill`."""
        read: dict[str, pd.Series] = {}
        answered = any(role_of(name) == "output" or _is_reply(name) for name in frame)
        for name, column in frame.items():
            role = role_of(name)
            if role in ROLES or (role is None and is_log(name)):
                # A plain prompt counts as a chat only if some column holds its reply.
                asks = role == "input" or (role is None and answered and not _is_reply(name))
                read |= self._read_column(name, role, column, asks=asks)
            elif role is None and (setting := request_settings.setting_in(name, column)):
                self.settings[name] = setting
        # Beside an output, a chat is what led up to it, and must never stand in for a blank one.
        here = [name for name in self.found if is_log(name) and READ + name in read]
        replies, logs = list(filter(_is_reply, here)), list(filterfalse(_is_reply, here))
        for output in [name for name in frame if role_of(name) == "output"] + replies:
            if logs or not self.has_outputs:
                filled = is_filled(frame[output])
                self.has_outputs |= bool(filled.any())
                for name in logs:
                    if beside := read[READ + name][filled].dropna().tolist():
                        self.found[name].add("an output")
                    if any(chat.ends_in_reply for chat, _ in beside):
                        self.found[name].add("reply and an output")
        return frame.assign(**read) if read else frame

    def merge(self, other: "ChatColumns") -> None:
        for name, found in other.found.items():
            self.found.setdefault(name, set()).update(found)
        self.has_outputs |= other.has_outputs
        self.unread += other.unread
        self.first_unread = other.first_unread | self.first_unread
        self.settings |= other.settings

    def settle(
        self, sources: Mapping[str, Sequence[str]], unused: Collection[str], where: str
    ) -> dict[str, str]:
        """Decide which roles the chats fill, and return the column for each.

        `sources` maps each of the table's columns to the source's. `unused` roles are never filled.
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
        # If no chat beside an output ends in a reply, one that does must hold its row's output.
        replies_beside = any("reply and an output" in self.found[name] for name in log)
        self.finished_answers = free and not replies_beside
        self.whole = [name for name in output + log if "request" in self.found[name]]
        self.has_history = bool(self.whole or request)
        self.settings = {name: kind for name, kind in self.settings.items() if name in spare}
        offers = [name for name in request + log + output if "tools" in self.found[name]]
        fills = {
            "output": output or (log if self.log_answers else []),
            "input": self.whole,
            "tool_calls": output + log + [name for name in request if "calls" in self.found[name]],
            "tool_schemas": offers + self._holding("tools"),
        }
        self.fills = {role: old[0] for role, old in fills.items() if old and role not in unused}
        used = {*spare, *(name for names in self.sources.values() for name in names)}
        self._warn(used, where)
        return self.fills

    def fill(self, frame: pd.DataFrame, columns: dict[str, pd.Series]) -> None:
        """Fill a batch's columns from its chats, and keep the cells that earlier releases read."""
        _normalise_calls(columns)
        if self.fills.keys() - {"tool_schemas"} or any(self._read_in(frame, r) for r in _CELLS):
            self._fill_texts(frame, columns)
        if "tool_schemas" in self.fills:
            offered = self._setting(frame, "tools", request_settings.schemas)
            now = pd.Series(offered, frame.index, "str", "tool_schemas")
            now = columns.get("tool_schemas", now).fillna(now)
            earlier.amend(columns, "tool_schemas", now, earlier.SECOND)
        prompts: list[str | None] = [None] * len(frame)
        if self._holding("system") or any("system" in found for found in self.found.values()):
            old = _listed(columns[HISTORY]) if HISTORY in columns else [None] * len(frame)
            prompts = self._setting(frame, "system", request_settings.system_prompt)
            columns[HISTORY] = pd.Series(map(with_system_prompt, old, prompts), frame.index, "str")
        if not self.found and not self._holding("system"):
            return
        cells = (self._cells(frame, role) for role in ("output", "log", "input"))
        told = pd.Series(map(_conversation, prompts, *cells), frame.index, "str")
        if self.has_history or told.notna().any():
            columns[CONVERSATION] = columns.get(CONVERSATION, told).fillna(told)

    def chats(self, frame: pd.DataFrame) -> list[tuple[Chat | None, Chat | None]]:
        """Each row's whole chat, if it has one: as it is read, and as the second release did."""
        pairs = []
        prompts = self._setting(frame, "system", request_settings.system_prompt)
        readings = zip(*(self._cells(frame, role) for role in ("output", "log")), strict=True)
        for cells, prompt in zip(readings, prompts, strict=True):
            now, was = (next(filter(_is_whole, one), None) for one in zip(*cells, strict=True))
            chat = now and chats.with_system(now, prompt or "")
            pairs.append((chat, chat if was is now else was))
        return pairs

    def _fill_texts(self, frame: pd.DataFrame, columns: dict[str, pd.Series]) -> None:
        names = [role for role in (*ROLES, "tool_calls") if role in columns or role in self.fills]
        given = {n: _listed(columns[n]) for n in (*names, HISTORY, UNKNOWN) if n in columns}
        fill = partial(
            _filled_row, log_answers=self._answers, expects="expected_tool_calls" in columns
        )
        rows, old_rows = [], []
        for place, cells in enumerate(zip(*(self._cells(frame, r) for r in _CELLS), strict=True)):
            own = {name: one[place] for name, one in given.items() if one[place] is not None}
            now, was = zip(*cells, strict=True)
            rows.append(row := fill(own.copy(), now))
            if not all(map(is_, now, was)):
                row = _absent(names, given, was) | fill(own, was, corrected=False)
            elif not row.get("output"):
                row = fill(own, was, corrected=False)
            old_rows.append(row)

        def column(rows: list[dict[str, Any]], name: str) -> pd.Series:
            cells = pd.Series([row.get(name) for row in rows], frame.index, "str", name)
            return cells.fillna("") if name == "output" else texts.unless_blank(cells)

        for name in names:
            if name in self.fills or name in ROLES:
                earlier.amend(columns, name, column(old_rows, name))
                earlier.amend(columns, name, column(rows, name), earlier.SECOND)
        if self.has_history:
            columns[HISTORY] = column(rows, HISTORY)
        if any(UNKNOWN in row for row in rows):
            columns[UNKNOWN] = column(rows, UNKNOWN)

    def _holding(self, setting: str) -> list[str]:
        return [name for name, held in self.settings.items() if held == setting]

    def _setting(
        self, frame: pd.DataFrame, setting: str, parse: Callable[[Any], str | None]
    ) -> list[str | None]:
        """Each row's "system" prompt or "tools", from a column of its own or else from a chat."""
        holders = [frame[name].tolist() for name in self._holding(setting) if name in frame]
        for role in "input", "log", "output":
            for name in self._read_in(frame, role):
                holders.append(
                    [pair and getattr(pair[0], setting, None) for pair in frame[READ + name]]
                )
        rows = zip([None] * len(frame), *holders, strict=True)
        return [next(filter(None, (parse(c) for c in row if c is not None)), None) for row in rows]

    def _answers(self, log: Cell, request: str | None) -> bool:
        """Whether a chat gives the output of a row that has none."""
        finished = isinstance(log, Chat) and log.ends_in_reply and request in (None, log.request)
        return self.log_answers or (self.finished_answers and finished)

    def _warn(self, used: Collection[str], where: str) -> None:
        places = "; ".join(
            f"{counted(n, 'cell')} of {name!r}, first in data row {self.first_unread[name] + 1}"
            for name, n in self.unread.items()
            if name in used
        )
        if places:
            warn(
                f"{where} has what looks like a chat, but can't be read in full: {places}. It may "
                "be cut short, or have an unknown role or part. Unknown parts are left out, and a "
                "reply that can't be found leaves its row undecided. Give the text itself, or the "
                "messages as JSON."
            )

    def _read_in(self, frame: pd.DataFrame, role: str) -> list[str]:
        return [name for name in self.sources.get(role, ()) if READ + name in frame]

    def _cells(self, frame: pd.DataFrame, role: str) -> list[tuple[Any, Any]]:
        """What was read in each row, and what the second release read."""
        found: list[tuple[Any, Any]] = [(None, None)] * len(frame)
        for name in reversed(self._read_in(frame, role)):
            for row, pair in enumerate(frame[READ + name].tolist()):
                if pair:
                    found[row] = pair[0], found[row][1] if pair[1] is None else pair[1]
        return found

    @gc_paused()
    def _read_column(
        self, name: str, role: str | None, column: pd.Series, *, asks: bool
    ) -> dict[str, pd.Series]:
        is_prompt = asks and role is None and _is_field_of_request(name)
        rows = np.flatnonzero(is_filled(column) if is_prompt else texts.may_hold_chats(column))
        if not len(rows):
            return {}
        pairs = np.empty(len(column), object)
        for row, value in zip(rows, column.iloc[rows].tolist(), strict=True):
            chat = chats.read_request(value) if asks else chats.read_chat(value)
            if is_prompt and chat is None:
                chat = chats.read_request({"prompt": value})
            pairs[row] = self._readings(name, role, value, chat)
            suspect = chats.is_broken_chat if role == "output" else chats.looks_like_chat
            if suspect(value) if chat is None else chat.unread:
                self.unread[name] += 1
                self.first_unread.setdefault(name, column.index[row])
        return {READ + name: pd.Series(pairs, column.index, object)} if any(pairs[rows]) else {}

    def _readings(
        self, name: str, role: str | None, value: Any, chat: Chat | None
    ) -> tuple[Cell, Cell] | None:
        """A cell's reading and the second release's, or None if it stays as it is."""
        if chat is None:
            if role == "output" and chats.is_broken_chat(value):
                broken = BrokenChat(frozen.text(value))
                return broken, broken
            now, was = texts.plain(role, value), texts.unwrapped(role, value)
            return None if now is None else (now, now if now == was else was)
        if role is None and not _has_speakers(chat):
            return None
        holds = {
            "request": _is_whole(chat),
            "calls": chat.turns and chat.turns[-1].calls,
            "tools": chat.tools,
            "system": chat.system,
        }
        self.found.setdefault(name, set()).update(filter(holds.get, holds))
        # A context holds the system prompt too.
        if not (chat.corrected or role == "context" or _is_new_log(name)):
            return chat, chat
        old = chats.read_uncorrected(value)
        if role is None and (old is None or not _has_speakers(old) or _is_new_log(name)):
            return chat, None
        return chat, old or texts.unwrapped(role, value)


def _normalise_calls(columns: dict[str, pd.Series]) -> None:
    """Correct the calls that a row gives outright."""
    made, expected = map(columns.get, ("tool_calls", "expected_tool_calls"))
    if made is not None and matches(made, texts.NEEDS_NORMALISING).any():
        now = made.map(texts.normalised_calls, "ignore").astype("str")
        earlier.amend(columns, "tool_calls", now, earlier.SECOND)
    if expected is not None:
        was = expected.mask(matches(expected, rf"(?i)^\s*{tools.NO_CALLS}\s*$"))
        earlier.keep(columns, "expected_tool_calls", was.fillna(""), earlier.SECOND)


def _absent(names: list[str], given: Collection[str], cells: Sequence[Cell]) -> dict[str, str]:
    """A row's cells in the columns that these chats would not have added."""
    added = {"input"} if any(map(_is_whole, cells)) else set()
    if any(isinstance(cell, Chat) for cell in (cells[0], cells[-1])):
        added |= {"output", "tool_calls"}
    return {name: earlier.ABSENT for name in names if name not in given and name not in added}


def _has_speakers(chat: Chat) -> bool:
    """False for a message's content by itself, which doesn't say who wrote it."""
    return next((bool(one.role) for one in chat.messages if one.role != "system"), True)


def _is_field_of_request(column: str) -> bool:
    """Such as `request.input`, which holds messages or the text of one."""
    around, last = map(plain_name, f".{column}".split(".")[-2:])
    return around in request_settings.REQUESTS and last in ("input", "prompt", "contents")


def _is_new_log(column: str) -> bool:
    """Whether the second release didn't look for chats in a column of this name."""
    return _is_field_of_request(column) and not column.lower().endswith("contents")


def _last_name(column: str) -> str:
    return "request" if _is_new_log(column) else plain_name(column.rpartition(".")[2])


def _is_reply(column: str) -> bool:
    inside = _last_name(column.rpartition(".")[0]) in _AROUND_REPLY
    return _last_name(column) in REPLIES or (inside and is_log(column))


def _rank(column: str) -> int:
    return (REPLIES + LOGS).index(_last_name(column))


def _listed(column: pd.Series) -> list[str | None]:
    return column.to_numpy(object, na_value=None).tolist()


def _is_whole(cell: Cell) -> bool:
    """Whether it is a chat with the user's side in it, and not only a reply."""
    return isinstance(cell, Chat) and any(message.role == "user" for message in cell.messages)


def _conversation(system: str | None, *readings: tuple[Cell, Cell]) -> str | None:
    """A row's fullest chat, and then its output if that is a chat with only the reply."""
    output, *others = (now if isinstance(now, Chat) else Chat([], []) for now, _ in readings)
    whole = max(filter(_is_whole, (output, *others)), key=lambda c: len(c.messages), default=None)
    if whole and whole.system:
        system = chats.with_system(whole, system or "").system
    events = events_of(whole.turns if whole else [], system)
    reply = [] if _is_whole(output) else events_of(output.turns)
    return as_cell(events if events[-len(reply) :] == reply else events + reply)


def _filled_row(
    row: dict[str, Any],
    cells: Sequence[Cell],
    log_answers: Callable[[Cell, str | None], bool],
    *,
    expects: bool,
    corrected: bool = True,
) -> dict[str, Any]:
    """A row's texts. What it gives outright comes before what a chat in another column implies.

    Unless it is `corrected`, a request with no reply is passed over, as in the second release.
    """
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
    if context is not None:
        row["context"] = texts.passages_in(context) if isinstance(context, Chat) else context
    is_request_too = output == request
    if isinstance(output, Chat):
        output = output.ended() if corrected else output
        row["output"] = texts.answer_in(output)
    elif output is not None:
        row["output"] = str(output)
    if isinstance(output, BrokenChat) or (
        isinstance(output, Chat) and output.unread and not row["output"]
    ):
        unknown.note(row, "output", "the reply is in a form that can't be read")

    whole = next(filter(_is_whole, (output, log)), None)
    if isinstance(whole, Chat):
        answers = whole is output or whole.answer == row.get("output")
        if answers and whole is not output and whole.answer and whole.ended() is not whole:
            # It may be a copy of the earlier answer, or the same answer again.
            unknown.note(row, "output", "the reply is the one to an earlier request")
        calls = whole.calls if answers else whole.turns[-1].calls
        before = history_before(whole, whole.last_answered if answers else None)
        row[HISTORY] = before or row.get(HISTORY)
        if not row.get("input") or (is_request_too if whole is output else whole == request):
            row["input"] = (answers and whole.last_answered.request) or whole.request
    if isinstance(output, Chat) and output is not whole:
        calls = calls + [call for call in output.calls if call not in calls]
    # No calls is an answer only to a rule that expects some. Others have nothing to measure.
    if not row.get("tool_calls") and (calls or (expects and (whole or isinstance(output, Chat)))):
        row["tool_calls"] = as_text(calls)
    return row
