"""The gate in front of every RPC checks a call's credential, role, rate and size, over gRPC and HTTP alike."""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache, TTLCache
from google.protobuf import message_factory
from google.protobuf.message import Message

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.errors import ExhaustedError, ForbiddenError, HoroballError, InvalidError, UnauthenticatedError
from horoball_server.runtime import metrics
from horoball_server.runtime.batching import Batcher

log = logging.getLogger(__name__)
KNOWN_SECONDS = 5
"""How long the gate remembers who holds a credential, so that one lookup serves all the calls of a phone's sync.

A revocation therefore takes this long to reach other replicas.
"""
LOOKUP_LINGER_SECONDS = 0.01
"""The longest that a batch of credential lookups waits for more to join it."""
INTERNAL_MESSAGE = "The server failed. Its log says why."
"""All that a caller is told of a failure that is the server's own fault."""
DRAIN_SECONDS = 20
"""How long a server that is stopping waits for the calls under way to finish."""


@dataclass(frozen=True)
class Caller:
    """The authenticated sender of a call, as its credential identifies it."""

    role: Role
    id: int = 0
    """The database id of the caller's phone, enrolment code or API key. Rate limits count by role and id."""
    holder: str = ""
    """The name of the marketer or operator that holds the API key, or of the payee of the enrolment code or phone."""


@dataclass(frozen=True)
class Service:
    """A service to be served through the gate: its RPCs, the object that answers them, and who may call them."""

    descriptor: Any
    """The service's protobuf descriptor, which lists its RPCs."""
    handlers: object
    """An object with a method `(request, caller) -> response` for each RPC, named after the RPC.

    A method that is not a coroutine runs in a thread, and gets an iterator of requests if its RPC takes a stream. The
    object may also have a method `room_for_<RPC>()`, which raises to turn a call away before its request is read.
    """
    role: Role
    """The role whose credential the service's RPCs need."""
    other_roles: Mapping[str, Role] = field(default_factory=dict)
    """The RPCs that need another role's credential than the rest of their service, each with that role."""
    revoking: frozenset[str] = frozenset()
    """The RPCs that can revoke a credential. After one of them, the gate forgets the callers that it remembers."""


class RateLimiter:
    """A limit on how often each caller may call, by the generic cell rate algorithm.

    The limiter keeps one number for each caller: the time at which its calls so far are paid off at the allowed rate.
    """

    def __init__(self) -> None:
        self._paid_off_at = LRUCache[Hashable, float](limits.MAX_RATE_LIMITED_CREDENTIALS)

    def admit(self, caller: Hashable, *, per_second: float, now: float) -> None:
        """Count one call, or raise RATE_LIMITED if the caller has used up its burst."""
        paid_off_at = max(self._paid_off_at.get(caller, now), now) + 1 / per_second
        wait_seconds = paid_off_at - now - limits.CALL_BURST_SECONDS
        if wait_seconds > 0:
            message = f"This credential may make {per_second:g} calls a second."
            raise ExhaustedError("RATE_LIMITED", message, retry_seconds=max(wait_seconds, 1))
        self._paid_off_at[caller] = paid_off_at


