"""A process for heavy learning, so that torch never holds up a call or swells the coordinator."""

import os
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from horoball.errors import UnavailableError
from horoball_server.workers import Workers

NICENESS = 15
"""Calls come first. On a busy host, learning gets what they leave."""


class Worker:
    """The process starts at the first job, and again after it dies."""

    def __init__(self) -> None:
        self._pool = Workers(1, os.nice, NICENESS)
        self._closed = False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            if not self._closed:
                self._pool = Workers(1, os.nice, NICENESS)
            raise UnavailableError(
                "WORKER_STOPPED", "The learning process stopped before it finished."
            ) from None

    def close(self) -> None:
        """Stop at once. A job is a pure function of stored data, so the next start repeats it."""
        self._closed = True
        self._pool.stop()
