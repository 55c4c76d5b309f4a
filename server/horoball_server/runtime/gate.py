"""The one way into every RPC: credential, role, rate and size are checked here, and errors leave here."""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc
from cachetools import TTLCache
from google.protobuf import message_factory
from google.protobuf.message import Message
from prometheus_client import Counter

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.errors import ForbiddenError, HoroballError, InvalidError, UnauthenticatedError
from horoball.wire.errors import error_to_status
from horoball.wire.public import parse
from horoball_server.runtime import metrics
from horoball_server.runtime.batching import Batcher
from horoball_server.runtime.rate_limit import RateLimiter

log = logging.getLogger(__name__)
KNOWN_SECONDS = 5
"""One lookup serves the calls of one sync. It is also how long a revocation takes to reach other replicas."""
LOOKUP_LINGER_SECONDS = 0.01
STREAM_SECONDS = 120
"""How long a handler waits for the next message of a stream."""
Context = grpc.aio.ServicerContext[bytes, bytes]


@dataclass(frozen=True)
class Caller:
    role: Role
    id: int = 0
    holder: str = ""
    """The marketer or operator that holds an API key, or the payee of a code or a phone."""


@dataclass(frozen=True)
class Service:
    """`handlers` has a method `(request, caller) -> response` for each RPC. Plain ones run in a thread,
    and get an iterator of requests if the RPC takes a stream.

    It may also have a `room_for_<RPC>()`, which raises to turn a call away before its request is read.
    """

    descriptor: Any
    handlers: object
    role: Role
    other_roles: Mapping[str, Role] = field(default_factory=dict)
    """RPCs that take another role's credential instead."""
    revoking: frozenset[str] = frozenset()
    """RPCs after which a credential may no longer be good."""


class Gate:
    def __init__(self, identify: Callable[[str], Caller | None]) -> None:
        self._lookups = Batcher[str, Caller | None](
            "credentials", lambda batch: list(map(identify, batch)), linger_seconds=LOOKUP_LINGER_SECONDS
        )
        self._rates = RateLimiter()
        self._known: TTLCache[str, Caller] = TTLCache(limits.MAX_RATE_LIMITED_CREDENTIALS, KNOWN_SECONDS)

    def handler(self, service: Service) -> grpc.GenericRpcHandler:
        # Served as a stream, a unary request looks the same on the wire, but is read only once its
        # caller is known. Strangers cannot make the server hold their messages.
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
        received, sent = metrics.RECEIVED_BYTES.labels(name), metrics.SENT_BYTES.labels(name)

        async def guarded(_: object, context: Context) -> bytes:
            began, outcome = time.monotonic(), "CANCELLED"
            try:
                caller = await self._authenticate(context, role)
                self._rates.admit((caller.role, caller.id), per_second=per_second, now=time.monotonic())
                check_room()
                read = partial(_read, context, request_type, max_bytes, received)
                if (request := await read()) is None:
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
                outcome, status = error.reason, error_to_status(error)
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
        if caller is None and role_of(credential) and (found := await self._lookups.submit(credential)):
            caller = self._known[credential] = found
        if caller is None:
            raise UnauthenticatedError("UNKNOWN_CREDENTIAL", "The credential is unknown, expired or revoked.")
        if caller.role is not role:
            message = f"This call needs a credential of role {role}, and was given one of role {caller.role}."
            raise ForbiddenError("WRONG_ROLE", message)
        return caller


async def _read(context: Context, kind: type[Message], max_bytes: int, received: Counter) -> Any:
    """Return the call's next message, or None at its end."""
    if not isinstance(content := await context.read(), bytes):
        return None
    if len(content) > max_bytes:
        raise InvalidError("REQUEST_TOO_LARGE", f"This call takes at most {max_bytes:,} bytes.")
    received.inc(len(content))
    return parse(kind, content)


def _stream(
    first: Any, read: Callable[[], Coroutine[Any, Any, Any]], loop: asyncio.AbstractEventLoop
) -> Iterator[Any]:
    """Hand a stream's messages to a handler's thread one at a time, so that a stream of any length fits."""
    yield first
    while (message := asyncio.run_coroutine_threadsafe(read(), loop).result(STREAM_SECONDS)) is not None:
        yield message
