"""The public files that a phone has downloaded (a schema, a model and a catalog), kept by digest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from horoball.errors import RefusedError
from horoball_sdk.store.database import PhoneTable


@dataclass(frozen=True)
class Download:
    """A public file's digest and size, with a way to read its bytes.

    Downloads with equal digests compare equal, so a cache of decoded files can answer without reading the bytes.
    """

    digest: bytes
    size_bytes: int
    read: Callable[[], bytes] = field(compare=False, repr=False)


class DownloadStore(PhoneTable):
    """The table of the public files that the phone has in use."""

    def find(self, digest: bytes) -> Download | None:
        found = self._database.rows("SELECT length(content) FROM downloads WHERE digest = ?", digest)
        return Download(digest, found[0][0], lambda: self._read(digest)) if found else None

    def receive(self, digest: bytes, content: bytes) -> Download:
        """Wrap bytes that have just arrived and match their digest. They are stored only when passed to `keep`."""
        return Download(digest, len(content), lambda: content)

    def keep(self, downloads: Iterable[Download]) -> None:
        """Store the given downloads, beside the earlier ones."""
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
