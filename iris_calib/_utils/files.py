"""Finding files, and writing them whole or not at all."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from iris_calib._utils.errors import InputError
from iris_calib._utils.file_kinds import kinds_of, require_kind

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def is_pattern(name: PathLike) -> bool:
    """A file may really be called "runs [old].csv"."""
    return glob.escape(str(name)) != str(name) and not _exists(name)


def matching(name: PathLike) -> list[str]:
    """The file or folder of this name, or else the files that it matches as a pattern."""
    if not is_pattern(name):
        return [str(name)] if _exists(name) else []
    found = glob.glob(str(Path(name).expanduser()), recursive=True)  # noqa: PTH207 - may be absolute
    return sorted(filter(os.path.isfile, found), key=natural_order)


def natural_order(path: PathLike) -> str:
    """A sort key that puts part 2 before part 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def files_in(*given: object) -> list[Path]:
    """The files that these paths, patterns and lists stand for. Other values stand for none."""
    listed = (one if isinstance(one, list | tuple) else [one] for one in given)
    names = [name for some in listed for name in some if isinstance(name, str | os.PathLike)]
    return [Path(file).expanduser() for name in names for file in matching(name)]


def _exists(name: PathLike) -> bool:
    return os.path.exists(Path(name).expanduser())  # noqa: PTH110 - Path.exists raises if overlong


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


def protect(target: PathLike, *inputs: object) -> None:
    """Refuse an output that would overwrite an input."""
    if _exists(target) and any(map(Path(target).expanduser().samefile, files_in(*inputs))):
        raise InputError(f"{target} is also an input. Write to another file.")
