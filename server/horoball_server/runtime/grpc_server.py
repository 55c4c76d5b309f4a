"""A gRPC server with TLS, health checks and reflection, which lets its calls finish when it stops."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

from horoball import limits
from horoball.errors import HoroballError, InvalidError
from horoball.wire.channel import MESSAGE_OPTIONS
from horoball.wire.errors import error_to_status
from horoball.wire.public import parse
from horoball_server.runtime import grpc_tools
from horoball_server.runtime.gate import INTERNAL_MESSAGE, Call, Gate, Rpc, Service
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
    # Only the identity encoding is on. A few compressed kilobytes could otherwise become many megabytes.
    ("grpc.compression_enabled_algorithms_bitset", 1),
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
    health = await grpc_tools.add_to(server, gate, services)

    credentials = await asyncio.to_thread(_reloading_credentials, folder / TLS_FILE)
    try:
        port = server.add_secure_port(listen, credentials)
    except RuntimeError:
        raise port_in_use(listen, "listen") from None
    await server.start()
    try:
        yield port
    finally:
        await health.enter_graceful_shutdown()
        await server.stop(limits.DRAIN_SECONDS)


def _handler(gate: Gate, service: Service) -> grpc.GenericRpcHandler:
    """Return the gRPC handler that serves every RPC of a service through a gate."""
    # A unary request is served as a stream, which looks the same on the wire. It is then read only once its
    # caller is known, so strangers cannot make the server hold their messages.
    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        rpc.method.name: grpc.stream_unary_rpc_method_handler(partial(_serve, rpc))
        for rpc in gate.rpcs(service)
    }
    return grpc.method_handlers_generic_handler(service.descriptor.full_name, methods)


async def _serve(rpc: Rpc, _: object, context: Context) -> bytes:
    """Answer one call, or abort it with the status of its error."""
    call = Call(rpc)
    try:
        response = await _answer(rpc, call, context)
    except BaseException as error:
        call.finish(error)
        if isinstance(error, HoroballError):
            await context.abort(*error_to_status(error))
        if isinstance(error, Exception):
            await context.abort(grpc.StatusCode.INTERNAL, INTERNAL_MESSAGE)
        raise
    call.finish(None)
    return response


async def _answer(rpc: Rpc, call: Call, context: Context) -> bytes:
    headers: dict[str, Any] = dict(tuple(context.invocation_metadata() or ()))
    await call.admit(headers.get("authorization"))
    content = await context.read()
    if not isinstance(content, bytes):
        raise InvalidError("NO_REQUEST", "The call ended before its request arrived.")
    if rpc.method.client_streaming:
        return await call.answer_stream(_stream(content, rpc, context, asyncio.get_running_loop()))
    return await call.answer(content)


def _stream(first: bytes, rpc: Rpc, context: Context, loop: asyncio.AbstractEventLoop) -> Iterator[Message]:
    """Yield a stream's messages to a handler's thread one at a time, so that a stream of any length fits in memory."""
    content = first
    while isinstance(content, bytes):
        rpc.receive(content)
        yield parse(rpc.request_type, content)
        content = asyncio.run_coroutine_threadsafe(context.read(), loop).result(STREAM_SECONDS)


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
