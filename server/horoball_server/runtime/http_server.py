"""An HTTP server for an ASGI application, which bounds its connections and lets its calls finish when it stops."""

import asyncio
import logging
import socket
import ssl
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from horoball import limits
from horoball_server.runtime.hosts import port_in_use

IDLE_SECONDS = 15
"""How long a connection has to send a request's headers, from its start or from the last response."""
EXCHANGE_SECONDS = 300
"""How long a connection has to send a whole request and take the response, from its start or from the last response."""
_PIECE_BYTES = 64 * 2**10
_FULL = (
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 5\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
)
"""What a new connection is told when every connection that the server may keep has a request under way."""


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
    app: ASGIApp, listener: socket.socket, certificate: Path | None = None, private_key: Path | None = None
) -> AsyncIterator[int]:
    """Serve an application on a listening socket until the block ends, and yield the port. The socket is then closed.

    With the PEM file of a `certificate`, the server speaks TLS. Its key is in that file too, or else in `private_key`.
    The server logs no request and no address.
    """
    new_connection: Any = partial(_BoundedConnection, OrderedDict())
    with listener:
        config = uvicorn.Config(
            partial(_answer_in_pieces, app),
            http=new_connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level=logging.ERROR,  # Any stranger could fill the log with warnings.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
            ssl_context_factory=(lambda *_: _reloading_context(certificate, private_key))
            if certificate
            else None,
        )
        config.load()
        server = _EmbeddedServer(config)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await running


async def _answer_in_pieces(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Run an application, and send its response no faster than the client takes it.

    uvicorn would buffer a whole body, and so take the connection for idle while a slow link still carries it. When an
    idle TLS connection is closed, asyncio drops whatever it has not sent within 30 seconds.
    """

    async def send_in_pieces(message: Message) -> None:
        body = message.get("body", b"")
        start = 0
        while len(body) - start > _PIECE_BYTES:
            await send({**message, "body": body[start : start + _PIECE_BYTES], "more_body": True})
            start += _PIECE_BYTES
        await send({**message, "body": body[start:]} if start else message)

    await app(scope, receive, send_in_pieces)


class _EmbeddedServer(uvicorn.Server):
    """A uvicorn server that leaves signals to the process that it is a part of."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class _BoundedConnection(H11Protocol):
    """A connection with deadlines, among a bounded number of others.

    uvicorn's own would wait for ever for a client that sends or reads nothing. Its limit on connections would let idle
    ones keep callers out. Here, the connection that has been idle longest makes room for a new one.
    """

    _deadlines: tuple[asyncio.TimerHandle, ...] = ()

    def __init__(self, maybe_idle: "OrderedDict[_BoundedConnection, None]", **options: Any) -> None:
        super().__init__(**options)
        self._maybe_idle = maybe_idle
        """The server's connections in the order in which they began to wait. Some have since got a request."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self._make_room():
            self._await_request()
        else:
            transport.write(_FULL)
            transport.close()

    def on_response_complete(self) -> None:
        if not self.transport.is_closing():
            self._await_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _make_room(self) -> bool:
        """Hang up on the longest idle connection if this one is one too many. Return False if none is idle."""
        if len(self.connections) <= limits.MAX_HTTP_CONNECTIONS:
            return True
        while self._maybe_idle:
            oldest, _ = self._maybe_idle.popitem(last=False)
            if oldest._is_idle and not oldest.transport.get_write_buffer_size():
                oldest.transport.abort()
                return True
        return False

    def _await_request(self) -> None:
        self._stop_waiting()
        self._maybe_idle[self] = None
        self._deadlines = (
            self.loop.call_later(IDLE_SECONDS, self._close_if_idle),
            self.loop.call_later(EXCHANGE_SECONDS, self.transport.abort),
        )

    def _stop_waiting(self) -> None:
        self._maybe_idle.pop(self, None)
        for deadline in self._deadlines:
            deadline.cancel()

    def _close_if_idle(self) -> None:
        if self._is_idle:
            self.transport.close()


def _reloading_context(certificate: Path, private_key: Path | None) -> ssl.SSLContext:
    """Return a TLS context that gives each new connection whichever certificate is in the file at that time.

    While the files cannot be read or do not fit each other, as in the middle of a renewal, the last good one is used.
    """

    def load() -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate, private_key, password="")
        return context

    served = certificate.read_bytes()
    first = load()
    latest = first

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal served, latest
        with suppress(OSError):
            pem = certificate.read_bytes()
            if pem != served:
                latest = load()
                served = pem
        connection.context = latest

    # OpenSSL calls this for every handshake, whether or not the client names a host.
    first.sni_callback = choose
    return first
