"""A server's background jobs. Each has a thread of its own, and sleeps until it is due or is told of a change."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import Gauge

from horoball.clock import HOUR_SECONDS
from horoball.errors import HoroballError, UnavailableError
from horoball_server.runtime.server_clock import ServerClock

log = logging.getLogger(__name__)
FAILING = Gauge("horoball_job_failing", "1 while a background job's last try failed.", ["task"])
LAST_SUCCESS = Gauge(
    "horoball_job_last_success_timestamp_seconds",
    "When a background job last finished a step, or else when the server started.",
    ["task"],
)
STUCK_SECONDS = 3 * HOUR_SECONDS
"""How long one step of a job may take before it counts as stuck. The largest release takes about half an hour."""
LEAST_REST_SECONDS = 0.25
"""The least time that an idle job sleeps, so that a stream of commits wakes it once and not once for each."""
RETRY_SECONDS = 1.0
"""How soon a job is tried again after a refusal, such as when the helper or the database is down."""
BUG_RETRY_SECONDS = 30.0
"""How soon a job is tried again after an unexpected exception."""
MOST_PASSES = 1_000
"""How many times `JobRunner.settle` goes through the jobs before it gives up. Healthy jobs rest after a few."""
_LOST_RACES = ("ROUND_UNDER_WAY", "CONCURRENT_CHANGE")
"""The reasons for a refusal which only mean that another replica or job got there first."""


@dataclass(frozen=True)
class Job:
    """Background work that needs no caller. It must be safe to repeat, to interrupt, and to run on every replica."""

    step: Callable[[], bool | None]
    """The function that does the job. It returns True if it changed something, and is then called again at once."""
    period_seconds: float
    """The longest that the job sleeps when it has nothing to do."""
    follows_changes: bool = False
    """True if the job also wakes whenever its server commits a transaction or another job changes something."""
    is_dated: bool = False
    """True if the job acts on the date, and so must wait while the server's clock is in doubt."""


class JobRunner:
    """Runs a server's background jobs: in threads for a real server, or step by step on a simulated clock."""

    def __init__(self, jobs: Mapping[str, Job], clock: ServerClock) -> None:
        self.jobs = jobs
        self.problems: dict[str, str] = {}
        """The latest error message of each job that is failing, by the job's name."""
        self._clock = clock
        self._succeeded: set[str] = set()
        self._busy_since: dict[str, float] = {}
        self._stopping = threading.Event()
        self._alarms = {name: threading.Event() for name in jobs}
        self._rested_at = dict.fromkeys(jobs, -math.inf)

    def is_working(self, name: str) -> bool:
        """Return True if a job has been tried, and its last try succeeded."""
        return name in self._succeeded and name not in self.problems

    def stuck(self) -> list[str]:
        """Return the names of the jobs whose present step has taken far too long. Such a job raises no error."""
        now = time.monotonic()
        return [name for name, since in dict(self._busy_since).items() if now - since > STUCK_SECONDS]

    def note_change(self) -> None:
        """Wake the jobs that follow changes."""
        for name, job in self.jobs.items():
            if job.follows_changes:
                self._alarms[name].set()

    @contextmanager
    def running(self, interrupt: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Run each job in a thread until the block ends. Then `interrupt` must break any wait that a job is in."""
        threads = [threading.Thread(target=self._repeat, args=[name], name=name) for name in self.jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for alarm in self._alarms.values():
                alarm.set()
            interrupt()
            for thread in threads:
                thread.join()

    def settle(self) -> None:
        """Do all the background work that is due by the clock, in this thread. A job's error is raised."""
        for _ in range(MOST_PASSES):
            changes = [self.step_if_due(name) for name in self.jobs]
            if not any(changes):
                return
        raise UnavailableError("STALLED", "The server's jobs never came to rest.")

    def step_if_due(self, name: str) -> bool:
        """Take one step of a job in this thread, unless it is resting. Return True if it changed something."""
        job = self.jobs[name]
        now = self._clock.now()
        is_resting = abs(now - self._rested_at[name]) < job.period_seconds and not job.follows_changes
        if is_resting or self._must_wait(job):
            return False
        if self._step(name):
            return True
        self._rested_at[name] = now
        return False

    def _step(self, name: str) -> bool:
        self._busy_since[name] = time.monotonic()
        try:
            has_changed = self.jobs[name].step()
        finally:
            self._busy_since.pop(name, None)
        self._succeeded.add(name)
        LAST_SUCCESS.labels(name).set_to_current_time()
        return bool(has_changed)

    def _must_wait(self, job: Job) -> bool:
        return job.is_dated and bool(self._clock.doubt())

    def _repeat(self, name: str) -> None:
        job = self.jobs[name]
        alarm = self._alarms[name]
        LAST_SUCCESS.labels(name).set_to_current_time()
        while True:
            alarm.clear()
            if self._stopping.is_set():
                return
            if self._must_wait(job):
                self._note_problem(name, None)
                self._stopping.wait(RETRY_SECONDS)
            elif self._try(name):
                self._stopping.wait(LEAST_REST_SECONDS)
                alarm.wait(job.period_seconds - LEAST_REST_SECONDS)

    def _try(self, name: str) -> bool:
        """Take one step of a job, and sit out the pause after a failure. Return True if the job is now idle."""
        try:
            has_changed = self._step(name)
        except HoroballError as error:
            if error.reason in _LOST_RACES:
                self._stopping.wait(LEAST_REST_SECONDS)
            else:
                self._note_problem(name, str(error))
                self._stopping.wait(RETRY_SECONDS)
            return False
        except Exception as error:
            self._note_problem(name, f"Unexpected {error!r}", trace=True)
            self._stopping.wait(BUG_RETRY_SECONDS)
            return False
        self._note_problem(name, None)
        if has_changed:
            self.note_change()
        return not has_changed

    def _note_problem(self, name: str, problem: str | None, *, trace: bool = False) -> None:
        if problem is None:
            self.problems.pop(name, None)
        elif not self._stopping.is_set() and self.problems.get(name) != problem:
            self.problems[name] = problem
            log.error("%s: %s", name, problem, exc_info=trace)
        FAILING.labels(name).set(name in self.problems)
