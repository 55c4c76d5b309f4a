"""When a sync's calls leave, which must not show what the phone was busy with in between."""

from collections.abc import Callable
from typing import TypeVar

from horoball.clock import Clock
from horoball.errors import UnavailableError
from horoball_sdk.phone import PAD_SECONDS
from horoball_sdk.sync.transport import Call

Reply = TypeVar("Reply")


class Pacer:
    """Each call leaves a whole number of slots after the last reply.

    Only the time inside calls counts toward the timeout. gRPC tells the server how much of it is left, so a timeout
    that also counted the work between calls would give away what the slots hide.
    """

    def __init__(self, clock: Clock, timeout_seconds: float) -> None:
        self._clock, self._replied_at, self._seconds_left = clock, clock.now(), timeout_seconds
        self.has_called = False

    def wait(self) -> None:
        self._clock.sleep(PAD_SECONDS - (self._clock.now() - self._replied_at) % PAD_SECONDS)

    def call(self, method: Callable[..., Reply], credential: str, *arguments: object) -> Reply:
        if self._seconds_left <= 0:
            raise UnavailableError("DEADLINE_EXCEEDED", "The sync ran out of time.")
        called_at, self.has_called = self._clock.now(), True
        try:
            return method(Call(credential, self._seconds_left), *arguments)
        finally:
            self._replied_at = self._clock.now()
            self._seconds_left -= max(self._replied_at - called_at, 0)
