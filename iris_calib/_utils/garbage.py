"""Python's garbage collector, which finds nothing among the many objects that data is read into."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """This lasts as long as the process, so call it only in those that are this package's own."""
    gc.set_threshold(100_000)
    # On exit Python would search every library's objects for cycles, several times over.
    atexit.register(gc.freeze)


@contextmanager
def gc_paused() -> Iterator[None]:
    """For the work on one batch, which collecting can make nearly twice as slow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
