"""The interface through which a phone calls the coordinator, whatever carries the calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from horoball.private_sum.sealing import SignedKey
from horoball.private_sum.terms import Terms


@dataclass(frozen=True)
class Call:
    """The bearer credential and the timeout with which a phone makes one call."""

    credential: str = field(repr=False)
    timeout_seconds: float


@dataclass(frozen=True, kw_only=True)
class CheckIn:
    """The coordinator's answer to a check-in, with the fields of CheckInResponse. A phone trusts none of it."""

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
    """The coordinator's clock in Unix seconds, or zero if the coordinator does not state it."""
    schema_bytes: int = 0
    model_bytes: int = 0
    catalog_bytes: int = 0


class LegacyRound(NamedTuple):
    """A round of protocol version 1, and whether a released sum holds this phone's report to it."""

    encoded_terms: bytes
    counted: bool


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What the person has earned for their phone's reports. Amounts are in minor units, such as cents.

    Attributes:
        currency: The ISO 4217 code of the currency.
        reports: The number of reports that earned a credit.
        earned_minor: All that the person has earned, which is the sum of the next three amounts.
        owed_minor: The part that is in no payout yet.
        in_payout_minor: The part that is in a payout which the operator has yet to pay.
        paid_minor: The part that has been paid.
        share_minor: How much of all that was earned is a share of what marketers paid. The rest is flat credit.
    """

    currency: str
    reports: int
    earned_minor: int
    owed_minor: int
    in_payout_minor: int
    paid_minor: int
    share_minor: int = 0


class Transport(Protocol):
    """The coordinator's DeviceService, as a phone sees it. Each method raises a HoroballError if the call fails."""

    def enrol(self, call: Call, credential: str) -> None:
        """Enrol a new device credential, by spending the enrolment code that is the call's bearer."""

    def check_in(self, call: Call) -> CheckIn:
        """Ask the coordinator for its open rounds, its keys and the digests of what it has published."""

    def download(self, call: Call, digest: bytes) -> bytes:
        """Fetch the public file that has a digest."""

    def download_pictures(self, call: Call, digests: Sequence[bytes]) -> list[bytes]:
        """Fetch the pictures that have these digests, in order. One that is no longer listed is empty."""

    def upload(self, call: Call, report: bytes) -> None:
        """Send a serialised Report message to its round. Sending the same report again gets the same answer."""

    def legacy_rounds(self, call: Call) -> list[LegacyRound]:
        """List the coordinator's rounds of protocol version 1, and whether each counted this phone."""

    def statement(self, call: Call) -> Statement:
        """Ask the coordinator what the phone's payee has earned."""

    def export(self, call: Call) -> dict[str, Any]:
        """Fetch all that the coordinator holds about the phone, as values that JSON can carry."""

    def delete(self, call: Call) -> None:
        """Ask the coordinator to forget the phone."""
