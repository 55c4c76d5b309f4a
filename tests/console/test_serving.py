"""The console's own server, and the command that runs it."""

import re
import ssl
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest

from horoball.credentials import Role
from horoball_console.config import ConsoleConfig
from horoball_console.server import serving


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
    ],
)
def test_settings_that_would_send_keys_in_the_clear_are_refused(refused, stated, reason):
    with refused(reason):
        ConsoleConfig(**stated)


def test_ipv6_loopback_needs_no_tls():
    assert ConsoleConfig(listen="::1").url(80) == "http://[::1]:80"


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


@pytest.mark.slow
def test_the_command_starts_a_coordinator_that_is_down(world):
    world.stop_coordinator()
    program = "from horoball_cli.main import main; main()"
    command = [sys.executable, "-c", program, "console", "-d", world.deployment.folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if "As the marketer" in line)
            assert "Create your first campaign" in read(re.search(r"http\S+", line)[0])
        finally:
            process.terminate()
    assert process.returncode == 0
