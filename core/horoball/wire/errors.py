"""Errors on the wire, as google.rpc.Status with ErrorInfo, BadRequest and RetryInfo (AIP-193)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.rpc import error_details_pb2 as details
from google.rpc import status_pb2

from horoball.errors import HoroballError, UnavailableError

DOMAIN = "horoball"
_TRAILER = "grpc-status-details-bin"
_MAX_MESSAGE_BYTES = 1_500
"""The longest error message that is sent.

It travels twice in the trailers, once percent-encoded, and gRPC drops trailers past 8 KiB.
"""
_MAX_FIELD_CHARACTERS = 200
_KINDS = {kind.status: kind for kind in HoroballError.__subclasses__()}
_UNREACHABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


def error_to_status(error: HoroballError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes], ...]]:
    """Convert an error to the status code, message and trailers with which a gRPC servicer aborts a call."""
    code = grpc.StatusCode[error.status]
    message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(details.ErrorInfo(reason=error.reason, domain=DOMAIN))
    if error.field:
        violations = [{"field": error.field[:_MAX_FIELD_CHARACTERS], "reason": error.reason}]
        status.details.add().Pack(details.BadRequest(field_violations=violations))
    if error.retry_seconds:
        delay = details.RetryInfo()
        delay.retry_delay.FromMilliseconds(round(error.retry_seconds * 1000))
        status.details.add().Pack(delay)
    return code, message, ((_TRAILER, status.SerializeToString()),)


def error_from_call(call: Any, server: str) -> HoroballError:
    """Rebuild the error of a failed gRPC call. A failure that gRPC itself raised becomes an UnavailableError."""
    info = details.ErrorInfo()
    request = details.BadRequest()
    retry = details.RetryInfo()
    trailers = dict(tuple(call.trailing_metadata() or ()))
    for detail in status_pb2.Status.FromString(trailers.get(_TRAILER, b"")).details:
        for message in (info, request, retry):
            detail.Unpack(message)
    if info.reason and call.code().name in _KINDS:
        field = request.field_violations[0].field if request.field_violations else ""
        retry_seconds = retry.retry_delay.ToMilliseconds() / 1000
        return _KINDS[call.code().name](info.reason, call.details(), field=field, retry_seconds=retry_seconds)
    if call.code() in _UNREACHABLE:
        return UnavailableError("UNREACHABLE", f"Cannot reach {server}: {call.details()}")
    return UnavailableError(call.code().name, f"A call to {server} failed: {call.details()}")


@contextmanager
def typed_errors(server: str) -> Iterator[None]:
    """Turn the failure of a call into the HoroballError that the server raised."""
    try:
        yield
    except grpc.RpcError as call:
        raise error_from_call(call, server) from None
