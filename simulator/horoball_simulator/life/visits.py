"""One simulated person opening the app on one day: what they bring, the phone's clock, and what comes of it.

The processes of SDK phones import this module, so it must import nothing of the coordinator.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

from horoball.private_sum.terms import DIGEST_BYTES
from horoball.v1 import device_pb2 as pb
from horoball.wire.downloads import download_reply
from horoball_simulator.populations.purchases import PurchaseLog


class Visit(NamedTuple):
    """What a simulated person brings when they open the app on one day."""

    person: int
    day: int
    likes: tuple[str, ...]
    """The categories that the person has come to like since their last visit."""
    dislikes: tuple[str, ...]
    """The categories that the person has come to dislike since their last visit."""
    purchases: PurchaseLog
    """What the person has bought since their last visit or, on their first day, until then."""
    wanted: frozenset[int] | None
    """The ids of the campaigns whose offers the person would accept, or None if no campaign is running."""
    code: str = ""
    """The person's enrolment code on their first day, and empty on later days."""
    attributes: Mapping[str, str] | None = None
    """The person's attributes on their first day, and None on later days."""


class VisitResult(NamedTuple):
    """What a simulated person's phone did during one visit."""

    person: int
    seen: tuple[int, ...]
    """The ids of the campaigns whose offers were shown."""
    moved_bytes: int
    epsilon_spent: float
    """The epsilon on the phone's ledger if the visit may have added to it, and otherwise zero."""


@dataclass
class SimulatedClock:
    """A clock that stands still until its `time` is set. Its sleep takes no time, since nobody times a simulation."""

    time: float = 0.0

    def now(self) -> float:
        return self.time

    def today(self) -> date:
        return datetime.fromtimestamp(self.time, UTC).date()

    def sleep(self, seconds: float) -> None:
        pass


class DownloadMeter:
    """Counts the bytes that one phone would download if it shared no download with the other phones of its process.

    A phone keeps the schema, the model and the catalog, and fetches a round's inputs each time that it joins.
    """

    __slots__ = ("_kept",)

    def __init__(self) -> None:
        self._kept: tuple[bytes, ...] = ()

    def sync(
        self, check_in: pb.CheckInResponse, inputs: Sequence[bytes], contents: Mapping[bytes, bytes]
    ) -> int:
        """Return the bytes downloaded by a sync that joined the rounds whose inputs have these digests."""
        published = check_in.schema_digest, check_in.model_digest, check_in.catalog_digest
        fetched = [digest for digest in published if digest not in self._kept]
        fetched += [digest for digest in inputs if digest not in published]
        self._kept = published
        return sum(_download_bytes(contents[digest]) for digest in fetched if contents.get(digest))


@lru_cache(maxsize=16)
def _download_bytes(content: bytes) -> int:
    """Return the bytes that a phone moves to download a public file: its request, and the deflated reply."""
    request = pb.DownloadRequest(digest=bytes(DIGEST_BYTES), accepts_deflated=True)
    return request.ByteSize() + download_reply(content, accepts_deflated=True).ByteSize()
