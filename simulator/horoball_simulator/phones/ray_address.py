"""Checking the address of a Ray cluster without Ray, which is slow to import and keeps trying for many minutes."""

import socket

from horoball.errors import UnavailableError

CONNECT_SECONDS = 10


def check_ray_address(address: str) -> None:
    """Raise NO_RAY_CLUSTER if an address has none of Ray's forms, or is a host:port at which nobody listens."""
    if address in ("auto", "local") or "://" in address:
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise no_ray_cluster(address, "it must be HOST:PORT, ray://HOST:PORT or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise no_ray_cluster(address, error) from None


def no_ray_cluster(address: str, cause: object) -> UnavailableError:
    """Return the error for a Ray cluster that cannot be joined."""
    return UnavailableError("NO_RAY_CLUSTER", f"Cannot join a Ray cluster at {address}: {cause}", field="ray")
