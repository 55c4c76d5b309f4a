"""A server's time, and the two rules that keep a wrong clock from doing harm.

The server keeps a record of the time, which advances with its uptime. The record follows the host's clock while the two
agree. When the host's clock leaves the record it has jumped, and the server goes on by the record until it accepts the
jump. An outage looks like a jump too.

1. Dated work is refused while a jump is not yet accepted, or while the two servers disagree on the time.
2. Deletion follows a mark that advances at most twice as fast as uptime. So even if both clocks are wrong together
   for long enough to be accepted, as on one host, little is deleted early.
"""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from horoball.clock import DAY_SECONDS, HOUR_SECONDS, Clock
from horoball.errors import UnavailableError
from horoball.limits import SERVER_CLOCK_SKEW_SECONDS as SKEW_SECONDS
from horoball_server.runtime.settings import Settings

RECORD_FILE = "clock.toml"
RECORD_SECONDS = 10
"""How often a running server writes its record of the time to disk."""
COMPARISON_SECONDS = 60
"""How long the other server's clock reading stays valid. The coordinator compares clocks every ten seconds."""
FIRST_COMPARISON_SECONDS = 15
"""How long a server that has just started waits to hear the other server's clock before it acts alone."""
LONGEST_STEP_SECONDS = 60
"""The most uptime that counts between two readings of the clock. A running server reads it far more often."""

# Chosen, not tuned.
HOLD_SECONDS = 60
"""How long a jump of a running server's clock must last to be accepted, unless the other server saw no jump."""
SHORT_JUMP_SECONDS = 3 * DAY_SECONDS
"""The longest jump of the clock that counts as an ordinary outage."""
HOLD_SECONDS_PER_DAY = 2
"""How much longer a jump of the clock must last, for each day that it goes forward, if it is not a short one."""
SMALL_STEP_BACK_SECONDS = HOUR_SECONDS
"""The longest step back of the clock that is accepted without undoing a jump forward. No outage goes backwards."""


class ClockReading(NamedTuple):
    """What one server tells the other about its clock."""

    time: float
    """The time by the host's clock, in Unix seconds."""
    is_steady: bool
    """True if the host's clock agrees with the server's own record."""


class ServerClock:
    """A server's clock that is taken on trust, as in a simulation or in a command that a person runs."""

    def __init__(self, host: Clock) -> None:
        self._host = host

    def now(self) -> float:
        """Return the server's time, in Unix seconds."""
        return self._host.now()

    def checked_now(self) -> float:
        """Return the server's time for dated work. This is the one place where such work is refused."""
        if doubt := self.doubt():
            raise UnavailableError("CLOCK_IN_DOUBT", doubt, retry_seconds=HOLD_SECONDS)
        return self.now()

    def deletion_mark(self) -> float:
        """Return a time that has surely passed. Whatever is deleted for its age goes by this."""
        return self.now()

    def doubt(self) -> str:
        """Return why dated work must wait, or an empty string if the clock can be trusted."""
        return ""

    def reading(self) -> ClockReading:
        """Return what to tell the other server about this one's clock."""
        return ClockReading(self.now(), is_steady=True)

    def hear(self, other: ClockReading) -> None:
        """Take note of the other server's clock."""

    def start(self, last_written: float | None, *, longest_jump_alone: float = SHORT_JUMP_SECONDS) -> None:
        """Resume the server's time from its record or, if it has none, from the date of what it last stored.

        A jump of more than `longest_jump_alone` seconds is accepted only when the other server shows it too.
        """

    def keep_record(self) -> None:
        """Store the server's time for its next start, and raise if the clock is in doubt. This is a job."""


class _Record(Settings, frozen=True):
    """The contents of clock.toml."""

    time: float
    unlived_seconds: float
    """How far the deletion mark lags behind the recorded time."""


class _Jump(NamedTuple):
    """A gap between the host's clock and the server's record that has not been accepted."""

    seconds: float
    held_at: float
    """The uptime at which the jump will have lasted long enough to be accepted."""


