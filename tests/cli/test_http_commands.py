"""`horoball http`, `horoball serve --http`, and the web app of `horoball dev`."""

import gzip
import json
import re
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from horoball.credentials import Role, new_credential
from horoball_cli import dev_app
from horoball_cli.commands.dev import _AppLinks
from horoball_cli.dev_app import serving_web_app
from horoball_server.runtime.http_server import bound_socket
from horoball_simulator.rig import free_ports
from tests.http_client import call, fetch

HOROBALL = (sys.executable, "-P", "-c", "from horoball_cli.main import main; main()")
SHOP = "https://shop.example"
TUNNEL = "https://tunnel.example"
LIST = "MarketerService.ListCampaigns"
SMALL_BUILD = """
import pathlib, shutil, sys
out = pathlib.Path(sys.argv[4].removeprefix("--out="))
shutil.copy(sys.argv[3], out)
for name in "index.html", "python.wasm", "python.mjs", "app.webmanifest":
    (out / name).write_text(name * 1000)
"""


def test_one_command_gives_a_deployment_http_and_names_it_in_the_apps_file(world, horoball):
    [port] = free_ports(1)
    folder = world.deployment.folder
    horoball("http", folder, "https://old.example", "--listen", f"127.0.0.1:{port}", "--origin", SHOP)
    assert SHOP in horoball("http", folder, "https://api.example/")  # What is left out stays as it was.
    endpoint = replace(world.app.coordinator, http_url="https://api.example")
    assert world.deployment.app() == replace(world.app, coordinator=endpoint)
    world.restart_coordinator()
    key = world.deployment.key(Role.MARKETER)
    assert call(f"http://127.0.0.1:{port}", LIST, key, headers={"origin": SHOP}).json == {}


def test_a_refused_http_command_changes_no_file(world, horoball, refused):
    files = world.deployment.app_file, world.deployment.coordinator / "config.toml"
    before = [path.read_bytes() for path in files]
    with refused("BAD_HTTP_URL"):
        horoball("http", world.deployment.folder, "http://api.example")
    with refused("BAD_CONFIG", field="http.origins"):
        horoball("http", world.deployment.folder, "https://api.example", "--origin", "*")
    assert [path.read_bytes() for path in files] == before


@pytest.mark.slow
def test_serve_answers_http_where_it_is_told_to_and_stops_cleanly(world):
    world.stop_coordinator()
    world.stop_helper()
    [port] = free_ports(1)
    command = [*HOROBALL, "serve", world.deployment.folder, "--http", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serve:
        try:
            assert any("coordinator is listening" in line for line in serve.stdout)
            assert call(f"http://127.0.0.1:{port}", LIST, world.deployment.key(Role.MARKETER)).json == {}
        finally:
            serve.terminate()
    assert serve.returncode == 0


@pytest.fixture
def start_app(make_world, monkeypatch):
    """Starts dev's web app for a new world, with a script in place of the real build."""

    def start(script=SMALL_BUILD, **options):
        monkeypatch.setattr(dev_app, "_HOROBALL", (sys.executable, "-c", script))
        world = make_world(http_port=0)
        app = world.enter_context(
            serving_web_app(world.app, bound_socket("127.0.0.1:0", "app_port"), **options)
        )
        app._build.wait(60)
        spent = set()
        box = SimpleNamespace(rig=world, new_code=lambda: world.codes(1)[0], is_spent=spent.__contains__)
        return SimpleNamespace(
            world=world, app=app, url=f"http://127.0.0.1:{app.port}", links=_AppLinks(box, app), spent=spent
        )

    return start


def test_the_apps_files_have_their_types_compression_and_policy(start_app):
    dev = start_app()
    media_types = {
        "": "text/html",
        "python.wasm": "application/wasm",
        "python.mjs": "text/javascript",
        "app.webmanifest": "application/manifest+json",
    }
    for name, media_type in media_types.items():
        reply = fetch(f"{dev.url}/{name}", headers={"accept-encoding": "gzip"})
        assert reply.headers.get_content_type() == media_type
        assert gzip.decompress(reply.body) == (name or "index.html").encode() * 1000
        assert dev.world.app.coordinator.http_url in reply.headers["content-security-policy"]
    assert fetch(f"{dev.url}/../build.log").status == 404
    assert call(dev.url, "DeviceService.CheckIn", None).status == 405
    assert fetch(dev.world.app.coordinator.http_url).status == 404


def test_a_link_is_printed_once_and_replaced_when_it_has_been_used(start_app, capsys):
    dev = start_app()

    def printed_codes():
        dev.links.tick()
        return re.findall(rf"http://localhost:{dev.app.port}/#code=(\S+)", capsys.readouterr().out)

    [first] = printed_codes()
    assert printed_codes() == []
    dev.spent.add(first)
    [second] = printed_codes()
    assert second != first


def test_one_tunnel_carries_the_app_and_a_phones_calls_but_no_marketers(start_app, capsys):
    dev = start_app(public_url=TUNNEL)
    assert fetch(f"{dev.url}/app.json").json["coordinator"]["http_url"] == TUNNEL
    dev.links.tick()
    printed = capsys.readouterr().out
    [code] = re.findall(rf"{TUNNEL}/#code=(\S+)", printed)
    assert "█" in printed
    request = json.dumps({"credential": new_credential(Role.DEVICE)})
    assert call(dev.url, "DeviceService.Enrol", code, request, headers={"origin": TUNNEL}).error is None
    assert call(dev.url, "DeviceService.CheckIn", None).error.reason == "NO_CREDENTIAL"
    assert call(dev.url, LIST, dev.world.deployment.key(Role.MARKETER)).status == 405


def test_without_node_dev_says_so_in_one_line(start_app, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    dev = start_app(HOROBALL[-1])
    dev.links.tick()
    dev.links.tick()
    [line] = capsys.readouterr().out.splitlines()
    assert line.startswith("Going on without the web app. The web build needs Node.js")


@pytest.mark.parametrize(
    "options", [["--app-url", TUNNEL], ["--app-url", "http://phone.example", "--app-port", 8080]]
)
def test_a_tunnel_that_could_not_work_is_refused_at_once(horoball, refused, options):
    with refused("BAD_OPTIONS"):
        horoball("dev", *options)


def test_a_build_that_is_still_running_holds_nothing_up_and_stops_with_dev(make_world, monkeypatch):
    monkeypatch.setattr(dev_app, "_HOROBALL", (sys.executable, "-c", "import time; time.sleep(60)"))
    with serving_web_app(make_world(http_port=0).app, bound_socket("127.0.0.1:0", "app_port")) as app:
        assert not app.is_built()
    assert app._build.returncode == -signal.SIGTERM
