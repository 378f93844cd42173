"""Options that many calls share are declared once, and still shown by name on each."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar, get_args

from typing_extensions import is_typeddict

F = TypeVar("F", bound=Callable[..., Any])


def spelled_out(function: F) -> F:
    """Replace `**options: Unpack[Options]` by its keys, in the signature and under "Args:".

    Their meanings come from the "Attributes:" of the TypedDict and its bases. Each must take None.
    """
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    (options,) = get_args(rest.annotation)
    added = {n: text for n, text in _attributes(options).items() if n not in signature.parameters}
    named = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=None) for name in added]
    function.__signature__ = signature.replace(parameters=[*own, *named])  # type: ignore[attr-defined]
    lines = indent("\n".join(added.values()), "    ")
    function.__doc__ = re.sub(
        r"^Args:(\n .*)+",
        lambda args: f"{args[0]}\n{lines}",
        inspect.getdoc(function) or "",
        flags=re.MULTILINE,
    )
    return function


def keywords_shown(function: F) -> F:
    """Put the names under "Args:" that `**` takes into the signature. Calls are as they were.

    Each shows `...` for its default, since leaving it out isn't the same as giving None.
    """
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    section = (inspect.getdoc(function) or "").partition("Args:")[2].partition("\n\n")[0]
    named = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=...)
        for name in re.findall(r"^    (\w+):", section, re.MULTILINE)
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *named, rest])  # type: ignore[attr-defined]
    return function


def _attributes(options: Any) -> dict[str, str]:
    section = inspect.cleandoc(options.__doc__ or "").partition("Attributes:")[2]
    entries = re.findall(r"^    ((\w+):.*(?:\n     .*)*)", section, re.MULTILINE)
    found = {name: text.replace("\n    ", "\n") for text, name in entries}
    for base in filter(is_typeddict, options.__orig_bases__):
        found |= _attributes(base)
    return found
