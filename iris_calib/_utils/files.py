"""Writing files whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from iris_calib._utils.errors import InputError
from iris_calib._utils.file_kinds import kinds_of, require_kind

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, kind: str | None = None) -> Iterator[Path]:
    """Yield a draft's path, which takes the place of `path` once the block has succeeded.

    It replaces only a file of its own kind. Naming that `kind` refuses before the work is done.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Can't write {path}: it isn't a plain file. Give a file's name.")
    draft = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if kind:
            require_kind(target, kind)
        yield draft
        if target.exists():
            require_kind(target, *([kind] if kind else kinds_of(draft)))
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: PathLike, text: str, kind: str | None = None) -> None:
    with replacing(path, kind) as draft:
        draft.write_text(text, encoding="utf-8")


def protect(target: PathLike, *sources: PathLike | None) -> None:
    """Refuse an output that would overwrite an input."""
    path = Path(target).expanduser()
    for source in filter(None, sources):
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(f"{target} is also an input. Write to another file.")
