"""What kind of file lies at a path, so that a slip in an output's name destroys nothing."""

import re
import tomllib
from pathlib import Path

from iris_calib._utils.errors import InputError

SCORECARD, MEASUREMENTS = "a scorecard", "saved measurements"
MEASUREMENTS_MARK = b"iris_calib.measurements"
# How a file of each kind starts.
SIGNATURES = {
    "a workbook or an archive": rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x1f\x8b",
    "a database": rb"SQLite format 3",
    "a PDF or an image": rb"%PDF|\x89PNG|\xff\xd8\xff",
    "a web page": rb"(?i)<!doctype html|<html",
    "XML": rb"<\?xml|<testsuites?\b",
    "Markdown": rb"### iris-calib: ",
    "a label file": rb'\{"format": ?\d+, ?"[^\n]*"(action|rater)":',
    "a JSON report": rb'\{\s*"title": "(\\.|[^"\\])*",\s*"finding":',
}
# What a file that shows none of those can be: it may also be a damaged one.
SUFFIXES = {
    ".csv .tsv .tab": ["a table"],
    ".jsonl .ndjson": ["JSON lines"],
    ".parquet .pq": ["a Parquet table", MEASUREMENTS],
    ".xlsx .xlsm .xls .ods": ["a workbook or an archive"],
    ".json": ["JSON", "a JSON report"],
    ".toml": ["TOML", SCORECARD],
    ".html .htm": ["a web page"],
    ".xml": ["XML"],
    ".md .markdown": ["Markdown"],
    ".py": ["Python code"],
}
# Settings are small. Anything larger isn't parsed just to learn its kind.
LARGEST_SETTINGS = 2**25


def require_kind(path: Path, *kinds: str) -> None:
    """Refuse to replace a file that is of none of these kinds."""
    path = path.expanduser()
    try:
        found = kinds_of(path) if path.is_file() and path.stat().st_size else kinds
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from error
    if set(found).isdisjoint(kinds):
        raise InputError(
            f"{path.name} holds {found[0]}, and won't be replaced by {kinds[0]}. "
            "Write to another file, or delete it first."
        )


def kinds_of(path: Path) -> list[str]:
    """The kind that a file's content shows, or else those that its name allows."""
    with path.open("rb") as file:
        start = file.read(2**16).removeprefix(b"\xef\xbb\xbf").lstrip()
    for kind, signature in SIGNATURES.items():
        if re.match(signature, start):
            return [kind]
    if start.startswith(b"PAR1"):
        return _parquet_kinds(path)
    if start.startswith((b"{", b"[")) and path.suffix.lower() == ".json":
        return ["JSON"]
    if path.stat().st_size < LARGEST_SETTINGS and (keys := _toml_keys(path)):
        if not keys.isdisjoint(("rules", "extends")):
            return [SCORECARD]
        if path.suffix.lower() == ".toml" and not keys <= {"format", "name", "threshold"}:
            return ["TOML"]
    return kinds_named(path) or ["text"]


def kinds_named(path: Path) -> list[str]:
    suffix = path.suffix.lower()
    return next((kinds for known, kinds in SUFFIXES.items() if suffix in known.split()), [])


def _parquet_kinds(path: Path) -> list[str]:
    import pyarrow.parquet as pq

    try:
        marked = MEASUREMENTS_MARK in (pq.read_schema(path).metadata or {})
    except (OSError, ValueError):
        return ["a Parquet table", MEASUREMENTS]
    return [MEASUREMENTS if marked else "a Parquet table"]


def _toml_keys(path: Path) -> set[str]:
    try:
        return set(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeError):
        return set()
