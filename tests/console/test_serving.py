"""The console's own server, and the command that runs it."""

import re
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest

from horoball.credentials import Role
from horoball_console.config import ConsoleConfig
from horoball_console.server import serving
from horoball_server.keys import certificates
from tests.console.visitor import console_app


def read(url, *handlers):
    """Open an address as a new browser would."""
    with build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()), *handlers).open(
        url, timeout=60
    ) as page:
        return page.read().decode()


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        ({"listen": "0.0.0.0"}, "TLS_REQUIRED"),
        ({"listen": "::"}, "TLS_REQUIRED"),
        ({"listen": "2001:db8::1"}, "TLS_REQUIRED"),
        ({"hosts": ("ads.test",)}, "TLS_REQUIRED"),
        ({"behind_proxy": True}, "BAD_OPTION"),
        ({"certificate": "tls.pem"}, "BAD_OPTION"),
        ({"listen": "ads.test"}, "BAD_OPTION"),
        ({"hosts": ("https://ads.test",), "behind_proxy": True}, "BAD_OPTION"),
    ],
)
def test_settings_that_would_send_keys_in_the_clear_are_refused(refused, stated, reason):
    with refused(reason):
        ConsoleConfig(**stated)


def test_it_serves_on_ipv6_loopback_without_tls(shared):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with serving(shared.deployment, ConsoleConfig(listen="::1", port=0)) as console:
        assert console.url.startswith("http://[::1]:")
        assert "Sign out" in read(console.links[Role.OPERATOR])


@pytest.mark.parametrize(
    ("stated", "sent"),
    [
        ("Ads.Test", "ads.test"),
        ("ads.test", "ADS.test:8443"),
        ("ads.test:8443", "ads.test:8443"),
        ("bücher.test", "xn--bcher-kva.test"),
        ("2001:DB8:0::1", "[2001:db8::1]:8443"),
    ],
)
def test_a_host_is_answered_however_it_was_written(shared, stated, sent):
    client = console_app(shared, hosts=(stated,), behind_proxy=True).test_client()
    statuses = [
        client.get("/sign-in", headers={"Host": host}).status_code for host in (sent, f"x{sent}", "[::2]")
    ]
    assert statuses == [200, 400, 400]


def test_a_link_signs_in_once_and_a_port_in_use_is_named(shared, refused):
    with serving(shared.deployment, ConsoleConfig(port=0)) as console:
        assert "Sign out" in read(console.links[Role.MARKETER])
        with pytest.raises(HTTPError, match="401"):
            read(console.links[Role.MARKETER])
        with (
            refused("CANNOT_LISTEN"),
            serving(shared.deployment, ConsoleConfig(port=int(console.url.split(":")[2]))),
        ):
            pass


def test_with_tls_and_a_name_it_serves_https_and_prints_no_link(shared):
    pem = shared.deployment.coordinator / "tls.pem"
    settings = ConsoleConfig(port=0, hosts=("localhost",), certificate=pem, private_key=pem)
    trusting = HTTPSHandler(context=ssl.create_default_context(cadata=shared.app.coordinator.ca))
    with serving(shared.deployment, settings) as console:
        assert (console.url.startswith("https://localhost:"), console.links) == (True, {})
        assert "API key" in read(console.url, trusting)


def test_idle_connections_hold_up_nobody(shared, monkeypatch):
    monkeypatch.setattr("horoball_console.server.MOST_THREADS", 1)
    monkeypatch.setattr("horoball_server.runtime.http_server.IDLE_SECONDS", 600)
    pem = shared.deployment.coordinator / "tls.pem"
    trusting = ssl.create_default_context(cadata=shared.app.coordinator.ca)
    config = ConsoleConfig(port=0, hosts=("localhost",), certificate=pem, private_key=pem)
    with serving(shared.deployment, config) as console, ExitStack() as stack:
        address = "127.0.0.1", int(console.url.rpartition(":")[2])
        for _ in range(16):
            stack.enter_context(socket.create_connection(address))
            greeted = trusting.wrap_socket(socket.create_connection(address), server_hostname="localhost")
            stack.enter_context(greeted).sendall(b"GET / HT")
        assert "API key" in read(console.url, HTTPSHandler(context=trusting))


def test_a_renewed_certificate_is_served_once_its_key_is_there_too(shared, tmp_path, refused):
    certificates.create_authority(tmp_path, "Test authority")
    chain = tmp_path / "chain.pem"
    key = tmp_path / "key.pem"
    config = ConsoleConfig(port=0, hosts=("localhost",), certificate=chain, private_key=key)

    def issue():
        certificates.issue_certificate(tmp_path, [])
        private, start, rest = (tmp_path / "tls.pem").read_text().partition("-----BEGIN CERTIFICATE")
        chain.write_text(start + rest)
        return private

    first_key = issue()
    with refused("BAD_TLS"), serving(shared.deployment, config):
        pass
    key.write_text(first_key)
    with serving(shared.deployment, config) as console:
        address = "127.0.0.1", int(console.url.rpartition(":")[2])
        first = chain.read_text()
        second_key = issue()
        assert ssl.get_server_certificate(address) == first
        key.write_text(second_key)
        assert ssl.get_server_certificate(address) == chain.read_text() != first


@pytest.mark.slow
def test_the_command_starts_a_coordinator_that_is_down_and_leaves_it_for_a_served_one(world):
    world.stop_coordinator()
    world.stop_helper()
    program = "from horoball_cli.main import main; main()"
    command = [sys.executable, "-c", program, "console", "-d", world.deployment.folder, "--port", "0"]
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if "As the operator" in line)
            with browser.open(re.search(r"http\S+", line)[0]) as page:
                overview = page.read().decode()
            assert all(said in overview for said in ("is not being served", "Not running", "Not answering"))
            world.start_helper()
            world.start_coordinator()
            world.settle()
            next(line for line in process.stdout if "now being served" in line)
            with browser.open(page.url) as page:
                assert "Not running" not in page.read().decode()
        finally:
            process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")
