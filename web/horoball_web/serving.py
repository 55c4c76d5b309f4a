"""A small server for a build's files, for development and tests."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from horoball.errors import UnavailableError

_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
    ".webmanifest": "application/manifest+json",
}
"""The types that a browser insists on, and that some systems' tables lack or have wrong."""


@contextmanager
def serving(
    folder: Path, headers: Mapping[str, str], *, host: str = "127.0.0.1", port: int = 0
) -> Iterator[str]:
    """Serve a folder from a thread, and yield its origin. The folder and the headers may be filled afterwards."""

    class Handler(SimpleHTTPRequestHandler):
        extensions_map = SimpleHTTPRequestHandler.extensions_map | _TYPES

        def handle(self) -> None:
            with suppress(ConnectionError):  # The browser closed the page.
                super().handle()

        def end_headers(self) -> None:
            for name, value in headers.items():
                self.send_header(name, value)
            super().end_headers()

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = _Server((host, port), partial(Handler, directory=str(folder)))
    except OSError as error:
        raise UnavailableError(
            "CANNOT_LISTEN", f"Cannot listen on {host}:{port}: {error.strerror}."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}"
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64  # A service worker asks for every file at once.
