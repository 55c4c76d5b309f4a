"""TLS channels to Horoball's servers, and a client that makes calls over one."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import grpc

from horoball import limits
from horoball.errors import UnavailableError
from horoball.wire.errors import typed_errors

MESSAGE_OPTIONS = (
    ("grpc.max_receive_message_length", limits.MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MAX_MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
    # Large frames carry a report or a model in one piece instead of sixteen.
    ("grpc.http2.max_frame_size", 2**20),
)
CHANNEL_OPTIONS = (
    *MESSAGE_OPTIONS,
    # Without this, equal channels in one process share one connection.
    ("grpc.use_local_subchannel_pool", 1),
    # Callers pace their own retries, so a server that is back should be found at once.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
)
PING_SECONDS = 5
"""How often a client pings a server while a call waits on it."""
PING_ANSWER_SECONDS = 10
"""How long a client waits for a ping's answer before its call fails. The next call dials again."""
DEFAULT_TIMEOUT_SECONDS = 60.0


def is_loopback(address: str) -> bool:
    """Return whether an address, given as host:port, names this machine's loopback interface."""
    host = re.sub(r":\d+$", "", address).strip("[]").rstrip(".").lower()
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return (getattr(number, "ipv4_mapped", None) or number).is_loopback


@dataclass(frozen=True)
class Endpoint:
    """Where a server is, and which certificate authorities to trust when connecting to it."""

    address: str
    """The server's address, as host:port."""
    ca: str = field(default="", repr=False)
    """The PEM certificates of the authorities to trust for this server. Empty means the public ones."""

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.ca.encode() or None)

    def options(self) -> tuple[tuple[str, int], ...]:
        """Return the gRPC options for a channel to this server, with proxies turned off for a loopback address.

        gRPC would send even a loopback call to the environment's proxy, whose loopback is another machine's.
        """
        return (*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0 if is_loopback(self.address) else 1))

    def channel(self, *, pings: bool = False) -> grpc.Channel:
        """Open a TLS channel to the server.

        With `pings`, the link is tested while a call waits on it. Phones send none, since their calls are short.
        """
        options = self.options()
        if pings:
            options += (
                ("grpc.keepalive_time_ms", int(PING_SECONDS * 1_000)),
                ("grpc.keepalive_timeout_ms", int(PING_ANSWER_SECONDS * 1_000)),
                ("grpc.http2.ping_timeout_ms", int(PING_ANSWER_SECONDS * 1_000)),
                ("grpc.http2.max_pings_without_data", 0),  # No limit. A release can be quiet for an hour.
            )
        return grpc.secure_channel(self.address, self.credentials(), options)


def bearer(credential: str) -> tuple[tuple[str, str], ...]:
    """Return the gRPC metadata that presents a credential to a server."""
    return (("authorization", f"Bearer {credential}"),)


class Client:
    """A connection to a server for any generated stub. Each call gets the API key, a deadline and typed errors.

    `Client(endpoint, key)` is a context manager, and `MarketerServiceStub(client.channel)` uses it.
    """

    def __init__(self, endpoint: Endpoint, key: str, *, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS):
        self._channel = endpoint.channel(pings=True)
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
