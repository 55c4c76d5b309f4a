"""Where the console listens, and under which names it answers."""

from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from horoball.errors import InvalidError

DEFAULT_PORT = 7480
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Keys and cookies never cross a network in the clear: settings that would let them are refused."""

    listen: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    """Zero takes any free port."""
    hosts: tuple[str, ...] = ()
    """The names that browsers reach it by. A request for any other is refused."""
    certificate: Path | None = None
    private_key: Path | None = None
    behind_proxy: bool = False
    """A proxy in front has TLS, and passes the Host header on."""

    def __post_init__(self) -> None:
        try:
            is_loopback = ip_address(self.listen).is_loopback
        except ValueError:
            raise InvalidError("BAD_OPTION", f"--listen takes an IP address, not {self.listen!r}.") from None
        if bool(self.certificate) != bool(self.private_key):
            raise InvalidError("BAD_OPTION", "TLS needs both --tls-cert and --tls-key.")
        if not self.has_tls and (self.hosts or not is_loopback):
            message = "Beyond loopback the console needs --tls-cert and --tls-key, or --behind-proxy."
            raise InvalidError("TLS_REQUIRED", message)
        if not self.hosts and (self.behind_proxy or not is_loopback):
            raise InvalidError("BAD_OPTION", "Give --host with the name that browsers will use.")

    @property
    def has_tls(self) -> bool:
        return self.behind_proxy or self.certificate is not None

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach it."""
        return not self.hosts

    @property
    def names(self) -> tuple[str, ...]:
        own = f"[{self.listen}]" if ":" in self.listen else self.listen
        return self.hosts or (own, *LOOPBACK_NAMES)

    def url(self, port: int) -> str:
        scheme = "https" if self.has_tls else "http"
        return f"{scheme}://{self.names[0]}" + ("" if self.behind_proxy else f":{port}")
