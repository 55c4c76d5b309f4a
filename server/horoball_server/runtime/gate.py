"""The gate in front of every RPC, which is the same over gRPC and HTTP.

It checks a call's credential, role, rate and size, and keeps callers apart:

- Each service has threads of its own, so a phone never waits for a thread that a marketer or an operator holds.
- In a service that takes turns, a caller's calls queue behind each other, and only the first asks for a thread. So
  nobody's backlog stands in front of anyone else.
- Those calls give way to the event loop while they run, and are then charged for the CPU that they used. A caller who
  has overdrawn its allowance waits.
"""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache, TTLCache
from google.protobuf import message_factory
from google.protobuf.message import Message

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.errors import ForbiddenError, HoroballError, InvalidError, UnauthenticatedError
from horoball.wire.public import parse
from horoball_server.runtime import metrics
from horoball_server.runtime.allowances import Allowance
from horoball_server.runtime.batching import Batcher
from horoball_server.runtime.interpreter import giving_way

log = logging.getLogger(__name__)
KNOWN_SECONDS = 5
"""How long the gate remembers who holds a credential, so that one lookup serves all the calls of a phone's sync.

A revocation therefore takes this long to reach other replicas.
"""
LOOKUP_LINGER_SECONDS = 0.01
"""The longest that a batch of credential lookups waits for more to join it."""
INTERNAL_MESSAGE = "The server failed. Its log says why."
"""All that a caller is told of a failure that is the server's own fault."""
CALL_BYTES = 64 * 1024
"""The memory that a call under way is taken to hold besides its request, so that small calls add up too."""
_SCHEME = re.compile(r"^bearer\s+", re.IGNORECASE)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Caller:
    """The authenticated sender of a call, as its credential identifies it."""

    role: Role
    id: int = 0
    """The database id of the caller's phone, enrolment code or API key."""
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
    threads: int | None = None
    """The most threads that answer the service's calls. By default there are a few more than the machine has cores."""
    takes_turns: bool = False
    """Whether callers take turns and pay for their CPU. All the keys of one holder then count as one caller."""
    queued_apart: frozenset[str] = frozenset()
    """The RPCs that may wait long for another process. They take turns apart from their caller's other calls."""


@dataclass(frozen=True)
class Codec:
    """How requests are read from bytes, and responses written to them."""

    read: Callable[[type[Message], bytes], Message]
    write: Callable[[Message], bytes]
    is_slow: bool = False
    """Whether reading a large request would hold up the event loop."""


PROTOBUF = Codec(parse, lambda message: message.SerializeToString())


class Gate:
    """The guard in front of a server's RPCs. It knows the callers and their allowances, whatever their protocol.

    `identify` returns the caller who holds each of some credentials, or None for one that is not valid. It runs in a
    thread.
    """

    def __init__(self, identify: Callable[[Sequence[str]], Sequence[Caller | None]]) -> None:
        self._lookups = Batcher[str, Caller | None](
            "credentials", identify, linger_seconds=LOOKUP_LINGER_SECONDS
        )
        self._allowances = LRUCache[Hashable, Allowance](limits.MAX_RATE_LIMITED_CREDENTIALS)
        self._threads: dict[str, ThreadPoolExecutor] = {}
        self.forget_callers()

    def rpcs(self, service: Service) -> list["Rpc"]:
        """Return every RPC of a service, guarded by this gate."""
        name = service.descriptor.name
        threads = self._threads.setdefault(name, ThreadPoolExecutor(service.threads, name))
        return [Rpc(self, service, method, threads) for method in service.descriptor.methods]

    async def identify(self, authorization: str | None) -> Caller:
        """Return the caller whom an authorization header identifies, or raise if it is nobody."""
        if authorization is None:
            raise UnauthenticatedError("NO_CREDENTIAL", "Send the header 'authorization: Bearer <key>'.")
        credential = _SCHEME.sub("", authorization.strip())
        known = self._known  # If it is replaced during the lookup, what was found is forgotten with it.
        caller = known.get(credential)
        if caller is None and role_of(credential):
            caller = await self._lookups.submit(credential)
            if caller is not None:
                known[credential] = caller
        if caller is None:
            raise UnauthenticatedError("UNKNOWN_CREDENTIAL", "The credential is unknown, expired or revoked.")
        return caller

    async def authenticate(self, authorization: str | None, role: Role) -> Caller:
        """Return the caller whom an authorization header identifies, or raise if it is nobody of this role."""
        caller = await self.identify(authorization)
        if caller.role is not role:
            message = f"This call needs a credential of role {role}, and was given one of role {caller.role}."
            raise ForbiddenError("WRONG_ROLE", message)
        return caller

    def allowance(self, key: Hashable) -> Allowance:
        """Return the allowance of the caller whom a key stands for. A new caller has a full one."""
        allowance = self._allowances.get(key)
        if allowance is None:
            allowance = self._allowances[key] = Allowance()
        return allowance

    def forget_callers(self) -> None:
        """Forget who holds each credential, so that a revocation takes effect at once."""
        self._known: TTLCache[str, Caller] = TTLCache(limits.MAX_RATE_LIMITED_CREDENTIALS, KNOWN_SECONDS)


