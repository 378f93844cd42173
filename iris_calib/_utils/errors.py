"""What the package raises and warns of."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """Data, a scorecard or an argument can't be used. The message says where, and the mend."""


class CalibrationWarning(UserWarning):
    """The result stands, but something about it should be known."""


def warn(message: str) -> None:
    warnings.warn(message, CalibrationWarning, stacklevel=3)


def nearest(name: str, known: Iterable[object]) -> str:
    """A sentence that points from a wrong name to a valid one."""
    names = {str(option).lower(): str(option) for option in known}
    if close := get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {names[close[0]]!r}?"
    shown = [repr(option) for option in names.values()]
    return f"Choose from: {', '.join(shown[:12]) or 'nothing'}{', ...' * (len(shown) > 12)}."


def check_format(path: Path | str, found: object, newest: int) -> None:
    """Refuse a stored file whose format version this release doesn't know."""
    if type(found) is not int or found < 1:
        raise InputError(f"{path}: the format version is {found!r}. It should be {newest}.")
    if found > newest:
        raise InputError(
            f"{path} has format {found}, and this release reads up to {newest}. Upgrade iris-calib."
        )
