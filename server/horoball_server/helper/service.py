"""The helper's gRPC edge, which turns protobuf messages into calls of the aggregator and back."""

from collections.abc import Iterator
from itertools import chain

from horoball.private_sum.protocol import VerifierShare
from horoball.private_sum.rejections import Rejection
from horoball.v1 import helper_pb2 as pb
from horoball.wire.private_sum import (
    key_to_proto,
    rejection_to_proto,
    share_from_proto,
    terms_from_proto,
    verifier_share_to_proto,
)
from horoball_server.helper.aggregator import Aggregator
from horoball_server.runtime.gate import Caller
from horoball_server.runtime.server_clock import ClockReading


class HelperService:
    """The handlers of the RPCs that the helper offers to the coordinator. `helper.proto` describes each RPC."""

    def __init__(self, helper: Aggregator) -> None:
        self._helper = helper

    def GetKey(self, request: pb.GetKeyRequest, caller: Caller) -> pb.GetKeyResponse:
        return pb.GetKeyResponse(key=key_to_proto(self._helper.signed_key()))

    def CompareClocks(self, request: pb.CompareClocksRequest, caller: Caller) -> pb.CompareClocksResponse:
        own = self._helper.compare_clocks(ClockReading(request.clock.unix_seconds, request.clock.steady))
        return pb.CompareClocksResponse(
            clock=pb.ClockReading(unix_seconds=int(own.time), steady=own.is_steady)
        )

    def Begin(self, request: pb.BeginRequest, caller: Caller) -> pb.BeginResponse:
        return pb.BeginResponse(helper_nonce=self._helper.begin(terms_from_proto(request.terms)))

    def Verify(self, request: pb.VerifyRequest, caller: Caller) -> pb.VerifyResponse:
        batch = [(seed.report_id, share_from_proto(seed.share)) for seed in request.seeds]
        return pb.VerifyResponse(answers=map(_answer, self._helper.verify(request.terms_digest, batch)))

    def Release(self, parts: Iterator[pb.ReleaseRequest], caller: Caller) -> pb.ReleaseResponse:
        first = next(parts)
        report_ids = (report_id for part in chain([first], parts) for report_id in part.report_ids)
        noisy_share = self._helper.release(first.terms_digest, report_ids, cohort=first.cohort)
        return pb.ReleaseResponse(noisy_share=noisy_share)


def _answer(outcome: VerifierShare | Rejection) -> pb.VerifyResponse.Answer:
    if isinstance(outcome, Rejection):
        return pb.VerifyResponse.Answer(rejection=rejection_to_proto(outcome))
    return pb.VerifyResponse.Answer(share=verifier_share_to_proto(outcome))
