"""The calls of one sync: each leaves in a slot, and none after the person has withdrawn or erased."""

from collections.abc import Callable

from horoball.errors import UnavailableError
from horoball_sdk.phone import Phone
from horoball_sdk.sync.pacing import Pacer, Reply
from horoball_sdk.sync.result import SyncResult


class Session:
    def __init__(self, phone: Phone, timeout_seconds: float) -> None:
        self.phone, self.pacer, self.result = phone, Pacer(phone.clock, timeout_seconds), SyncResult()
        self.started_at = phone.clock.now()
        self.credential = ""

    @property
    def stops(self) -> int:
        """Read it in the same transaction as what is to be sent, and give it to `wait_for_slot`."""
        return self.phone.store.sync_lock.stops

    def call(self, method: Callable[..., Reply], *arguments: object) -> Reply:
        while True:
            with self.phone.store.transaction():
                stops = self.stops
                self.require_consent()
            if self.wait_for_slot(stops):
                return self.pacer.call(method, self.credential, *arguments)

    def require_consent(self) -> None:
        self.phone.store.consents.require()
        if self.phone.store.state.erasing:
            raise UnavailableError("ERASED", "The profile was erased meanwhile.")

    def wait_for_slot(self, stops: int) -> bool:
        """False if what was read before the wait may no longer be sent."""
        self.pacer.wait()
        return self.stops == stops
