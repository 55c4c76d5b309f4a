from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from horoball_web import build
from tests.programs import program
from tests.web.browsers import Browser, Site, serving
from tests.web.waiting import PATIENCE_SECONDS


@pytest.fixture(scope="module")
def playwright():
    """It lasts for one module, since its event loop would break other modules' tests."""
    expect.set_options(timeout=PATIENCE_SECONDS * 1_000)
    with sync_playwright() as started:
        yield started


@pytest.fixture
def launch(playwright, tmp_path):
    """`launch(name)` starts a browser. The same name again finds the same storage. Other arguments are Playwright's.

    A script's error or a breach of the content policy fails the test.
    """
    faults = []
    with ExitStack() as stack:

        def start(name="phone", **options):
            browser = Browser(
                playwright, program("chromium"), tmp_path / f"browser-{name}", faults, **options
            )
            stack.callback(browser.close)
            return browser

        yield start
    assert faults == []


@pytest.fixture
def serve_site(tmp_path):
    """`serve_site(config)` serves an empty folder, with the headers that a build for this configuration needs."""
    program("npm")
    with ExitStack() as stack:

        def serve(config, world=None):
            app_json = tmp_path / "site-app.json"
            app_json.write_text(config.to_json())
            headers = build.headers(config)
            origin = stack.enter_context(serving(tmp_path / "site", headers))
            return Site(world, app_json, tmp_path / "site", origin, headers)

        yield serve


@pytest.fixture
def make_site(make_world, serve_site):
    """Makes a site whose world, made with these options, answers HTTP."""

    def make(**options):
        world = make_world(http_port=0, **options)
        return serve_site(world.app, world)

    return make


@pytest.fixture
def site(make_site):
    return make_site()
