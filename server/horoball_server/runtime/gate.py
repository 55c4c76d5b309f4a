"""The gate in front of every RPC checks a call's credential, role, rate and size, and turns errors into statuses."""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable, Coroutine, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc
from cachetools import LRUCache, TTLCache
from google.protobuf import message_factory
from google.protobuf.message import Message
from prometheus_client import Counter

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.errors import ExhaustedError, ForbiddenError, HoroballError, InvalidError, UnauthenticatedError
from horoball.wire.errors import error_to_status
from horoball.wire.public import parse
from horoball_server.runtime import metrics
from horoball_server.runtime.batching import Batcher

log = logging.getLogger(__name__)
KNOWN_SECONDS = 5
"""How long the gate remembers who holds a credential, so that one lookup serves all the calls of a phone's sync.

A revocation therefore takes this long to reach other replicas.
"""
LOOKUP_LINGER_SECONDS = 0.01
"""The longest that a batch of credential lookups waits for more to join it."""
STREAM_SECONDS = 120
"""How long a handler waits for the next message of a stream."""
Context = grpc.aio.ServicerContext[bytes, bytes]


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
    """A gRPC service to be served through the gate: its RPCs, the object that answers them, and who may call them."""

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
    """The guard in front of a server's RPCs, which checks each call before its handler sees it.

    `identify` returns the caller who holds a credential, or None if the credential is not valid. It runs in a thread.
    """

    def __init__(self, identify: Callable[[str], Caller | None]) -> None:
        self._lookups = Batcher[str, Caller | None](
            "credentials", lambda batch: list(map(identify, batch)), linger_seconds=LOOKUP_LINGER_SECONDS
        )
        self._rates = RateLimiter()
        self._known: TTLCache[str, Caller] = TTLCache(limits.MAX_RATE_LIMITED_CREDENTIALS, KNOWN_SECONDS)

    def handler(self, service: Service) -> grpc.GenericRpcHandler:
        """Return the gRPC handler that serves every RPC of a service through this gate."""
        # A unary request is served as a stream, which looks the same on the wire. It is then read only once its
        # caller is known, so strangers cannot make the server hold their messages.
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            method.name: grpc.stream_unary_rpc_method_handler(self._guarded(service, method))
            for method in service.descriptor.methods
        }
        return grpc.method_handlers_generic_handler(service.descriptor.full_name, methods)

    def _guarded(self, service: Service, method: Any) -> Callable[..., Any]:
        handle = getattr(service.handlers, method.name)
        check_room = getattr(service.handlers, f"room_for_{method.name}", lambda: None)
        is_async = inspect.iscoroutinefunction(handle)
        request_type = message_factory.GetMessageClass(method.input_type)
        role = service.other_roles.get(method.name, service.role)
        name = f"{service.descriptor.name}.{method.name}"
        max_bytes, per_second = limits.CALL_LIMITS.get(name) or limits.CALL_LIMITS[service.descriptor.name]
        seconds = metrics.CALL_SECONDS.labels(name)
        received = metrics.RECEIVED_BYTES.labels(name)
        sent = metrics.SENT_BYTES.labels(name)

        async def guarded(_: object, context: Context) -> bytes:
            began = time.monotonic()
            outcome = "CANCELLED"
            try:
                caller = await self._authenticate(context, role)
                self._rates.admit((caller.role, caller.id), per_second=per_second, now=time.monotonic())
                check_room()
                read = partial(_read, context, request_type, max_bytes, received)
                request = await read()
                if request is None:
                    raise InvalidError("NO_REQUEST", "The call ended before its request arrived.")
                if method.client_streaming:
                    request = _stream(request, read, asyncio.get_running_loop())
                call = handle(request, caller) if is_async else asyncio.to_thread(handle, request, caller)
                response: bytes = (await call).SerializeToString()
                if method.name in service.revoking:
                    self._known.clear()
                sent.inc(len(response))
                outcome = "OK"
                return response
            except HoroballError as error:
                outcome = error.reason
                status = error_to_status(error)
            except Exception:
                log.exception("%s failed", name)
                outcome = "INTERNAL"
                status = grpc.StatusCode.INTERNAL, "The server failed. Its log says why.", ()
            finally:
                seconds.observe(time.monotonic() - began)
                metrics.CALLS.labels(name, outcome).inc()
            return await context.abort(*status)

        return guarded

    async def _authenticate(self, context: Context, role: Role) -> Caller:
        header = dict(tuple(context.invocation_metadata() or ())).get("authorization")
        if header is None:
            raise UnauthenticatedError("NO_CREDENTIAL", "Send the header 'authorization: Bearer <key>'.")
        credential = re.sub(r"^bearer\s+", "", str(header).strip(), flags=re.IGNORECASE)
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


async def _read(context: Context, kind: type[Message], max_bytes: int, received: Counter) -> Any:
    """Return the call's next message, or None at its end."""
    content = await context.read()
    if not isinstance(content, bytes):
        return None
    if len(content) > max_bytes:
        raise InvalidError("REQUEST_TOO_LARGE", f"This call takes at most {max_bytes:,} bytes.")
    received.inc(len(content))
    return parse(kind, content)


def _stream(
    first: Any, read: Callable[[], Coroutine[Any, Any, Any]], loop: asyncio.AbstractEventLoop
) -> Iterator[Any]:
    """Yield a stream's messages to a handler's thread one at a time, so that a stream of any length fits in memory."""
    yield first
    while (message := asyncio.run_coroutine_threadsafe(read(), loop).result(STREAM_SECONDS)) is not None:
        yield message
