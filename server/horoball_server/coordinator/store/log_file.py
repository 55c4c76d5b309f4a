"""The decision log's file, which several processes add to and one at a time may rewrite, and the record of its user.

Each line starts with its line break and ends with a full stop, so that one which a crash cut short spoils no other.
"""

import fcntl
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from horoball.errors import UnavailableError
from horoball.files import append_secret, owner_only, replacing

_TAIL_BYTES = 4_096


@dataclass(frozen=True)
class LogFile:
    """A private file of lines. One that is missing reads as empty, and any other failure is STORAGE_FAILED."""

    path: Path

    def size_and_date(self) -> tuple[int, int]:
        """Return the file's size in bytes and the time of its last change in nanoseconds, or zeros."""
        if not self._exists():
            return 0, 0
        with _log_errors("read"):
            status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def lines(self) -> Iterator[bytes]:
        """Yield the file's lines, from the first. A power cut can leave zeros after a line's full stop."""
        if self._exists():
            with _log_errors("read"), self.path.open("rb") as file:
                yield from file

    def lines_backwards(self) -> Iterator[bytes]:
        """Yield the file's lines from the last, reading little more than is asked for."""
        if not self._exists():
            return
        with _log_errors("read"), self.path.open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            first = b""
            while end:
                start = file.seek(max(end - _TAIL_BYTES - len(first), 0))
                first, *whole = (file.read(end - start) + first).split(b"\n")
                yield from reversed(whole)
                end = start
            yield first

    def append(self, lines: Iterable[str]) -> None:
        """Durably add lines to the file, each given without its full stop."""
        with _log_errors("write"), self._locked():
            append_secret(self.path, "".join(f"\n{line}." for line in lines).encode())

    def rewrite(self, new_lines: Callable[[], Iterable[bytes]]) -> None:
        """Replace the file atomically with these lines, which have their full stops. Nothing is added meanwhile."""
        with (
            _log_errors("rewrite"),
            self._locked(),
            replacing(self.path.resolve()) as draft,
            open(draft, "xb", opener=owner_only) as file,
        ):
            file.writelines(b"\n" + line for line in new_lines())

    @contextmanager
    def in_use_by(self, folder: Path) -> Iterator[None]:
        """Record that a folder's coordinator uses this log, and show that it is running until the block ends."""
        with ExitStack() as stack:
            with suppress(OSError):  # A coordinator also starts where it cannot write its log.
                file = stack.enter_context(_opened(self._user_path))
                fcntl.flock(file, fcntl.LOCK_SH)
                file.truncate(0)
                file.write(bytes(folder.resolve()))
            yield

    def last_user(self) -> Path | None:
        """Return the folder of the last coordinator that started with this log, if that is on record."""
        with suppress(OSError):
            return Path(os.fsdecode(self._user_path.read_bytes()))
        return None

    def has_running_user(self) -> bool:
        """Return True if a coordinator is running with this log, on this host or on one that shares the file."""
        try:
            with self._user_path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    @property
    def _user_path(self) -> Path:
        return Path(f"{self.path.resolve()}.user")

    def _exists(self) -> bool:
        return os.access(self.path, os.F_OK) and self.path.is_file()  # The second raises in a closed folder.

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep every other writer out. If a rewrite replaced the file during the wait, lock the new one."""
        while True:
            with _opened(self.path) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    yield
                    return


def _opened(path: Path) -> IO[bytes]:
    """Open a private file for adding to, and make it and its folder if they are missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "a+b", buffering=0, opener=owner_only)


@contextmanager
def _log_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The server cannot {verb} its `revocation_log`: {error.strerror}."
        raise UnavailableError("STORAGE_FAILED", message) from None
