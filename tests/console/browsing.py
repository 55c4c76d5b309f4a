"""What every page must pass in a real browser."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1440, "height": 900}
DOTS = ".map > svg > *"
"""The disc's thousands of parts, which axe-core skips for speed: the disc is one labelled image."""
SCREENSHOTS = "HOROBALL_SCREENSHOTS"
"""The environment variable that names a folder in which to keep a picture of each page that is checked."""


def check_page(page, name):
    """Assert that at both widths a page does not scroll sideways, and that axe-core finds nothing serious."""
    page.wait_for_load_state()
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        if folder := os.environ.get(SCREENSHOTS):
            page.screenshot(path=Path(folder) / f"{name}-{size['width']}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        found = Axe().run(page, {"exclude": [DOTS]}).response["violations"]
        serious = [violation for violation in found if violation["impact"] in ("serious", "critical")]
        assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == [], name


def tab_to(page, locator, most=150):
    """Press Tab until this element has the focus."""
    locator.wait_for(state="attached")
    page.wait_for_load_state()
    for _ in range(most):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {locator}")
