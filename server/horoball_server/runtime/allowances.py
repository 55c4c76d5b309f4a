"""Allowances, which bound how much of a server each caller may use, by the generic cell rate algorithm.

Everything that a caller does is priced in seconds. At 10 calls a second, a call costs a tenth of one. An allowance
keeps the time at which all of that is paid off, and is overdrawn while that is more than a burst ahead of now.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Hashable

from horoball import limits
from horoball.errors import ExhaustedError

LEAST_RETRY_SECONDS = 1


class Allowance:
    """What one caller has used of a server, and what its calls under way hold. Only the event loop may use it."""

    def __init__(self) -> None:
        self._paid_off_at = -math.inf
        self._held_bytes = 0
        self.queues = defaultdict[Hashable, asyncio.Lock](asyncio.Lock)
        """The queues in which the caller's calls wait for each other, if its service takes turns."""

    def hold(self, size_bytes: int, now: float) -> None:
        """Count memory that a call under way holds, or raise RATE_LIMITED if the caller's calls hold too much."""
        if self._held_bytes > limits.MAX_HELD_BYTES_PER_CALLER:
            message = "Too many of this caller's calls are waiting for their answers."
            raise _rate_limited(message, self.overdrawn_seconds(now))
        self._held_bytes += size_bytes

    def release(self, size_bytes: int) -> None:
        """Stop counting memory that a call held."""
        self._held_bytes -= size_bytes

    def charge(self, seconds: float, now: float) -> None:
        """Take a cost from the allowance, even if that overdraws it."""
        self._paid_off_at = max(self._paid_off_at, now) + seconds

    def charge_call(self, *, per_second: float, now: float) -> None:
        """Take one call's cost from the allowance, or raise RATE_LIMITED if that would overdraw it."""
        if wait_seconds := self.overdrawn_seconds(now - 1 / per_second):
            raise _rate_limited(f"This credential may make {per_second:g} calls a second.", wait_seconds)
        self.charge(1 / per_second, now)

    def overdrawn_seconds(self, now: float) -> float:
        """Return how long it takes until the allowance is no longer overdrawn, or zero if it is not."""
        return max(self._paid_off_at - now - limits.CALL_BURST_SECONDS, 0)


def _rate_limited(message: str, wait_seconds: float) -> ExhaustedError:
    return ExhaustedError("RATE_LIMITED", message, retry_seconds=max(wait_seconds, LEAST_RETRY_SECONDS))
