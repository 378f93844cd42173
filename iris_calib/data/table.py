"""The one table that every source becomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

# What an agent should do with its tools, and which it was offered.
ABOUT_TOOLS = ("expected_tool_calls", "tool_schemas")
TEXTS = ("output", "input", "context", "expected", "tool_calls", *ABOUT_TOOLS)
USAGE = ("cost_usd", "prompt_tokens", "completion_tokens")
IDENTITY = ("id", "agent", "time", "session", "trace", "span", "group")
ROLES = (*TEXTS, *USAGE, *IDENTITY, "label", "picked")
# The item that a row is about, where each rater has a row of their own.
ITEM = "label_item"
# A number that rows share if they have had the same chances to be drawn for labelling.
BATCH = "label_batch"
# Whether a row waits for someone to settle a tie between raters, or to check a correction.
DISPUTED = "label_disputed"
# The label for estimates, where that differs from the label.
FIRST_LABEL = "label_first"
# A row's key in the label file. A table has it once that file's labels are in.
LABEL_KEY = "label_row"
# With this before a rater's name, when they gave their answer. Importers add it.
VOTE_TIME = "label_time."
# What the model had been told before the row's request. See `parsing/history.py`.
HISTORY = "chat_part.history"
# The end of an output that joins a turn's several replies.
LAST_REPLY = "chat_part.last_reply"
# The chat in order, for people to read. See `parsing/conversation.py`.
CONVERSATION = "chat_part.conversation"
# Why some of a row's cells have no value. See `unknown.py`.
UNKNOWN = "chat_part.unknown"
# Imported reasons and notes. See `remarks.py`.
REMARKS = "chat_part.remarks"
# Texts that reading a chat adds. They are no part of a row's identity.
CHAT_PARTS = (HISTORY, LAST_REPLY, CONVERSATION, UNKNOWN, REMARKS)
# For a pair, whether its fixed order is the reverse of the data's. See `rows/pairs.py`.
SWAPPED = "label_swapped"
# For one output of a pair, whether it is a or b.
SIDE = "label_side"
# In the names of a pair's columns, these say which output people preferred.
RANKED = ("chosen", "rejected")
# What reading adds to a table, beside the roles.
BOOKKEEPING = (FIRST_LABEL, LABEL_KEY, ITEM, BATCH, DISPUTED, SWAPPED, SIDE, *CHAT_PARTS)
# The column of the role `preference`, which is no role in a table of single outputs.
PREFERENCE = "label_preference"
# The column of the role `rating`. It has another name because a judge's score may have that one.
RATING = "label_rating"
# In a column's name, between a criterion and the rater whose votes on it these are.
BY_RATER = ".rater."
# With this before its name, the column that gave the ratings stays as it was: row keys rest on it.
RATING_SOURCE = "label_source."
# With this before its name, what a column held in an earlier release. See `earlier.py`.
EARLIER = "label_earlier."
# In a tool's traces, the name of the step whose scores are all that a row carries.
STEP = "step"
# In a tool's traces that are to be rolled up, a trace's spans. See `importers/trace_rows.py`.
OUTLINE = "outline"


def column_for(role: str) -> str:
    """The table's column for a role as the user names it."""
    return RATING + role.removeprefix("rating") if role.partition(".")[0] == "rating" else role


def holds_ratings(column: str) -> bool:
    return column.partition(".")[0] == RATING


def criterion_of(column: str) -> str | None:
    """The name in `label.<name>`, also in the columns of its raters and its ratings."""
    name = column.removeprefix(f"{RATING}.").partition(BY_RATER)[0]
    return name.removeprefix("label.") if name.startswith("label.") else None


def holds_preferences(column: str) -> bool:
    return column.partition(".")[0] == PREFERENCE


def holds_labels(column: str) -> bool:
    """Whether a column records people's judgements, and so may never be measured."""
    return (
        column in ("label", "picked", *BOOKKEEPING)
        or column.startswith(("label.", "rater.", "picked.", VOTE_TIME, RATING_SOURCE, EARLIER))
        or holds_ratings(column)
        or holds_preferences(column)
    )


def before_ratings(frame: pd.DataFrame) -> pd.DataFrame:
    """The table as it would be if no column were read as ratings, or as a criterion's raters."""
    by_rater = [name for name in frame if criterion_of(name) and BY_RATER in name]
    dropped = [*filter(holds_ratings, frame), *by_rater]
    if not dropped and not any(name.startswith(RATING_SOURCE) for name in frame):
        return frame
    kept = frame.drop(columns=dropped)
    return kept.rename(columns=lambda name: name.removeprefix(RATING_SOURCE))


def has_role(column: str) -> bool:
    return column in ROLES or holds_labels(column) or column.startswith("verdict.")


def ids(frame: pd.DataFrame) -> pd.Series:
    """Each row's `id`, or its number from 1 where it has none."""
    numbers = pd.Series(frame.index + 1, frame.index, name="id").astype("str")
    return frame["id"].fillna(numbers) if "id" in frame else numbers


