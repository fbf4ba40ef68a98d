"""Paths, globs and pipes to files that can be read again and again, unpacked as they stream."""

import glob
import os
import shutil
import stat
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from leastwise.errors import LeastwiseError, printable, quoted

type Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "compression.zstd",
    b"\xfd7zXZ\x00": "lzma",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}
ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str  # for messages
    stamp: tuple[int, int, int]  # size, time of change and inode, when first seen
    spooled: bool = False

    @property
    def size(self) -> int:
        return self.stamp[0]

    def check_unchanged(self) -> None:
        try:
            same = _stamp(self.path.stat()) == self.stamp
        except OSError:
            same = False
        if not same:
            raise LeastwiseError(
                f"{self.name} changed while it was in use. Wait until it is complete, then read it again."
            )

    def start(self, unpack: bool = True) -> bytes:
        """The first bytes, which tell the format."""
        with self.open(unpack) as (read, _):
            return read(512)

    @contextmanager
    def open(self, unpack: bool = True) -> Iterator[tuple[Callable[[int], bytes], Callable[[], float]]]:
        """`read(size)` of the contents, and a function that gives the fraction read."""
        with ExitStack() as stack:
            with self.reading():
                raw = stack.enter_context(self.path.open("rb"))
                stream = stack.enter_context(self._unpacked(raw)) if unpack else raw

            def read(size: int) -> bytes:
                with self.reading():
                    return stream.read(size)

            yield read, lambda: raw.tell() / max(self.size, 1)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Each decompressor and parser has exceptions of its own; all mean the same to the user."""
        try:
            yield
        except LeastwiseError, MemoryError, KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # a panic in Rust is not an Exception
            self.check_unchanged()
            if isinstance(error, OSError) and error.strerror:
                raise _unreadable(self.name, error) from error
            reason = printable(str(error).strip().partition("\n")[0][:200])
            raise LeastwiseError(
                f"{self.name} is cut off or damaged ({reason}). Copy or export it again."
            ) from error

    def _unpacked(self, raw: IO[bytes]) -> Any:
        magic = raw.read(10)
        raw.seek(0)
        for prefix, module in _PACKINGS.items():
            if magic.startswith(prefix):
                from importlib import import_module

                return import_module(module).open(raw, "rb")
        if not magic.startswith(ZIP):
            return raw
        from zipfile import ZipFile

        archive = ZipFile(raw)
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        # A workbook is an archive too, and is passed on whole.
        if "[Content_Types].xml" in members or "content.xml" in members:
            raw.seek(0)
            return raw
        if len(members) != 1:
            raise LeastwiseError(f"{self.name} is an archive of {len(members)} files. Unpack it first.")
        return archive.open(members[0])


def find_inputs(paths: Paths) -> list[InputFile]:
    """The files that paths and globs name, each once. Standard input and pipes are copied to disk."""
    found: dict[object, InputFile] = {}
    for given in spelled(paths):
        for name in _expand(given):
            key = os.path.realpath(name)
            if key not in found:
                found[key] = _input(name)
    return list(found.values())


def spelled(paths: Paths) -> list[str]:
    try:
        every = [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)
        names = [os.fsdecode(path) for path in every]
    except TypeError:
        raise LeastwiseError(f"Expected a path or a list of paths, not {quoted(paths)}.") from None
    if not names or not all(name and "\0" not in name for name in names):
        raise LeastwiseError("No file was named. Give a path, a glob, or - for standard input.")
    return names


def spool(read: Callable[[int], bytes], name: str) -> InputFile:
    """A copy of a stream in a private folder, which lasts as long as the result."""
    import tempfile

    try:
        path = Path(tempfile.mkdtemp(prefix="leastwise-")) / "input"
        with ExitStack() as cleanup:
            cleanup.callback(_remove, path.parent, os.getpid())
            with path.open("wb") as copy:
                while data := read(2**20):
                    copy.write(data)
            file = InputFile(path, name, _stamp(path.stat()), spooled=True)
            weakref.finalize(file, cleanup.pop_all().close)
            return file
    except OSError as error:
        raise LeastwiseError(
            f"Cannot copy {name} to a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's copy alone
        shutil.rmtree(folder, ignore_errors=True)


def _expand(given: str) -> list[str]:
    name = os.path.expanduser(given)
    if name == "-" or os.path.exists(name):
        return [name]
    if "://" in name:
        raise LeastwiseError(f"{quoted(given, 300)} is an address. Download the file, and give its path.")
    matches = sorted(match for match in glob.glob(name, recursive=True) if not os.path.isdir(match))
    if not matches:
        raise LeastwiseError(f"There is no file {quoted(given, 300)}. Check the name and the folder.")
    return matches


def _input(name: str) -> InputFile:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise LeastwiseError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        binary = getattr(sys.stdin, "buffer", None)
        return spool(binary.read if binary else lambda size: sys.stdin.read(size).encode(), "standard input")
    shown = printable(name)
    try:
        status = os.stat(name)
        if stat.S_ISDIR(status.st_mode):
            pattern = quoted(os.path.join(name, "*.csv"), 300)
            raise LeastwiseError(f"{shown} is a folder. Name the files in it, as in {pattern}.")
        if stat.S_ISREG(status.st_mode):
            return InputFile(Path(name).resolve(), shown, _stamp(status))
        if not stat.S_ISFIFO(status.st_mode) and not stat.S_ISSOCK(status.st_mode):
            raise LeastwiseError(f"{shown} is a device. Name a file or a pipe.")
        with open(name, "rb") as pipe:
            return spool(pipe.read, shown)
    except OSError as error:
        raise _unreadable(shown, error) from error


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino


def _unreadable(name: str, error: OSError) -> LeastwiseError:
    return LeastwiseError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")
