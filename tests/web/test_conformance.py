"""Inside Chromium the SDK passes `horoball dev --check` and its vectors, and its padding holds."""

import json
import queue
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pytest

from horoball.app_config import AppConfig
from horoball.private_sum import sealing
from horoball_sdk.testing import schema_of
from horoball_simulator.conformance import campaigns
from horoball_simulator.conformance.inputs import arbitrary_model
from horoball_simulator.conformance.server import check_port
from horoball_web import toolchain
from tests.core.test_vectors import KEYS, SHARES
from tests.web.rounds import open_costly_round
from tests.web.tabs import Tab, add_to_archive, run_first_in_python, stored_rows
from tests.web.waiting import PATIENCE_SECONDS, put_clock_forward

pytestmark = [pytest.mark.slow, pytest.mark.browser]
ROOT = Path(__file__).parents[2]
SET_SECRET = """
from horoball_sdk import Profile

def set_secret(profile, secret):
    with profile._store.transaction():
        profile._store.state.lot_secret = bytes.fromhex(secret)

Profile.set_secret = set_secret
"""
RECORD_PADS = """
import time
from contextlib import contextmanager
from horoball_sdk import Profile
from horoball_sdk.sync.timing_slots import TimingSlots

pads = []
padded = TimingSlots.padded

@contextmanager
def recorded(slots, seconds):
    with padded(slots, seconds):
        started = time.time()
        yield
        pads.append((time.time() - started) / seconds)

TimingSlots.padded = recorded
Profile.parts_of_pads_used = lambda profile: pads
"""


def follow(step, tab, code):
    """Take one step of the check's join file, through the API that a page has."""

    def offers(limit, accept, dismiss):
        for offer in tab.call("offers", limit):
            tab.call("markShown", offer)
            if offer["title"] in accept:
                tab.call("accept", offer)
            if offer["title"] in dismiss:
                tab.call("dismiss", offer)

    def sync():
        assert tab.call("sync")["error"] is None

    actions = {
        "set_secret": lambda secret: tab.call("setSecret", secret),
        "consent": lambda purpose: tab.call("consent", [purpose], {"noticeVersion": "check"}),
        "declare_adult": lambda: tab.call("declareAdult"),
        "enrol": lambda: tab.call("enrol", code),
        "sync": sync,
        "like": lambda categories: tab.call("like", categories),
        "dislike": lambda categories: tab.call("dislike", categories),
        "set_attribute": lambda name, value: tab.call("setAttribute", name, value),
        "block_sponsor": lambda sponsor: tab.call("blockSponsor", sponsor),
        "offers": offers,
        "purchase": lambda categories, amount_minor, **rest: tab.call(
            "recordPurchase", categories, {"amountMinor": amount_minor, **rest}
        ),
        "refund": lambda **stated: tab.call("removePurchase", stated["id"]),
        "event": lambda name, **rest: tab.call("recordEvent", name, rest),
        "wait": lambda seconds: put_clock_forward(tab.page, seconds),
        "erase": lambda: tab.call("erase"),
    }
    actions[step["do"]](**{name: value for name, value in step.items() if name != "do"})


def test_the_check_passes_with_the_file_in_the_browsers_storage(serve_site, launch, tmp_path, monkeypatch):
    monkeypatch.setattr(campaigns, "WINDOW_SECONDS", PATIENCE_SECONDS)  # Some steps must all fit in it.
    announced = queue.Queue()
    with ThreadPoolExecutor(1) as thread:
        grades = thread.submit(check_port, announced.put, port=0, seconds=4 * PATIENCE_SECONDS)
        join_file = tmp_path / "join.json"
        join_file.write_text(announced.get(timeout=PATIENCE_SECONDS))
        config = AppConfig.load(join_file)
        site = serve_site(config)
        site.build_host()
        run_first_in_python(site, SET_SECRET)
        browser = launch()
        tab = Tab(browser, site).open()
        for step in json.loads(join_file.read_text())["check"]:
            follow(step, tab, config.enrolment_code)
    assert len(grades.result()) > 5
    assert {grade.subject: grade.problems for grade in grades.result() if grade.problems} == {}
    [charges] = stored_rows(browser, "SELECT task FROM ledger")
    assert {"training", "results"} <= {task for (task,) in charges}


def pack_vector_tests(path):
    """Write an archive of pytest, the vectors, their tests and the files that those read."""
    with ZipFile(path, "w") as archive:
        for pattern in (
            "docs/vectors.json",
            "tests/core/second_*",
            "tests/core/test_*vectors.py",
            "core/**/*.txt",
        ):
            for file in ROOT.glob(pattern):
                archive.write(file, file.relative_to(ROOT))
        for package in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py"):
            origin = Path(find_spec(package).origin)
            top = origin.parent if origin.stem == "__init__" else origin
            for file in top.rglob("*.py") if top.is_dir() else [top]:
                archive.write(file, file.relative_to(top.parent))


def test_the_vectors_pass(site, launch):
    site.build_host()
    run_first_in_python(site, Path(__file__).with_name("vectors_in_browser.py").read_text())
    [numpy] = toolchain.wheels(toolchain.SOURCE / "runtime/numpy.txt")
    with ZipFile(numpy) as wheel:
        testing = {name: wheel.read(name) for name in wheel.namelist() if name.startswith("numpy/testing/")}
    add_to_archive(site.folder / "horoball/numpy.zip", testing)
    pack_vector_tests(site.folder / "checkout.zip")

    tab = Tab(launch(), site).open()
    found = tab.run(
        "profile.runVectors(new File([await (await fetch('checkout.zip')).blob()], 'checkout.zip'))"
    )
    assert int(re.search(r"(\d+) passed", found["printed"])[1]) > 100
    assert found["refusals"] == [True] * 4
    for ciphertext, case in zip(found["sealed"], SHARES, strict=True):
        share = sealing.SealedShare(bytes.fromhex(case["key_id"]), bytes.fromhex(ciphertext))
        opened = sealing.unseal(share, KEYS, bytes.fromhex(case["info"]), size=len(case["plaintext"]) // 2)
        assert opened.hex() == case["plaintext"]


def test_the_work_on_a_person_fits_its_pad_on_a_cold_start(make_site, launch):
    paths = [f"Shelf {number // 50} > Thing {number}" for number in range(2_000)]
    schema = schema_of(paths)
    site = make_site(schema=schema)
    site.build_host()
    run_first_in_python(site, RECORD_PADS)
    tab = Tab(launch(), site).open().sign_up(site.world.codes(1, load=True)[0], *paths[::4])
    tab.call("sync")

    def part_of_pad_used():
        round_ = open_costly_round(site.world, 0.1, "training", arbitrary_model(schema).to_arrays())
        tab.call("close")
        assert tab.open().call("sync")["reported"] == ["training"]
        site.world.finish(f"rounds/{round_.id}")
        [part] = tab.call("partsOfPadsUsed")
        return part

    assert any(part_of_pad_used() < 1 for _ in range(5))  # A busy machine can stall any one try.