class Rpc:
    """One RPC behind a gate, with all that is the same for each call to it."""

    def __init__(self, gate: Gate, service: Service, method: Any, threads: ThreadPoolExecutor) -> None:
        self.gate = gate
        self.service = service
        self.method = method
        """The RPC's protobuf descriptor."""
        self.threads = threads
        self.name = f"{service.descriptor.name}.{method.name}"
        self.request_type = message_factory.GetMessageClass(method.input_type)
        call_limits = limits.CALL_LIMITS.get(self.name) or limits.CALL_LIMITS[service.descriptor.name]
        self.max_bytes, self.per_second = call_limits
        self.role = service.other_roles.get(method.name, service.role)
        self.is_revoking = method.name in service.revoking
        self.handle = getattr(service.handlers, method.name)
        self.is_coroutine = inspect.iscoroutinefunction(self.handle)
        self.check_room = getattr(service.handlers, f"room_for_{method.name}", lambda: None)
        self._seconds = metrics.CALL_SECONDS.labels(self.name)
        self._received = metrics.RECEIVED_BYTES.labels(self.name)
        self._sent = metrics.SENT_BYTES.labels(self.name)
        self._answered = metrics.CALLS.labels(self.name, "OK")

    def too_large(self) -> InvalidError:
        """Return the error for a message of more than `max_bytes`."""
        return InvalidError("REQUEST_TOO_LARGE", f"This call takes at most {self.max_bytes:,} bytes.")

    def receive(self, content: bytes) -> None:
        """Count a message of a request, or raise if it is too large."""
        if len(content) > self.max_bytes:
            raise self.too_large()
        self._received.inc(len(content))

    def count_sent(self, content: bytes) -> None:
        """Count the bytes of a response."""
        self._sent.inc(len(content))

    def count_call(self, seconds: float, error: BaseException | None) -> None:
        """Count a call that has ended, and log its error if that is the server's own fault."""
        self._seconds.observe(seconds)
        if error is None:
            self._answered.inc()
            return
        if isinstance(error, HoroballError):
            outcome = error.reason
        elif isinstance(error, asyncio.CancelledError):
            outcome = "CANCELLED"
        else:
            log.error("%s failed", self.name, exc_info=error)
            outcome = "INTERNAL"
        metrics.CALLS.labels(self.name, outcome).inc()


