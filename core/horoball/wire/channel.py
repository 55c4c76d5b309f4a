"""TLS channels to Horoball's servers."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import grpc

from horoball import limits
from horoball.errors import UnavailableError
from horoball.wire.errors import typed_errors

MESSAGE_OPTIONS = (
    ("grpc.max_receive_message_length", limits.MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MAX_MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
    # A report or a model in one frame, not sixteen.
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
PING_ANSWER_SECONDS = 10
"""A call on a link that has gone silent fails within the sum of these two, and the next call dials again."""
DEFAULT_TIMEOUT_SECONDS = 60.0


def is_loopback(address: str) -> bool:
    """Whether host:port names this machine's loopback."""
    host = re.sub(r":\d+$", "", address).strip("[]").rstrip(".").lower()
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return (getattr(number, "ipv4_mapped", None) or number).is_loopback


@dataclass(frozen=True)
class Endpoint:
    address: str
    """host:port"""
    ca: str = field(default="", repr=False)
    """PEM certificates of the authorities to trust. Empty means the public ones."""

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.ca.encode() or None)

    def options(self) -> tuple[tuple[str, int], ...]:
        """gRPC would send even a loopback call to the environment's proxy, whose loopback is another machine's."""
        return (*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not is_loopback(self.address))))

    def channel(self, *, pings: bool = False) -> grpc.Channel:
        """With `pings`, a link is tested while a call waits on it. Phones send none: their calls are short."""
        return grpc.secure_channel(self.address, self.credentials(), self.options() + _ping_options() * pings)


def _ping_options() -> tuple[tuple[str, int], ...]:
    return (
        ("grpc.keepalive_time_ms", int(PING_SECONDS * 1_000)),
        ("grpc.keepalive_timeout_ms", int(PING_ANSWER_SECONDS * 1_000)),
        ("grpc.http2.ping_timeout_ms", int(PING_ANSWER_SECONDS * 1_000)),
        ("grpc.http2.max_pings_without_data", 0),  # No limit. A release can be quiet for an hour.
    )


def bearer(credential: str) -> tuple[tuple[str, str], ...]:
    return (("authorization", f"Bearer {credential}"),)


class Client:
    """A channel for any generated stub. Each call gets the API key, a deadline and typed errors.

    `Client(endpoint, key)` is a context manager, and `MarketerServiceStub(client.channel)` uses it.
    """

    def __init__(self, endpoint: Endpoint, key: str, *, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS):
        self._channel, self._closed = endpoint.channel(pings=True), False
        self._server = f"the server at {endpoint.address}"
        self._defaults = {"metadata": bearer(key), "timeout": timeout_seconds}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    @property
    def channel(self) -> grpc.Channel:
        return self  # type: ignore[return-value]  # Stubs need only the two methods below.

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._dressed(self._channel.unary_unary(*method, **coding))

    def stream_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._dressed(self._channel.stream_unary(*method, **coding))

    def _dressed(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def dressed(request: Any, **options: Any) -> Any:
            try:
                with typed_errors(self._server):
                    return call(request, **self._defaults | options)
            except ValueError:
                if self._closed:  # How gRPC says that another thread closed the channel.
                    raise UnavailableError("CLOSED", "The connection was closed.") from None
                raise

        return dressed
