"""Serving the console from threads of this process."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from threading import Thread
from typing import Any

from a2wsgi import WSGIMiddleware
from flask import Flask

from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import InvalidError, RefusedError
from horoball.wire.channel import Client, Endpoint
from horoball_console.app import create_app
from horoball_console.config import ConsoleConfig
from horoball_console.sign_ins import SignIns
from horoball_server.runtime import http_server

MOST_THREADS = 256
"""The most requests that are answered at once. A connection takes a thread only once its headers have arrived."""


class RunningConsole:
    """A console that is being served, with the addresses that open it."""

    def __init__(self, app: Flask, url: str, links: dict[Role, str]) -> None:
        self._app = app
        self.url = url
        self.links = links
        """A one-time sign-in link for each key in the deployment's folder, if only this machine can reach it."""

    def directions(self) -> str:
        """Return the lines that tell a person how to open the console."""
        if not self.links:
            return f"The console is at {self.url}. Sign in with an API key."
        lines = [f"  As the {role}: {link}" for role, link in self.links.items()]
        return "\n".join([f"The console is at {self.url}. Each of these links signs you in once:", *lines])

    def use(self, client: Client) -> None:
        """Call the coordinator through another connection from now on. Nobody is signed out."""
        self._app.extensions["coordinator"] = client


@contextmanager
def serving(
    deployment: Deployment, config: ConsoleConfig, *, coordinator: Endpoint | None = None
) -> Iterator[RunningConsole]:
    """Serve the console until the block ends. By default it calls the coordinator that `app.json` names."""
    sign_ins = SignIns()
    roles = [role for role in (Role.MARKETER, Role.OPERATOR) if deployment.key_file(role).is_file()]
    tickets = {role: sign_ins.ticket(deployment.key(role)) for role in roles if not config.hosts}
    with ExitStack() as stack:
        client = stack.enter_context(Client(coordinator or deployment.app().coordinator, key=""))
        try:
            listener = stack.enter_context(http_server.bound_socket(config.address, "port"))
        except RefusedError:
            message = f"Cannot listen on port {config.port} of {config.listen}. Choose another with --port."
            raise InvalidError("CANNOT_LISTEN", message) from None
        port = listener.getsockname()[1]
        app = create_app(client, sign_ins, config, port=port)
        wsgi_app: Any = app
        asgi_app: Any = WSGIMiddleware(wsgi_app, workers=MOST_THREADS)
        server = http_server.serving(asgi_app, listener, config.certificate, config.private_key)
        try:
            stack.enter_context(_in_thread(server))
        except OSError as error:
            files = f"{config.certificate} and {config.private_key}"
            raise InvalidError("BAD_TLS", f"{files} are not a PEM certificate and its key: {error}") from None
        url = config.url(port)
        yield RunningConsole(app, url, {role: f"{url}/link/{ticket}" for role, ticket in tickets.items()})


@contextmanager
def _in_thread(server: AbstractAsyncContextManager[int]) -> Iterator[None]:
    """Run an asynchronous server on an event loop in a thread of its own, until the block ends."""
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
