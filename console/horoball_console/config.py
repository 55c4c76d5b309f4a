"""The console's configuration: where it listens, and which host names it answers to."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from horoball.errors import InvalidError
from horoball.wire.channel import is_loopback

DEFAULT_PORT = 7480
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
"""The Host headers that the console accepts when it is given no --host."""


@dataclass(frozen=True, kw_only=True)
class ConsoleConfig:
    """The console's address, host names and TLS. A configuration that would send keys in the clear is refused."""

    listen: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    """The port to listen on. Zero takes any free port."""
    hosts: tuple[str, ...] = ()
    """The names that browsers reach the console by. Without any, only this machine can reach it."""
    certificate: Path | None = None
    private_key: Path | None = None
    behind_proxy: bool = False
    """True if a proxy in front of the console ends TLS, and passes the Host header on."""

    def __post_init__(self) -> None:
        try:
            ip_address(self.listen)
        except ValueError:
            raise InvalidError("BAD_OPTION", f"--listen takes an IP address, not {self.listen!r}.") from None
        for host in self.hosts:
            if not _as_browsers_send(host):
                message = (
                    f"--host takes a name such as ads.example.com, with no scheme or path, not {host!r}."
                )
                raise InvalidError("BAD_OPTION", message)
        is_exposed = not is_loopback(self.address)
        if bool(self.certificate) != bool(self.private_key):
            raise InvalidError("BAD_OPTION", "TLS needs both --tls-cert and --tls-key.")
        if not self.has_tls and (self.hosts or is_exposed):
            message = "Beyond loopback the console needs --tls-cert and --tls-key, or --behind-proxy."
            raise InvalidError("TLS_REQUIRED", message)
        if not self.hosts and (self.behind_proxy or is_exposed):
            raise InvalidError("BAD_OPTION", "Give --host with the name that browsers will use.")

    @property
    def has_tls(self) -> bool:
        """True if browsers reach the console over TLS, whether its own or a proxy's."""
        return self.behind_proxy or self.certificate is not None

    @property
    def address(self) -> str:
        """The host:port to listen on."""
        return f"{_as_browsers_send(self.listen)}:{self.port}"

    @property
    def names(self) -> tuple[str, ...]:
        """The hosts that the console answers to, as browsers write them."""
        return tuple(map(_as_browsers_send, self.hosts or (self.listen, *LOOPBACK_NAMES)))

    def answers_to(self, host_header: str) -> bool:
        """Return True if a request's Host header names the console. Its case and its port make no difference."""
        return _as_browsers_send(host_header) in self.names

    def url(self, port: int) -> str:
        """Return the address that a browser opens, given the port that the console was bound to."""
        scheme = "https" if self.has_tls else "http"
        return f"{scheme}://{self.names[0]}" + ("" if self.behind_proxy else f":{port}")


def _as_browsers_send(host: str) -> str:
    """Return a host without its port: a name in lower-case ASCII, or an IP address. Return "" if it is neither."""
    without_port = re.sub(r":\d+$", "", host)
    for candidate in host, without_port.removeprefix("[").removesuffix("]"):
        with suppress(ValueError):
            address = ip_address(candidate)
            return f"[{address}]" if address.version == 6 else str(address)
    with suppress(UnicodeError):
        name = without_port.removesuffix(".").lower().encode("idna").decode()
        if re.fullmatch(r"[a-z0-9_.-]+", name):
            return name
    return ""
