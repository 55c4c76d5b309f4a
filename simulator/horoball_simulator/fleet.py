"""Real SDK phones, each with its own SQLite file, spread over local processes."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from horoball.app_config import AppConfig
from horoball.clock import SystemClock
from horoball.errors import UnavailableError
from horoball.wire.channel import Endpoint
from horoball_sdk import Outcome, Profile, Purpose, SyncResult
from horoball_sdk.transport import Call, GrpcTransport
from horoball_server.workers import Workers
from horoball_simulator.population import Record
from horoball_simulator.progress import Advance

PHONES_IN_FLIGHT = 48
"""In each process. The coordinator acknowledges uploads in batches, so a few phones alone would mostly wait."""
PHONES_PER_JOB = 192
PHONES_PER_FOLDER = 1_000
MOST_PROCESSES = 8
SYNC_TRIES = 4

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class HurriedClock(SystemClock):
    """A phone pads its work so that its timing says nothing. Nobody is timing these."""

    def sleep(self, seconds: float) -> None:
        pass


class TurnTaking(GrpcTransport):
    """Lets the phones of one process run one at a time, each giving up its turn while it waits for a reply.

    Left to the interpreter, their threads would trade its lock at every SQLite call, at twice the cost.
    """

    def __init__(self, endpoint: Endpoint, turn: threading.Lock) -> None:
        super().__init__(endpoint)
        self._turn = turn

    def invoke(self, rpc: str, request: Any, call: Call) -> Any:
        self._turn.release()
        try:
            return super().invoke(rpc, request, call)
        finally:
            self._turn.acquire()


class Fleet:
    """A phone is known by its number. Phones in one process share a connection and the public downloads."""

    def __init__(self, config: AppConfig, folder: Path, size: int) -> None:
        self.size = size
        processes = min(os.cpu_count() or 1, MOST_PROCESSES, -(-size // PHONES_PER_JOB))
        self._workers = Workers(processes, _Rack.install, config, folder)

    def visit(
        self, action: Callable[[Profile, Argument], Result], arguments: Sequence[Argument], advance: Advance
    ) -> list[Result]:
        """Open each phone, and call a module-level function on it with that phone's argument."""
        numbered = list(enumerate(arguments))
        jobs = [numbered[start : start + PHONES_PER_JOB] for start in range(0, len(numbered), PHONES_PER_JOB)]
        results: list[Result] = []
        for done in self._workers.map(partial(_Rack.run, action), jobs):
            results += done
            advance(len(done))
        return results

    def close(self) -> None:
        self._workers.stop()


class _Rack:
    """The phones of one worker process."""

    here: "_Rack"

    def __init__(self, config: AppConfig, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._turn = threading.Lock()
        self._transport = TurnTaking(config.coordinator, self._turn)
        self._downloads: dict[bytes, bytes] = {}
        self._threads = ThreadPoolExecutor(PHONES_IN_FLIGHT)

    @classmethod
    def install(cls, config: AppConfig, folder: Path) -> None:
        cls.here = cls(config, folder)

    @classmethod
    def run(cls, action: Callable[[Profile, Any], Result], job: Sequence[tuple[int, Any]]) -> list[Result]:
        return list(cls.here._threads.map(lambda one: cls.here._visit(action, *one), job))

    def _visit(self, action: Callable[[Profile, Any], Result], number: int, argument: Any) -> Result:
        folder = self._folder / str(number // PHONES_PER_FOLDER)
        folder.mkdir(exist_ok=True)
        with (
            self._turn,
            Profile(
                folder / f"{number}.db",
                self._config,
                transport=self._transport,
                clock=HurriedClock(),
                shared_downloads=self._downloads,
                durable=False,
            ) as profile,
        ):
            return action(profile, argument)


def sign_up(profile: Profile, record: Record, code: str) -> None:
    """Do what a host app does for an adult who agrees to everything."""
    with profile.batch():
        profile.consent(*Purpose, notice_version="simulation")
        profile.declare_adult()
        profile.enrol(code)
        profile.like(*record.likes)
        profile.dislike(*record.dislikes)
        for name, value in record.attributes.items():
            profile.set_attribute(name, value)


def synced(profile: Profile) -> SyncResult:
    """Sync, waiting out a few failures as a real phone would."""
    for _ in range(SYNC_TRIES - 1):
        if (result := profile.sync()).outcome is Outcome.SYNCED:
            return result
        time.sleep(min(result.next_sync_seconds, 60))
    if (result := profile.sync()).outcome is not Outcome.SYNCED:
        raise result.error or UnavailableError("NOT_SYNCED", f"A phone could not sync: {result.outcome}.")
    return result
