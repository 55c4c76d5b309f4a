"""Serving the console from threads of this process."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Thread

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import InvalidError
from horoball.wire.channel import Client, Endpoint
from horoball_console.access.sign_ins import SignIns
from horoball_console.app import create_app
from horoball_console.settings import Settings

THREADS = 16
MAX_HEADER_BYTES = 2**16


@dataclass(frozen=True)
class Console:
    url: str
    links: dict[Role, str]
    """A one-time link for each key in the deployment's folder. There are none unless it is on loopback alone."""

    def directions(self) -> str:
        """Say how to open it."""
        if not self.links:
            return f"The console is at {self.url}. Sign in with an API key."
        lines = [f"  As the {role}: {link}" for role, link in self.links.items()]
        return "\n".join([f"The console is at {self.url}. Each of these links signs you in once:", *lines])


@contextmanager
def serving(
    deployment: Deployment, settings: Settings, *, coordinator: Endpoint | None = None
) -> Iterator[Console]:
    """Serve the console until the block ends. By default its coordinator is the one in `app.json`."""
    sign_ins = SignIns()
    roles = [role for role in (Role.MARKETER, Role.OPERATOR) if deployment.key_file(role).is_file()]
    tickets = {role: sign_ins.ticket(deployment.key(role)) for role in roles if settings.is_local}
    with ExitStack() as stack:
        client = stack.enter_context(Client(coordinator or deployment.app().coordinator, key=""))
        server = _listening(settings)
        stack.callback(server.stop)
        url = settings.url(server.bind_addr[1])
        server.wsgi_app = create_app(client, sign_ins, settings, port=server.bind_addr[1])
        Thread(target=server.serve, daemon=True).start()
        yield Console(url, {role: f"{url}/link/{ticket}" for role, ticket in tickets.items()})


class _LateHandshake(BuiltinSSLAdapter):
    """Cheroot shakes hands in its one accepting thread, where a silent peer would hold up everyone."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


def _listening(settings: Settings) -> Server:
    server = Server((settings.listen, settings.port), None, THREADS, "horoball", request_queue_size=128)
    server.max_request_header_size = MAX_HEADER_BYTES
    if settings.certificate:
        try:
            server.ssl_adapter = _LateHandshake(str(settings.certificate), str(settings.private_key))
        except (ssl.SSLError, OSError) as error:
            files = f"{settings.certificate} and {settings.private_key}"
            raise InvalidError("BAD_TLS", f"{files} are not a PEM certificate and its key: {error}") from None
    try:
        server.prepare()
    except OSError:
        message = f"Cannot listen on port {settings.port} of {settings.listen}. Choose another with --port."
        raise InvalidError("CANNOT_LISTEN", message) from None
    return server
