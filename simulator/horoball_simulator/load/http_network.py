"""The network of a load test's phones when they call over HTTP, in the Connect protocol, as browsers do."""

import ssl

import urllib3

from horoball.errors import UnavailableError
from horoball.wire.endpoint import Endpoint
from horoball.wire.refusals import error_from_connect


class HttpNetwork:
    """A Network over a pool of HTTP/1.1 connections, with one for each call under way, up to `connections`.

    Over HTTPS it trusts the public authorities, which a proxy's certificate needs, and the coordinator's own.
    """

    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        self._url = endpoint.http_url
        tls = ssl.create_default_context()
        if endpoint.ca:
            tls.load_verify_locations(cadata=endpoint.ca)
        self._pool = urllib3.PoolManager(maxsize=connections, ssl_context=tls, retries=False)

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        headers = {"authorization": f"Bearer {credential}", "content-type": "application/proto"}
        try:
            reply = self._pool.request(
                "POST",
                self._url + method,
                body=request,
                headers=headers,
                timeout=timeout_seconds,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(
                "UNREACHABLE", f"Cannot reach the coordinator at {self._url}: {error}"
            ) from None
        if reply.status != 200:
            raise error_from_connect(reply.status, reply.data)
        return reply.data

    def hang_up(self) -> None:
        self._pool.clear()
