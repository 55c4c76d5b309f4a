"""One phone's calls in one sync: measured, and with the mishap that its fate calls for."""

import time
from typing import Any

from horoball.errors import UnavailableError
from horoball.wire.channel import Endpoint
from horoball_sdk.calls import Call
from horoball_sdk.transport import GrpcTransport
from horoball_simulator.load.plan import Fate, Plan
from horoball_simulator.load.tally import Meter
from horoball_simulator.turns import giving_way


class Visit(GrpcTransport):
    """It makes no connection of its own, and sends everything over `line`."""

    def __init__(self, line: GrpcTransport, meter: Meter, plan: Plan, terms_digest: bytes, fate: Fate):
        super().__init__(Endpoint(""))
        self._line, self._meter = line, meter
        self._terms_digest, self._fate, self._plan = terms_digest, fate, plan
        self.reached_upload = False
        self.acknowledged = False
        """The coordinator said that it has the report, even if the phone was then kept from hearing it."""
        self.call_seconds = self.paused_seconds = 0.0

    def invoke(self, rpc: str, request: Any, call: Call) -> Any:
        # A phone that dropped out of the last round first sends that round's report, which is refused.
        if rpc != "Upload" or request.report.terms_digest != self._terms_digest:
            return self._measured(rpc, request, call)
        self.reached_upload = True
        if self._fate is Fate.DROPS_OUT:
            raise UnavailableError("UNREACHABLE", "The phone went offline.")
        if self._fate is Fate.SLOW:
            with giving_way():
                time.sleep(self._plan.slow_seconds)
            self.paused_seconds += self._plan.slow_seconds
        response = self._measured(rpc, request, call)
        self.acknowledged = True
        if self._fate is Fate.RETRIES:
            raise UnavailableError("UNREACHABLE", "The reply was lost.")
        return response

    def _measured(self, rpc: str, request: Any, call: Call) -> Any:
        with self._meter.writing() as tally:
            tally.sent_bytes += request.ByteSize()
        with giving_way(in_step=self._plan.rate is None):
            began = time.monotonic()
            try:
                with self._meter.call(rpc, began=began):
                    response = self._line.invoke(rpc, request, call)
            finally:
                self.call_seconds += time.monotonic() - began
        with self._meter.writing() as tally:
            tally.received_bytes += response.ByteSize()
        return response
