"""The arguments that every command which reads data takes, declared once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import iris_calib as ic
from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike, files_in, protect
from iris_calib.cli.app import app, say
from iris_calib.cli.permissions import Permissions
from iris_calib.cli.reading import reading_flags
from iris_calib.data.options import Reading
from iris_calib.labels.label_file import SUFFIX
from iris_calib.scorecard.scorecard_file import check_destination

SampledBy = Annotated[
    str | None,
    Option(
        metavar="label|verdict|COLUMN",
        help="The labelled rows are random only within these classes: weigh them.",
    ),
]


@dataclass(frozen=True)
class Inputs:
    data: str | list[str]
    scorecards: list[Path]
    scores: list[str]
    sessions: bool
    sampled_by: str | None
    accepted_share: float | None
    reading: Reading
    permissions: Permissions

    @property
    def scorecard(self) -> "ic.Scorecard | Path | None":
        if len(self.scorecards) > 1:
            raise InputError("This command takes one --scorecard.")
        return self.permissions.scorecard(self.scorecards[0] if self.scorecards else None)

    def measure(self) -> "ic.Measurements":
        measure = ic.rollup if self.sessions else ic.measure
        runs = measure(
            self.data,
            self.scorecard,
            scores=self.scores,
            **self.permissions.allowed,
            sampled_by=self.sampled_by,
            accepted_share=self.accepted_share,
            **self.reading,
        )
        say_notes(runs)
        return runs

    def unread(self, against: str | None = None) -> dict[str, Any]:
        """The arguments for a call that reads the data itself, and perhaps an older run."""
        runs: dict[str, Any] = {"data": self.data} | (
            {"against": against} if against is not None else {}
        )
        options = {"scorecard": self.scorecard, **self.permissions.allowed}
        sampling = {"sampled_by": self.sampled_by, "accepted_share": self.accepted_share}
        if not self.sessions:
            return runs | options | sampling | {"scores": self.scores, **self.reading}
        rolled = {name: replace(self, data=path).measure() for name, path in runs.items()}
        return rolled | self.permissions.allowed

    def protect(self, output: PathLike) -> None:
        """Refuse, before any work is done, an output that would overwrite an input."""
        labels: Any = [self.reading.get(name) for name in ("labels", "label_file")]
        protect(output, self.data, [f"{file}{SUFFIX}" for file in files_in(self.data)], *labels)
        protect(output, *self.scorecards, *(self.permissions.rules or ()))

    def protect_scorecard(self, output: PathLike | None) -> None:
        """The same for a scorecard, if one is to be saved. It replaces no other kind of file."""
        if output:
            self.protect(output)
            check_destination(output)


def say_notes(runs: "ic.Measurements") -> None:
    for note in runs.source.notes:
        say(note)


def _input_flags(
    data: Annotated[
        list[str], Argument(metavar="DATA", help="A file, several, a pattern, or dataset:NAME.")
    ],
    scorecard: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The scorecard. Without it, the built-in rules."),
    ] = None,
    score: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Add a column as a rule. '*' adds every numeric one."),
    ] = None,
    sessions: Annotated[
        bool, Option("--sessions", help="Roll the rows up, and work on whole sessions.")
    ] = False,
    sampled_by: SampledBy = None,
    accepted_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="With --sampled-by label, how much traffic is acceptable."),
    ] = None,
) -> tuple[str | list[str], list[Path], list[str], bool, str | None, float | None]:
    named = data[0] if len(data) == 1 else data
    return named, scorecard or [], score or [], sessions, sampled_by, accepted_share


def data_command(function: Callable[..., None]) -> Callable[..., None]:
    """Register a command whose first parameter is the `Inputs`, filled from the shared flags."""
    inputs, reading = (signature(flags).parameters for flags in (_input_flags, reading_flags))
    permissions = signature(Permissions).parameters
    own = list(signature(function).parameters.values())[1:]

    @wraps(function)
    def command(**given: Any) -> None:
        first = _input_flags(**{name: given.pop(name) for name in inputs})
        options = reading_flags(**{name: given.pop(name) for name in reading})
        allowed = Permissions(**{name: given.pop(name) for name in permissions})
        function(Inputs(*first, options, allowed), **given)

    listed = (*inputs.values(), *own, *reading.values(), *permissions.values())
    flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in listed]
    command.__signature__ = signature(function).replace(parameters=flags)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return app.command()(command)
