"""Marketers who call Match on their own schedule while the phones report."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

from horoball.errors import HoroballError
from horoball.offers.audience import Audience
from horoball.schema import Schema
from horoball.v1 import match_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball_simulator.load.stats import Meter

MATCH = "Match"
CALLS_IN_FLIGHT = 32
CALL_SECONDS = 10
SIZE = 500
"""The audience size that half of a load test's Match requests ask for. A request with a size costs more to answer."""


class Marketers:
    """Simulated marketers who call Match with random audiences, as a Poisson process of `rate` calls a second."""

    def __init__(self, stub: MarketerServiceStub, schema: Schema, *, rate: float, seed: int = 0) -> None:
        self.meter = Meter()
        self.unready = False
        """Whether Match ever had no synthetic people to answer from, and so did little work."""
        self._stub = stub
        self._rate = rate
        self._random = np.random.default_rng(seed)
        self._ids = [schema.taxonomy.ids[category] for category in np.flatnonzero(~schema.taxonomy.sensitive)]

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Keep calling Match in the background until the block ends."""
        stop = threading.Event()
        callers = ThreadPoolExecutor(CALLS_IN_FLIGHT)
        scheduler = threading.Thread(target=self._keep_asking, args=(stop, callers))
        scheduler.start()
        try:
            yield
        finally:
            stop.set()
            scheduler.join()
            callers.shutdown(cancel_futures=True)

    def _keep_asking(self, stop: threading.Event, callers: ThreadPoolExecutor) -> None:
        due = time.monotonic()
        while not stop.wait(max(due - time.monotonic(), 0)):
            callers.submit(self._ask, self._request(), due)
            due += self._random.exponential(1 / self._rate)

    def _request(self) -> pb.MatchRequest:
        """Return a Match request for one or two groups of three random categories each."""
        groups = self._random.integers(len(self._ids), size=(self._random.integers(1, 3), 3))
        audience = Audience(all_of=tuple(tuple({self._ids[place] for place in group}) for group in groups))
        size = SIZE if self._random.integers(2) else 0
        return pb.MatchRequest(audience=audience_to_proto(audience), size=size)

    def _ask(self, request: pb.MatchRequest, due: float) -> None:
        with suppress(HoroballError), self.meter.call(MATCH, began=due):
            answer = self._stub.Match(request, timeout=CALL_SECONDS)
            self.unready |= answer.state == pb.REACH_STATE_MODEL_NOT_READY
