"""The faults that a load test gives its phones: going offline, lost replies, slow uploads and forged reports."""

import itertools
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from horoball.errors import InvalidError, UnavailableError
from horoball.private_sum import proof, protocol
from horoball.private_sum.protocol import Report
from horoball.private_sum.shares import SEED_BYTES, WORD
from horoball.private_sum.terms import Terms
from horoball.v1 import device_pb2 as pb
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.sync.network import Network
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import Meter
from horoball_simulator.phones import rpcs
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


@dataclass(frozen=True)
class OfferedRound:
    """An open round of a load test, with all that a forger needs to seal a report to it."""

    name: str
    terms: Terms
    keys: tuple[bytes, bytes]
    """The coordinator's and the helper's public keys."""

    def forged_upload(self) -> bytes:
        """Return a serialised UploadRequest that holds a forged report, of the next kind in turn."""
        report = forged_report(next(_NEXT_KIND), self.terms, self.keys)
        return pb.UploadRequest(report=report_to_proto(report)).SerializeToString()


class FaultyNetwork:
    """The network of one phone for one sync, which measures each call and acts out the phone's fault.

    It makes no connection of its own, and sends everything over the `shared` network.
    """

    def __init__(
        self, shared: Network, meter: Meter, scenario: Scenario, round_: OfferedRound, fault: Fault
    ) -> None:
        self._shared = shared
        self._meter = meter
        self._scenario = scenario
        self._round = round_
        self._fault = fault
        self.reached_upload = False
        self.forged = False
        """Whether the coordinator answered a forged upload, by accepting it or by rejecting it as invalid."""
        self.acknowledged = False
        """Whether the coordinator said that it has the report, even if the phone was kept from hearing so."""
        self.call_seconds = 0.0
        self.paused_seconds = 0.0

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        # A phone that dropped out of the last round first sends that round's report, which is refused.
        if method != rpcs.UPLOAD_METHOD or self._round.terms.digest not in request:
            return self._measured(method, credential, request, timeout_seconds)
        if self._fault is Fault.FORGES:
            request = self._round.forged_upload()
        self.upload(credential, request, timeout_seconds)
        return pb.UploadResponse().SerializeToString()

    def hang_up(self) -> None:
        """Leave the connection open for the other phones."""

    def upload(self, credential: str, request: bytes, timeout_seconds: float) -> None:
        """Send the phone's upload to the round, with the phone's fault. A forger's `request` is already forged."""
        self.reached_upload = True
        if self._fault is Fault.DROPS_OUT:
            raise UnavailableError("UNREACHABLE", "The phone went offline.")
        if self._fault is Fault.SLOW:
            with giving_way():
                time.sleep(self._scenario.slow_seconds)
            self.paused_seconds += self._scenario.slow_seconds
        if self._fault is Fault.FORGES:
            with suppress(InvalidError):
                self._measured(
                    rpcs.UPLOAD_METHOD, credential, request, timeout_seconds, expected=InvalidError
                )
                self.acknowledged = True
            self.forged = True
            return
        self._measured(rpcs.UPLOAD_METHOD, credential, request, timeout_seconds)
        self.acknowledged = True
        if self._fault is Fault.RETRIES:
            raise UnavailableError("UNREACHABLE", "The reply was lost.")

    def _measured(
        self,
        method: str,
        credential: str,
        request: bytes,
        timeout_seconds: float,
        *,
        expected: type[InvalidError] | None = None,
    ) -> bytes:
        reply = b""
        with giving_way(in_step=self._scenario.rate is None):
            began = time.monotonic()
            try:
                with self._meter.call(rpcs.rpc_of(method), began=began, expected=expected):
                    reply = self._shared.call(method, credential, request, timeout_seconds)
            finally:
                self.call_seconds += time.monotonic() - began
                with self._meter.writing() as stats:
                    stats.sent_bytes += len(request)
                    stats.received_bytes += len(reply)
        return reply
