"""Time each feature of the SDK through the web host in headless Chromium, beside the same call on a desktop.

    python benchmarks/web_host.py [small] [large]

Times are CPU times, so they leave out the network, the disk and a sync's padding. The browser's are those of its
renderers, which hold the page and the worker. A call's time includes handing its result to the page.
"""

import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Page, sync_playwright

from horoball.clock import DAY_SECONDS
from horoball.credentials import Role
from horoball.private_sum.policy import Policy
from horoball.v1.marketer_pb2 import CreateCampaignRequest
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2 import CreateEnrolmentCodesRequest
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_cli.dev_app import serving_files
from horoball_sdk import Profile, Purpose
from horoball_sdk.testing import FakeClock, schema_of
from horoball_server.runtime.http_server import bound_socket
from horoball_simulator.rig import InProcessServers, new_deployment
from horoball_web.build import build_host

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@dataclass(frozen=True)
class Size:
    """How much a phone holds."""

    categories: int
    campaigns: int
    interests: int


SIZES = {"small": Size(200, 10, 20), "large": Size(20_000, 1_000, 16_000)}


class Desktop:
    """A profile in this process."""

    def __init__(self, folder: Path, servers: InProcessServers) -> None:
        self._path = folder / "desktop.db"
        self._app = servers.deployment.app()
        self.profile = Profile(self._path, self._app)

    def reopen(self) -> None:
        self.profile.close()
        self.profile = Profile(self._path, self._app)


def main() -> None:
    for name in sys.argv[1:] or SIZES:
        size = SIZES[name]
        print(f"{size.categories:,} categories, {size.campaigns:,} campaigns, {size.interests:,} interests")
        print(f"  {'CPU milliseconds':<36}{'browser':>9}{'desktop':>9}")
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), size)


def measure(folder: Path, size: Size) -> None:
    """Print the time of each step of a phone's life, in a browser and on a desktop."""
    paths = [
        f"Aisle {number // 1_000} > Shelf {number // 50} > Thing {number}"
        for number in range(size.categories)
    ]
    liked = random.Random(0).sample(paths, size.interests)
    imported = folder / "site" / "likes.txt"
    with running_servers(folder, paths) as servers, open_page(folder, servers) as page:
        imported.write_text("\n".join(path.rpartition(" > ")[2] for path in liked))
        launch_campaigns(servers, paths, size.campaigns)
        codes = enrolment_codes(servers)
        desktop = Desktop(folder, servers)
        page.evaluate(
            """async (code) => {
                window.host = await import("./horoball/index.js");
                window.file = new File([await (await fetch("likes.txt")).blob()], "likes.txt");
                window.profile = await host.openProfile();
                await profile.consent(["offers", "training", "measurement"], { noticeVersion: "1" });
                await profile.declareAdult();
                await profile.enrol(code);
            }""",
            codes[0],
        )
        desktop.profile.consent(*Purpose, notice_version="1")
        desktop.profile.declare_adult()
        desktop.profile.enrol(codes[1])
        for step, script, call in steps(desktop, imported, paths[0]):
            started = renderers_seconds()
            page.evaluate(f"async () => {{ {script}; }}")
            in_browser = renderers_seconds() - started
            started = time.thread_time()
            call(desktop.profile)
            on_desktop = time.thread_time() - started
            print(f"  {step:<36}{in_browser * 1_000:>9,.0f}{on_desktop * 1_000:>9,.0f}", flush=True)
        desktop.profile.close()


