"""A stand-in for the helper."""

from collections.abc import Iterable, Sequence

from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball.wire.private_sum import key_to_proto
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.aggregator import Aggregator
from horoball_server.noise import discrete_gaussian
from horoball_server.runtime.server_clock import ClockReading


class NoiseOnlyHelper(HelperClient):
    """Its share of every report is zero, so its share of a sum is its noise alone. It makes no call."""

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def signed_key(self) -> bytes:
        return key_to_proto(self._aggregator.signed_key()).SerializeToString()

    def compare_clocks(self, own: ClockReading) -> ClockReading:
        return self._aggregator.compare_clocks(own)

    def begin(self, terms: Terms) -> bytes:
        return terms.digest

    def release(self, terms: Terms, report_ids: Iterable[Sequence[bytes]], *, cohort: int) -> Words:
        return discrete_gaussian(terms.length, terms.noise_scale)
