"""Stand-ins for what the phone's operating system provides."""

from datetime import UTC, date, datetime

from horoball.clock import DAY_SECONDS


class FakeClock:
    """Stands still until it is moved."""

    def __init__(self, start: datetime = datetime(2030, 1, 1, 12, tzinfo=UTC)) -> None:
        """The phone's calendar follows the time zone of `start`."""
        self.time, self.zone = start.timestamp(), start.tzinfo

    def now(self) -> float:
        return self.time

    def today(self) -> date:
        return datetime.fromtimestamp(self.time, self.zone).date()

    def sleep(self, seconds: float) -> None:
        self.time += seconds

    def advance(self, *, days: float = 0, seconds: float = 0) -> None:
        self.time += days * DAY_SECONDS + seconds


class FakeKeyStore:
    """While it is `locked`, every method raises, as the iOS Keychain does before the first unlock."""

    def __init__(self) -> None:
        self.secret: str | None = None
        self.locked = False

    def load(self) -> str | None:
        self._check()
        return self.secret

    def save(self, credential: str) -> None:
        self._check()
        self.secret = credential

    def delete(self) -> None:
        self._check()
        self.secret = None

    def _check(self) -> None:
        if self.locked:
            raise PermissionError("The device is locked.")
