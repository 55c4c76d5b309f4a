"""Where a server is, and how to connect to it. grpc is imported only to open a channel, since phones lack it."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from horoball import limits
from horoball.errors import InvalidError

if TYPE_CHECKING:
    import grpc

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
    http_url: str = ""
    """Where the server answers in the Connect protocol, for a host without gRPC. Empty means that it does not."""

    def __post_init__(self) -> None:
        if self.http_url and not _is_safe_url(self.http_url):
            message = (
                "http_url must be like https://host or https://host:port/path, with no slash at its end. "
                "It may be http only for a loopback address."
            )
            raise InvalidError("BAD_HTTP_URL", message, field="http_url")

    def credentials(self) -> "grpc.ChannelCredentials":
        import grpc  # noqa: PLC0415

        return grpc.ssl_channel_credentials(self.ca.encode() or None)

    def options(self) -> tuple[tuple[str, int], ...]:
        """Return the gRPC options for a channel to this server, with proxies turned off for a loopback address.

        gRPC would send even a loopback call to the environment's proxy, whose loopback is another machine's.
        """
        return (*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0 if is_loopback(self.address) else 1))

    def channel(self, *more_options: tuple[str, int]) -> "grpc.Channel":
        """Open a TLS channel to the server, with any gRPC options that the caller adds to the usual ones."""
        import grpc  # noqa: PLC0415

        return grpc.secure_channel(self.address, self.credentials(), self.options() + more_options)


def _is_safe_url(url: str) -> bool:
    """Return whether a credential may be sent to a URL with a method's path added to it."""
    # A browser reads a backslash as a slash, and so may find another host in the URL than Python does.
    if not re.fullmatch(r"https?://[^\s\\@?#]+(?<!/)", url):
        return False
    try:
        parts = urlsplit(url)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_server and (parts.scheme == "https" or is_loopback(parts.netloc))
