"""Services over HTTP, in the Connect protocol: `POST /horoball.v1.SERVICE/METHOD`, with protobuf or JSON.

The `connectrpc` library speaks the protocol, and every call passes the same gate as a gRPC call. Nothing is
compressed in either direction, so a request can never grow beyond the size that the gate allowed.
"""

import asyncio
import logging
import math
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from connectrpc.code import Code
from connectrpc.errors import ConnectError, ErrorDetail
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf import json_format, message_factory
from google.protobuf.message import Message
from protobuf import wkt
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from horoball.clock import DAY_SECONDS
from horoball.errors import HoroballError, InvalidError
from horoball.wire.errors import error_to_status
from horoball.wire.refusals import details_of
from horoball_server.runtime.gate import INTERNAL_MESSAGE, PROTOBUF, Call, Codec, Gate, Rpc, Service
from horoball_server.runtime.http_server import bound_socket, serving
from horoball_server.runtime.settings import TLS_FILE, HttpSettings

log = logging.getLogger(__name__)
PREFLIGHT_SECONDS = DAY_SECONDS
"""How long a browser may remember that its page is allowed to call. Browsers keep it no longer than a day."""
_REQUEST_HEADERS = (
    "authorization",
    "content-type",
    "connect-protocol-version",
    "connect-timeout-ms",
    "x-user-agent",
)
"""The headers that a page on another origin may send."""
_current_call = ContextVar[Call]("call")
"""The call that the current task is serving."""


@asynccontextmanager
async def answering(
    folder: Path, settings: HttpSettings, gate: Gate, services: Sequence[Service]
) -> AsyncIterator[int]:
    """Answer the services' calls over HTTP at the settings' address until the block ends, and yield the port.

    The server presents the TLS certificate in `folder`, unless it is on loopback or behind a proxy.
    """
    settings.check()
    assert settings.listen is not None
    app = connect_app(gate, services, settings.origins)
    listener = bound_socket(settings.listen, "http.listen")
    async with serving(app, listener, None if settings.is_plain else folder / TLS_FILE) as port:
        log.info("Answering %s on %s.", settings.protocol, settings.listen)
        yield port


def connect_app(gate: Gate, services: Sequence[Service], origins: Sequence[str]) -> ASGIApp:
    """Return the application that answers the services through a gate. Only pages from `origins` may call it."""
    routes = {route.path: route for service in services for route in map(_Route, gate.rpcs(service))}
    allowed = re.compile(
        "|".join(re.escape(origin).replace(r":\*", r"(:\d+)?") for origin in origins) or "(?!)"
    )

    def refusal(scope: Scope) -> Response | None:
        """Return the answer to a request that is no call that can be read, or is from a page that may not call."""
        headers = Headers(scope=scope)
        if "origin" in headers and not allowed.fullmatch(headers["origin"]):
            return PlainTextResponse("The operator has not listed this origin.\n", HTTPStatus.FORBIDDEN)
        if scope["path"] not in routes:
            return PlainTextResponse("Calls are POST /horoball.v1.SERVICE/METHOD.\n", HTTPStatus.NOT_FOUND)
        if scope["method"] != "POST":
            return PlainTextResponse("Calls are POST.\n", HTTPStatus.METHOD_NOT_ALLOWED, {"allow": "POST"})
        if _media_type(headers.get("content-type", "")) not in _FORMATS:
            message = f"POST with the header 'content-type: {' or '.join(_FORMATS)}'.\n"
            accepted = {"accept-post": ", ".join(_FORMATS)}
            return PlainTextResponse(message, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, accepted)
        if headers.get("content-encoding", "") not in ("", "identity"):  # The library would read it first.
            error = {"code": Code.UNIMPLEMENTED.value, "message": "Send the request uncompressed."}
            return JSONResponse(error, HTTPStatus.NOT_IMPLEMENTED, {"accept-encoding": "identity"})
        return None

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        # The library fails on a header that is not UTF-8, and no header that a call needs is outside ASCII.
        scope["headers"] = [(name, value) for name, value in scope["headers"] if value.isascii()]
        app: Any = refusal(scope) or routes[scope["path"]]
        await app(scope, receive, send)

    return CORSMiddleware(
        dispatch,
        allow_origin_regex=allowed.pattern,
        allow_methods=["POST"],
        allow_headers=_REQUEST_HEADERS,
        expose_headers=["retry-after"],
        max_age=PREFLIGHT_SECONDS,
    )


