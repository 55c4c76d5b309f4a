"""The clock that phones and servers are given, so that tests and simulations can replace the real one."""

import time
from datetime import UTC, date, datetime
from typing import Protocol

HOUR_SECONDS = 3_600
DAY_SECONDS = 86_400


class Clock(Protocol):
    """A source of the time and the date, and a way to wait."""

    def now(self) -> float:
        """Return the current time, in Unix seconds."""

    def today(self) -> date:
        """Return today's date in the device's own time zone."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    """The operating system's real clock."""

    def now(self) -> float:
        return time.time()

    def today(self) -> date:
        return datetime.now().astimezone().date()

    def utc_offset_seconds(self) -> float:
        return time.localtime().tm_gmtoff

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def utc_offset_of(clock: Clock) -> float:
    """Return how many seconds a clock's zone is ahead of UTC, which is zero if it has no `utc_offset_seconds`."""
    offset = getattr(clock, "utc_offset_seconds", None)
    return float(offset()) if offset else 0.0


def in_words(seconds: float) -> str:
    """Format a time in Unix seconds for a message, as in "2024-05-01 09:30 UTC"."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
