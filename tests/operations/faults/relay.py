"""A TCP relay on loopback whose connections can be cut, or fail as they do behind a broken network or proxy."""

import socket
import struct
import threading
import time
from array import array
from contextlib import suppress
from dataclasses import dataclass

SO_ATTACH_FILTER = 26
"""Linux's socket option that attaches a packet filter to one socket. Python has no name for it."""
_DROP_ALL = array("B", struct.pack("HBBI", 0x06, 0, 0, 0))
"""A packet filter of one instruction, `ret #0`, which drops every packet."""


def _drop_packets(end):
    """Have the kernel drop each packet that arrives at this socket, before TCP can acknowledge it."""
    address, _ = _DROP_ALL.buffer_info()
    end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, address))


@dataclass
class _RelayedConnection:
    client: socket.socket
    server: socket.socket
    bytes_per_second: float | None
    forwards: bool = True

    def pump(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(2**16):
                if self.bytes_per_second:
                    time.sleep(len(chunk) / self.bytes_per_second)
                if self.forwards:
                    sink.sendall(chunk)
        if self.forwards:  # Otherwise neither end learns that the other has hung up.
            self.cut()

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Relay:
    """A relay that passes connections at `address` on to a loopback port, until its `with` block ends.

    Each fault strikes the connections that are open at the time. New connections work.
    """

    def __init__(self, target_port, bytes_per_second=None):
        self._bytes_per_second = bytes_per_second
        self._target = ("127.0.0.1", int(target_port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._connections = []
        self._pumps = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def silence(self):
        """Drop every packet from both ends of the open connections, as a dead network or a NAT would."""
        for connection in list(self._connections):
            connection.forwards = False
            _drop_packets(connection.client)
            _drop_packets(connection.server)

    def stall(self):
        """Acknowledge what both ends of the open connections send and deliver none of it, as a stuck proxy would."""
        for connection in list(self._connections):
            connection.forwards = False

    def cut(self):
        """Hang up on both ends of the open connections."""
        for connection in list(self._connections):
            connection.cut()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._acceptor.join()
        self.cut()
        for pump in self._pumps:
            pump.join()
        for connection in self._connections:
            connection.client.close()
            connection.server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._connect(client)

    def _connect(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.close()
            return
        connection = _RelayedConnection(client, server, self._bytes_per_second)
        self._connections.append(connection)
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pump = threading.Thread(target=connection.pump, args=(source, sink), daemon=True)
            self._pumps.append(pump)
            pump.start()
