"""Write a file so that a failure or a kill leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from leastwise.errors import LeastwiseError, quoted


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only if the block ends without an exception."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise LeastwiseError(f"Cannot write to {quoted(path)}. Give the path of a file.")
    given = Path(path).expanduser()
    try:
        if given.exists() and not given.is_file():  # a device or a pipe must not be replaced
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LeastwiseError(
            f"Cannot write {quoted(path, 300)}: {error.strerror or error}. Check the folder, its permissions "
            "and its free space."
        ) from error
