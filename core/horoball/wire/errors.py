"""Errors over gRPC, where a google.rpc.Status travels in the trailers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import status_pb2

from horoball.errors import HoroballError
from horoball.wire.refusals import clipped, details_of, error_from_details

_TRAILER = "grpc-status-details-bin"
_MAX_MESSAGE_BYTES = 1_500
"""The longest error message that is sent.

It travels twice in the trailers, once percent-encoded, and gRPC drops trailers past 8 KiB.
"""
_MAX_SUMMARY_BYTES = 500
"""The same for an error that stands for several, whose details have each one's message again."""


def error_to_status(error: HoroballError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes], ...]]:
    """Convert an error to the status code, message and trailers with which a gRPC servicer aborts a call."""
    code = grpc.StatusCode[error.status]
    message = clipped(str(error), _MAX_SUMMARY_BYTES if len(error.violations) > 1 else _MAX_MESSAGE_BYTES)
    status = status_pb2.Status(code=code.value[0], message=message)
    for detail in details_of(error):
        status.details.add().Pack(detail)
    return code, message, ((_TRAILER, status.SerializeToString()),)


def error_from_call(call: Any, server: str) -> HoroballError:
    """Rebuild the error of a failed gRPC call. A failure that gRPC itself raised becomes an UnavailableError."""
    trailers = dict(tuple(call.trailing_metadata() or ()))
    try:
        details = status_pb2.Status.FromString(trailers.get(_TRAILER, b"")).details
    except DecodeError:
        details = ()
    return error_from_details(call.code().name, call.details(), details, server)


@contextmanager
def typed_errors(server: str) -> Iterator[None]:
    """Turn the failure of a call into the HoroballError that the server raised."""
    try:
        yield
    except grpc.RpcError as call:
        raise error_from_call(call, server) from None
