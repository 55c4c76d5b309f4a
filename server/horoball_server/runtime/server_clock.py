"""A server's time, which follows its host's clock only while that can be believed.

Two witnesses check the clock: the server's own record, which is the time that it last believed plus the time that it
has seen pass since, and the other server. A clock that leaves the record has jumped, and the server's time goes on from
the record. A real outage looks like a jump too. So a jump is believed once the other server shows the same time, and
either saw no jump itself or has shown that time for a while.

Both may still be wrong together, as on one host. So deletion never follows a jump at once: it catches up by a day for
each day that the server runs.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from horoball.clock import DAY_SECONDS, HOUR_SECONDS, Clock
from horoball.errors import UnavailableError
from horoball.limits import SERVER_CLOCK_SKEW_SECONDS as SKEW_SECONDS
from horoball_server.runtime.jobs import Job
from horoball_server.runtime.settings import Settings

RECORD_FILE = "clock.toml"
RECORD_SECONDS = 20
HEARD_SECONDS = 60
"""For how long a comparison counts. The coordinator makes one every ten seconds."""
ASKING_SECONDS = 15
"""A server that has just started waits this long for the first."""
LONGEST_STEP_SECONDS = 60
"""The clock is read several times a second. More time than this between two readings was not seen to pass."""

# How long a jump must hold, unless the other server saw none. Chosen, not tuned.
HOLD_SECONDS = 60
"""For any jump but one that only makes up for a time when the server was down."""
HOLD_SECONDS_PER_DAY = 2
"""Added for each day that it goes forward, unless it is short."""
SHORT_JUMP_SECONDS = 3 * DAY_SECONDS
"""A longer one is never believed without the other server."""
SMALL_STEP_BACK_SECONDS = HOUR_SECONDS
"""No outage goes backwards. So a larger step back is believed only if it undoes a jump forward."""


class Reading(NamedTuple):
    """What one server tells the other."""

    time: float
    """By its host's clock."""
    is_steady: bool
    """Whether that agrees with its own record."""


class ServerClock:
    """A clock that is taken on trust: a simulation's, or that of a command which a person runs."""

    def __init__(self, host: Clock) -> None:
        self._host = host

    def now(self) -> float:
        return self._host.now()

    def today(self) -> date:
        return self._host.today()

    def sleep(self, seconds: float) -> None:
        self._host.sleep(seconds)

    def start(self, last_written: float | None) -> None:
        """Go on from the record. A server that has none yet goes by the date of something that it has stored."""

    def certain(self) -> float:
        """Return the time, for a date that others will rely on. Raises while it may be far behind."""
        return self.now()

    def passed(self) -> float:
        """Return a time that has surely passed. Whatever is deleted for its age goes by this."""
        return self.now()

    def reading(self) -> Reading:
        return Reading(self.now(), True)

    def hear(self, other: Reading) -> None:
        """Take note of the other server's clock."""

    def check(self) -> None:
        """Raise, with the cause, if the host's clock is in doubt."""

    def watch(self) -> bool:
        """A job that stores the time for the next start, and fails while the clock is in doubt."""
        return False

    @property
    def is_trusted(self) -> bool:
        return True

    @property
    def has_held(self) -> bool:
        """Whether the clock lacks at most the other server's word."""
        return True

    def while_trusted(self, job: Job) -> Job:
        return lambda: self.is_trusted and job()


class _Record(Settings, frozen=True):
    time: float
    unlived_seconds: float


@dataclass(frozen=True)
class _Jump:
    seconds: float
    held_at: float
    """The uptime at which it will have held for long enough."""


