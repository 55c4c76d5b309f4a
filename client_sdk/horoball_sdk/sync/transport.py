"""The phone's calls to the coordinator, apart from how they travel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from horoball.private_sum.sealing import SignedKey
from horoball.private_sum.terms import Terms


@dataclass(frozen=True)
class Call:
    credential: str = field(repr=False)
    timeout_seconds: float


@dataclass(frozen=True, kw_only=True)
class CheckIn:
    """The fields of CheckInResponse. None of it is trusted."""

    rounds: tuple[Terms, ...]
    coordinator_key: bytes
    helper_key: SignedKey
    schema_digest: bytes
    model_digest: bytes
    catalog_digest: bytes
    catalog_lifetime_seconds: int
    next_sync_seconds: int
    protocol_version: int
    abandoned_rounds: Sequence[bytes] = ()
    server_time: int = 0
    """Zero, as are the sizes, from a coordinator that does not state it."""
    schema_bytes: int = 0
    model_bytes: int = 0
    catalog_bytes: int = 0


class LegacyRound(NamedTuple):
    encoded_terms: bytes
    counted: bool


@dataclass(frozen=True, kw_only=True)
class Statement:
    """Earnings in minor units of the currency: earned = owed + in_payout + paid."""

    currency: str
    reports: int
    earned_minor: int
    owed_minor: int
    in_payout_minor: int
    paid_minor: int


class Transport(Protocol):
    """DeviceService, as the phone sees it. Each method raises a HoroballError if the call fails."""

    def enrol(self, call: Call, credential: str) -> None: ...

    def check_in(self, call: Call) -> CheckIn: ...

    def download(self, call: Call, digest: bytes) -> bytes: ...

    def upload(self, call: Call, report: bytes) -> None:
        """Send a serialised Report message."""

    def legacy_rounds(self, call: Call) -> list[LegacyRound]: ...

    def statement(self, call: Call) -> Statement: ...

    def export(self, call: Call) -> dict[str, Any]: ...

    def delete(self, call: Call) -> None: ...
