"""Time the console in headless Chromium: the reach after an edit, and the opening of 1,000 campaigns.

python benchmarks/console.py DEPLOYMENT

It works on a copy of the deployment, which must be trained and stopped, as after `make demo`.
"""

import argparse
import shutil
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from copies import scratch_copy
from playwright.sync_api import Page, sync_playwright

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role
from horoball.v1.marketer_pb2 import CreateCampaignRequest, ListCampaignsRequest
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.match_pb2 import ListCategoriesRequest
from horoball.wire.channel import Client
from horoball_console.config import ConsoleConfig
from horoball_console.server import serving
from horoball_server.runtime.launcher import started

EDITS = 30
OPENINGS = 10
THINKING_MILLISECONDS = 700
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
TIMED_EDIT = """control => new Promise(done => {
    const start = performance.now();
    new MutationObserver((_, observer) => {
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
    }).observe(document.getElementById("reach"), {childList: true});
    if (control.type === "range") {
        control.stepUp(3);
        control.dispatchEvent(new Event("input"));
    } else control.click();
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", type=Path)
    with ExitStack() as stack:
        files = stack.enter_context(scratch_copy(parser.parse_args().deployment))
        server = stack.enter_context(
            started("coordinator", files.coordinator, "--idle", "--listen", "127.0.0.1:0")
        )
        endpoint = replace(files.app().coordinator, address=f"127.0.0.1:{server.port}")
        console = stack.enter_context(serving(files, ConsoleConfig(port=0), coordinator=endpoint))
        stub = MarketerServiceStub(stack.enter_context(Client(endpoint, files.key(Role.MARKETER))).channel)
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(
            base_url=console.url, viewport={"width": 1440, "height": 900}, timezone_id="UTC"
        )
        page.goto(console.links[Role.MARKETER])
        time_edits(page)
        print_times(
            f"Opening a list of {fill_list(stub):,} campaigns", [time_list(page) for _ in range(OPENINGS)]
        )


def time_edits(page: Page) -> None:
    """Time edits of an audience, from the click or the slider's step to the frame that shows the new reach."""
    page.goto("/audiences/new")
    page.locator(".map > svg").wait_for()
    adds = page.locator("#found [data-add]").all()[: EDITS // 2]
    slider = page.locator("#slider")
    for name, controls in ("Adding a category", adds), ("Sliding the size", [slider] * (EDITS // 2)):
        found = []
        for control in controls:
            slider.evaluate("slider => slider.valueAsNumber > 90 && (slider.value = 20)")
            found.append(control.evaluate(TIMED_EDIT))
            page.wait_for_timeout(THINKING_MILLISECONDS)
        print_times(name, found)


def fill_list(stub: MarketerServiceStub) -> int:
    """Launch campaigns until the marketer has as many as it may, and return that number."""
    categories = [listed.category.id for listed in stub.ListCategories(ListCategoriesRequest()).categories]
    most = limits.MAX_CAMPAIGNS_PER_MARKETER
    for number in range(len(stub.ListCampaigns(ListCampaignsRequest(page_size=most)).campaigns), most):
        draft = {
            "sponsor": "Benchmark",
            "creative": {"title": f"Offer {number}"},
            "audience": {"all_of": [{"any_of": [categories[number % len(categories)]]}]},
            "end_time": {"seconds": int(time.time()) + 30 * DAY_SECONDS},
            "price_minor": 40,
            "budget_minor": 20_000,
        }
        stub.CreateCampaign(CreateCampaignRequest(campaign=draft))
    return most


def time_list(page: Page) -> float:
    """Open the list of campaigns, and return the milliseconds that the page took to load."""
    page.goto("/campaigns")
    page.locator(".campaign").first.wait_for()
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")


def print_times(name: str, milliseconds: list[float]) -> None:
    print(
        f"{name}: median {np.median(milliseconds):.0f} ms, most {max(milliseconds):.0f} ms, of {len(milliseconds)}"
    )


if __name__ == "__main__":
    main()
