"""What every page must pass in a real browser, and the steps that many tests take in one."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.console.forms import new_sponsor

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1440, "height": 900}
DOTS = ".map > svg > *"
"""The disc's thousands of parts, which axe-core skips for speed: the disc is one labelled image."""
SCREENSHOTS = "HOROBALL_SCREENSHOTS"
"""The environment variable that names a folder in which to keep a picture of each page that is checked."""


def check_page(page, name):
    """Assert that at both widths a page does not scroll sideways, and that axe-core finds nothing serious."""
    page.wait_for_load_state()
    page.evaluate("scrollTo(0, 0)")
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        if folder := os.environ.get(SCREENSHOTS):
            page.screenshot(
                path=Path(folder) / f"{name}-{size['width']}.png", full_page=True, caret="initial"
            )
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


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def fill(page, **values):
    """Type into the first field with each label."""
    for label, value in values.items():
        field(page, label).first.fill(value)


def fill_in(page, **values):
    """Fill in all that a new campaign needs, and wait until its draft has it."""
    fill(page, **{"From": new_sponsor(), "Headline": "A free cup", "Price": "0.40", "Budget": "200"} | values)
    expect_saved(page)


def expect_saved(page):
    expect(page.locator("#saving")).to_have_text("Draft saved")


def reshape(page, name):
    """Press a button that adds or removes a part of the campaign form, and wait for the form's new shape."""
    with page.expect_navigation():
        button(page, name).first.click()


def review_and(page, verb="Launch campaign"):
    button(page, "Review").click()
    button(page, verb).click()
    button(page, "Copy").wait_for()
