"""Labels given in the workbench: a log beside the data, which is itself never changed.

docs/labelling.md gives the format, and which labels count for estimates.
"""

import json
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, StrictBool

from iris_calib._utils.errors import InputError, check_format, warn
from iris_calib._utils.strict import Strict
from iris_calib.data.table import Source

FORMAT = 1
SUFFIX = ".labels.jsonl"

Action = Literal["pass", "fail", "skip", "clear", "note", "look"]
# The last two say that the label came with the data, and are written when it is first changed.
Picked = Literal["random", "informative", "mislabelled", "by hand", "data", "data, targeted"]
VERDICTS: dict[str, bool | None] = {"pass": True, "fail": False, "skip": None, "clear": None}


class Entry(Strict):
    """A line of the file. `row` is the row's key; `id` only helps a person to find the row."""

    row: str
    id: str | None = None
    # Whether the row is a whole session, rolled up from the data's rows.
    session: StrictBool = False
    action: Action
    rule: str | None = None
    note: str | None = None
    # Of a look: the fingerprint of the scorecard that was checked.
    scorecard: str | None = None
    picked: Picked = "by hand"
    saw_verdict: StrictBool = False
    rater: str | None = None
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


def label_file_path(source: Source) -> Path | None:
    """Where the labels of a data file are kept."""
    return None if source.path is None else Path(f"{Path(source.path)}{SUFFIX}")


def read_entries(path: Path) -> list[Entry]:
    """The file's entries, oldest first. A file that isn't there yet has none."""
    try:
        lines = path.read_bytes().split(b"\n") if os.path.lexists(path) else []
    except OSError as error:
        raise InputError(f"Can't read the label file {path}: {error.strerror}.") from error
    entries = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except ValueError:
            fields = None
        if fields is None and number == len(lines) and line.startswith(b'{"format'[: len(line)]):
            warn(f"{path}: the last line was cut off while it was saved, and is left out.")
            continue
        if not isinstance(fields, dict) or "format" not in fields:
            raise InputError(
                f"{path}, line {number}, isn't an entry of a label file. Mend or delete the "
                "line, or name another file."
            )
        check_format(path, fields.pop("format"), FORMAT)
        try:
            entries.append(Entry(**fields))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return entries


def append_entries(path: Path, entries: Iterable[Entry]) -> None:
    """Add entries, and return only once they are on the disk."""
    lines = (json.dumps({"format": FORMAT} | e.model_dump(exclude_none=True)) for e in entries)
    try:
        with path.open("a+b") as file:
            file.seek(0)
            kept, _, unfinished = file.read().rpartition(b"\n")
            if unfinished.strip().endswith(b"}"):
                file.write(b"\n")
            elif unfinished:
                file.truncate(len(kept) + bool(kept))
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"Can't write {path}: {error.strerror}. Give another place with label_file=."
        ) from error
