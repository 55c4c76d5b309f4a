"""A person who uses the app in a browser, and what every one of its screens must pass."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from horoball.v1.catalog_pb2 import Creative
from horoball.wire.catalog import timestamp
from horoball_sdk.testing import Audience
from horoball_web import build
from tests.console.browsing import PHONE, SCREENSHOTS
from tests.harness import World
from tests.programs import program
from tests.web.browsers import Browser, Site, serving
from tests.web.waiting import STOP_THE_PAGES_CLOCK, until

JARGON = re.compile(
    r"\b(epsilon|rounds?|sync\w*|ledger|enrol\w*|taxonomy|campaigns?|coordinator|catalog|schema)\b",
    re.IGNORECASE,
)
CHOICES = ("Show me offers", "Help improve offers", "Help count results", "18 or older")
LONGER_THAN_A_VIEW_SECONDS = 2
SMALL_TARGETS = """[...document.querySelectorAll("button, a, select, summary")]
    .filter(target => target.checkVisibility() && target.getBoundingClientRect().height < 43.5)
    .map(target => target.outerHTML)"""


class User(ExitStack):
    """A world, its app on a static host that sends no headers, and a browser. A script's error fails the test.

    The page's clock stands still. So no view counts, no message fades and no sync falls due until the test says so.
    """

    def __init__(self, playwright, folder, *, brand=None, **world_options):
        super().__init__()
        program("npm")
        self.world = self.enter_context(World(folder, http_port=0, **world_options))
        self.hosting = self.enter_context(ExitStack())
        origin = self.hosting.enter_context(serving(folder / "site", {}))
        (folder / "app.json").write_text(self.world.app.to_json())
        self.site = Site(self.world, folder / "app.json", folder / "site" / "shop", f"{origin}/shop", {})
        build.build_app(self.site.app_json, self.site.folder, brand=brand)
        self.faults = []
        self.requests = []
        self.campaigns = []
        options = {"locale": "en-GB", "reduced_motion": "reduce"}
        if os.environ.get(SCREENSHOTS):
            options["device_scale_factor"] = 2
        self.browser = Browser(playwright, program("chromium"), folder / "browser", self.faults, **options)
        self.callback(self.browser.close)
        self.browser.context.add_init_script(STOP_THE_PAGES_CLOCK)
        self.browser.context.on("request", lambda request: self.requests.append(request.url))
        self.page = self.browser.context.new_page()

    def __exit__(self, *details):
        super().__exit__(*details)
        assert self.faults == []

    def launch(self, sponsor, title, *likes, body="", link="https://example.com/cup", code="CUP", **fields):
        """Start a campaign for the people who like any of some categories, or for everyone."""
        name = self.world.launch(
            Audience(all_of=(likes,) if likes else ()),
            sponsor=sponsor,
            creative=Creative(title=title, body=body, link=link, coupon_code=code),
            start_time=timestamp(self.world.clock.now() - 60),
            **fields,
        )
        self.world.settle()
        self.campaigns.append(name)
        return name

    def pass_time(self, seconds):
        self.page.evaluate("(seconds) => passTime(seconds * 1000)", seconds)

    def calls(self, method):
        """Count the requests so far for one of the coordinator's methods."""
        return sum(url.endswith(f"/{method}") for url in self.requests)

    def sync(self):
        """Let time pass until the app next checks in. The world must ask for a sync every few seconds."""
        self.pass_time(0)  # Playwright reports earlier requests only during a call.
        before = self.calls("CheckIn")

        def has_checked_in():
            self.pass_time(15)
            return self.calls("CheckIn") > before

        until(has_checked_in)

    def open(self, fragment=""):
        self.page.goto(self.site.url + fragment)

    def join(self, *likes):
        """Go from an invitation's link to the list of offers."""
        self.open(f"#code={self.world.codes(1)[0]}")
        self.tap("Get started")
        self.agree()
        for name in likes:
            self.tap(name)
        self.tap("Show my offers" if likes else "Skip for now")

    def agree(self):
        for choice in CHOICES:
            self.switch(choice).click()
        self.tap("Agree and continue")

    def switch(self, name):
        return self.page.get_by_role("switch", name=name)

    def tap(self, name, within=None):
        """Tap the button with this name. The marks that isolate another's text are left out of the name."""
        pattern = "[\u2068\u2069]?".join(re.escape(letter) for letter in name)
        (within or self.page).get_by_role("button", name=re.compile(f"^{pattern}")).click()

    def go(self, tab):
        link = self.page.get_by_role("navigation").get_by_role("link", name=tab)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")

    def card(self, title):
        return self.page.get_by_role("article").filter(has_text=title)

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def exported(self):
        self.go("Privacy")
        with self.page.expect_download() as download:
            self.tap("Download my data")
        return json.loads(download.value.path().read_text())

    def wait_until_cached(self):
        self.page.evaluate("navigator.serviceWorker.ready")

    def check(self, name, text):
        """Wait for a screen with this text. In light and dark it must fit, be plain, and satisfy axe-core."""
        self.sees(text)
        assert JARGON.findall(self.page.locator("body").inner_text()) == [], name
        assert self.page.evaluate(SMALL_TARGETS) == [], name
        assert self.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get(SCREENSHOTS):
                self.page.screenshot(path=Path(folder) / f"app-{name}-{scheme}.png")
            found = Axe().run(self.page, options={"resultTypes": ["violations"], "preload": False})
            serious = [
                fault for fault in found.response["violations"] if fault["impact"] in ("serious", "critical")
            ]
            assert [(fault["id"], fault["nodes"][0]["html"]) for fault in serious] == [], (name, scheme)
