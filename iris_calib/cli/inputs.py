"""The arguments that every command which reads data takes, declared once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

import iris_calib as ic
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.files import PathLike, is_among, protect
from iris_calib._utils.guard import refusal
from iris_calib.cli.app import app, say, say_all, show
from iris_calib.cli.flags import LocalModels, SampledBy, SharedFlags
from iris_calib.cli.reading import reading_flags

if TYPE_CHECKING:
    import pandas as pd

    from iris_calib.data.io.result_tables import ResultTable
    from iris_calib.data.options import Reading
    from iris_calib.rules.python import PythonRule

Command = Callable[..., None]
Result = TypeVar("Result")


@dataclass
class Permissions:
    """The flags by which a user lets a scorecard run their code, ask a judge or load models."""

    rules: Annotated[
        list[Path] | None,
        Option(metavar="FILE.py", help="Run this file, which defines rules with @ic.rule."),
    ] = None
    judge: Annotated[
        bool, Option("--judge", help="Let judge rules send rows to the language model.")
    ] = False
    max_judge_calls: Annotated[int, Option(min=0, help="The most calls to make.")] = 1000
    judge_concurrency: Annotated[int, Option(min=1, help="The most calls at once.")] = 4
    local_models: LocalModels = False

    @property
    def allowed(self) -> dict[str, Any]:
        """As arguments of a call that measures."""
        return {"judge": self.client, "local_models": self.local_models}

    @cached_property
    def client(self) -> "ic.Judge | None":
        if not self.judge:
            return None
        return ic.Judge(max_calls=self.max_judge_calls, concurrency=self.judge_concurrency)

    @cached_property
    def own_rules(self) -> "list[PythonRule]":
        from iris_calib.rules.python import import_rules

        return [own for file in self.rules or () for own in import_rules(file)]

    def scorecard(self, path: Path | None) -> "ic.Scorecard | Path | None":
        """The files' rules join the default scorecard. One that is given stays as it is."""
        if not self.own_rules:
            return path
        card = ic.Scorecard.load(path) if path else ic.Scorecard.default()
        named = {rule.options.get("function") for rule in card.rules.values()}
        for own in self.own_rules:
            if not path:
                card = card.with_rule(own)
            elif own.name not in named:
                warn(f'{path} has no [rules.{own.name}] with kind = "python", so it isn\'t run.')
        return card


