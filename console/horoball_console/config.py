"""The console's configuration: where it listens, and which host names it answers to."""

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
        is_exposed = not is_loopback(f"{self._listen_host}:{self.port}")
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
    def names(self) -> tuple[str, ...]:
        """The Host headers that the console answers to. A request with any other is refused."""
        return self.hosts or (self._listen_host, *LOOPBACK_NAMES)

    def url(self, port: int) -> str:
        """Return the address that a browser opens, given the port that the console was bound to."""
        scheme = "https" if self.has_tls else "http"
        return f"{scheme}://{self.names[0]}" + ("" if self.behind_proxy else f":{port}")

    @property
    def _listen_host(self) -> str:
        return f"[{self.listen}]" if ":" in self.listen else self.listen
