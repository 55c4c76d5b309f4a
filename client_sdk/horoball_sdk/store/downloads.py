"""The public things that a phone has downloaded, kept by digest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from horoball.errors import RefusedError
from horoball_sdk.store.database import Table


@dataclass(frozen=True)
class Download:
    """Equal digests mean equal bytes, so what was decoded from one serves for the other, unread."""

    digest: bytes
    read: Callable[[], bytes] = field(compare=False, repr=False)


class DownloadStore(Table):
    def find(self, digest: bytes) -> Download | None:
        found = self._database.rows("SELECT 1 FROM downloads WHERE digest = ?", digest)
        return Download(digest, lambda: self._read(digest)) if found else None

    def receive(self, digest: bytes, content: bytes) -> Download:
        """Take bytes that match their digest. They are stored only if `keep` is given them."""
        return Download(digest, lambda: content)

    def keep(self, downloads: Iterable[Download]) -> None:
        """Store these, and drop any that the state no longer names."""
        self._database.run("DELETE FROM downloads WHERE digest NOT IN (SELECT value FROM state)")
        for download in downloads:
            if not self.find(download.digest):
                statement = "INSERT INTO downloads (digest, content) VALUES (?, ?)"
                self._database.run(statement, download.digest, download.read())

    def _read(self, digest: bytes) -> bytes:
        with self._database.reading():
            found = self._database.rows("SELECT content FROM downloads WHERE digest = ?", digest)
        if not found:
            raise RefusedError("ERASED", "The profile was erased meanwhile.")
        return bytes(found[0][0])
