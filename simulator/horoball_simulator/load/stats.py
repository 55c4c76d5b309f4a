"""What a load test counts. Stats from any number of processes add up without loss."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from horoball.errors import HoroballError

SYNC = "Sync"
"""The name of the latency of a steady phone's whole visit, from its scheduled start to its report's acknowledgement."""
START_DELAY = "Start delay"
"""The name of the latency from a phone's scheduled start until the load generator really started it."""
BUCKET_RATIO = 1.01
"""The ratio between the edges of a latency histogram's buckets. With it, a percentile is at most 1% too high."""
LEAST_SECONDS = 1e-6


@dataclass
class Histogram:
    """A histogram of durations, in buckets of equal ratio. Histograms can be added, whereas percentiles cannot."""

    buckets: Counter[int] = field(default_factory=Counter)

    def record(self, seconds: float) -> None:
        self.buckets[math.ceil(math.log(max(seconds, LEAST_SECONDS), BUCKET_RATIO))] += 1

    @property
    def count(self) -> int:
        return self.buckets.total()

    def percentile_ms(self, percent: float) -> float | None:
        left = self.count * percent / 100
        for bucket in sorted(self.buckets):
            left -= self.buckets[bucket]
            if left <= 0:
                return round(1e3 * BUCKET_RATIO**bucket, 3)
        return None


@dataclass
class Stats:
    """The counts, latencies and errors of a load test, or of one process's part of it."""

    latencies: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    errors: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """The number of failed calls, by RPC, status code and reason."""
    started: int = 0
    accepted: int = 0
    dropped: int = 0
    failed: int = 0
    retries: int = 0
    forged_sent: int = 0
    forged_accepted: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0
    generator_seconds: float = 0.0
    """The time that phones spent in computing, or in waiting for their turn to compute."""
    call_seconds: float = 0.0
    """The time that phones spent in waiting for the coordinator."""

    def add(self, other: "Stats") -> None:
        for name, histogram in other.latencies.items():
            self.latencies[name].buckets.update(histogram.buckets)
        for name in vars(self).keys() - {"latencies"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Meter:
    """A load test's statistics behind a lock, so that many threads can write to them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stats = Stats()

    @contextmanager
    def writing(self) -> Iterator[Stats]:
        with self._lock:
            yield self._stats

    @contextmanager
    def call(self, rpc: str, *, began: float) -> Iterator[None]:
        """Record a call's latency if it succeeds, and its error if it fails.

        Quick refusals would flatter the latency.
        """
        try:
            yield
        except HoroballError as error:
            with self._lock:
                self._stats.errors[rpc, error.status, error.reason] += 1
            raise
        with self._lock:
            self._stats.latencies[rpc].record(time.monotonic() - began)

    def drain(self) -> Stats:
        """Return the statistics gathered so far, and start again from zero."""
        with self._lock:
            stats = self._stats
            self._stats = Stats()
        return stats
