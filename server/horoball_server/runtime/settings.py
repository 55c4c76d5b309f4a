"""Configuration files: TOML, checked against a model."""

import ipaddress
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pydantic
import tomli_w

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.files import write_secret
from horoball_server.keys.certificates import LOOPBACK

CONFIG_FILE = "config.toml"
_LABEL = r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)"
_HOST_NAME = re.compile(rf"(?=.{{1,254}}$)(?![\d.]+$){_LABEL}(\.{_LABEL})*\.?")


class Settings(pydantic.BaseModel, frozen=True, extra="forbid"):
    @classmethod
    def of(cls, source: str, /, **stated: Any) -> Self:
        """Check settings, naming `source` and the setting at fault in the error."""
        try:
            return cls(**stated)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            raise InvalidError("BAD_CONFIG", f"{source}: {field}: {first['msg']}.", field=field) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.of(str(path), **tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise NotFoundError("NO_CONFIG", f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise InvalidError("BAD_CONFIG", f"{path} is not valid TOML: {error}") from None

    def write(self, path: Path) -> None:
        stated = self.model_dump(mode="json", exclude_none=True)
        write_secret(path, tomli_w.dumps(stated, multiline_strings=True).encode())


class ServerSettings(Settings, frozen=True):
    listen: str
    hosts: tuple[str, ...] = ()
    """The names that the server's own certificate is issued for, besides loopback."""
    database: str

    def check(self) -> None:
        """Refuse what is well formed, but could not be served."""
        for host in self.hosts:
            if not (_ip_address(host) or re.fullmatch(r"[A-Za-z0-9.-]+", host)):
                raise _bad_host(host)
        check_address(self.listen, "listen")


def bad_setting(name: str, problem: str) -> InvalidError:
    return InvalidError("BAD_CONFIG", f"The setting {name} {problem}.", field=name)


def check_address(address: str, name: str) -> None:
    """Only plain mistakes are refused, since gRPC has several ways to write an address."""
    port = re.search(r":(\d+)$", address)
    if not re.fullmatch(r"(?!https?://)\S+", address) or (port and not 0 < int(port[1]) < 2**16):
        raise bad_setting(name, f"must be host:port with a port from 1 to 65535, not {address!r}")


def check_least_cohort(least_cohort: int, name: str) -> None:
    if least_cohort > limits.MAX_COHORT:
        raise bad_setting(name, f"must be at most {limits.MAX_COHORT:,}, which is all that a round can hold")


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_reachable(host: str) -> bool:
    if address := _ip_address(host):
        return not (address.is_unspecified or address.is_multicast or "%" in host)
    return bool(_HOST_NAME.fullmatch(host))


def _bad_host(host: str) -> InvalidError:
    message = (
        f"{host!r} is not a name or an IP address that clients could reach the server at. "
        "Give one such as horoball.example.com, with no scheme or port."
    )
    return InvalidError("BAD_HOST", message, field="hosts")


def addresses(hosts: Iterable[str], port: int) -> tuple[str, str]:
    """Return where a server listens and where clients find it. It leaves loopback only if a host does."""
    outside = [host for host in hosts if host not in LOOPBACK]
    for host in outside:
        if not _is_reachable(host):
            raise _bad_host(host)
    if not outside:
        return f"127.0.0.1:{port}", f"127.0.0.1:{port}"
    return f"[::]:{port}", f"[{outside[0]}]:{port}" if ":" in outside[0] else f"{outside[0]}:{port}"
