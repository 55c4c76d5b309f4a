"""A server's refusal as google.rpc details (AIP-193), which gRPC and Connect carry alike. This needs no grpc."""

import base64
import json
from collections.abc import Iterable

from google.protobuf.any_pb2 import Any
from google.protobuf.message import DecodeError, Message
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo, RetryInfo

from horoball.errors import HoroballError, UnavailableError, joined

DOMAIN = "horoball"
_MAX_FIELD_CHARACTERS = 200
_MAX_DESCRIPTION_BYTES = 400
_MAX_VIOLATIONS_BYTES = 3_600
"""The most bytes that an error's violations take together, since gRPC drops trailers past 8 KiB."""
_KINDS = {kind.status: kind for kind in HoroballError.__subclasses__() if kind.status != HoroballError.status}
_UNREACHABLE = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "CANCELED")
"""The status codes of a call that got no answer. gRPC and Connect spell the last one differently."""


def details_of(error: HoroballError) -> list[Message]:
    """Return the messages that carry an error's reason, fields and time to retry."""
    details: list[Message] = [ErrorInfo(reason=error.reason, domain=DOMAIN)]
    if len(error.violations) > 1:
        details.append(_bad_request(error.violations))
    elif error.field:
        violation = {"field": error.field[:_MAX_FIELD_CHARACTERS], "reason": error.reason}
        details.append(BadRequest(field_violations=[violation]))
    if error.retry_seconds:
        retry = RetryInfo()
        retry.retry_delay.FromMilliseconds(round(error.retry_seconds * 1000))
        details.append(retry)
    return details


def clipped(message: str, most_bytes: int) -> str:
    """Return as much of the start of a message as fits in this many bytes of UTF-8."""
    return message.encode(errors="replace")[:most_bytes].decode(errors="ignore")


def _bad_request(violations: Iterable[HoroballError]) -> BadRequest:
    request = BadRequest()
    for error in violations:
        request.field_violations.add(
            field=error.field[:_MAX_FIELD_CHARACTERS],
            reason=error.reason,
            description=clipped(str(error), _MAX_DESCRIPTION_BYTES),
        )
        if request.ByteSize() > _MAX_VIOLATIONS_BYTES:
            del request.field_violations[-1]
            break
    return request


def error_from_details(code: str, message: str, details: Iterable[Any], server: str) -> HoroballError:
    """Rebuild the error of a failed call from its status code's name, its message and its packed details.

    A failure that no Horoball server explained becomes an UnavailableError.
    """
    info = ErrorInfo()
    request = BadRequest()
    retry = RetryInfo()
    try:
        for detail in details:
            for known in (info, request, retry):
                detail.Unpack(known)
        retry_seconds = retry.retry_delay.ToMilliseconds() / 1000
    except (DecodeError, ValueError):
        return UnavailableError("MALFORMED_MESSAGE", f"The refusal that {server} sent cannot be read.")
    if info.reason and code in _KINDS:
        kind = _KINDS[code]
        violations = request.field_violations
        if len(violations) > 1:
            return joined([kind(each.reason, each.description, field=each.field) for each in violations])
        field = violations[0].field if violations else ""
        return kind(info.reason, message, field=field, retry_seconds=retry_seconds)
    if code in _UNREACHABLE:
        return UnavailableError("UNREACHABLE", f"Cannot reach {server}: {message}")
    return UnavailableError(code, f"A call to {server} failed: {message}")


def error_from_connect(http_status: int, body: bytes) -> HoroballError:
    """Rebuild the error of a call in the Connect protocol whose HTTP status was not 200.

    Args:
        http_status: The response's status.
        body: The response's body, which is JSON unless a proxy wrote it.

    Returns:
        The error for a host's `Network.call` to raise.
    """
    server = "the coordinator"
    try:
        stated = json.loads(body)
        code = stated["code"].upper()
        details = [
            # Connect leaves out base64's padding, and Python ignores any that is spare.
            Any(
                type_url=f"type.googleapis.com/{detail['type']}",
                value=base64.b64decode(detail["value"] + "=="),
            )
            for detail in stated.get("details", ())
        ]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return UnavailableError("UNREACHABLE", f"Cannot reach {server}: HTTP status {http_status}.")
    return error_from_details(code, str(stated.get("message", "")), details, server)
