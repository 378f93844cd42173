"""Opening a file of any supported kind as raw frames."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from iris_calib._utils.errors import InputError
from iris_calib.data import importers
from iris_calib.data.importers import inspect_ai, iris, langfuse
from iris_calib.data.io import records, sheets
from iris_calib.data.options import Reading
from iris_calib.data.raw import BATCH_BYTES, BATCH_ROWS, from_records
from iris_calib.data.remembered import remembered
from iris_calib.data.table import Source

Batches = Iterator[tuple[pd.DataFrame, Source]]

CODE_PAGES = ["cp1252", "cp1251", "cp932", "gb18030"]
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", *CODE_PAGES]
# Telling the encoding takes the whole file, so a larger one is UTF-8 unless the user names another.
DETECTED_BYTES = 2**25
JSON = (".json", ".jsonl", ".ndjson")
TEXT = (".csv", ".tsv", ".tab", ".txt", "", *JSON)
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def batches(path: Path, where: str, reading: Reading) -> Batches:
    source = Source(where, str(path))
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix in PARQUET:
            parts = parquet_files(path) if path.is_dir() else [path]
            frames = (frame for part in parts for frame in parquet_part(part, path))
            yield from _tabular(frames, source, reading)
            return
        if not path.is_file():
            raise InputError(f"{where} isn't a plain file. Save the data to one first.")
        with path.open("rb") as file:
            signature = file.read(16)
        if signature == b"SQLite format 3\0":
            yield importers.convert(iris, iris.database(path, where), source, reading)
        elif suffix in WORKBOOKS:
            yield from _tabular(sheets.workbook(path, where, reading), source, reading)
        elif suffix == ".eval" or signature.startswith(b"PK\3\4"):
            yield importers.convert(inspect_ai, inspect_ai.archive(path, where), source, reading)
        elif suffix in TEXT:
            with path.open(encoding=reading.get("encoding") or _encoding(path, reading)) as text:
                yield from _text(text, suffix, source, reading)
        else:
            raise InputError(
                f"{where}: can't read this {suffix} file. "
                "Save it as CSV, xlsx, JSON, JSONL or Parquet."
            )
    except OSError as error:
        raise InputError(f"Can't read {where}: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(
            f"{where} isn't text in the encoding expected ({error}). "
            "Save it as UTF-8, or name its encoding with --encoding (in Python, encoding=)."
        ) from None


def _encoding(path: Path, reading: Reading) -> str:
    """A remembered code page is one more candidate, and the choice for its own file."""
    import chardet

    before = remembered(reading)
    own = before.encoding if before.is_about(path) else None
    if (size := path.stat().st_size) >= DETECTED_BYTES:
        return "utf-8-sig"
    content = path.read_bytes()
    detect = partial(chardet.detect, content, max_bytes=size + 1, compat_names=False)
    found = detect(include_encodings=ENCODINGS)["encoding"]
    if before.encoding and not _is_unicode(found) and not _is_unicode(before.encoding):
        # It may not fit these bytes, or be one that chardet doesn't know.
        with suppress(ValueError, LookupError):
            content.decode(before.encoding)
            found = own or detect(include_encodings=[*CODE_PAGES, before.encoding])["encoding"]
    return found or "utf-8-sig"


def _is_unicode(encoding: str | None) -> bool:
    return str(encoding).lower().startswith(("utf", "ascii"))


def _text(file: TextIO, suffix: str, source: Source, reading: Reading) -> Batches:
    where = source.name
    if not _is_unicode(file.encoding) and not reading.get("encoding"):
        note = (
            f"The text isn't UTF-8, and is read as {file.encoding}. "
            "--encoding names another (in Python, encoding=)."
        )
        source = replace(source, notes=(note,))
    start = file.read(4096).lstrip()
    file.seek(0)
    if not start:
        return
    if suffix not in JSON and not re.match(r'(\[\s*)?\{\s*"', start):
        yield from _tabular(sheets.delimited(file, where, reading), source, reading)
        return
    if records.is_lines(file):
        parts = records.lines(file, where)
        document = next(parts)
    else:
        parts, document = iter(()), records.parse(file.read(), where)
    if reader := importers.reader_for(document, where):
        for part in parts:
            document += part
        yield importers.convert(reader, document, source, reading)
    else:
        for rows in chain([records.rows_of(document, where)], parts):
            yield from_records(rows), source


def _tabular(frames: Iterator[pd.DataFrame], source: Source, reading: Reading) -> Batches:
    if (first := next(frames, None)) is None:
        return
    # Of the tools, only Langfuse exports its results as a flat table.
    if langfuse.records(dict.fromkeys(first)):
        rows = [row for frame in chain([first], frames) for row in frame.to_dict("records")]
        yield importers.convert(langfuse, rows, source, reading)
    else:
        yield from ((frame, source) for frame in chain([first], frames))


def parquet_files(path: Path) -> list[Path]:
    """A folder's Parquet files in the order they are read, part 2 before part 10."""
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in PARQUET and file.is_file() and file.name[0] not in "._"
    ]
    if not found:
        raise InputError(f"{path} is a folder with no Parquet files. Name a file in it.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def parquet_part(part: Path, folder: Path) -> Iterator[pd.DataFrame]:
    """One Parquet file, which is `folder` itself or lies somewhere in it."""
    import pyarrow.parquet as pq

    # A partitioned folder keeps a column in the names of its subfolders: agent=a/.
    names = (unquote(name).split("=", 1) for name in part.relative_to(folder).parts[:-1])
    partition = dict(name for name in names if len(name) == 2)
    try:
        with pq.ParquetFile(part, pre_buffer=False, buffer_size=2**20) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            widest = max((one.total_byte_size // (one.num_rows or 1) for one in groups), default=0)
            for batch in file.iter_batches(min(BATCH_ROWS, 1 + BATCH_BYTES // (widest + 1))):
                frame = batch.to_pandas(
                    ignore_metadata=True, integer_object_nulls=True, maps_as_pydicts="lossy"
                )
                yield frame.drop(columns="__index_level_0__", errors="ignore").assign(**partition)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{part} can't be read as Parquet: {error}") from None