@dataclass(frozen=True)
class Inputs:
    """What a command was given. `flags` holds its own flags and the shared ones that it takes."""

    data: str | list[str]
    scorecards: list[Path]
    scores: list[str]
    sessions: bool
    sampled_by: str | None
    accepted_share: float | None
    criterion: str | None
    reading: "Reading"
    permissions: Permissions
    flags: dict[str, Any]

    @property
    def force(self) -> bool:
        return self.flags["force"]

    @property
    def scorecard(self) -> "ic.Scorecard | Path | None":
        if len(self.scorecards) > 1:
            raise InputError("This command takes one --scorecard.")
        return self.permissions.scorecard(self.scorecards[0] if self.scorecards else None)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `ic.measure`."""
        sampling = {"sampled_by": self.sampled_by, "accepted_share": self.accepted_share}
        return self.scoring_options | sampling

    @property
    def scoring_options(self) -> dict[str, Any]:
        """Those that bear on a score."""
        rules = {"scores": self.scores, "criterion": self.criterion}
        return {**rules, **self.permissions.allowed, **self.reading}

    def measure(self) -> "ic.Measurements":
        measure = ic.rollup if self.sessions else ic.measure
        runs = measure(self.data, self.scorecard, **self.options)
        say_all(runs.source.notes)
        return runs

    def call(self, function: Callable[..., Result], *data: object, **others: Any) -> Result:
        """Call the library with the flags that it takes under the same names, and with `others`."""
        names = signature(function).parameters
        given = {name: self.flags[name] for name in names if self.flags.get(name) is not None}
        return function(*data, **given | others)

    def arguments(self) -> dict[str, Any]:
        """The arguments for a call that reads the data itself, and perhaps an older run."""
        from iris_calib.data.reading import for_own_file

        against, their_scores = self.flags.get("against"), self.flags.get("against_scores_from")
        runs: dict[str, Any] = {"data": self.data}
        if against is not None:
            runs["against"] = against
        elif their_scores:
            raise InputError("--against-scores-from goes with --against.")
        if against is not None and (their_scores or self.sessions):
            reading = self.reading
            if not self.sessions:  # Rows are paired without labels, which may not fit the old run.
                reading = for_own_file(reading, None) | {"labels": None}
            reading = reading | {"scores_from": their_scores or None}
            runs["against"] = replace(self, data=against, reading=reading).measure()
        if self.sessions:
            return runs | {"data": self.measure()} | self.permissions.allowed
        return runs | {"scorecard": self.scorecard} | self.options

    def say_notes(self, runs: "ic.Measurements") -> None:
        """After a call with `arguments`. Sessions were measured first, and their notes said."""
        if not self.sessions:
            say_all(runs.source.notes)

    def protect(self, output: PathLike) -> None:
        """Refuse an output that would overwrite an input. Only a scorecard yields to `force`."""
        from iris_calib.data.io.writing import side_files

        older = map(self.flags.get, ("against", "against_scores_from", "baseline"))
        protect(output, self.data, side_files(self.reading), self.permissions.rules, *older)
        if not self.force and is_among(output, self.scorecards):
            raise refusal(output, "is also an input")

    def check_scorecard(self, output: PathLike | None) -> None:
        """Refuse, before any work is done, to save a scorecard over any other kind of file."""
        from iris_calib.scorecard.scorecard_file import check_destination

        if output:
            self.protect(output)
            check_destination(output, self.force)

    def save_scorecard(self, card: "ic.Scorecard", output: PathLike) -> None:
        """Save a result's scorecard. One criterion's goes back among the others."""
        from iris_calib.scorecard.measurements_file import holds_measurements
        from iris_calib.scoring.rule_selection import as_scorecard

        if self.criterion and not card.criteria:
            whole = self.scorecard
            if whole is None and holds_measurements(self.data):
                whole = ic.measure(self.data).scorecard
            if whole and (whole := as_scorecard(whole)).criteria:
                card = whole.with_criterion(self.criterion, card)
        card.save(output, force=self.force)

    def check_table(self, output: PathLike | None, table: "ResultTable") -> None:
        """Likewise for a table of results."""
        from iris_calib.data.io.writing import check_table

        if output:
            self.protect(output)
            check_table(output, table, self.force)

    def save_table(
        self,
        result: Any,
        output: Path | None,
        table: "ResultTable",
        labels: "pd.DataFrame | None" = None,
    ) -> None:
        """Write the result's table, if asked. `labels` are all the data's, if it lacks rows."""
        from iris_calib.data.io.result_tables import filled_in
        from iris_calib.data.io.writing import write_table

        if output is None:
            return
        frame = result.to_frame()
        known = frame if labels is None else labels
        write_table(
            frame, output, lambda path: table.objection(path) or filled_in(path, known), self.force
        )
        say(f"Saved {output}")

    def show(self, result: object) -> None:
        show(result, self.flags["json"])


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
        Option(
            metavar="COLUMN", help="Add a column of numbers or words. '*' is every numeric one."
        ),
    ] = None,
    criterion: Annotated[
        str | None, Option(metavar="NAME", help="Work on this criterion alone.")
    ] = None,
    sessions: Annotated[
        bool, Option("--sessions", help="Roll the rows up, and work on whole sessions.")
    ] = False,
    sampled_by: SampledBy = None,
    accepted_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="With --sampled-by label, how much traffic is acceptable."),
    ] = None,
) -> dict[str, Any]:
    named = {"data": data[0] if len(data) == 1 else data, "scorecards": scorecard or []}
    sampling = {"sampled_by": sampled_by, "accepted_share": accepted_share}
    rules = {"scores": score or [], "criterion": criterion}
    return {**named, **rules, "sessions": sessions, **sampling}


def data_command(*shared: str) -> Callable[[Command], Command]:
    """Register a command whose first parameter is the `Inputs`. It takes these `SharedFlags`."""

    def register(function: Command) -> Command:
        @wraps(function)
        def command(**given: Any) -> None:
            def filled(flags: Callable[..., Any]) -> Any:
                return flags(**{name: given.pop(name) for name in signature(flags).parameters})

            others = {"reading": filled(reading_flags), "permissions": filled(Permissions)}
            inputs = Inputs(**filled(_input_flags), **others, flags=given)
            function(inputs, **{name: given[name] for name in given if name not in shared})

        flags = [*_flags_of(_input_flags), *_flags_of(function)[1:]]
        flags += [flag for flag in _flags_of(SharedFlags) if flag.name in shared]
        flags += [*_flags_of(reading_flags), *_flags_of(Permissions)]
        return app.command()(_taking(command, flags))

    return register


def with_reading_flags(function: Command) -> Command:
    """Let the command's `**` parameter stand for the flags that say how to read a file."""
    return _taking(function, [*_flags_of(function)[:-1], *_flags_of(reading_flags)])


def _flags_of(function: Callable[..., object]) -> list[Parameter]:
    return [p.replace(kind=p.KEYWORD_ONLY) for p in signature(function).parameters.values()]


def _taking(command: Command, flags: list[Parameter]) -> Command:
    """Typer reads a command's flags from its signature and its annotations."""
    command.__signature__ = signature(command).replace(parameters=flags)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return command
