"""The one call that a host's network makes, and the transport that puts DeviceService's messages through it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Protocol

from google.protobuf.json_format import MessageToDict

from horoball.errors import UnavailableError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.sdk_levels import SDK_LEVEL
from horoball.v1 import device_pb2 as pb
from horoball.wire.downloads import content_of
from horoball.wire.private_sum import key_from_proto, terms_from_proto
from horoball.wire.public import parse
from horoball_sdk.sync.transport import Call, CheckIn, LegacyRound, Statement

_SERVICE = pb.DESCRIPTOR.services_by_name["DeviceService"]


class Network(Protocol):
    """A host's way to the coordinator. It carries bytes, and needs to know nothing of what they mean."""

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        """Make one unary call, and wait for its reply. Do not retry it, and follow no redirect.

        Args:
            method: The method's path, such as "/horoball.v1.DeviceService/CheckIn".
            credential: What to send after "Bearer " in the `authorization` header.
            request: The serialised request.
            timeout_seconds: How long the call may take.

        Returns:
            The serialised response.

        Raises:
            HoroballError: The coordinator's refusal, as `error_from_connect` rebuilds it, or an UnavailableError
                with the reason UNREACHABLE if no answer came in time.
        """

    def hang_up(self) -> None:
        """Close any connection that is open, and cancel any call under way. A later call connects again."""


class NetworkTransport:
    """A Transport that serialises each request, sends it through a Network, and parses the reply."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._lock = threading.Lock()
        self._closed = False
        self._users = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the connection for a block, and hang up when the last such block ends.

        An idle connection would keep the phone's radio awake, or keep redialling.
        """
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._network.hang_up()

    def enrol(self, call: Call, credential: str) -> None:
        self.invoke("Enrol", pb.EnrolRequest(credential=credential), call)

    def check_in(self, call: Call) -> CheckIn:
        request = pb.CheckInRequest(protocol_versions=[PROTOCOL_VERSION], sdk_level=SDK_LEVEL)
        reply = self.invoke("CheckIn", request, call)
        converted: dict[str, Any] = {
            "rounds": tuple(map(terms_from_proto, reply.rounds)),
            "helper_key": key_from_proto(reply.helper_key),
            "server_time": reply.server_time.seconds,
        }
        return CheckIn(**_fields_of(CheckIn, reply) | converted)

    def download(self, call: Call, digest: bytes) -> bytes:
        request = pb.DownloadRequest(digest=digest, accepts_deflated=True)
        return content_of(self.invoke("Download", request, call))

    def download_pictures(self, call: Call, digests: Sequence[bytes]) -> list[bytes]:
        return list(
            self.invoke("DownloadPictures", pb.DownloadPicturesRequest(digests=digests), call).contents
        )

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
        if self._closed:
            raise closed()
        path = f"/{_SERVICE.full_name}/{rpc}"
        reply = self._network.call(path, call.credential, request.SerializeToString(), call.timeout_seconds)
        return parse(getattr(pb, _SERVICE.methods_by_name[rpc].output_type.name), reply)

    def close(self) -> None:
        """Close the connection for good, and cancel any call under way."""
        self._closed = True
        self._network.hang_up()


def closed() -> UnavailableError:
    """Return the error for a call on a connection that was closed."""
    return UnavailableError("CLOSED", "The connection was closed.")


def exported(reply: pb.ExportDeviceResponse) -> dict[str, Any]:
    """Return what the coordinator holds about a phone as values that JSON can carry, with the empty fields too."""
    return MessageToDict(reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def _fields_of(kind: type, message: Any) -> dict[str, Any]:
    """Return the values that a protobuf message has for the fields of a dataclass, by name."""
    return {field.name: getattr(message, field.name) for field in fields(kind)}