@dataclass(frozen=True)
class Source:
    """Where a table came from, for messages, reports and the label file."""

    name: str = "the data"
    path: str | None = None
    labelled_by: str | None = None
    # Shown with every result. Says so where the labels aren't people's.
    caveat: str | None = None
    credit: str | None = None
    # Columns that the source declares as scores. They become rules unless the user chooses.
    scores: tuple[str, ...] = ()
    # Where the tool that made a score column passes it at another mark than 0.5.
    thresholds: tuple[tuple[str, float], ...] = ()
    # Rules whose `label.<rule>` exists only where they fired, which gives no recall.
    firings_only: tuple[str, ...] = ()
    # Score columns that the tool passes when they are low.
    lower_is_better: tuple[str, ...] = ()
    # Whether the rows are a tool's traces, each with its own reply and labels.
    traced: bool = False
    # The workbench's labels that were read with it.
    label_file: str | None = None
    # How it was read: columns recognised by name, the format of a tool, labels joined.
    notes: tuple[str, ...] = ()
    # Saved measurements leave the texts behind, so no further rule can read them.
    texts_dropped: bool = False
    # The agent's tools that change nothing, as the user gave them, for the scorecard to keep.
    read_only_tools: tuple[str, ...] = ()
    # -1 where a high grade is bad. The table's ratings are the grades times this.
    rating_sign: int = 1
    # Whether the day comes first in the times of its votes, or None if that must be asked.
    day_first: bool | None = None
    # The options that it was read with, as a scorecard remembers them.
    reading: Mapping[str, Any] | None = None
    # The source's column for each text and usage role that it has, and "" for one left unused.
    columns: Mapping[str, str] | None = None
    # Where several files are read as one, all of them. `path` is the last.
    files: tuple[str, ...] = ()
    # Whether its rows were chats, and the table's are their turns.
    turns: bool = False
    # Whether an item has a row for each criterion.
    by_criterion: bool = False
    # Each judge rule with each model that gave its grades, as the endpoint named it.
    judge_models: tuple[tuple[str, str], ...] = ()
    # Whether its rows are pairs of outputs, and which of their columns hold a judge's choice.
    pairs: bool = False
    choices: tuple[str, ...] = ()
    # What stood for a and b in the names of its columns, such as 1 and 2.
    markers: tuple[str, str] = ("a", "b")

    @property
    def ranked(self) -> bool:
        """Whether its pairs were ordered by people's choice, so that a side gives that away."""
        return set(self.markers) == set(RANKED)

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that were read."""
        return self.files or ((self.path,) if self.path else ())

    def declared_with(self, other: "Source") -> dict[str, Any]:
        """The fields about scores, with what either of two files declares."""
        return {
            name: tuple(dict.fromkeys(getattr(self, name) + getattr(other, name)))
            for name in ("scores", "thresholds", "firings_only", "lower_is_better")
        }

    def including(self, other: "Source") -> "Source":
        """This source, with what one of its files declares."""
        merged = self.declared_with(other)
        merged["notes"] = tuple(dict.fromkeys(self.notes + other.notes))
        merged["by_criterion"] = self.by_criterion or other.by_criterion
        return replace(other, name=self.name, path=self.path, files=self.files, **merged)


@dataclass(frozen=True)
class Table:
    """Rows in the source's order, with the columns that have a role named and typed.

    Every column is optional. The index counts rows from 0, also across batches.

    - `output`: str, "" where blank.
    - `input`, `context`, `id`, `agent`, `group`, `session`, `trace`, `span`: str, or missing.
    - `expected`: an Arrow list of one or more strings, or missing.
    - `tool_calls`: JSON text of a list of {tool_name, input, output, error}, or missing.
    - `expected_tool_calls`, `tool_schemas`: text that `parsing.tools` reads, or missing.
    - `cost_usd`, `prompt_tokens`, `completion_tokens`: float.
    - `label`, `label.<rule>`, `rater.<name>`, `verdict.<tool>`: nullable boolean.
    - `label_rating`, `label_rating.<rater>`: float, higher where better.
    - `label.<criterion>`, `label_rating.label.<criterion>`, and either with `.rater.<name>`.
    - `label_preference`, `label_preference.<rater>`: float. See `pairs.py`.
    - `picked`: "random" or "targeted". `time`: UTC.
    """

    frame: pd.DataFrame
    source: Source = Source()
    # The `trace` and `span` ids that came as integers or categories, and so are numbered already.
    numbered: Mapping[str, pd.Series] = field(default_factory=dict)
    # The table of votes (see `votes.py`), where the frame's columns don't hold them all.
    votes: pd.DataFrame | None = None


def whole(batches: Iterable[Table]) -> Table:
    """One table of a source's batches."""
    first, *others = batches
    if not others:
        return first
    tables = first, *others
    votes = None if first.votes is None else pd.concat([table.votes for table in tables])
    return Table(pd.concat([table.frame for table in tables]), first.source, votes=votes)
