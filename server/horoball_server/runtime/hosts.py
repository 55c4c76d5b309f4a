"""The rules for a server's hosts: the names and IP addresses that its certificate covers, and that clients dial."""

import ipaddress
import re
from collections.abc import Iterable

from horoball.errors import InvalidError, RefusedError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
"""The hosts at which a server is reached from its own machine. Every certificate that it issues covers them."""
_NAME_CHARACTERS = re.compile(r"[A-Za-z0-9.-]+")
_LABEL = r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)"
_DNS_NAME = re.compile(rf"(?=.{{1,254}}$)(?![\d.]+$){_LABEL}(\.{_LABEL})*\.?")


def parse_host(host: str) -> str | ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Return a host as an IP address, or else as a name. Raise BAD_HOST if a certificate could hold it as neither."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        if _NAME_CHARACTERS.fullmatch(host):
            return host
        raise _bad_host(host) from None


def addresses(hosts: Iterable[str], port: int) -> tuple[str, str]:
    """Return the address that a new server listens on, and the address at which its clients find it.

    The server stays on loopback unless one of its hosts is outside the machine. Raise BAD_HOST for a host that no
    client could dial.
    """
    outside = [host for host in hosts if host not in LOOPBACK]
    if not outside:
        return f"127.0.0.1:{port}", f"127.0.0.1:{port}"
    for host in outside:
        if not _can_be_dialled(host):
            raise _bad_host(host)
    first = f"[{outside[0]}]" if ":" in outside[0] else outside[0]
    return f"[::]:{port}", f"{first}:{port}"


def port_in_use(listen: str, field: str) -> RefusedError:
    """Return the error for an address that a server cannot listen on, which the setting `field` gave."""
    message = (
        f"Cannot listen on {listen}: the port is in use or reserved, or the address is not this machine's."
    )
    return RefusedError("PORT_IN_USE", message, field=field)


def _can_be_dialled(host: str) -> bool:
    parsed = parse_host(host)
    if isinstance(parsed, str):
        return bool(_DNS_NAME.fullmatch(parsed))
    return not (parsed.is_unspecified or parsed.is_multicast or "%" in host)


def _bad_host(host: str) -> InvalidError:
    message = (
        f"{host!r} is not a name or an IP address that clients could reach the server at. "
        "Give one such as horoball.example.com, with no scheme or port."
    )
    return InvalidError("BAD_HOST", message, field="hosts")
