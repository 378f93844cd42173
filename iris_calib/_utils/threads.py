"""How many threads the linear algebra may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """One thread is quicker on small matrices, and adds up in the same order on any machine."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own, and only a loaded one is found.
    return ThreadpoolController()