class CheckedClock(ServerClock):
    """The clock of a server that runs for good. It checks the host's clock against uptime and the other server.

    `monotonic` counts seconds and is never set.
    """

    def __init__(self, host: Clock, folder: Path, monotonic: Callable[[], float] = time.monotonic) -> None:
        super().__init__(host)
        self._path = folder / RECORD_FILE
        self._monotonic = monotonic
        self._lock = threading.RLock()
        self._time = self._host_time = host.now()
        self._deletion_lag = 0.0
        self._read_at = monotonic()
        self._uptime = 0.0
        self._jump: _Jump | None = None
        self._longest_jump_alone = 0.0
        self._other = ClockReading(0.0, is_steady=False)
        self._heard_at = -math.inf

    def start(self, last_written: float | None, *, longest_jump_alone: float = SHORT_JUMP_SECONDS) -> None:
        with self._lock:
            self._longest_jump_alone = longest_jump_alone
            if self._path.exists():
                record = _Record.read(self._path)
                self._time = record.time
                self._deletion_lag = record.unlived_seconds
            elif last_written is not None:
                self._time = last_written
            downtime = self._host.now() - self._time
            if downtime > SKEW_SECONDS:
                self._jump = _Jump(downtime, _extra_hold_seconds(downtime))

    def now(self) -> float:
        with self._lock:
            self._count_uptime()
            self._host_time = self._host.now()
            gap = self._host_time - self._time
            if abs(gap) > SKEW_SECONDS:
                if self._jump is None or abs(gap - self._jump.seconds) > SKEW_SECONDS:
                    self._jump = _Jump(gap, self._uptime + self._hold_seconds(gap))
                if not self._accepts(self._jump):
                    return self._time
                self._deletion_lag = max(self._deletion_lag + gap, 0)
            self._jump = None
            self._time = self._host_time
            return self._time

    def deletion_mark(self) -> float:
        with self._lock:
            return self.now() - self._deletion_lag

    def doubt(self) -> str:
        with self._lock:
            self.now()
            if self._jump:
                return _doubt_in_words(self._jump.seconds, f"its own record in {RECORD_FILE}")
            lead = self._lead_over_other()
            if lead is not None and abs(lead) > SKEW_SECONDS:
                return _doubt_in_words(lead, "the other server's")
            return ""

    def reading(self) -> ClockReading:
        with self._lock:
            self.now()
            return ClockReading(self._host_time, is_steady=self._jump is None)

    def hear(self, other: ClockReading) -> None:
        with self._lock:
            self.now()
            self._other = other
            self._heard_at = self._uptime

    def keep_record(self) -> None:
        with self._lock:
            record = _Record(time=self.now(), unlived_seconds=self._deletion_lag)
        try:
            record.write(self._path)
        except OSError as error:
            message = f"The server cannot write {RECORD_FILE}: {error.strerror}."
            raise UnavailableError("STORAGE_FAILED", message) from None
        # Every restart begins with a jump, which is no problem until the other server has had time to confirm it.
        if self._uptime >= FIRST_COMPARISON_SECONDS:
            self.checked_now()

    def _count_uptime(self) -> None:
        read_at = self._monotonic()
        elapsed = min(read_at - self._read_at, LONGEST_STEP_SECONDS)
        self._read_at = read_at
        self._uptime += elapsed
        self._time += elapsed
        self._deletion_lag = max(self._deletion_lag - elapsed, 0)

    def _hold_seconds(self, gap: float) -> float:
        """Return how long a jump of a running server's clock must last, which is for ever if it goes far back."""
        if -gap > SMALL_STEP_BACK_SECONDS + 2 * self._deletion_lag:
            return math.inf
        return HOLD_SECONDS + _extra_hold_seconds(gap)

    def _lead_over_other(self) -> float | None:
        """Return how far the host's clock is ahead of the other server's, or None if that was not heard lately."""
        age = self._uptime - self._heard_at
        return self._host_time - self._other.time - age if age <= COMPARISON_SECONDS else None

    def _accepts(self, jump: _Jump) -> bool:
        has_lasted = self._uptime >= jump.held_at
        lead = self._lead_over_other()
        if lead is None:
            has_waited = self._uptime >= FIRST_COMPARISON_SECONDS
            return has_lasted and has_waited and abs(jump.seconds) <= self._longest_jump_alone
        return abs(lead) <= SKEW_SECONDS and (has_lasted or self._other.is_steady)


def begin_record(folder: Path, clock: Clock) -> None:
    """Write the first clock.toml of a new server, which has stored nothing else with a date."""
    _Record(time=clock.now(), unlived_seconds=0).write(folder / RECORD_FILE)


def _extra_hold_seconds(jump_seconds: float) -> float:
    return HOLD_SECONDS_PER_DAY * jump_seconds / DAY_SECONDS if jump_seconds > SHORT_JUMP_SECONDS else 0


def _doubt_in_words(lead_seconds: float, witness: str) -> str:
    days = abs(lead_seconds) / DAY_SECONDS
    gap = f"{days:,.0f} days" if days > 2 else f"over {SKEW_SECONDS} seconds"
    side = "ahead of" if lead_seconds > 0 else "behind"
    return (
        f"The server's clock is not trusted: it is {gap} {side} {witness}. "
        "Nothing is done by it until the two servers agree on the time."
    )
