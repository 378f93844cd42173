"""The flags that say how to read a file, as the library's reading options."""

from typing import Annotated

from typer import Option

from iris_calib.data.reading import Reading
from iris_calib.errors import InputError


def reading_flags(
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="Which column plays a role, such as output=answer."),
    ] = None,
) -> Reading:
    return Reading(columns=pairs("--column", column))


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """The names and values of a repeated NAME=VALUE flag."""
    for pair in given or []:
        if "=" not in pair:
            raise InputError(f"{flag} takes two parts joined by '=', and got {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])
