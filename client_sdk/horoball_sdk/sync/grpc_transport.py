"""The default network of a desktop or a server, which carries a phone's calls over gRPC."""

import threading
from typing import TYPE_CHECKING

from horoball.wire.endpoint import Endpoint
from horoball_sdk.sync.network import NetworkTransport, closed

if TYPE_CHECKING:
    import grpc


class GrpcNetwork:
    """A Network over one gRPC connection with TLS, which is made at the first call."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        # These import grpc, which a phone with a network of its own does not have.
        from horoball.wire.channel import bearer  # noqa: PLC0415
        from horoball.wire.errors import typed_errors  # noqa: PLC0415

        with self._lock:
            self._channel = self._channel or self._endpoint.channel()
            send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(method)
        try:
            with typed_errors(f"the coordinator at {self._endpoint.address}"):
                return send(request, metadata=bearer(credential), timeout=timeout_seconds)
        except ValueError:  # How gRPC says that another thread closed the channel.
            raise closed() from None

    def hang_up(self) -> None:
        with self._lock:
            if self._channel is not None:
                self._channel.close()
                self._channel = None


class GrpcTransport(NetworkTransport):
    """A Transport over gRPC. Phones in one process may share it."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(GrpcNetwork(endpoint))
