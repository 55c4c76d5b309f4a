"""Test doubles for what a phone's operating system provides: its clock and its key store."""

from datetime import UTC, date, datetime

from horoball.clock import DAY_SECONDS


class FakeClock:
    """A clock for tests, which stands still until it is moved.

    Attributes:
        time: The clock's reading in Unix seconds, which a test may set.
        zone: The time zone of the phone's calendar.
    """

    def __init__(self, start: datetime = datetime(2030, 1, 1, 12, tzinfo=UTC)) -> None:
        """Make a clock that stands still.

        Args:
            start: The clock's first reading. The phone's calendar follows its time zone.
        """
        self.time = start.timestamp()
        self.zone = start.tzinfo

    def now(self) -> float:
        """Return the clock's reading in Unix seconds."""
        return self.time

    def today(self) -> date:
        """Return the date in the clock's time zone."""
        return datetime.fromtimestamp(self.time, self.zone).date()

    def utc_offset_seconds(self) -> float:
        """Return how many seconds the clock's time zone is ahead of UTC."""
        moment = datetime.fromtimestamp(self.time, self.zone)
        return moment.replace(tzinfo=UTC).timestamp() - moment.timestamp()

    def sleep(self, seconds: float) -> None:
        """Move the clock on, without waiting.

        Args:
            seconds: How far to move the clock.
        """
        self.time += seconds

    def advance(self, *, days: float = 0, seconds: float = 0) -> None:
        """Move the clock on, or back if the amount is negative.

        Args:
            days: The number of days to add.
            seconds: The number of seconds to add as well.
        """
        self.time += days * DAY_SECONDS + seconds


class FakeKeyStore:
    """A KeyStore for tests, which keeps its string in memory and can be locked.

    Attributes:
        secret: The string that the store holds, or None.
        locked: While true, every method raises PermissionError, as the iOS Keychain fails before the first unlock.
    """

    def __init__(self) -> None:
        self.secret: str | None = None
        self.locked = False

    def load(self) -> str | None:
        """Return the key store's secret string, or None if it is empty."""
        self._check()
        return self.secret

    def save(self, credential: str) -> None:
        """Replace the key store's secret string.

        Args:
            credential: The string to keep.
        """
        self._check()
        self.secret = credential

    def delete(self) -> None:
        """Remove the key store's secret string."""
        self._check()
        self.secret = None

    def _check(self) -> None:
        if self.locked:
            raise PermissionError("The device is locked.")
