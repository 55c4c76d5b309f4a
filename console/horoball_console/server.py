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
from horoball_console.app import create_app
from horoball_console.config import ConsoleConfig
from horoball_console.sign_ins import SignIns

THREADS = 16
MAX_HEADER_BYTES = 2**16


@dataclass(frozen=True)
class RunningConsole:
    """A console that is being served, with the addresses that open it."""

    url: str
    links: dict[Role, str]
    """A one-time sign-in link for each key in the deployment's folder, if only this machine can reach the console.
    """

    def directions(self) -> str:
        """Return the lines that tell a person how to open the console."""
        if not self.links:
            return f"The console is at {self.url}. Sign in with an API key."
        lines = [f"  As the {role}: {link}" for role, link in self.links.items()]
        return "\n".join([f"The console is at {self.url}. Each of these links signs you in once:", *lines])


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
        server = _listening(config)
        stack.callback(server.stop)
        url = config.url(server.bind_addr[1])
        server.wsgi_app = create_app(client, sign_ins, config, port=server.bind_addr[1])
        Thread(target=server.serve, daemon=True).start()
        yield RunningConsole(url, {role: f"{url}/link/{ticket}" for role, ticket in tickets.items()})


class _LateHandshake(BuiltinSSLAdapter):
    """A TLS adapter that leaves the handshake to a worker thread.

    Cheroot would do it in its one accepting thread, where a silent peer would hold up everyone.
    """

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


def _listening(config: ConsoleConfig) -> Server:
    server = Server((config.listen, config.port), None, THREADS, "horoball", request_queue_size=128)
    server.max_request_header_size = MAX_HEADER_BYTES
    if config.certificate:
        try:
            server.ssl_adapter = _LateHandshake(str(config.certificate), str(config.private_key))
        except (ssl.SSLError, OSError) as error:
            files = f"{config.certificate} and {config.private_key}"
            raise InvalidError("BAD_TLS", f"{files} are not a PEM certificate and its key: {error}") from None
    try:
        server.prepare()
    except OSError:
        message = f"Cannot listen on port {config.port} of {config.listen}. Choose another with --port."
        raise InvalidError("CANNOT_LISTEN", message) from None
    return server
