"""The host and the app in Firefox and in WebKit, which is Safari's engine. Playwright drives only its own builds."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Queue

import psutil
import pytest
from starlette.responses import Response
from starlette.routing import Route

from horoball_cli.dev_app import serving_files
from horoball_server.runtime import connect
from horoball_server.runtime.http_server import bound_socket
from horoball_web import build
from tests.programs import program
from tests.web.rounds import open_costly_round
from tests.web.waiting import PATIENCE_SECONDS

pytestmark = [pytest.mark.slow, pytest.mark.browser]
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.preonboarding.enabled": False,
    "browser.newtabpage.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
"""With these, Firefox calls nothing but the test's servers, and shows nothing but the test's page."""


STAND_IN_FOR_HANDLES = """
    // Python's finalisers would run inside a blocking request, and so inside SQLite. A real handle runs none.
    self.FinalizationRegistry = class { register() {} unregister() {} };
    const disk = (method, name, content) => {
        const request = new XMLHttpRequest();
        request.open(method, `/disk/${name}`, false);
        request.responseType = "arraybuffer";
        request.send(content);
        return new Uint8Array(request.response);
    };
    FileSystemFileHandle.prototype.createSyncAccessHandle = async function () {
        let content = disk("POST", this.name);
        const truncate = (size) => (content = new Uint8Array(content.buffer.transfer(size)));
        return {
            truncate,
            getSize: () => content.length,
            flush: () => disk("PUT", this.name, content),
            read(into, { at }) {
                const part = content.subarray(at, at + into.length);
                into.set(part);
                return part.length;
            },
            write(part, { at }) {
                if (at + part.length > content.length) truncate(at + part.length);
                content.set(part, at);
                return part.length;
            },
        };
    };
"""
"""WebKit on Linux lacks Safari's sync access handles. This script keeps the files on the test's server instead."""


def firefox(home):
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_SETTINGS.items()
    )
    (home / "user.js").write_text("\n".join(lines))
    return [program("firefox-esr"), "--headless", "--no-remote", "--profile", home]


def webkit(_):
    program("WebKitWebDriver")  # Its package brings the browser.
    [browser] = Path("/usr/lib").glob("*/webkit2gtk-4.1/MiniBrowser")
    features = "--features=+StorageAPI,+FileSystem,+AccessHandle"  # Safari has these on.
    return [program("xvfb-run"), "--auto-servernum", browser, features]


@contextmanager
def running(command, home):
    """Run a browser that keeps all its files in one folder, and end all of its processes afterwards."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    with subprocess.Popen(command, env=environment) as browser:
        try:
            yield
        finally:
            first = psutil.Process(browser.pid)
            for process in [*first.children(recursive=True), first]:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()


@pytest.mark.parametrize("browser", [firefox, webkit])
def test_a_phone_reports_moves_to_another_page_and_shows_its_offer(
    browser, make_world, tmp_path, monkeypatch
):
    program("npm")
    home = tmp_path / "home"
    home.mkdir()
    command = browser(home)
    calls = []
    admit = connect._Route.on_start

    def note_headers(route, context):
        calls.append(dict(context.request_headers))
        return admit(route, context)

    monkeypatch.setattr(connect._Route, "on_start", note_headers)
    if browser is webkit:
        bundle = build._bundle

        def bundle_with_stand_in(workspace, entry, outfile, **options):
            banner = STAND_IN_FOR_HANDLES if outfile.name == "worker.js" else ""
            bundle(workspace, entry, outfile, banner={"js": f"{{{banner}}}"}, **options)

        monkeypatch.setattr(build, "_bundle", bundle_with_stand_in)
    world = make_world(http_port=0)
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    world.settle()
    app_json = tmp_path / "app.json"
    app_json.write_text(world.app.to_json())
    site = build.build_host(app_json, tmp_path / "site")
    shutil.copy(Path(__file__).with_name("life.js"), site)
    (site / "index.html").write_text('<!doctype html><script type="module" src="life.js"></script>')
    build.build_app(app_json, site / "app")
    outcomes = Queue()
    disk = {}

    def open_round(_):
        open_costly_round(world, 0.1)
        return Response()

    async def use_disk(request):
        if request.method == "PUT":
            disk[request.url.path] = await request.body()
        return Response(disk.get(request.url.path, b""))

    async def hear(request):
        outcomes.put(await request.json())
        return Response()

    routes = [Route("/round", open_round, methods=["POST"]), Route("/outcome", hear, methods=["POST"])]
    routes.append(Route("/disk/{name}", use_disk, methods=["POST", "PUT"]))
    headers = build.headers(world.app) | {"Cache-Control": "max-age=600"}
    del headers["Content-Security-Policy"]  # It forbids the frame. The app's page has its own.
    [code] = world.codes(1, load=True)
    with (
        serving_files(site, headers, bound_socket("127.0.0.1:0", "site"), routes) as port,
        running([*command, f"http://127.0.0.1:{port}/#{code}"], home),
    ):
        outcome = outcomes.get(timeout=4 * PATIENCE_SECONDS)
    assert outcome == {
        "reported": ["census"],
        "imported": ["Food > Tea"],
        "secondTab": "ANOTHER_TAB",
        "interests": 2,
        "hasSpent": True,
        "firstTab": "TAKEN_OVER",
        "caches": 1,
    }
    assert {(call["accept-language"], call.get("referer"), call.get("cookie")) for call in calls} == {
        ("*", None, None)
    }
