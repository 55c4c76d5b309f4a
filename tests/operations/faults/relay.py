"""A TCP relay on loopback whose connections can go silent, as behind a proxy or a NAT that has lost them."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class _Link:
    client: socket.socket
    server: socket.socket
    silent: bool = False

    def pump(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(2**16):
                if not self.silent:
                    sink.sendall(chunk)
        if not self.silent:  # Over a silent link, neither end learns that the other has hung up.
            self.cut()

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Relay:
    """`with Relay(port) as relay:` passes connections at `relay.address` on to that loopback port."""

    def __init__(self, target_port):
        self._target = ("127.0.0.1", int(target_port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._links, self._pumps = [], []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def silence(self):
        """From now on the present connections take bytes and deliver none. New ones work."""
        for link in list(self._links):
            link.silent = True

    def cut(self):
        """Hang up on both ends of the present connections. New ones work."""
        for link in list(self._links):
            link.cut()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._acceptor.join()
        self.cut()
        for pump in self._pumps:
            pump.join()
        for link in self._links:
            link.client.close()
            link.server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.close()
            return
        self._links.append(link := _Link(client, server))
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._pumps.append(pump := threading.Thread(target=link.pump, args=(source, sink), daemon=True))
            pump.start()
