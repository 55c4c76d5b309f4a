"""The web app of `horoball dev`: its build in the background, and the listener that serves its files."""

import asyncio
import http.client
import mimetypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from socket import socket
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from horoball import limits
from horoball.app_config import AppConfig
from horoball.errors import InvalidError, UnavailableError
from horoball.wire.endpoint import Endpoint
from horoball_server.runtime.http_server import EXCHANGE_SECONDS, serving
from horoball_simulator.rig import in_background
from horoball_web.build import headers

_HOROBALL = (sys.executable, "-P", "-c", "from horoball_cli.main import main; main()")
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
    ".webmanifest": "application/manifest+json",
}
"""The types that a browser insists on, and that some systems' tables lack or have wrong."""
_FORWARDED_HEADERS = ("authorization", "content-type", "connect-timeout-ms", "retry-after")
_GZIP_LEVEL = 1
"""The quickest level, since each file is compressed again for every request."""


@dataclass(frozen=True)
class DevApp:
    """The web app that `horoball dev` serves, whose build may still be running."""

    url: str
    """Where a browser opens the app, with no slash at its end."""
    port: int
    """The loopback port that the app is served on."""
    is_tunnelled: bool
    """Whether the URL is that of a developer's tunnel, which a phone can open as it stands."""
    _build: subprocess.Popen[bytes]
    _build_log: Path

    def is_built(self) -> bool:
        """Return whether the build has finished. If it failed, raise APP_NOT_BUILT with the reason in one line."""
        if self._build.poll():
            lines = self._build_log.read_text(errors="replace").splitlines()
            errors = (line.removeprefix("Error: ") for line in lines if line.startswith("Error: "))
            reason = next(errors, "Its build failed.").rstrip(":.")
            raise UnavailableError("APP_NOT_BUILT", f"{reason}. `horoball app build` shows more.")
        return self._build.returncode == 0

    def link(self, code: str) -> str:
        """Return the link that opens the app and enrols it. A browser never sends a fragment to a server."""
        return f"{self.url}/#code={code}"


def checked_public_url(url: str) -> str:
    """Return the URL of a developer's tunnel without a final slash, or refuse one that a phone's browser cannot use."""
    url = url.rstrip("/")
    with suppress(InvalidError):
        Endpoint("", http_url=url)
        if url:
            return url
    message = f"--app-url must be like https://host, since a browser keeps the app's data only over HTTPS. Got {url!r}."
    raise InvalidError("BAD_OPTIONS", message, field="app_url")


@contextmanager
def serving_web_app(
    config: AppConfig, listener: socket, *, public_url: str | None = None, brand: Path | None = None
) -> Iterator[DevApp]:
    """Start to build a sandbox's app, and serve it on a listening socket until the block ends.

    A `public_url` is that of a tunnel to the socket. The app then calls the coordinator through the same tunnel.
    """
    routes: list[BaseRoute] = []
    if public_url:
        routes.append(_forwarding_route(config.coordinator.http_url))
        config = replace(config, coordinator=replace(config.coordinator, http_url=public_url))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="horoball-app-")))
        files = folder / "files"
        files.mkdir()
        app_json = folder / "app.json"
        app_json.write_text(config.to_json())
        log = folder / "build.log"
        build = stack.enter_context(_building(app_json, files, brand, log))
        port = stack.enter_context(serving_files(files, headers(config), listener, routes))
        yield DevApp(public_url or f"http://localhost:{port}", port, bool(public_url), build, log)


@contextmanager
def _building(app_json: Path, out: Path, brand: Path | None, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run `horoball app build` as a child. If the block ends first, stop it and the tools that it has started."""
    command = [*_HOROBALL, "app", "build", str(app_json), f"--out={out}"]
    if brand:
        command.append(f"--brand={brand}")
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as build,
    ):
        try:
            yield build
        finally:
            if build.poll() is None:
                os.killpg(build.pid, signal.SIGTERM)


def serving_files(
    files: Path, policy_headers: Mapping[str, str], listener: socket, routes: Sequence[BaseRoute] = ()
) -> AbstractContextManager[int]:
    """Serve the routes and a folder's files, compressed and with these headers, during a block. Yields the port."""
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    static = GZipMiddleware(StaticFiles(directory=files, html=True), compresslevel=_GZIP_LEVEL)
    router = Starlette(routes=[*routes, Mount("/", static)])

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(policy_headers)
            await send(message)

        await router(scope, receive, send_with_headers)

    return in_background(serving(site, listener))


def _forwarding_route(coordinator_url: str) -> Route:
    """Return the route that passes a phone's calls on to the coordinator. No other service is reached through it."""
    coordinator = urlsplit(coordinator_url).netloc

    def call(path: str, body: bytes, sent: Mapping[str, str]) -> Response:
        with closing(http.client.HTTPConnection(coordinator, timeout=EXCHANGE_SECONDS)) as connection:
            try:
                connection.request("POST", path, body, _forwarded(sent))
                response = connection.getresponse()
                return Response(response.read(), response.status, _forwarded(dict(response.getheaders())))
            except (OSError, http.client.HTTPException):
                return Response(status_code=HTTPStatus.BAD_GATEWAY)

    async def forward(request: Request) -> Response:
        path = request.scope["raw_path"].decode()
        return await asyncio.to_thread(call, path, await request.body(), request.headers)

    most_bytes, _ = limits.CALL_LIMITS["DeviceService.Upload"]
    return Route("/horoball.v1.DeviceService/{method}", forward, methods=["POST"], max_body_size=most_bytes)


def _forwarded(given: Mapping[str, str]) -> dict[str, str]:
    return {name: given[name] for name in _FORWARDED_HEADERS if name in given}
