"""What the worker calls: open one profile with the browser as its host, and answer the page."""

from collections.abc import Callable
from typing import Any

from horoball_sdk import AppConfig, ExclusiveStorage, Host, Profile
from horoball_sdk.browser.bridge import Bridge, reply_of
from horoball_sdk.browser.host import WorkerClock, WorkerNetwork, WorkerPrimitives


class WorkerSession:
    """The one profile of a worker. Each method returns JSON, as `reply_of` describes."""

    def __init__(self, worker: Any, suspend: Callable[[Any], Any] | None) -> None:
        self._worker = worker
        self._clock = WorkerClock(worker, suspend)

    def open(self, path: str, config_path: str, first_schema: str | None = None) -> str:
        """Open the profile's file. The credential stays in it, so a browser that evicts one evicts both."""

        def open_profile() -> None:
            config = AppConfig.load(config_path)
            host = Host(
                network=WorkerNetwork(self._worker, self._clock, config.coordinator.http_url),
                primitives=WorkerPrimitives(self._worker),
                storage=ExclusiveStorage(),
            )
            self._bridge = Bridge(
                Profile(path, config, host=host, clock=self._clock, first_schema=first_schema)
            )

        return reply_of(open_profile)

    def answer(self, request: str) -> str:
        """Make one call of the open profile."""
        try:
            return self._bridge.answer(request)
        finally:
            self._clock.note_work()
