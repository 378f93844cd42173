"""Other tools' results, recognised by their content.

A reader is a module with a `NAME`, a `records(document)` that gives the tool's records, or None
if the document is not that tool's, and a `convert(records, into)` that makes them rows. Where
the records of one file refer to another's, a `join(list of records)` makes them one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib.data.importers import (
    deepeval,
    inspect_ai,
    iris,
    label_studio,
    langfuse,
    mlflow,
    otlp,
    promptfoo,
    ragas,
)
from iris_calib.data.importers.rows import Rows
from iris_calib.data.options import Reading
from iris_calib.data.table import Source

READERS = (iris, promptfoo, inspect_ai, langfuse, label_studio, ragas, otlp, mlflow, deepeval)
# The tools that also export flat tables, which are known by their headers.
TABULAR = (langfuse, mlflow)


class Export(NamedTuple):
    """A file of a tool's, parsed."""

    reader: ModuleType
    document: Any
    where: str


def reader_for(document: Any, where: str) -> ModuleType | None:
    for reader in READERS:
        with _understanding(reader, where):
            if reader.records(document) is not None:
                return reader
    return None


def convert(
    reader: ModuleType, exports: list[Export], source: Source, reading: Reading
) -> tuple[pd.DataFrame, Source]:
    rows = Rows(reader.NAME, source, reading)
    found = []
    for export in exports:
        with _understanding(reader, export.where):
            found.append(reader.records(export.document))
    with _understanding(reader, source.name):
        for records in [reader.join(found)] if hasattr(reader, "join") else found:
            reader.convert(records, rows)
        return rows.finish()


@contextmanager
def _understanding(reader: ModuleType, where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{where} looks like a file of {reader.NAME}'s, but part of it has another shape "
            f"({type(error).__name__}: {error}). Export it again, or save the rows as CSV."
        ) from error
