"""A gRPC server with TLS, health checks and reflection, which lets its calls finish when it stops."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from horoball.errors import HoroballError, InvalidError
from horoball.wire.channel import MESSAGE_OPTIONS
from horoball.wire.errors import error_to_status
from horoball.wire.public import parse
from horoball_server.runtime.gate import DRAIN_SECONDS, INTERNAL_MESSAGE, Gate, Rpc, Service
from horoball_server.runtime.hosts import port_in_use
from horoball_server.runtime.settings import TLS_FILE

STREAM_SECONDS = 120
"""How long a handler waits for the next message of a stream."""
Context = grpc.aio.ServicerContext[bytes, bytes]
_OPTIONS = (
    *MESSAGE_OPTIONS,
    # By default a second server could bind the same port without an error, and take half the calls.
    ("grpc.so_reuseport", 0),
    # Until the gate reads a call, its sender gets only a small window, so that a backlog holds little memory.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16 * 1024),
    # Beyond these limits gRPC cancels calls itself, and does not tell their callers when to try again.
    ("grpc.server.max_pending_requests", 4_000),
    ("grpc.server.max_pending_requests_hard_limit", 8_000),
    # By default gRPC hangs up on a client that pings more than once in five minutes, as ours do during a long call.
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.keepalive_permit_without_calls", 1),
)


@asynccontextmanager
async def listening(folder: Path, listen: str, gate: Gate, services: Sequence[Service]) -> AsyncIterator[int]:
    """Serve gRPC services at the address `listen` until the block ends, and yield the port.

    The server presents the TLS certificate in `folder`. When the block ends, the calls under way get time to finish.
    """
    server = grpc.aio.server(handlers=[_handler(gate, service) for service in services], options=_OPTIONS)
    names = [service.descriptor.full_name for service in services]
    checks = health.aio.HealthServicer()
    for name in names:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    credentials = await asyncio.to_thread(_reloading_credentials, folder / TLS_FILE)
    try:
        port = server.add_secure_port(listen, credentials)
    except RuntimeError:
        raise port_in_use(listen, "listen") from None
    await server.start()
    try:
        yield port
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(DRAIN_SECONDS)


def _handler(gate: Gate, service: Service) -> grpc.GenericRpcHandler:
    """Return the gRPC handler that serves every RPC of a service through a gate."""
    # A unary request is served as a stream, which looks the same on the wire. It is then read only once its
    # caller is known, so strangers cannot make the server hold their messages.
    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        rpc.method.name: grpc.stream_unary_rpc_method_handler(partial(_call, rpc))
        for rpc in gate.rpcs(service)
    }
    return grpc.method_handlers_generic_handler(service.descriptor.full_name, methods)


async def _call(rpc: Rpc, _: object, context: Context) -> bytes:
    """Answer one call, or abort it with the status of its error."""
    began = time.monotonic()
    try:
        response = await _answer(rpc, context)
    except BaseException as error:
        rpc.finish(began, error)
        if isinstance(error, HoroballError):
            await context.abort(*error_to_status(error))
        if isinstance(error, Exception):
            await context.abort(grpc.StatusCode.INTERNAL, INTERNAL_MESSAGE)
        raise
    rpc.finish(began, None)
    return response


async def _answer(rpc: Rpc, context: Context) -> bytes:
    headers: dict[str, Any] = dict(tuple(context.invocation_metadata() or ()))
    caller = await rpc.admit(headers.get("authorization"))
    request = await _read(rpc, context)
    if request is None:
        raise InvalidError("NO_REQUEST", "The call ended before its request arrived.")
    if rpc.method.client_streaming:
        request = _stream(request, rpc, context, asyncio.get_running_loop())
    return await rpc.answer(request, caller, lambda response: response.SerializeToString())


async def _read(rpc: Rpc, context: Context) -> Any:
    """Return the call's next message, or None at its end."""
    content = await context.read()
    if not isinstance(content, bytes):
        return None
    rpc.receive(content)
    return parse(rpc.request_type, content)


def _stream(first: Any, rpc: Rpc, context: Context, loop: asyncio.AbstractEventLoop) -> Iterator[Any]:
    """Yield a stream's messages to a handler's thread one at a time, so that a stream of any length fits in memory."""
    message = first
    while message is not None:
        yield message
        message = asyncio.run_coroutine_threadsafe(_read(rpc, context), loop).result(STREAM_SECONDS)


def _reloading_credentials(path: Path) -> grpc.ServerCredentials:
    """Return TLS credentials that give each new connection whichever certificate is in the file at that time."""
    served = path.read_bytes()

    def replacement() -> grpc.ServerCertificateConfiguration | None:
        nonlocal served
        pem = path.read_bytes()
        if pem == served:
            return None
        served = pem
        return grpc.ssl_server_certificate_configuration([(pem, pem)])

    first = grpc.ssl_server_certificate_configuration([(served, served)])
    # gRPC takes None for no change, which its type stubs leave out.
    return grpc.dynamic_ssl_server_credentials(first, replacement)  # type: ignore[arg-type]
