"""Repeating a call that failed for a passing cause. Every call of the client is safe to repeat."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import grpc

from horoball.clock import Clock
from horoball.errors import HoroballError

DEFAULT_RETRIES = 3
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 30.0
"""The longest wait between two attempts. If the server asks for more, its error is raised for the caller to judge."""
_ALREADY_DONE = {"DeleteSavedAudience": "UNKNOWN_SAVED_AUDIENCE", "DeleteDraft": "UNKNOWN_DRAFT"}
"""The refusal that a call gets if an earlier attempt worked and only its answer was lost, by the call's name."""


@dataclass(frozen=True)
class RetryingChannel:
    """A view of a channel that repeats failed calls, after waits that double and have jitter."""

    inner: grpc.Channel
    max_retries: int
    clock: Clock

    @property
    def channel(self) -> grpc.Channel:
        """The channel to pass to a generated stub."""
        return cast(grpc.Channel, self)

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        call = self.inner.unary_unary(method, **coding)
        already_done = _ALREADY_DONE.get(method.rpartition("/")[2])

        def call_with_retries(request: Any, **options: Any) -> Any:
            retries = 0
            while True:
                try:
                    return call(request, **options)
                except HoroballError as error:
                    if retries and error.reason == already_done:
                        return None
                    if retries >= self.max_retries or not _may_pass(error):
                        raise
                    self.clock.sleep(max(_backoff_seconds(retries), error.retry_seconds))
                retries += 1

        return call_with_retries


def _may_pass(error: HoroballError) -> bool:
    """True if a call got no answer, or the server said that it may work after a short wait."""
    return error.reason == "UNREACHABLE" or 0 < error.retry_seconds <= LONGEST_WAIT_SECONDS


def _backoff_seconds(retries: int) -> float:
    longest = min(FIRST_WAIT_SECONDS * 2 ** min(retries, 10), LONGEST_WAIT_SECONDS)
    return random.uniform(longest / 2, longest)
