"""The servers' configuration files, which are TOML checked against a pydantic model."""

import re
import tomllib
from pathlib import Path
from typing import Any, Self

import pydantic
import tomli_w

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.files import write_secret
from horoball.wire.endpoint import is_loopback
from horoball_server.runtime.hosts import parse_host

TLS_FILE = "tls.pem"
"""The file with a server's TLS key and then its certificate chain. They share a file so as to be replaced together."""
CONFIG_FILE = "config.toml"
LOOPBACK_ORIGINS = ("http://localhost:*", "http://127.0.0.1:*")
"""The origins of every page that a browser loads from its own machine."""
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9.-]+|\[[0-9a-f:]+\])(:(\d+|\*))?")
_DEFAULT_PORT_ORIGIN = re.compile(r"http://.*:80|https://.*:443")


class Settings(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The base of every model that is kept in a TOML file. A setting that the model does not know is refused."""

    @classmethod
    def of(cls, source: str, /, **stated: Any) -> Self:
        """Build settings from the stated values, or raise BAD_CONFIG naming `source` and the setting at fault."""
        try:
            return cls(**stated)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            raise InvalidError("BAD_CONFIG", f"{source}: {field}: {first['msg']}.", field=field) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read settings from a TOML file. Raise NO_CONFIG if it cannot be read, and BAD_CONFIG if it is wrong."""
        try:
            return cls.of(str(path), **tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise NotFoundError("NO_CONFIG", f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise InvalidError("BAD_CONFIG", f"{path} is not valid TOML: {error}") from None

    def write(self, path: Path) -> None:
        """Write the settings to a TOML file that only its owner can read."""
        stated = self.model_dump(mode="json", exclude_none=True)
        write_secret(path, tomli_w.dumps(stated, multiline_strings=True).encode())


class ServerSettings(Settings, frozen=True):
    """The settings that the coordinator's config.toml and the helper's have in common."""

    listen: str
    """The host:port that the server listens on."""
    hosts: tuple[str, ...] = ()
    """The names that the server's own certificate is issued for, besides loopback."""
    database: str
    """The URL of the server's database. The path of a SQLite file is relative to the server's folder."""

    def check(self) -> None:
        """Refuse settings that have the right types, but with which the server could not run."""
        for host in self.hosts:
            parse_host(host)
        check_address(self.listen, "listen")


class HttpSettings(Settings, frozen=True):
    """The table [http] of the coordinator's config.toml, which says how its services are answered over HTTP."""

    listen: str | None = None
    """The host:port to answer HTTP on. Without it, only gRPC is served."""
    origins: tuple[str, ...] = ()
    """The origins of the web pages that may call, such as https://app.example.com. A port of * stands for any."""
    behind_proxy: bool = False
    """Whether a proxy in front ends TLS, so that plain HTTP may be spoken on an address other than loopback."""

    @property
    def is_plain(self) -> bool:
        """Whether the server speaks HTTP without TLS, which it does only on loopback or behind a declared proxy."""
        return self.behind_proxy or is_loopback(self.listen or "")

    @property
    def protocol(self) -> str:
        """The name of what the server speaks, for the operator to read."""
        return "plain HTTP" if self.is_plain else "HTTPS"

    def check(self) -> None:
        """Refuse an address that cannot be listened on, and an origin that no browser would send."""
        if self.listen is not None:
            if not re.fullmatch(r"\S+:\d+", self.listen):
                raise bad_setting(
                    "http.listen", f"must be host:port, such as 127.0.0.1:7481, not {self.listen!r}"
                )
            check_address(self.listen, "http.listen")
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin) or _DEFAULT_PORT_ORIGIN.fullmatch(origin):
                form = "in lower case, with no path and no default port, such as https://app.example.com"
                raise bad_setting("http.origins", f"must name each origin {form}, and {origin!r} is not so")


def bad_setting(name: str, problem: str) -> InvalidError:
    """Return a BAD_CONFIG error that says "The setting <name> <problem>."."""
    return InvalidError("BAD_CONFIG", f"The setting {name} {problem}.", field=name)


def check_address(address: str, name: str) -> None:
    """Refuse a setting that is plainly not host:port. The check is loose, since gRPC has several forms of address."""
    port = re.search(r":(\d+)$", address)
    if not re.fullmatch(r"(?!https?://)\S+", address) or (port and not 0 < int(port[1]) < 2**16):
        raise bad_setting(name, f"must be host:port with a port from 1 to 65535, not {address!r}")


def check_least_cohort(least_cohort: int, name: str) -> None:
    """Refuse a setting for the least cohort that is more than any round can hold."""
    if least_cohort > limits.MAX_COHORT:
        raise bad_setting(name, f"must be at most {limits.MAX_COHORT:,}, which is all that a round can hold")
