"""Chromium with storage on disk, and a site that serves it a build."""

from contextlib import contextmanager, suppress

import psutil
from playwright.sync_api import Error

from horoball_cli.dev_app import serving_files
from horoball_server.runtime.http_server import bound_socket
from horoball_web import build
from tests.console.browsing import PHONE
from tests.web.waiting import PATIENCE_SECONDS, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
OWN_PAGE = '<!doctype html><title>A page</title><link rel="icon" href="icon.svg">'


class Browser:
    """A Chromium whose storage is in a folder. Scripts' errors and breaches of the content policy go to `faults`."""

    def __init__(self, playwright, program, folder, faults, **options):
        self.folder = folder
        options = {"viewport": PHONE, "timezone_id": "UTC", "args": QUIET} | options
        self.context = playwright.chromium.launch_persistent_context(
            folder, executable_path=program, timeout=PATIENCE_SECONDS * 1_000, **options
        )
        self.context.set_default_timeout(PATIENCE_SECONDS * 1_000)
        self.context.on("weberror", lambda event: faults.append(str(event.error)))
        self.context.on(
            "console", lambda said: "Content Security Policy" in said.text and faults.append(said.text)
        )
        flag = f"--user-data-dir={folder}"
        self._process = next(
            child for child in psutil.Process().children(recursive=True) if flag in _command(child)
        )

    def open(self, url):
        page = self.context.new_page()
        page.goto(url)
        return page

    def close(self):
        with suppress(Error):
            self.context.close()

    def kill(self):
        """End all of this browser's processes with SIGKILL. They are stopped first, so none sees another die."""
        with suppress(psutil.NoSuchProcess):
            processes = [self._process, *self._process.children(recursive=True)]
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        end(process)
            until(lambda: all(map(_has_ended, processes)))


class Site:
    """A folder that is served at `url`, and the world whose coordinator its pages call."""

    def __init__(self, world, app_json, folder, origin, headers):
        self.world = world
        self.app_json = app_json
        self.folder = folder
        self.origin = origin
        self.url = f"{origin}/"
        self.headers = headers

    def build_app(self, brand=None):
        build.build_app(self.app_json, self.folder, brand=brand)

    def build_host(self):
        """Build the host alone, beside an empty page."""
        build.build_host(self.app_json, self.folder)
        (self.folder / "index.html").write_text(OWN_PAGE)


@contextmanager
def serving(folder, headers):
    """Serve a new folder as `horoball dev` does, and yield its origin."""
    folder.mkdir()
    with serving_files(folder, headers, bound_socket("127.0.0.1:0", "site")) as port:
        yield f"http://127.0.0.1:{port}"


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _command(process):
    try:
        return " ".join(process.cmdline()).split()
    except psutil.Error:
        return []
