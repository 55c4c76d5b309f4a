"""The API keys of the people who are signed in. A browser holds only a random token that stands for its key."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import TTLCache

from horoball.clock import HOUR_SECONDS
from horoball.credentials import Role
from horoball_marketer import Identity

IDLE_SECONDS = 12 * HOUR_SECONDS
"""How long a sign-in lasts without a request."""
TICKET_SECONDS = HOUR_SECONDS
"""How long a one-time sign-in link can be used."""
MAX_SIGN_INS = 10_000
"""The most sign-ins that the console keeps. Beyond this, the one that has been idle longest is signed out."""


@dataclass(frozen=True)
class SignIn:
    """A signed-in person's API key, with the identity that the coordinator gave for it."""

    key: str = field(repr=False)
    identity: Identity

    @property
    def role(self) -> Role:
        return Role(self.identity.role)

    @property
    def account(self) -> str:
        """The role and the holder, which all keys that see the same pages share."""
        return f"{self.role} {self.identity.holder}"


class SignIns:
    """The console's sign-ins by token, and the keys of its one-time links by ticket. Any thread may use them."""

    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._by_token: TTLCache[str, SignIn] = TTLCache(MAX_SIGN_INS, IDLE_SECONDS, timer)
        self._keys_by_ticket: TTLCache[str, str] = TTLCache(MAX_SIGN_INS, TICKET_SECONDS, timer)

    def begin(self, sign_in: SignIn) -> str:
        """Keep a new sign-in, and return the token for the browser's cookie."""
        token = secrets.token_urlsafe(32)
        with self._lock:
            self._by_token[token] = sign_in
        return token

    def find(self, token: str) -> SignIn | None:
        """Return the sign-in that a token stands for, if it is in force, and start its idle time again."""
        with self._lock:
            if found := self._by_token.get(token):
                self._by_token[token] = found
        return found

    def end(self, token: str) -> None:
        with self._lock:
            self._by_token.pop(token, None)

    def ticket(self, key: str) -> str:
        """Return the secret of a new one-time link that signs in with this key."""
        ticket = secrets.token_urlsafe(32)
        with self._lock:
            self._keys_by_ticket[ticket] = key
        return ticket

    def restore(self, ticket: str, key: str) -> None:
        """Make a one-time link usable again, after the coordinator was down and could not check its key."""
        with self._lock:
            self._keys_by_ticket[ticket] = key

    def redeem(self, ticket: str) -> str | None:
        """Use up a one-time link and return its key, or None if the link was used or has expired."""
        with self._lock:
            return self._keys_by_ticket.pop(ticket, None)
