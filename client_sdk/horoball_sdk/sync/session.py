"""The calls of one sync: each leaves in a time slot, and none leaves after the person has withdrawn or erased."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from horoball import limits
from horoball.errors import InvalidError, UnavailableError
from horoball.wire.public import digest_of
from horoball_sdk.phone import Phone
from horoball_sdk.store.downloads import Download
from horoball_sdk.sync.result import SyncResult
from horoball_sdk.sync.timing_slots import Reply, TimingSlots

EMPTY_CATALOG = digest_of(b"")
"""The digest of a catalog with no campaigns, which a phone never needs to download."""


class SyncSession:
    """One sync in progress, with what its steps share: the phone, its credential, the time slots and the result."""

    def __init__(self, phone: Phone, slots: TimingSlots) -> None:
        self.phone = phone
        self.slots = slots
        self.result = SyncResult()
        self.started_at = phone.clock.now()
        self.credential = ""

    def call(self, method: Callable[..., Reply], *arguments: object) -> Reply:
        """Make a call through a Transport's method in the next time slot, if the person still consents by then."""
        while True:
            with self.phone.store.transaction():
                stops = self.phone.store.sync_lock.stops
                self.require_consent()
            if self.wait_for_slot(stops):
                return self.slots.call(method, self.credential, *arguments)

    def wait_for_slot(self, stops: int) -> bool:
        """Wait for the next time slot. Return False if the person has withdrawn or erased since `stops` was read.

        Read `stops` from the sync lock in the same write transaction as whatever is to be sent.
        """
        self.slots.wait()
        return self.phone.store.sync_lock.stops == stops

    @contextmanager
    def padded_transaction(self, seconds: float) -> Iterator[None]:
        """Hold a transaction on personal data between two calls, and return only when its pad is over."""
        with self.slots.padded(seconds), self.phone.store.transaction():
            yield

    def require_consent(self) -> None:
        """Fail the sync if the person consents to nothing, or has erased the profile since the sync began."""
        self.phone.store.consents.require()
        if self.phone.store.state.erasing:
            raise UnavailableError("ERASED", "The profile was erased meanwhile.")

    def fetch(self, digest: bytes, most_bytes: int = limits.MAX_MESSAGE_BYTES) -> Download:
        """Return the public file that has a digest, from the phone's store or else from the coordinator.

        A file over `most_bytes` is refused, even one that the phone holds for another use.
        """
        with self.phone.store.reading():
            held = self.phone.store.downloads.find(digest)
        download = held or self._download(digest)
        if download.size_bytes > most_bytes:
            message = (
                f"The coordinator published {download.size_bytes:,} bytes where {most_bytes:,} are allowed."
            )
            raise InvalidError("DOWNLOAD_TOO_LARGE", message)
        return download

    def _download(self, digest: bytes) -> Download:
        content = b"" if digest == EMPTY_CATALOG else self.call(self.phone.transport.download, digest)
        self.result.downloaded_bytes += len(content)
        if digest_of(content) != digest:
            message = "The coordinator sent bytes that do not have the digest it named."
            raise InvalidError("WRONG_DOWNLOAD", message)
        return self.phone.store.downloads.receive(digest, content)
