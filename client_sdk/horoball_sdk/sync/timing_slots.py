"""The time slots in which a sync's calls leave, so that the gaps between them do not show what the phone was doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from horoball.clock import Clock
from horoball.errors import UnavailableError
from horoball_sdk.sync.transport import Call

SLOT_SECONDS = 0.5
"""The length of a time slot. It is tuned to about a hundred times what work on personal data takes on a server core."""
PAD_SECONDS_PER_VALUE = 2e-6
"""The padding for each public value that a piece of work handles. It lets storage write 8 bytes at 4 MB a second."""
REHEARSAL_MARGIN = 4
"""How many times as long as its rehearsal some work may take. Chosen, and checked by benchmarks/sync_timing.py."""
OUT_OF_TIME = "OUT_OF_TIME"
"""The reason of the error with which a sync ends at the app's deadline."""

Reply = TypeVar("Reply")


class TimingSlots:
    """The timer of one sync, by which each call leaves a whole number of slots after the last reply.

    The first call leaves at `first_call_at` or, if the phone is still busy then, a whole number of slots later.

    Only the time inside calls counts toward the timeout. A call tells the server how much of it is left, so a timeout
    that also counted the work between calls would give away what the slots hide. The deadline gives nothing away: it
    is a fixed moment, and what is left of it follows from when the call leaves.
    """

    def __init__(self, clock: Clock, first_call_at: float, timeout_seconds: float, deadline: float) -> None:
        self._clock = clock
        self._replied_at = first_call_at
        self._first_wait_seconds = first_call_at - clock.now()
        self._seconds_left = timeout_seconds
        self._deadline = deadline
        self.has_called = False

    def wait(self) -> None:
        """Sleep until the next time slot begins, or until the deadline if that comes first."""
        early_seconds = self._replied_at - self._clock.now()
        # More than at the start would mean that the clock has been set back.
        if not self.has_called and 0 < early_seconds <= self._first_wait_seconds:
            self._sleep(early_seconds)
        else:
            self._sleep_to_multiple(SLOT_SECONDS, since=self._replied_at)

    def call(self, method: Callable[..., Reply], credential: str, *arguments: object) -> Reply:
        """Make a call through a Transport's method now, with what is left of the sync's timeout and deadline."""
        if self._seconds_left <= 0:
            raise UnavailableError("DEADLINE_EXCEEDED", "The sync's calls used up their timeout.")
        called_at = self._clock.now()
        if called_at >= self._deadline:
            raise out_of_time()
        self.has_called = True
        try:
            return method(Call(credential, min(self._seconds_left, self._deadline - called_at)), *arguments)
        finally:
            self._replied_at = self._clock.now()
            self._seconds_left -= max(self._replied_at - called_at, 0)

    def has_time_for(self, seconds: float) -> bool:
        """Return whether the deadline leaves room for some seconds of work, and then for a call."""
        return self._clock.now() + seconds + SLOT_SECONDS < self._deadline

    @contextmanager
    def padded(self, seconds: float) -> Iterator[None]:
        """Hide how long a block of work on personal data takes, by sleeping out a span that `pad_seconds` gave."""
        started = self._clock.now()
        try:
            yield
        finally:
            self._sleep_to_multiple(seconds, since=started)

    def _sleep_to_multiple(self, span_seconds: float, *, since: float) -> None:
        self._sleep(span_seconds - (self._clock.now() - since) % span_seconds)

    def _sleep(self, seconds: float) -> None:
        self._clock.sleep(max(min(seconds, self._deadline - self._clock.now()), 0))


def pad_seconds(public_size: int, rehearsal_seconds: float = 0.0) -> float:
    """Return the time to allow for work on personal data, from public figures alone.

    It is a whole number of slots, so a coordinator cannot choose it to end just before a call's slot.
    """
    seconds = PAD_SECONDS_PER_VALUE * public_size + REHEARSAL_MARGIN * rehearsal_seconds
    return (1 + round(seconds / SLOT_SECONDS)) * SLOT_SECONDS


def out_of_time() -> UnavailableError:
    """Return the error of a sync that could not finish by the app's deadline."""
    return UnavailableError(
        OUT_OF_TIME, "The sync could not finish by its deadline. The next one does the rest."
    )
