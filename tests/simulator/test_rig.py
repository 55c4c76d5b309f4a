import socket
import sys

import pytest

from horoball_simulator.rig import free_ports


@pytest.mark.skipif(sys.platform != "linux", reason="other systems seldom give a port out twice in a row")
def test_free_ports_go_to_no_other_program_before_the_servers_start():
    ports = set(free_ports(50))
    for _ in range(3_000):
        with socket.create_server(("127.0.0.1", 0)) as other:
            assert other.getsockname()[1] not in ports
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()
