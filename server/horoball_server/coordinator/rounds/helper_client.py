"""The coordinator's calls to the helper."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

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
from horoball_server.runtime.server_clock import Reading

CALL_SECONDS = 15
RELEASE_SECONDS = 900
SECONDS_PER_VALUE = 5e-8
"""A release draws noise for every value, and expands every seed: this is at least five times what that takes."""
RETRY_SECONDS = 30
_REJECTIONS = {
    rejection_to_proto(rejection): rejection
    for rejection in (Rejection.OUTDATED_KEY, Rejection.UNREADABLE_SHARE, Rejection.REPORT_ID_TAKEN)
}
_FINAL = ("SHORT_COHORT", "ALREADY_RELEASED", "UNKNOWN_ROUND", "UNKNOWN_REPORT", "WINDOW_OVER")
"""Answers to a release that no retry can change."""


class HelperClient:
    """Any trouble with the helper is an UnavailableError, so that nobody mistakes it for their own fault."""

    def __init__(self, card: HelperCard) -> None:
        self._client = Client(Endpoint(card.address, card.ca), card.token, timeout_seconds=CALL_SECONDS)
        self._stub = HelperServiceStub(self._client.channel)

    def close(self) -> None:
        self._client.close()

    def signed_key(self) -> bytes:
        with _trouble():
            return self._stub.GetKey(pb.GetKeyRequest()).key.SerializeToString()

    def compare_clocks(self, own: Reading) -> Reading:
        told = pb.ClockReading(unix_seconds=int(own.time), steady=own.is_steady)
        with _trouble():
            heard = self._stub.CompareClocks(pb.CompareClocksRequest(clock=told)).clock
        return Reading(heard.unix_seconds, heard.steady)

    def begin(self, terms: Terms) -> bytes:
        with _trouble():
            return self._stub.Begin(pb.BeginRequest(terms=terms_to_proto(terms))).helper_nonce

    def verify(self, terms: Terms, batch: Sequence[Report]) -> list[VerifierShare | Rejection]:
        """Return the helper's part in checking each report's proof, or why it rejects the report."""
        seeds = [
            pb.VerifyRequest.Seed(report_id=report.id, share=share_to_proto(report.helper_share))
            for report in batch
        ]
        with _trouble():
            answers = self._stub.Verify(pb.VerifyRequest(terms_digest=terms.digest, seeds=seeds)).answers
            if len(answers) != len(batch):
                raise InvalidError("BAD_ANSWER", "It did not answer once for each report.")
            return [
                _REJECTIONS.get(answer.rejection) or verifier_share_from_proto(answer.share, terms)
                for answer in answers
            ]

    def release(self, terms: Terms, report_ids: Iterable[Sequence[bytes]], *, cohort: int) -> Words:
        """Return the helper's noisy share of the listed reports. Raises RefusedError if it will never give one."""
        parts = (
            pb.ReleaseRequest(terms_digest=terms.digest, cohort=cohort, report_ids=part)
            for part in report_ids
        )
        timeout = RELEASE_SECONDS + cohort * (terms.length + 10_000) * SECONDS_PER_VALUE
        try:
            share = self._stub.Release(parts, timeout=timeout).noisy_share
        except HoroballError as error:
            raise (
                RefusedError(error.reason, str(error)) if error.reason in _FINAL else _failure(str(error))
            ) from None
        if len(share) != terms.length * shares.WORD.itemsize:
            raise _failure("Its share of the sum has the wrong length.")
        return shares.words(share)


@contextmanager
def _trouble() -> Iterator[None]:
    try:
        yield
    except HoroballError as error:
        raise _failure(str(error)) from None


def _failure(cause: str) -> UnavailableError:
    return UnavailableError(
        "HELPER_UNAVAILABLE", f"The helper is not answering: {cause}", retry_seconds=RETRY_SECONDS
    )