class CheckedClock(ServerClock):
    """The clock of a server that runs for good. `steady` counts seconds, and is never set."""

    def __init__(self, host: Clock, folder: Path, steady: Callable[[], float] = time.monotonic) -> None:
        super().__init__(host)
        self._path, self._steady, self._lock = folder / RECORD_FILE, steady, threading.RLock()
        self._time = self._shown = host.now()
        self._unlived = 0.0
        """The part of the believed jumps that deletion has yet to catch up with."""
        self._read_at, self._uptime, self._recorded_at = steady(), 0.0, -float(RECORD_SECONDS)
        self._heard: tuple[Reading, float] | None = None
        self._jump: _Jump | None = None

    def start(self, last_written: float | None) -> None:
        with self._lock:
            if self._path.exists():
                record = _Record.read(self._path)
                self._time, self._unlived = record.time, record.unlived_seconds
            elif last_written is not None:
                self._time = last_written
            if (down := self._host.now() - self._time) > SKEW_SECONDS:
                self._jump = _Jump(down, _hold_seconds(down))

    def now(self) -> float:
        with self._lock:
            self._shown, steady = self._host.now(), self._steady()
            lived, self._read_at = min(steady - self._read_at, LONGEST_STEP_SECONDS), steady
            self._uptime, self._time = self._uptime + lived, self._time + lived
            self._unlived = max(self._unlived - lived, 0)
            gap = self._shown - self._time
            if abs(gap) <= SKEW_SECONDS:
                self._time, self._jump = self._shown, None
            elif self._jump is None or abs(gap - self._jump.seconds) > SKEW_SECONDS:
                is_possible = -gap <= SMALL_STEP_BACK_SECONDS + 2 * self._unlived
                hold = HOLD_SECONDS + _hold_seconds(gap) if is_possible else math.inf
                self._jump = _Jump(gap, self._uptime + hold)
            if self._jump and self._is_believable(self._jump):
                self._time, self._jump, self._unlived = self._shown, None, max(self._unlived + gap, 0)
            return self._time

    def certain(self) -> float:
        with self._lock:
            now, other = self.now(), self._other
            if self._jump and not (other and abs(other.time - now) <= SKEW_SECONDS):
                self.check()
            return now

    def passed(self) -> float:
        with self._lock:
            return self.now() - self._unlived

    def reading(self) -> Reading:
        with self._lock:
            self.now()
            return Reading(self._shown, self._jump is None)

    def hear(self, other: Reading) -> None:
        with self._lock:
            self.now()
            self._heard = other, self._uptime

    def check(self) -> None:
        with self._lock:
            self.now()
            if self._jump:
                seconds, witness = self._jump.seconds, f"its own record in {RECORD_FILE}"
            elif self._other and self._is_contradicted:
                seconds, witness = self._shown - self._other.time, "the other server's"
            else:
                return
        gap = (
            f"{abs(seconds) / DAY_SECONDS:,.0f} days"
            if abs(seconds) > 2 * DAY_SECONDS
            else f"over {SKEW_SECONDS} seconds"
        )
        message = (
            f"The server's clock is not trusted: it is {gap} {'ahead of' if seconds > 0 else 'behind'} {witness}. "
            "Nothing is done by it until the two servers agree on the time."
        )
        raise UnavailableError("CLOCK_IN_DOUBT", message, retry_seconds=HOLD_SECONDS)

    def watch(self) -> bool:
        with self._lock:
            now, unlived = self.now(), self._unlived
        if self._uptime - self._recorded_at >= RECORD_SECONDS:
            try:
                _Record(time=now, unlived_seconds=unlived).write(self._path)
            except OSError as error:
                message = f"The server cannot write {RECORD_FILE}: {error.strerror}."
                raise UnavailableError("STORAGE_FAILED", message) from None
            self._recorded_at = self._uptime
        if self._has_asked:
            self.check()
        return False

    @property
    def is_trusted(self) -> bool:
        with self._lock:
            return self.has_held and self._jump is None

    @property
    def has_held(self) -> bool:
        with self._lock:
            self.now()
            is_new = self._jump is not None and self._uptime < self._jump.held_at
            return self._has_asked and not (is_new or self._is_contradicted)

    @property
    def _has_asked(self) -> bool:
        return self._heard is not None or self._uptime >= ASKING_SECONDS

    @property
    def _other(self) -> Reading | None:
        """The other server's reading as it would be now, if it was heard lately."""
        if self._heard is None or (age := self._uptime - self._heard[1]) > HEARD_SECONDS:
            return None
        return self._heard[0]._replace(time=self._heard[0].time + age)

    @property
    def _is_contradicted(self) -> bool:
        return self._other is not None and abs(self._other.time - self._shown) > SKEW_SECONDS

    def _is_believable(self, jump: _Jump) -> bool:
        other, has_held = self._other, self._uptime >= jump.held_at
        if other is None:
            return has_held and self._has_asked and abs(jump.seconds) <= SHORT_JUMP_SECONDS
        return not self._is_contradicted and (other.is_steady or has_held)


def begin_record(folder: Path, clock: Clock) -> None:
    """For a new server that has stored nothing with a date."""
    _Record(time=clock.now(), unlived_seconds=0).write(folder / RECORD_FILE)


def _hold_seconds(jump_seconds: float) -> float:
    return HOLD_SECONDS_PER_DAY * jump_seconds / DAY_SECONDS if jump_seconds > SHORT_JUMP_SECONDS else 0
