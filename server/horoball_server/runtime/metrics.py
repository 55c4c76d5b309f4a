"""The servers' Prometheus metrics. Every label comes from a fixed list in the code, so none can name a person."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from horoball.errors import RefusedError

CALLS = Counter("horoball_calls", "Finished calls, by OK or the reason for refusing.", ["rpc", "outcome"])
CALL_SECONDS = Histogram("horoball_call_seconds", "From a call's headers to its answer.", ["rpc"])
RECEIVED_BYTES = Counter("horoball_received_bytes", "The size of requests.", ["rpc"])
SENT_BYTES = Counter("horoball_sent_bytes", "The size of responses.", ["rpc"])
BATCH_CALLS = Histogram(
    "horoball_batch_calls", "Calls served by one batch.", ["queue"], buckets=(1, 2, 4, 8, 16, 32, 64)
)
WAITING_BYTES = Gauge("horoball_waiting_bytes", "Memory held by calls that wait for their batch.", ["queue"])
FREE_DISK_BYTES = Gauge("horoball_free_disk_bytes", "The room left on the disk of the server's folder.")
ROUND_OVERDUE_SECONDS = Gauge(
    "horoball_round_overdue_seconds", "How long ago the unfinished round closed, or was due to.", ["lane"]
)
ABANDONED_ROUNDS = Gauge(
    "horoball_abandoned_rounds", "How many of the last rounds in a row were abandoned.", ["lane"]
)
SUM_AGE_SECONDS = Gauge(
    "horoball_sum_age_seconds",
    "How long ago the last round that was used closed. Zero before the first.",
    ["lane"],
)


def watch_disk(folder: Path) -> None:
    """Have each scrape report the free space on the disk that holds this folder."""

    def free_bytes() -> float:
        with suppress(OSError):  # An error here would fail the whole scrape.
            return shutil.disk_usage(folder).free
        return 0

    FREE_DISK_BYTES.set_function(free_bytes)


@contextmanager
def exported(listen: str | None) -> Iterator[None]:
    """Serve the metrics over plain HTTP at host:port, if one is given, until the block ends."""
    if listen is None:
        yield
        return
    host, _, port = listen.rpartition(":")
    try:
        server, thread = start_http_server(int(port), host.strip("[]") or "127.0.0.1")
    except (OSError, OverflowError, ValueError):
        message = f"Cannot serve metrics on {listen}: it must be host:port of this machine, and free."
        raise RefusedError("PORT_IN_USE", message, field="metrics") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
