"""An HTTP server for an ASGI application, which hangs up on slow clients and lets its calls finish when it stops."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from horoball_server.runtime.gate import DRAIN_SECONDS
from horoball_server.runtime.hosts import port_in_use

IDLE_SECONDS = 15
"""How long a connection has to send a request's headers, from its start or from the last response."""
EXCHANGE_SECONDS = 300
"""How long a connection has to send a whole request and take the response, from its start or from the last response."""


def bound_socket(listen: str, field: str) -> socket.socket:
    """Return a socket that listens at host:port. If none can, raise PORT_IN_USE and name `field` as the setting."""
    host, _, port = listen.rpartition(":")
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, int(port)), family=family, dualstack_ipv6=host == "::")
    except (OSError, OverflowError, ValueError):
        raise port_in_use(listen, field) from None
    # Connections inherit this. Without it a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, certificate: Path | None = None
) -> AsyncIterator[int]:
    """Serve an application on a listening socket until the block ends, and yield the port. The socket is then closed.

    With the PEM file of a `certificate` and its key, the server speaks TLS. It logs no request and no address.
    """
    with listener:
        config = uvicorn.Config(
            app,
            http=_TimedConnection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level=logging.ERROR,  # Any stranger could fill the log with warnings.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_context_factory=(lambda *_: _reloading_context(certificate)) if certificate else None,
        )
        config.load()
        server = _EmbeddedServer(config)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await running


class _EmbeddedServer(uvicorn.Server):
    """A uvicorn server that leaves signals to the process that it is a part of."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class _TimedConnection(H11Protocol):
    """A connection with deadlines. uvicorn's own would wait for ever for a client that sends or reads nothing."""

    _deadlines: tuple[asyncio.TimerHandle, ...] = ()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._restart_deadlines()

    def on_response_complete(self) -> None:
        self._restart_deadlines()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_deadlines()
        super().connection_lost(exc)

    def _restart_deadlines(self) -> None:
        self._cancel_deadlines()
        self._deadlines = (
            self.loop.call_later(IDLE_SECONDS, self._close_if_idle),
            self.loop.call_later(EXCHANGE_SECONDS, self.transport.abort),
        )

    def _cancel_deadlines(self) -> None:
        for deadline in self._deadlines:
            deadline.cancel()

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def _reloading_context(path: Path) -> ssl.SSLContext:
    """Return a TLS context that gives each new connection whichever certificate is in the file at that time."""

    def load() -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(path)
        return context

    served = path.read_bytes()
    first = load()
    latest = first

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal served, latest
        pem = path.read_bytes()
        if pem != served:
            latest = load()
            served = pem
        connection.context = latest

    first.sni_callback = (
        choose  # OpenSSL calls it for every handshake, whether or not the client names a host.
    )
    return first