class Call:
    """One call to an RPC, on its way through the gate.

    A protocol's server awaits `admit` before it reads the request, and then `answer` or `answer_stream`. However the
    call ends, it calls `finish` once, before it sends the outcome.
    """

    _authorization: str | None
    _caller: Caller
    _allowance: Allowance

    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        self._began = time.monotonic()
        self._held_bytes = 0
        self._turn: asyncio.Lock | None = None
        self._is_handled = False
        self._work: Future[Any] | None = None
        self._cpu_seconds = 0.0

    async def admit(self, authorization: str | None) -> None:
        """Raise unless the caller's credential, role and allowance permit the call, and the server has room for it."""
        rpc = self._rpc
        self._authorization = authorization
        caller = self._caller = await rpc.gate.authenticate(authorization, rpc.role)
        if rpc.service.takes_turns:
            self._allowance = rpc.gate.allowance((caller.role, caller.holder))
        else:
            self._allowance = rpc.gate.allowance((caller.role, caller.id))
            self._allowance.charge_call(per_second=rpc.per_second, now=time.monotonic())
        self._hold(CALL_BYTES)
        rpc.check_room()

    async def answer(self, content: bytes, codec: Codec = PROTOBUF) -> bytes:
        """Read a request, run the RPC's handler on it in its turn, and return the response."""
        rpc = self._rpc
        rpc.receive(content)
        self._hold(len(content))
        if rpc.service.takes_turns:
            await self._wait_for_turn()
        read = partial(codec.read, rpc.request_type, content)
        if not rpc.is_coroutine:
            return await self._answer_in_thread(read, codec)
        request = await self._in_thread(read) if codec.is_slow else read()
        self._is_handled = True
        response = codec.write(await rpc.handle(request, self._caller))
        rpc.count_sent(response)
        return response

    async def answer_stream(self, requests: Iterator[Message]) -> bytes:
        """Run the handler of an RPC that takes a stream, and return the response."""
        return await self._answer_in_thread(lambda: requests, PROTOBUF)

    def finish(self, error: BaseException | None) -> None:
        """End the call. If a thread is still working on it, the call keeps its turn until that is done."""
        self._rpc.count_call(time.monotonic() - self._began, error)
        if self._work is None or self._work.done():
            self._leave()
        else:
            loop = asyncio.get_running_loop()
            self._work.add_done_callback(lambda _: self._leave_soon(loop))

    def _hold(self, size_bytes: int) -> None:
        self._allowance.hold(size_bytes, time.monotonic())
        self._held_bytes += size_bytes

    async def _wait_for_turn(self) -> None:
        """Wait until the caller's earlier calls are answered and paid for."""
        rpc = self._rpc
        queue = self._allowance.queues[rpc.method.name in rpc.service.queued_apart]
        await queue.acquire()
        self._turn = queue
        if wait_seconds := self._allowance.overdrawn_seconds(time.monotonic()):
            await asyncio.sleep(wait_seconds)
        await rpc.gate.authenticate(self._authorization, rpc.role)  # The key may have been revoked meanwhile.

    async def _answer_in_thread(self, read: Callable[[], object], codec: Codec) -> bytes:
        self._is_handled = True
        response = await self._in_thread(lambda: codec.write(self._rpc.handle(read(), self._caller)))
        self._rpc.count_sent(response)
        return response

    async def _in_thread(self, function: Callable[[], Result]) -> Result:
        """Return the result of a function that runs in one of the service's threads, and note the CPU that it used."""

        def timed() -> Result:
            began = time.thread_time()
            try:
                with giving_way() if self._turn else nullcontext():
                    return function()
            finally:
                self._cpu_seconds += time.thread_time() - began

        work = self._rpc.threads.submit(timed)
        self._work = work
        return await asyncio.wrap_future(work)  # Cancelling this stops only work that has not begun.

    def _leave_soon(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The server has stopped, and its loop is closed.
            loop.call_soon_threadsafe(self._leave)

    def _leave(self) -> None:
        """Give up all that the call holds, now that nothing works on it, and charge for its turn."""
        rpc = self._rpc
        self._work = None  # Its error's traceback leads back here, and would keep the request in memory.
        if rpc.is_revoking and self._is_handled:
            rpc.gate.forget_callers()
        if self._held_bytes:
            self._allowance.release(self._held_bytes)
        if self._turn:
            seconds = 1 / rpc.per_second + self._cpu_seconds / limits.MARKETER_CPU_SHARE
            self._allowance.charge(seconds, time.monotonic())
            self._turn.release()
