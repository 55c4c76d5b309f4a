"""The storage of a simulated phone, which reads and writes the phone's file once in each visit."""

import sqlite3
import tempfile
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path

from horoball_sdk.store.storage import SyncLock
from horoball_sdk.store.store import Store


class VisitStorage:
    """The storage of a phone for one visit by one thread. The phone's file is read into memory, and `save` writes it.

    A simulated phone never outlives its process, so its transactions need not reach the file one by one.
    """

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:")

    def connect(self, path: Path) -> sqlite3.Connection:
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            path.parent.mkdir(exist_ok=True)
            path.touch()
            content = b""
        self._connection.deserialize(content or _blank_profile())
        return self._connection

    def sync_lock(self, path: Path) -> SyncLock:
        return _UncontestedLock()

    def save(self, path: Path) -> None:
        """Write all that the phone has committed to its file."""
        with path.open("r+b") as file:  # Emptying the file first would have its blocks freed and found again.
            file.write(self._connection.serialize())
            file.truncate()


class _UncontestedLock:
    """The sync lock of a phone that only one thread has open."""

    stops = 0

    def attempt(self) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def note_stop(self) -> None:
        self.stops += 1


@cache
def _blank_profile() -> bytes:
    """Return the bytes of an empty profile, which is cheaper to copy than to migrate anew for each phone."""
    with tempfile.TemporaryDirectory(prefix="horoball-") as folder:
        path = Path(folder) / "blank.db"
        Store(path).database.close()
        return path.read_bytes()
