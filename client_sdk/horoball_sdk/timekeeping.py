"""What time it is, when the phone's clock and the coordinator's may each be wrong.

Neither is believed alone for anything that cannot be taken back.
"""

from dataclasses import dataclass
from datetime import date

from horoball import limits


@dataclass(frozen=True)
class Time:
    """The present moment as a phone knows it: its own clock now, and both clocks at its last check-in."""

    own: float
    """The phone's clock now."""
    heard: float = 0.0
    """The coordinator's clock at the last check-in, or zero if there was none."""
    heard_at: float = 0.0
    """The phone's clock at the last check-in."""

    @property
    def is_set_back(self) -> bool:
        """True if the phone's clock reads earlier than it did at the last check-in, by more than the allowed skew."""
        return self.own < self.heard_at - limits.CLOCK_SKEW_SECONDS

    @property
    def error_seconds(self) -> float:
        """How far the phone's clock is known to be ahead, or if negative behind. Zero within the allowed skew."""
        error = min(self.own - self.heard, 0.0) if self.is_set_back else self.heard_at - self.heard
        return error if abs(error) > limits.CLOCK_SKEW_SECONDS else 0.0

    @property
    def best(self) -> float:
        """The phone's time corrected by its known error. Campaigns run by it, and it dates what the person does."""
        return self.own - self.error_seconds

    @property
    def earliest(self) -> float:
        """The earlier of the phone's own and corrected times, by which data expires and charges lapse."""
        return min(self.own, self.best)

    @property
    def latest(self) -> float:
        """The later of the phone's own and corrected times, by which charges are dated."""
        return max(self.own, self.best)


@dataclass(frozen=True)
class StoppedClock:
    """A Clock that keeps one reading, and so cannot be waited on."""

    time: float
    day: date
    offset_seconds: float = 0.0

    def now(self) -> float:
        return self.time

    def today(self) -> date:
        return self.day

    def utc_offset_seconds(self) -> float:
        return self.offset_seconds

    def sleep(self, seconds: float) -> None:
        raise RuntimeError("A stopped clock cannot sleep.")
