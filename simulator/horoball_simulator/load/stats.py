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
    longest_seconds: float = 0.0

    def record(self, seconds: float) -> None:
        self.buckets[math.ceil(math.log(max(seconds, LEAST_SECONDS), BUCKET_RATIO))] += 1
        self.longest_seconds = max(self.longest_seconds, seconds)

    def add(self, other: "Histogram") -> None:
        self.buckets.update(other.buckets)
        self.longest_seconds = max(self.longest_seconds, other.longest_seconds)

    @property
    def count(self) -> int:
        return self.buckets.total()

    def percentile_ms(self, percent: float) -> float | None:
        """Return a percentile of the durations, or None if there are none. The 100th is the exact maximum."""
        left = self.count * percent / 100
        for bucket in sorted(self.buckets):
            left -= self.buckets[bucket]
            if left <= 0:
                return round(1e3 * min(BUCKET_RATIO**bucket, self.longest_seconds), 3)
        return None


@dataclass
class Stats:
    """The counts, latencies and errors of a load test, or of one process's part of it."""

    latencies: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    errors: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """The number of failed calls, by RPC, status code and reason."""
    calls: int = 0
    """The number of calls of every RPC, whatever their outcome."""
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
            self.latencies[name].add(histogram)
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
    def call(self, rpc: str, *, began: float, expected: type[HoroballError] | None = None) -> Iterator[None]:
        """Count a call, and record its latency if it succeeds, or its error if that is not of the `expected` kind.

        Quick refusals would flatter the latency.
        """
        try:
            yield
        except HoroballError as error:
            with self.writing() as stats:
                stats.calls += 1
                if not (expected and isinstance(error, expected)):
                    stats.errors[rpc, error.status, error.reason] += 1
            raise
        with self.writing() as stats:
            stats.calls += 1
            stats.latencies[rpc].record(time.monotonic() - began)

    def drain(self) -> Stats:
        """Return the statistics gathered so far, and start again from zero."""
        with self._lock:
            stats = self._stats
            self._stats = Stats()
        return stats
