"""Fixtures that give all tests the same deployment and console. Each test signs in as a holder of its own."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from horoball_console.config import ConsoleConfig
from horoball_console.server import serving
from horoball_server.coordinator.store import models
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from tests import shop, town
from tests.console.browsing import DESKTOP
from tests.console.visitor import Visitor, console_app, new_key
from tests.harness import World
from tests.web.waiting import PATIENCE_SECONDS

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A world on the town's taxonomy, with nothing learned. A test that stops a server makes its own."""
    with World(tmp_path_factory.mktemp("console"), schema=town.SCHEMA) as world:
        yield world


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    """A world that has just learned the shop's customers, and so has reach, segments and related categories."""
    with World(tmp_path_factory.mktemp("console"), schema=shop.SCHEMA) as world:
        known = shop.trained()
        now = world.clock.now()
        people = {**known.artefacts[SYNTHETIC_PEOPLE], "counted_at": np.array([now])}
        known = replace(known, artefacts={**known.artefacts, SYNTHETIC_PEOPLE: people})
        with world.database.writing() as connection:
            models.add(connection, known, note="the shop", now=now)
        world.settle()
        yield world


@pytest.fixture(scope="session")
def app(shared):
    return console_app(shared)


@pytest.fixture
def visitor(app, shared):
    """A trusted marketer who has nothing yet, signed in without a browser."""
    return Visitor(app, new_key(shared))


@pytest.fixture(scope="module")
def chromium():
    """A browser that lasts for one module, since Playwright's event loop would break other modules' tests."""
    if not (path := shutil.which("chromium")):
        pytest.skip("the console's browser tests need `chromium` on PATH")
    expect.set_options(timeout=PATIENCE_SECONDS * 1_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def browse(chromium):
    """`browse(world, key)` serves a world's console, and returns a page that has signed in if it has a key.

    `coordinator` is an endpoint other than the world's own. Other arguments are Playwright's, such as `timezone_id`.
    A script's error or a breach of the content policy fails the test.
    """
    faults = []
    urls = {}
    with ExitStack() as stack:

        def open_page(world, key=None, *, coordinator=None, **options):
            if world not in urls:
                console = serving(world.deployment, ConsoleConfig(port=0), coordinator=coordinator)
                urls[world] = stack.enter_context(console).url
            options = {"base_url": urls[world], "viewport": DESKTOP, "timezone_id": "UTC"} | options
            page = stack.enter_context(chromium.new_context(**options)).new_page()
            page.set_default_timeout(PATIENCE_SECONDS * 1_000)
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on(
                "console", lambda said: "Content Security Policy" in said.text and faults.append(said.text)
            )
            page.goto("/sign-in")
            if key:
                page.get_by_label("API key").fill(key)
                page.get_by_role("button", name="Sign in").click()
                page.get_by_role("button", name="Sign out").wait_for()
            return page

        yield open_page
    assert faults == []
