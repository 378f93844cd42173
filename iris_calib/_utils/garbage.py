"""Python's garbage collector, in the processes that are this package's own."""

import atexit
import gc


def collect_rarely() -> None:
    """Imports and rules make many objects and few cycles, so frequent collection finds nothing."""
    gc.set_threshold(100_000)
    # On exit Python would search every library's objects for cycles, several times over.
    atexit.register(gc.freeze)
