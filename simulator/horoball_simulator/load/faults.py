"""The faults that a load test gives its phones: going offline, lost replies, slow uploads and forged reports."""

import itertools
import secrets
import time
from contextlib import suppress
from typing import Any

import numpy as np

from horoball.errors import InvalidError, UnavailableError
from horoball.private_sum import proof, protocol
from horoball.private_sum.protocol import Report
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.shares import SEED_BYTES, WORD
from horoball.private_sum.terms import PROTOCOL_VERSION, Terms
from horoball.v1 import device_pb2 as pb
from horoball.wire.channel import Endpoint
from horoball.wire.private_sum import report_to_proto, terms_from_proto
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.transport import Call
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import Meter
from horoball_simulator.phones.turns import giving_way

KINDS = ("one unit over", "twice the bound", "a value of 2^32", "a value of -2^63", "random shares")
"""The kinds of report that a modified phone might forge. Each is over the bound, or has no proof that it is not."""
_NEXT_KIND = itertools.cycle(KINDS)
"""The forging phones of a process take the kinds of forgery in turn from this cycle."""


def forged_report(kind: str, terms: Terms, keys: tuple[bytes, bytes]) -> Report:
    """Seal a vector whose norm is over the bound, with the honest algorithm's proof where that gives one.

    The `kind` is one of KINDS, and `keys` are the coordinator's and the helper's public keys.
    """
    matrix = np.zeros_like(proof.with_slack(np.zeros(terms.length, WORD), terms.bound))
    cells = matrix.ravel()
    seeds = (secrets.token_bytes(SEED_BYTES), secrets.token_bytes(SEED_BYTES))
    proved_cells = {"one unit over": (terms.bound, 1), "twice the bound": (2 * terms.bound, 0)}
    cells[:2] = proved_cells.get(kind, (terms.bound, 0))
    proved = proof.prove(matrix, *seeds)
    if kind == "random shares":
        cells[:] = np.frombuffer(secrets.token_bytes(cells.nbytes), WORD)
    else:
        # Either square is zero modulo 2^64, so a check that wrapped would take this for a vector at the bound.
        cells[1] += {"a value of 2^32": 2**32, "a value of -2^63": -(2**63)}.get(kind, 0)
    return protocol.seal_shares(matrix, proved, seeds, terms, keys)


class FaultyTransport(GrpcTransport):
    """The transport of one phone for one sync, which measures each call and acts out the phone's fault.

    It makes no connection of its own, and sends everything over the `shared` transport.
    """

    def __init__(
        self, shared: GrpcTransport, meter: Meter, scenario: Scenario, terms_digest: bytes, fault: Fault
    ):
        super().__init__(Endpoint(""))
        self._shared = shared
        self._meter = meter
        self._terms_digest = terms_digest
        self._fault = fault
        self._scenario = scenario
        self._check_in: pb.CheckInResponse | None = None
        self.reached_upload = self.forged = False
        self.acknowledged = False
        """Whether the coordinator said that it has the report, even if the phone was kept from hearing so."""
        self.call_seconds = self.paused_seconds = 0.0

    def invoke(self, rpc: str, request: Any, call: Call) -> Any:
        # A phone that dropped out of the last round first sends that round's report, which is refused.
        if rpc != "Upload" or request.report.terms_digest != self._terms_digest:
            response = self._measured(rpc, request, call)
            if rpc == "CheckIn":
                self._check_in = response
            return response
        self.reached_upload = True
        if self._fault is Fault.DROPS_OUT:
            raise UnavailableError("UNREACHABLE", "The phone went offline.")
        if self._fault is Fault.FORGES:
            return self._forge(call)
        if self._fault is Fault.SLOW:
            with giving_way():
                time.sleep(self._scenario.slow_seconds)
            self.paused_seconds += self._scenario.slow_seconds
        response = self._measured(rpc, request, call)
        self.acknowledged = True
        if self._fault is Fault.RETRIES:
            raise UnavailableError("UNREACHABLE", "The reply was lost.")
        return response

    def _forge(self, call: Call) -> Any:
        """Upload a forged report in place of the phone's own. A rejection is expected, and counts as no error."""
        check_in = self._check_in or self._measured(
            "CheckIn", pb.CheckInRequest(protocol_versions=[PROTOCOL_VERSION]), call
        )
        offered = map(terms_from_proto, check_in.rounds)
        terms = next((terms for terms in offered if terms.digest == self._terms_digest), None)
        if terms is None:
            raise Rejection.ROUND_CLOSED.error()
        keys = (check_in.coordinator_key, check_in.helper_key.public_key)
        report = forged_report(next(_NEXT_KIND), terms, keys)
        with giving_way(), suppress(InvalidError):
            self._shared.invoke("Upload", pb.UploadRequest(report=report_to_proto(report)), call)
            self.acknowledged = True
        self.forged = True
        return pb.UploadResponse()

    def _measured(self, rpc: str, request: Any, call: Call) -> Any:
        with self._meter.writing() as stats:
            stats.sent_bytes += request.ByteSize()
        with giving_way(in_step=self._scenario.rate is None):
            began = time.monotonic()
            try:
                with self._meter.call(rpc, began=began):
                    response = self._shared.invoke(rpc, request, call)
            finally:
                self.call_seconds += time.monotonic() - began
        with self._meter.writing() as stats:
            stats.received_bytes += response.ByteSize()
        return response