def steps(
    desktop: Desktop, imported: Path, category: str
) -> list[tuple[str, str, Callable[[Profile], object]]]:
    """Return each step's name, its JavaScript and its Python, in the order in which they run."""
    return [
        ("The first sync", "await profile.sync()", Profile.sync),
        (
            "Import the interests",
            "await profile.importInterests(file)",
            lambda profile: profile.import_interests(imported),
        ),
        ("A sync with nothing new", "await profile.sync()", Profile.sync),
        (
            "Open again",
            "await profile.close(); profile = await host.openProfile()",
            lambda _: desktop.reopen(),
        ),
        ("The schema, first after opening", "await profile.schema()", Profile.schema),
        ("Offers, first after opening", "await profile.offers(3)", lambda profile: profile.offers(3)),
        ("Offers", "[window.offer] = await profile.offers(3)", lambda profile: profile.offers(3)),
        ("Offers shown earlier", "await profile.shownOffers()", Profile.shown_offers),
        ("Interests", "await profile.interests()", Profile.interests),
        ("Search", "await profile.searchCategories('thing 1')", search),
        ("Like", f"await profile.like(['{category}'])", lambda profile: profile.like(category)),
        ("Offers after a like, and accept one", "await profile.accept((await profile.offers(1))[0])", accept),
        ("The wallet", "await profile.wallet()", Profile.wallet),
        (
            "Record a purchase",
            f"await profile.recordPurchase(['{category}'], {{ amountMinor: 1, id: 'a' }})",
            lambda profile: profile.record_purchase(category, amount_minor=1, id="a"),
        ),
        ("The privacy budget", "await profile.privacy()", Profile.privacy),
        ("Earnings", "await profile.statement()", Profile.statement),
        ("Export", "await profile.export()", Profile.export),
        ("Erase", "await profile.erase()", Profile.erase),
    ]


def search(profile: Profile) -> None:
    schema = profile.schema()
    assert schema is not None
    schema.taxonomy.search("thing 1")


def accept(profile: Profile) -> None:
    profile.accept(profile.offers(1)[0])


@contextmanager
def running_servers(folder: Path, paths: list[str]) -> Iterator[InProcessServers]:
    clock = FakeClock(datetime.now(UTC))
    (folder / "deployment").mkdir()
    deployment = new_deployment(folder / "deployment", schema_of(paths), Policy(), clock=clock, http_port=0)
    with InProcessServers(deployment, clock) as servers:
        yield servers


@contextmanager
def open_page(folder: Path, servers: InProcessServers) -> Iterator[Page]:
    """Yield an empty page beside a build of the host."""
    (folder / "app.json").write_text(servers.deployment.app().to_json())
    site = build_host(folder / "app.json", folder / "site")
    (site / "index.html").write_text("<!doctype html><title>Benchmark</title>")
    with ExitStack() as stack:
        port = stack.enter_context(serving_files(site, {}, bound_socket("127.0.0.1:0", "site")))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch_persistent_context(
            folder / "browser", executable_path=shutil.which("chromium"), args=QUIET
        )
        page = stack.enter_context(browser).new_page()
        page.goto(f"http://127.0.0.1:{port}")
        yield page


def launch_campaigns(servers: InProcessServers, paths: list[str], count: int) -> None:
    """Launch a campaign for everyone, and others that each name 1, 2 or 5 categories."""
    choose = random.Random(1)
    now = int(servers.clock.now())
    with Client(servers.deployment.app().coordinator, servers.deployment.key(Role.MARKETER)) as client:
        stub = MarketerServiceStub(client.channel)
        for number in range(count):
            groups = [{"any_of": choose.sample(paths, choose.choice([1, 2, 5]))}] if number else []
            draft: dict[str, Any] = {
                "sponsor": "Benchmark",
                "creative": {"title": f"Offer {number}"},
                "audience": {"all_of": groups},
                "start_time": {"seconds": now - 60},
                "end_time": {"seconds": now + 30 * DAY_SECONDS},
                "price_minor": 40,
                "budget_minor": 1_000_000,
            }
            stub.CreateCampaign(CreateCampaignRequest(campaign=draft))
    servers.settle()


def enrolment_codes(servers: InProcessServers) -> list[str]:
    with Client(servers.deployment.app().coordinator, servers.deployment.key(Role.OPERATOR)) as client:
        request = CreateEnrolmentCodesRequest(payees=["browser", "desktop"])
        return list(OperatorServiceStub(client.channel).CreateEnrolmentCodes(request).codes)


def renderers_seconds() -> float:
    """Return the CPU time so far of the renderers that this process has started."""
    children = psutil.Process().children(recursive=True)
    renderers = [
        child
        for child in children
        if child.status() != "zombie" and "--type=renderer" in " ".join(child.cmdline())
    ]
    return sum(renderer.cpu_times().user + renderer.cpu_times().system for renderer in renderers)


if __name__ == "__main__":
    main()
