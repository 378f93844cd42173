"""JupyterLab, with the notebooks ready."""

from collections.abc import Collection
from inspect import signature
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from iris_calib._utils.errors import InputError
from iris_calib.cli.app import app, say
from iris_calib.cli.inputs import SampledBy
from iris_calib.cli.permissions import LocalModels
from iris_calib.cli.reading import reading_flags

# Flags of the other commands, which JupyterLab would pass over.
ELSEWHERE = {
    "--sessions": "Tick Whole sessions in the set-up.",
    "--judge": 'Put "judge": ic.Judge() in the first cell\'s OPTIONS.',
    "--rules": "Define or import your rules in the first cell.",
    "--accepted-share": 'Put "accepted_share" in the first cell\'s OPTIONS.',
}


def lab(
    context: Context,
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="A file, several, a pattern, or dataset:NAME."),
    ] = None,
    scorecard: Annotated[
        Path | None,
        Option(metavar="FILE", help="The scorecard to work on. By default scorecard.toml."),
    ] = None,
    score: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Start with this column as a score.")
    ] = None,
    sampled_by: SampledBy = None,
    local_models: LocalModels = False,
    **flags: Any,
) -> None:
    """Open the notebooks and the workbench in JupyterLab.

    They are copied here, and any that exist are kept. Other options go to JupyterLab, such as
    --port=8890 or --no-browser.
    """
    from jupyterlab.labapp import LabApp

    from iris_calib.notebooks import copy_to, settings

    names, others = _split([*filter(None, [data]), *context.args], LabApp.flags)
    for flag in filter(ELSEWHERE.__contains__, (word.partition("=")[0] for word in others)):
        raise InputError(f"lab doesn't take {flag}. {ELSEWHERE[flag]}")
    given = names[0] if len(names) == 1 else names or None
    options: dict[str, Any] = {
        "scores": score,
        "sampled_by": sampled_by,
        "local_models": local_models or None,
    }
    options |= reading_flags(**flags)
    copied = copy_to(Path(), given, scorecard, options)
    for path, is_new in copied.items():
        say(f"Copied {path}" if is_new else f"Kept your {path}")
    if scorecard and not scorecard.expanduser().exists():
        say(f"{scorecard} doesn't exist yet. The workbench will write it.")
    if (lines := settings(given, scorecard, options)) and not all(copied.values()):
        say("A notebook that was kept has its own settings. For these, put in its first cell:")
        for line in lines.values():
            say(f"    {line}")
    LabApp.launch_instance(argv=[str(next(iter(copied))), *others])


def _split(words: list[str], switches: Collection[str]) -> tuple[list[str], list[str]]:
    """The data's names, and JupyterLab's options with their values."""
    names, others = list[str](), list[str]()
    for before, word in pairwise(["", *words]):
        is_value = before[:1] == "-" and "=" not in before and before.lstrip("-") not in switches
        (others if is_value or word.startswith("-") else names).append(word)
    return names, others


_own = list(signature(lab).parameters.values())[:-1]
_flags = [*_own, *signature(reading_flags).parameters.values()]
lab.__signature__ = signature(lab).replace(parameters=_flags)  # type: ignore[attr-defined]
lab.__annotations__ = {flag.name: flag.annotation for flag in _flags}
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)
