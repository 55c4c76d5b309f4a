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
"""The padding added for each public value that a piece of work handles, tuned with the same margin as a time slot."""

Reply = TypeVar("Reply")


class TimingSlots:
    """The timer of one sync, by which each call leaves a whole number of slots after the last reply.

    Only the time inside calls counts toward the timeout. gRPC tells the server how much of it is left, so a timeout
    that also counted the work between calls would give away what the slots hide.
    """

    def __init__(self, clock: Clock, timeout_seconds: float) -> None:
        self._clock = clock
        self._replied_at = clock.now()
        self._seconds_left = timeout_seconds
        self.has_called = False

    def wait(self) -> None:
        """Sleep until the next time slot begins."""
        _sleep_to_multiple(self._clock, SLOT_SECONDS, since=self._replied_at)

    def call(self, method: Callable[..., Reply], credential: str, *arguments: object) -> Reply:
        """Make a call through a Transport's method now, with what is left of the sync's timeout."""
        if self._seconds_left <= 0:
            raise UnavailableError("DEADLINE_EXCEEDED", "The sync ran out of time.")
        called_at = self._clock.now()
        self.has_called = True
        try:
            return method(Call(credential, self._seconds_left), *arguments)
        finally:
            self._replied_at = self._clock.now()
            self._seconds_left -= max(self._replied_at - called_at, 0)


@contextmanager
def padded(clock: Clock, public_size: int) -> Iterator[None]:
    """Hide how long a block of work on personal data takes, by sleeping out a span that follows from a public size.

    The span is far longer than anyone's work on inputs of that size. It is a whole number of slots, so a coordinator
    cannot choose it to end just before a call's slot.
    """
    started = clock.now()
    slots = 1 + round(PAD_SECONDS_PER_VALUE * public_size / SLOT_SECONDS)
    try:
        yield
    finally:
        _sleep_to_multiple(clock, slots * SLOT_SECONDS, since=started)


def _sleep_to_multiple(clock: Clock, span_seconds: float, *, since: float) -> None:
    clock.sleep(span_seconds - (clock.now() - since) % span_seconds)
