"""What a scorecard remembers of its tuning, so that figures from those rows can be told apart."""

from collections.abc import Iterable
from textwrap import fill
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from iris_calib._utils.strict import Strict
from iris_calib.data.identity import digest

# In a file, one block of text: a list would take a line for each.
Hashes = Annotated[
    frozenset[str],
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
    PlainSerializer(lambda hashes: fill(" ".join(sorted(hashes)), 100)),
]


def hashes(keys: Iterable[str]) -> list[str]:
    return [digest(key)[:12] for key in keys]


def row_hashes(keys: Iterable[str], passed: Iterable[bool]) -> list[str]:
    """A row goes with the scorecard's own verdict, so that a change in its scores is noticed."""
    return hashes(f"{key}:{bool(verdict)}" for key, verdict in zip(keys, passed, strict=True))


class Tuned(Strict):
    """Hashes of the groups whose labels shaped a scorecard.

    `held_out_passes` and `held_out_fails` are the rows of those groups, by the verdict that each
    got from a scorecard tuned without its group. They speak only for the `settings` of that time.
    """

    groups: Hashes = frozenset()
    seed: int | None = None
    settings: str = ""
    held_out_passes: Hashes = frozenset()
    held_out_fails: Hashes = frozenset()