@dataclass(frozen=True)
class _Format:
    """How messages are written in one media type.

    As the library's codec it passes bytes through, so that the gate counts them and gives its own reasons.
    """

    subtype: str
    codec: Codec

    def name(self) -> str:
        return self.subtype

    def decode(self, data: bytes | bytearray, message_class: Any) -> Any:
        return bytes(data)

    def encode(self, message: bytes) -> bytes:
        return message


def _read_json(kind: type[Message], content: bytes) -> Message:
    """Parse untrusted JSON as a message of this kind. A field that the message lacks is refused as a likely typo."""
    try:
        text = content.decode("utf-8-sig").strip() or "{}"
        if not text.startswith("{"):
            raise json_format.ParseError("It must be an object.")
        return json_format.Parse(text, kind())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise InvalidError(
            "MALFORMED_MESSAGE", f"This JSON is not a {kind.__name__} message. {error}"
        ) from None


def _write_json(message: Message) -> bytes:
    return json_format.MessageToJson(message, ensure_ascii=False).encode() + b"\n"


_FORMATS = {
    "application/json": _Format("json", Codec(_read_json, _write_json, is_slow=True)),
    "application/proto": _Format("proto", PROTOBUF),
}


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


class _Route(ConnectASGIApplication[Rpc]):
    """The application for one RPC. It is also its own interceptor, so the gate has its say before the body is read."""

    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        method = MethodInfo(
            name=rpc.method.name,
            service_name=rpc.method.containing_service.full_name,
            input=rpc.request_type,
            output=message_factory.GetMessageClass(rpc.method.output_type),
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.UNARY,
        )
        endpoint: Any = Endpoint.unary(method=method, function=self._answer)
        super().__init__(
            service=rpc,
            endpoints=lambda _: {self.path: endpoint},
            interceptors=[self],
            read_max_bytes=rpc.max_bytes,
            compressions=(),
            codecs=_FORMATS.values(),
        )

    @property
    def path(self) -> str:
        return f"/{self._rpc.method.containing_service.full_name}/{self._rpc.method.name}"

    async def on_start(self, context: RequestContext[Any, Any]) -> Call:
        """Admit a call on its headers alone, and return it."""
        call = Call(self._rpc)
        _current_call.set(call)
        headers = context.request_headers
        context.response_headers["cache-control"] = "no-store"
        try:
            await call.admit(headers.get("authorization"))
            if int(headers.get("content-length", "0")) > self._rpc.max_bytes:
                raise self._rpc.too_large()
        except asyncio.CancelledError as cancellation:
            call.finish(cancellation)
            raise
        except Exception as error:
            await self.on_end(call, context, error)  # The library ends only what has started.
        return call

    async def _answer(self, content: Any, context: RequestContext[Any, Any]) -> Any:
        wire_format = _FORMATS[_media_type(context.request_headers["content-type"])]
        return await _current_call.get().answer(content, wire_format.codec)

    async def on_end(self, call: Call, context: RequestContext[Any, Any], error: Exception | None, /) -> None:
        """Finish a call, and raise its error in the form that the library sends."""
        if isinstance(error, ConnectError):  # The library itself gave up on the call.
            if error.code is not Code.RESOURCE_EXHAUSTED:
                call.finish(asyncio.CancelledError())
                return
            error = self._rpc.too_large()
        call.finish(error)
        if isinstance(error, HoroballError):
            if error.retry_seconds:
                context.response_headers["retry-after"] = str(math.ceil(error.retry_seconds))
            raise _connect_error(error)
        if error is not None:
            raise ConnectError(Code.INTERNAL, INTERNAL_MESSAGE)


def _connect_error(error: HoroballError) -> ConnectError:
    """Convert an error to the library's, with the code, message and google.rpc details that it has over gRPC."""
    _, message, _ = error_to_status(error)
    return ConnectError(Code[error.status], message, map(_ReadableDetail, details_of(error)))


class _ReadableDetail(ErrorDetail):
    """An error's detail that the library spells out under "debug", beside its base64, for a person who uses curl."""

    def __init__(self, detail: Message) -> None:
        type_url = f"type.googleapis.com/{detail.DESCRIPTOR.full_name}"
        super().__init__(wkt.Any(type_url=type_url, value=detail.SerializeToString()))
        self._fields = wkt.Struct.from_json(json_format.MessageToJson(detail))

    def value(self, *_: Any) -> Any:
        return self._fields
