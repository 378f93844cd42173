"""What the package raises and warns of."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import currentframe
from pathlib import Path
from traceback import walk_stack


class InputError(ValueError):
    """Data, a scorecard or an argument can't be used. The message says what to change.

    Example:
        >>> try:
        ...     ic.Scorecard.default().replace(treshold=0.8)
        ... except ic.InputError as error:
        ...     print(error)
        unknown key 'treshold'. Did you mean 'threshold'?
    """


class CalibrationWarning(UserWarning):
    """The result stands, but something about it should be known.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=ic.CalibrationWarning):
        ...     ic.measure(pd.DataFrame({"reply": ["Yes."], "answer": ["No."]}))
        Traceback (most recent call last):
        iris_calib...CalibrationWarning: ... 'reply' is taken as output, though 'answer' could ...
    """


def warn(message: str) -> None:
    """The warning points at the line of the user's code that called this package."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    last = max(n for n, name in enumerate(modules) if name.startswith("iris_calib."))
    warnings.warn(message, CalibrationWarning, stacklevel=last + 2)


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Once the block ends, the list has each of our warnings once. Others are passed on."""
    said: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        yield said
    for one in caught:
        if one.category is not CalibrationWarning:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
        elif str(one.message) not in said:
            said.append(str(one.message))


def too_deep(where: str) -> InputError:
    """The error to raise in place of a RecursionError."""
    return InputError(f"{where}: objects or lists are nested over 200 deep, which is the limit.")


def nearest(name: str, known: Iterable[object]) -> str:
    """A sentence that points from a wrong name to a valid one."""
    names = {str(option).lower(): str(option) for option in known}
    if close := get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {names[close[0]]!r}?"
    shown = [repr(option) for option in names.values()]
    more = ", ..." if len(shown) > 12 else ""
    return f"Choose from: {', '.join(shown[:12]) or 'nothing'}{more}."


def check_format(path: Path | str, found: object, newest: int) -> None:
    """Refuse a stored file whose format version this release doesn't know."""
    if type(found) is not int or found < 1:
        raise InputError(f"{path}: the format version is {found!r}. It should be {newest}.")
    if found > newest:
        raise InputError(
            f"{path} has format {found}, and this release reads up to {newest}. Upgrade iris-calib."
        )
