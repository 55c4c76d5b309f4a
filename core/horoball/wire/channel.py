"""A client that makes gRPC calls to one of Horoball's servers."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

import grpc

from horoball import limits
from horoball.errors import UnavailableError
from horoball.wire.endpoint import MESSAGE_OPTIONS, Endpoint, is_loopback
from horoball.wire.errors import typed_errors

__all__ = [
    "DEFAULT_TIMEOUT_SECONDS",
    "MESSAGE_OPTIONS",
    "Client",
    "Endpoint",
    "Page",
    "bearer",
    "is_loopback",
    "pages",
]

PING_SECONDS = 5
"""How often a client pings a server while a call waits on it."""
PING_ANSWER_SECONDS = 120
"""How long a client waits for a ping's answer before its call fails. The next call dials again.

The answer queues behind the messages that are on their way, so on a slow link it takes as long as they do.
"""
DEFAULT_TIMEOUT_SECONDS = 60.0


def bearer(credential: str) -> tuple[tuple[str, str], ...]:
    """Return the gRPC metadata that presents a credential to a server."""
    return (("authorization", f"Bearer {credential}"),)


class Client:
    """A connection to a server for any generated stub. Each call gets the API key, a deadline and typed errors.

    `Client(endpoint, key)` is a context manager, and `MarketerServiceStub(client.channel)` uses it.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        key: str,
        *more_options: tuple[str, int],
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        ping_answer_seconds: float = PING_ANSWER_SECONDS,
    ):
        self._channel = endpoint.channel(
            ("grpc.keepalive_time_ms", int(PING_SECONDS * 1_000)),
            ("grpc.keepalive_timeout_ms", int(ping_answer_seconds * 1_000)),
            ("grpc.http2.ping_timeout_ms", int(ping_answer_seconds * 1_000)),
            ("grpc.http2.max_pings_without_data", 0),  # No limit. A release can be quiet for an hour.
            *more_options,
        )
        self._closed = False
        self._server = f"the server at {endpoint.address}"
        self._defaults = {"metadata": bearer(key), "timeout": timeout_seconds}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. A call through it then raises UnavailableError."""
        self._closed = True
        self._channel.close()

    @property
    def channel(self) -> grpc.Channel:
        """The channel to pass to a generated stub. A call through it that fails raises a HoroballError."""
        return self  # type: ignore[return-value]  # Stubs need only the two methods below.

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._with_defaults(self._channel.unary_unary(*method, **coding))

    def stream_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._with_defaults(self._channel.stream_unary(*method, **coding))

    def _with_defaults(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def call_with_defaults(request: Any, **options: Any) -> Any:
            try:
                with typed_errors(self._server):
                    return call(request, **self._defaults | options)
            except ValueError:
                if self._closed:  # gRPC raises ValueError when another thread has closed the channel.
                    raise UnavailableError("CLOSED", "The connection was closed.") from None
                raise

        return call_with_defaults


class _Paged(Protocol):
    next_page_token: str


Page = TypeVar("Page", bound=_Paged)


def pages(call: Callable[[Any], Page], request: Any, size: int = limits.MAX_PAGE_SIZE) -> Iterator[Page]:
    """Call a paged RPC until its list ends, and yield each response (AIP-158). The request is changed in place."""
    request.page_size = size
    while True:
        response = call(request)
        yield response
        if not response.next_page_token:
            return
        request.page_token = response.next_page_token
