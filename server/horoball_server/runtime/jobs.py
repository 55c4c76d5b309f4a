"""A server's background work. Each job has a thread, so that a slow one delays no other."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import Gauge

from horoball.clock import Clock
from horoball.errors import HoroballError

log = logging.getLogger(__name__)
FAILING = Gauge("horoball_job_failing", "1 while a background job's last try failed.", ["task"])
IDLE_SECONDS = 0.25
TROUBLE_SECONDS = 1.0
FAULT_SECONDS = 30.0
_LOST_RACES = ("ROUND_UNDER_WAY", "CONCURRENT_CHANGE")
"""Another replica or lane got there first, which is no problem."""
Job = Callable[[], bool]
"""It returns True if it changed something, and is then called again at once."""


class JobRunner:
    def __init__(self, jobs: Mapping[str, Job]) -> None:
        self.problems: dict[str, str] = {}
        """Why each failing job last failed."""
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=one, name=one[0]) for one in jobs.items()]

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()
            self.join()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def _repeat(self, name: str, job: Job) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0.0 if job() else IDLE_SECONDS
                self.problems.pop(name, None)
            except HoroballError as error:
                pause = IDLE_SECONDS if error.reason in _LOST_RACES else TROUBLE_SECONDS
                if error.reason not in _LOST_RACES:
                    self._report(name, str(error))
            except Exception as error:
                pause = FAULT_SECONDS
                self._report(name, f"Unexpected {error!r}", trace=True)
            FAILING.labels(name).set(name in self.problems)

    def _report(self, name: str, problem: str, *, trace: bool = False) -> None:
        if not self._stopping.is_set() and self.problems.get(name) != problem:
            self.problems[name] = problem
            log.error("%s: %s", name, problem, exc_info=trace)


class Periodic:
    """A job that rests for `seconds` once it has nothing more to do. After a failure it is tried again."""

    def __init__(self, job: Job, *, clock: Clock, seconds: float) -> None:
        self._job, self._clock, self._seconds = job, clock, seconds
        self._rested_at = -math.inf

    def __call__(self) -> bool:
        now = self._clock.now()
        if abs(now - self._rested_at) < self._seconds:  # A clock that is set back must not stop it.
            return False
        if not (changed := self._job()):
            self._rested_at = now
        return changed
