"""The coordinator's calls to the helper."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from horoball.errors import HoroballError, InvalidError, RefusedError, UnavailableError
from horoball.private_sum import shares
from horoball.private_sum.protocol import Report, VerifierShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball.v1 import helper_pb2 as pb
from horoball.v1.helper_pb2_grpc import HelperServiceStub
from horoball.wire.channel import Client, Endpoint
from horoball.wire.private_sum import (
    rejection_to_proto,
    share_to_proto,
    terms_to_proto,
    verifier_share_from_proto,
)
from horoball_server.helper.config import HelperCard
from horoball_server.runtime.server_clock import ClockReading

PING_ANSWER_SECONDS = 10
"""How soon a silent link to the helper is given up and dialled again. Phones' uploads wait on this link."""
RELEASE_PING_ANSWER_SECONDS = 90
"""The same for a release, which has its own connection, since its large answer holds up pings and other calls."""
CALL_SECONDS = 15
"""The deadline of every call to the helper but a release."""
RELEASE_SECONDS = 900
"""The deadline of a release by the helper, before the allowance for its size."""
SECONDS_PER_VALUE = 5e-8
"""The time that a release is allowed for each value of each report, which is at least five times what it takes."""
RETRY_SECONDS = 30
"""How long callers are told to wait when the helper is not answering."""
_REJECTIONS = {
    rejection_to_proto(rejection): rejection
    for rejection in (Rejection.OUTDATED_KEY, Rejection.UNREADABLE_SHARE, Rejection.REPORT_ID_TAKEN)
}
_FINAL_REFUSALS = ("SHORT_COHORT", "ALREADY_RELEASED", "UNKNOWN_ROUND", "UNKNOWN_REPORT", "WINDOW_OVER")
"""The helper's reasons for refusing a release that no retry can change."""


class Helper(Protocol):
    """What the coordinator asks of the helper. Any trouble with the helper is an UnavailableError."""

    def signed_key(self) -> bytes:
        """Return the helper's signed public key, as an encoded message for phones."""

    def compare_clocks(self, own: ClockReading) -> ClockReading:
        """Tell the helper the coordinator's time, and return the helper's."""

    def begin(self, terms: Terms) -> bytes:
        """Have the helper record a round's terms, and return the nonce that it drew for them."""

    def verify(self, terms: Terms, batch: Sequence[Report]) -> list[VerifierShare | Rejection]:
        """Return the helper's part in checking each report's proof, or why it rejects the report."""

    def release(self, terms: Terms, report_ids: Iterable[Sequence[bytes]], *, cohort: int) -> Words:
        """Return the helper's noisy share of the listed reports. Raises RefusedError if it will never give one."""


class HelperClient:
    """The real helper, reached over gRPC at the address on its card."""

    def __init__(self, card: HelperCard) -> None:
        endpoint = Endpoint(card.address, card.ca)
        self._client = Client(
            endpoint,
            card.token,
            timeout_seconds=CALL_SECONDS,
            ping_answer_seconds=PING_ANSWER_SECONDS,
        )
        self._stub = HelperServiceStub(self._client.channel)
        self._release_client = Client(
            endpoint,
            card.token,
            # It hangs up when idle, so that no release waits on a connection that died meanwhile.
            ("grpc.client_idle_timeout_ms", 1_000),
            ping_answer_seconds=RELEASE_PING_ANSWER_SECONDS,
        )
        self._release_stub = HelperServiceStub(self._release_client.channel)

    def close(self) -> None:
        self._client.close()
        self._release_client.close()

    def signed_key(self) -> bytes:
        with _as_unavailable():
            return self._stub.GetKey(pb.GetKeyRequest()).key.SerializeToString()

    def compare_clocks(self, own: ClockReading) -> ClockReading:
        told = pb.ClockReading(unix_seconds=int(own.time), steady=own.is_steady)
        with _as_unavailable():
            heard = self._stub.CompareClocks(pb.CompareClocksRequest(clock=told)).clock
        return ClockReading(heard.unix_seconds, heard.steady)

    def begin(self, terms: Terms) -> bytes:
        with _as_unavailable():
            return self._stub.Begin(pb.BeginRequest(terms=terms_to_proto(terms))).helper_nonce

    def verify(self, terms: Terms, batch: Sequence[Report]) -> list[VerifierShare | Rejection]:
        seeds = [
            pb.VerifyRequest.Seed(report_id=report.id, share=share_to_proto(report.helper_share))
            for report in batch
        ]
        with _as_unavailable():
            answers = self._stub.Verify(pb.VerifyRequest(terms_digest=terms.digest, seeds=seeds)).answers
            if len(answers) != len(batch):
                raise InvalidError("BAD_ANSWER", "It did not answer once for each report.")
            return [
                _REJECTIONS.get(answer.rejection) or verifier_share_from_proto(answer.share, terms)
                for answer in answers
            ]

    def release(self, terms: Terms, report_ids: Iterable[Sequence[bytes]], *, cohort: int) -> Words:
        parts = (
            pb.ReleaseRequest(terms_digest=terms.digest, cohort=cohort, report_ids=part)
            for part in report_ids
        )
        timeout = RELEASE_SECONDS + cohort * (terms.length + 10_000) * SECONDS_PER_VALUE
        try:
            share = self._release_stub.Release(parts, timeout=timeout).noisy_share
        except HoroballError as error:
            if error.reason in _FINAL_REFUSALS:
                raise RefusedError(error.reason, str(error)) from None
            raise _unavailable(str(error)) from None
        if len(share) != terms.length * shares.WORD.itemsize:
            raise _unavailable("Its share of the sum has the wrong length.")
        return shares.words(share)


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """Turn any error of the helper's into an UnavailableError, so that no caller takes it for their own fault."""
    try:
        yield
    except HoroballError as error:
        raise _unavailable(str(error)) from None


def _unavailable(cause: str) -> UnavailableError:
    message = f"The helper is not answering: {cause}"
    return UnavailableError("HELPER_UNAVAILABLE", message, retry_seconds=RETRY_SECONDS)
