"""Writing a file so that it is either complete or untouched."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def naming_file(name: str, scratch: Path | None = None) -> Iterator[None]:
    """Give an error the name of the file that is being written. A full disk's error comes without one."""
    try:
        yield
    except OSError as error:
        names_scratch = error.filename and str(error.filename) == str(scratch)
        is_full_disk = not error.filename and error.errno in NO_SPACE
        if names_scratch or is_full_disk:
            raise OSError(error.errno, error.strerror, name) from None
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not an ordinary file. Give the name of a file.")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        with naming_file(os.fspath(path), scratch):
            yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)
