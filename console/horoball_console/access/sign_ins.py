"""The API keys of those who are signed in. A browser holds only a random token for its key."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import TTLCache

from horoball.clock import HOUR_SECONDS
from horoball.credentials import Role
from horoball.v1.account_pb2 import Identity

IDLE_SECONDS = 12 * HOUR_SECONDS
TICKET_SECONDS = HOUR_SECONDS
MAX_SIGN_INS = 10_000
"""Past this, the longest idle is signed out."""


@dataclass(frozen=True)
class SignIn:
    key: str = field(repr=False)
    identity: Identity

    @property
    def role(self) -> Role:
        return Role(self.identity.role)


class SignIns:
    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._by_token: TTLCache[str, SignIn] = TTLCache(MAX_SIGN_INS, IDLE_SECONDS, timer)
        self._keys_by_ticket: TTLCache[str, str] = TTLCache(MAX_SIGN_INS, TICKET_SECONDS, timer)

    def begin(self, sign_in: SignIn) -> str:
        with self._lock:
            self._by_token[token := secrets.token_urlsafe(32)] = sign_in
        return token

    def find(self, token: str) -> SignIn | None:
        """Return a sign-in that is in force, and start its idle time again."""
        with self._lock:
            if found := self._by_token.get(token):
                self._by_token[token] = found
        return found

    def end(self, token: str) -> None:
        with self._lock:
            self._by_token.pop(token, None)

    def ticket(self, key: str) -> str:
        """Return the secret of a one-time link."""
        with self._lock:
            self._keys_by_ticket[ticket := secrets.token_urlsafe(32)] = key
        return ticket

    def restore(self, ticket: str, key: str) -> None:
        """Make a link good again, after its key could not be checked."""
        with self._lock:
            self._keys_by_ticket[ticket] = key

    def redeem(self, ticket: str) -> str | None:
        with self._lock:
            return self._keys_by_ticket.pop(ticket, None)