class Gate:
    """The guard in front of a server's RPCs. It knows the callers and their rates, whichever protocol they call by.

    `identify` returns the caller who holds a credential, or None if the credential is not valid. It runs in a thread.
    """

    def __init__(self, identify: Callable[[str], Caller | None]) -> None:
        self.rates = RateLimiter()
        self._lookups = Batcher[str, Caller | None](
            "credentials", lambda batch: list(map(identify, batch)), linger_seconds=LOOKUP_LINGER_SECONDS
        )
        self._known: TTLCache[str, Caller] = TTLCache(limits.MAX_RATE_LIMITED_CREDENTIALS, KNOWN_SECONDS)

    def rpcs(self, service: Service) -> list["Rpc"]:
        """Return every RPC of a service, guarded by this gate."""
        return [Rpc(self, service, method) for method in service.descriptor.methods]

    async def authenticate(self, authorization: str | None, role: Role) -> Caller:
        """Return the caller whom an authorization header identifies, or raise if it is nobody of this role."""
        if authorization is None:
            raise UnauthenticatedError("NO_CREDENTIAL", "Send the header 'authorization: Bearer <key>'.")
        credential = re.sub(r"^bearer\s+", "", authorization.strip(), flags=re.IGNORECASE)
        caller = self._known.get(credential)
        if caller is None and role_of(credential):
            caller = await self._lookups.submit(credential)
            if caller is not None:
                self._known[credential] = caller
        if caller is None:
            raise UnauthenticatedError("UNKNOWN_CREDENTIAL", "The credential is unknown, expired or revoked.")
        if caller.role is not role:
            message = f"This call needs a credential of role {role}, and was given one of role {caller.role}."
            raise ForbiddenError("WRONG_ROLE", message)
        return caller

    def forget_callers(self) -> None:
        """Forget who holds each credential, so that a revocation takes effect at once."""
        self._known.clear()


class Rpc:
    """One RPC behind a gate, and the steps of a call to it.

    A protocol's server calls `admit` before it reads the request, `receive` for each message that it reads, `answer`
    for the response, and `finish` however the call ended.
    """

    def __init__(self, gate: Gate, service: Service, method: Any) -> None:
        self.method = method
        """The RPC's protobuf descriptor."""
        self.name = f"{service.descriptor.name}.{method.name}"
        self.request_type = message_factory.GetMessageClass(method.input_type)
        call_limits = limits.CALL_LIMITS.get(self.name) or limits.CALL_LIMITS[service.descriptor.name]
        self.max_bytes, self._per_second = call_limits
        self._gate = gate
        self._role = service.other_roles.get(method.name, service.role)
        self._is_revoking = method.name in service.revoking
        self._handle = getattr(service.handlers, method.name)
        self._check_room = getattr(service.handlers, f"room_for_{method.name}", lambda: None)
        self._seconds = metrics.CALL_SECONDS.labels(self.name)
        self._received = metrics.RECEIVED_BYTES.labels(self.name)
        self._sent = metrics.SENT_BYTES.labels(self.name)

    async def admit(self, authorization: str | None) -> Caller:
        """Return the caller if its credential, role and rate allow the call, and the server has room for it."""
        caller = await self._gate.authenticate(authorization, self._role)
        self._gate.rates.admit((caller.role, caller.id), per_second=self._per_second, now=time.monotonic())
        self._check_room()
        return caller

    def too_large(self) -> InvalidError:
        """Return the error for a message of more than `max_bytes`."""
        return InvalidError("REQUEST_TOO_LARGE", f"This call takes at most {self.max_bytes:,} bytes.")

    def receive(self, content: bytes) -> None:
        """Count a message of the request, or raise if it is too large."""
        if len(content) > self.max_bytes:
            raise self.too_large()
        self._received.inc(len(content))

    async def answer(self, request: Any, caller: Caller, encode: Callable[[Message], bytes]) -> bytes:
        """Run the RPC's handler on a request, and return its response as `encode` writes it."""
        if inspect.iscoroutinefunction(self._handle):
            content = encode(await self._handle(request, caller))
        else:
            content = await asyncio.to_thread(lambda: encode(self._handle(request, caller)))
        if self._is_revoking:
            self._gate.forget_callers()
        self._sent.inc(len(content))
        return content

    def finish(self, began: float, error: BaseException | None) -> None:
        """Count a call that began at this monotonic time, and log its error if that is the server's own fault."""
        if error is None:
            outcome = "OK"
        elif isinstance(error, HoroballError):
            outcome = error.reason
        elif isinstance(error, asyncio.CancelledError):
            outcome = "CANCELLED"
        else:
            log.error("%s failed", self.name, exc_info=error)
            outcome = "INTERNAL"
        self._seconds.observe(time.monotonic() - began)
        metrics.CALLS.labels(self.name, outcome).inc()
