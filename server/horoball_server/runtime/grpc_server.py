"""A gRPC server with TLS, health checks and reflection, which lets its calls finish when it stops."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from horoball.errors import RefusedError
from horoball.wire.channel import MESSAGE_OPTIONS
from horoball_server.keys.certificates import TLS_FILE
from horoball_server.runtime.gate import Gate, Service

DRAIN_SECONDS = 20
"""How long a server that is stopping waits for the calls under way to finish."""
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
    server = grpc.aio.server(handlers=[gate.handler(service) for service in services], options=_OPTIONS)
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
        message = f"Cannot listen on {listen}: the port is in use or reserved, or the address is not this machine's."
        raise RefusedError("PORT_IN_USE", message, field="listen") from None
    await server.start()
    try:
        yield port
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(DRAIN_SECONDS)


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
