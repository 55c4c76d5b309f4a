"""The transport that carries a phone's calls to the coordinator over gRPC."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict

from horoball.errors import UnavailableError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import device_pb2 as pb
from horoball.v1.device_pb2_grpc import DeviceServiceStub
from horoball.wire.channel import Endpoint, bearer
from horoball.wire.errors import typed_errors
from horoball.wire.private_sum import key_from_proto, terms_from_proto
from horoball_sdk.sync.transport import Call, CheckIn, LegacyRound, Statement


class GrpcTransport:
    """A Transport over one gRPC connection with TLS, made at the first call. Phones in one process may share it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._connection: tuple[grpc.Channel, DeviceServiceStub] | None = None
        self._closed = False
        self._users = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the connection for a block, and hang up when the last such block ends.

        An idle channel would keep the phone's radio awake, or keep redialling.
        """
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users and self._connection is not None:
                    self._connection[0].close()
                    self._connection = None

    def enrol(self, call: Call, credential: str) -> None:
        self.invoke("Enrol", pb.EnrolRequest(credential=credential), call)

    def check_in(self, call: Call) -> CheckIn:
        reply = self.invoke("CheckIn", pb.CheckInRequest(protocol_versions=[PROTOCOL_VERSION]), call)
        converted: dict[str, Any] = {
            "rounds": tuple(map(terms_from_proto, reply.rounds)),
            "helper_key": key_from_proto(reply.helper_key),
            "server_time": reply.server_time.seconds,
        }
        return CheckIn(**_fields_of(CheckIn, reply) | converted)

    def download(self, call: Call, digest: bytes) -> bytes:
        return bytes(self.invoke("Download", pb.DownloadRequest(digest=digest), call).content)

    def upload(self, call: Call, report: bytes) -> None:
        request = pb.UploadRequest()
        request.report.ParseFromString(report)
        self.invoke("Upload", request, call)

    def legacy_rounds(self, call: Call) -> list[LegacyRound]:
        reply = self.invoke("ListLegacyRounds", pb.ListLegacyRoundsRequest(), call)
        return [LegacyRound(round_.encoded_terms, round_.counted) for round_ in reply.rounds]

    def statement(self, call: Call) -> Statement:
        return Statement(**_fields_of(Statement, self.invoke("GetStatement", pb.GetStatementRequest(), call)))

    def export(self, call: Call) -> dict[str, Any]:
        return exported(self.invoke("ExportDevice", pb.ExportDeviceRequest(), call))

    def delete(self, call: Call) -> None:
        self.invoke("DeleteDevice", pb.DeleteDeviceRequest(), call)

    def invoke(self, rpc: str, request: Any, call: Call) -> Any:
        """Make one call of DeviceService by name. Every call goes through here, so a subclass can watch them all."""
        with self._lock:
            if self._closed:
                raise UnavailableError("CLOSED", "The connection was closed.")
            if self._connection is None:
                channel = self._endpoint.channel()
                self._connection = channel, DeviceServiceStub(channel)
            method = getattr(self._connection[1], rpc)
        try:
            with typed_errors(f"the coordinator at {self._endpoint.address}"):
                return method(request, metadata=bearer(call.credential), timeout=call.timeout_seconds)
        except ValueError:  # How gRPC says that another thread closed the channel.
            raise UnavailableError("CLOSED", "The connection was closed.") from None

    def close(self) -> None:
        """Close the connection for good, and cancel any call under way."""
        with self._lock:
            self._closed = True
            if self._connection is not None:
                self._connection[0].close()


def exported(reply: pb.ExportDeviceResponse) -> dict[str, Any]:
    """Return what the coordinator holds about a phone as values that JSON can carry, with the empty fields too."""
    return MessageToDict(reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def _fields_of(kind: type, message: Any) -> dict[str, Any]:
    """Return the values that a protobuf message has for the fields of a dataclass, by name."""
    return {field.name: getattr(message, field.name) for field in fields(kind)}
