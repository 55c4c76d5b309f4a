"""The web host in Chromium, against real servers."""

import asyncio
import threading

import pytest
from openpyxl import Workbook

from horoball.errors import HoroballError
from horoball_server.coordinator.services.device import DeviceService
from tests.web.rounds import open_costly_round, watch_uploads
from tests.web.tabs import Tab, run_first_in_worker, stored_files, stored_rows
from tests.web.waiting import PATIENCE_SECONDS, until

pytestmark = [pytest.mark.slow, pytest.mark.browser]
WITHOUT_STACK_SWITCHING = "delete WebAssembly.Suspending; delete WebAssembly.promising;"
BROWSERS = pytest.mark.parametrize("script", ["", WITHOUT_STACK_SWITCHING], ids=["current", "older"])
RECORD_IO = """
    self.log = [];
    const names = new Map();
    const { createSyncAccessHandle } = FileSystemFileHandle.prototype;
    FileSystemFileHandle.prototype.createSyncAccessHandle = async function () {
        const handle = await createSyncAccessHandle.call(this);
        names.set(handle, this.name.endsWith("journal") ? "journal" : "database");
        return handle;
    };
    for (const method of ["write", "truncate", "flush"]) {
        const real = FileSystemSyncAccessHandle.prototype[method];
        FileSystemSyncAccessHandle.prototype[method] = function (...given) {
            log.push([method, names.get(this)]);
            return real.apply(this, given);
        };
    }
    const realFetch = fetch;
    self.fetch = (url, options) => {
        if (options?.method === "POST") log.push(["post", url.split("/").at(-1)]);
        return realFetch(url, options);
    };
"""
KEEP_HANDLES = """
    self.handles = [];
    const { createSyncAccessHandle } = FileSystemFileHandle.prototype;
    FileSystemFileHandle.prototype.createSyncAccessHandle = async function () {
        handles.push(await createSyncAccessHandle.call(this));
        return handles.at(-1);
    };
"""
IGNORE_CALLS_WHEN_DEAF = """
    self.addEventListener("message", (event) => self.isDeaf && event.stopImmediatePropagation());
"""
FAIL_TO_READ_FILES = """() => {
    FileReaderSync.prototype.readAsArrayBuffer = () => { throw new DOMException("", "NotReadableError"); };
}"""
SAFARIS_PRIVATE_WINDOW = """
    navigator.storage.getDirectory = async () => { throw new DOMException("", "UnknownError"); };
"""
ARE_FILES_FREE = """{
    const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("horoball");
    const file = await folder.getFileHandle("profile.db");
    return file.createWritable().then((stream) => stream.abort()).then(() => true, () => false);
}"""


@pytest.fixture
def host_site(site):
    site.build_host()
    return site


@BROWSERS
def test_a_phones_life_with_nothing_of_the_person_in_its_requests(host_site, launch, refused, script):
    world = host_site.world
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    world.settle()
    run_first_in_worker(host_site, script)
    browser = launch(locale=None, args=["--accept-lang=cy"])
    browser.context.add_cookies([{"name": "visitor", "value": "1", "url": host_site.url}])
    requests = []
    browser.context.on("request", lambda request: requests.append(request))
    tab = Tab(browser, host_site).open()
    with refused("NO_CONSENT", kind="RefusedError"):
        tab.call("like", ["Tea"])
    tab.sign_up(world.codes(1)[0], "Espresso")
    assert tab.call("syncIfOverdue")["outcome"] == "synced"
    [offer] = tab.call("offers", 5)
    assert tab.call("accept", offer)["couponCode"] == "CUP"
    imported = tab.run("profile.importInterests(new File(['category\\nTea\\n'], 'mine.csv'))")
    assert [match["categoryId"] for match in imported["matched"]] == ["Food > Tea"]
    workbook = Workbook()
    workbook.active.append(["category"])
    workbook.active.append(["Chess"])
    workbook.save(host_site.folder / "mine.xlsx")
    imported = tab.run(
        "profile.importInterests(new File([await (await fetch('mine.xlsx')).blob()], 'mine.xlsx'))"
    )
    assert [match["categoryId"] for match in imported["matched"]] == ["Sport > Chess"]
    tab.run("profile.batch((edits) => edits.like(['Jazz'], { expiresAt: new Date(4e12) }))")
    with refused("BAD_TIME"):
        tab.run("profile.like(['Jazz'], { expiresAt: new Date('soon') })")
    assert tab.call("statement")["reports"] == 0

    calls = [request.all_headers() for request in requests if request.method == "POST"]
    assert len(calls) > 3
    for headers in calls:
        assert not headers.keys() & {"cookie", "if-none-match", "if-modified-since"}
        assert headers["accept-language"] == "*"
        assert not headers.get("referer")
    assert all(
        request.url.startswith((host_site.url, world.app.coordinator.http_url)) for request in requests
    )

    tab.call("close")
    with refused("CLOSED"):
        tab.call("wallet")
    world.stop_coordinator()
    tab.open()
    assert [offer["title"] for offer in tab.call("wallet")] == ["Free cup"]
    assert {found["path"]: found["expiresAt"] for found in tab.call("interests")}["Music > Jazz"] == 4e9
    assert tab.call("sync")["error"]["reason"] == "UNREACHABLE"


def test_a_charge_is_flushed_before_its_report_leaves_and_an_erasure_leaves_no_trace(host_site, launch):
    run_first_in_worker(host_site, RECORD_IO)
    browser = launch()
    tab = (
        Tab(browser, host_site)
        .open()
        .sign_up(host_site.world.codes(1, load=True)[0], "Espresso", "Xylophones")
    )
    tab.call("sync")
    open_costly_round(host_site.world, 0.1)
    assert tab.call("sync")["reported"] == ["census"]
    log = tab.page.workers[0].evaluate("log")
    assert ["post", "Upload"] in log
    unflushed = set()
    for action, subject in log:
        if action == "flush":
            unflushed.discard(subject)
        elif action == "write":
            assert unflushed <= {subject}, "one file was written while the other's writes could still be lost"
            unflushed.add(subject)
        elif (action, subject) == ("truncate", "journal"):  # This is the commit.
            assert "database" not in unflushed
            unflushed.add(subject)
        elif action == "post":
            assert not unflushed

    assert any(b"Xylophones" in content for content in stored_files(browser))
    tab.call("erase")
    assert not any(b"Xylophones" in content for content in stored_files(browser))
    assert stored_rows(browser, "SELECT task FROM ledger") == [[("census",)]]


@BROWSERS
def test_a_withdrawal_does_not_wait_for_a_sync_and_stops_it(make_site, launch, monkeypatch, refused, script):
    is_held = threading.Event()
    may_answer = threading.Event()
    may_answer.set()
    check_in = DeviceService.CheckIn

    async def held_check_in(*given):
        is_held.set()
        await asyncio.to_thread(may_answer.wait, PATIENCE_SECONDS)
        return await check_in(*given)

    monkeypatch.setattr(DeviceService, "CheckIn", held_check_in)
    arrived = watch_uploads(monkeypatch)
    site = make_site()
    site.build_host()
    run_first_in_worker(site, script)
    tab = Tab(launch(), site).open().sign_up(site.world.codes(1, load=True)[0], "Espresso")
    tab.call("sync")
    open_costly_round(site.world, 0.1)
    may_answer.clear()
    is_held.clear()
    try:
        result_of_sync = tab.start("sync", None, {"timeoutSeconds": PATIENCE_SECONDS})
        assert is_held.wait(PATIENCE_SECONDS)
        result_of_like = tab.start("like", ["Tea"])
        if not script:
            assert tab.call("offers") == []
            assert tab.call("sync")["outcome"] == "already syncing"
        tab.call("withdraw")
        assert result_of_like() == []
    finally:
        may_answer.set()
    if script:
        with refused("INTERRUPTED"):
            result_of_sync()
    else:
        assert result_of_sync()["reported"] == []
    assert (tab.call("consents"), len(tab.call("interests")), arrived) == ({}, 2, [])


def test_a_second_tab_is_told_why_and_can_take_over(host_site, launch, refused):
    browser = launch()
    first = Tab(browser, host_site).open().sign_up(host_site.world.codes(1)[0], "Espresso")
    second = Tab(browser, host_site)
    with refused("ANOTHER_TAB", kind="BusyError"):
        second.open()
    first.call("like", ["Tea"])
    second.open(takeOver=True)
    assert first.call("closed")["reason"] == "TAKEN_OVER"
    with refused("TAKEN_OVER"):
        first.call("like", ["Jazz"])
    assert len(second.call("interests")) == 2
    assert first.open(name="guest/2").call("interests") == []


def test_a_frozen_tab_lets_go_of_the_files_and_wakes_as_it_was(host_site, launch):
    world = host_site.world
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    world.settle()
    browser = launch()
    first = Tab(browser, host_site).open().sign_up(world.codes(1)[0], "Espresso")
    first.call("sync", {"downloadsOnly": True})
    in_english = first.call("offers")
    first.call("setLanguages", ["de"])
    in_german = first.call("offers")
    assert in_german[0]["reasons"] != in_english[0]["reasons"]

    first.run("document.dispatchEvent(new Event('freeze'))")  # Playwright keeps a page from really freezing.
    until(lambda: first.run(ARE_FILES_FREE))
    result_of_offers = first.start("offers")
    first.run("document.dispatchEvent(new Event('resume'))")
    assert result_of_offers()[0]["reasons"] == in_german[0]["reasons"]


@BROWSERS
def test_a_withdrawal_that_a_freeze_cuts_off_is_stored_before_the_next_sync(make_site, launch, script):
    site = make_site()
    site.build_host()
    run_first_in_worker(site, script + IGNORE_CALLS_WHEN_DEAF)
    tab = Tab(launch(), site).open().sign_up(site.world.codes(1)[0], "Espresso")
    [worker] = tab.page.workers
    worker.evaluate("self.isDeaf = true")
    result_of_withdrawal = tab.start("withdraw")

    # The second freeze comes while the next worker is opening the profile.
    tab.run("given.forEach((name) => document.dispatchEvent(new Event(name)))", ["freeze", "resume"] * 2)
    assert tab.call("sync")["outcome"] == "no consent"
    assert result_of_withdrawal() is None


def test_what_the_browser_or_a_proxy_gets_wrong_is_named(host_site, launch, refused):
    run_first_in_worker(host_site, KEEP_HANDLES)
    tab = Tab(launch(), host_site).open().sign_up(host_site.world.codes(1)[0], "Espresso")
    tab.call("sync", {"downloadsOnly": True})
    [worker] = tab.page.workers

    worker.evaluate(FAIL_TO_READ_FILES)
    with pytest.raises(HoroballError) as caught:
        tab.run("profile.importInterests(new File(['category\\nTea\\n'], 'gone.csv'))")
    assert caught.value.kind == "InvalidError", caught.value

    worker.evaluate("() => { self.fetch = async () => new Response('', { status: 200 }); }")
    with refused("UNREACHABLE"):
        tab.call("statement")

    worker.evaluate("handles.forEach((handle) => handle.close())")
    with refused("STORAGE_FAILED"):
        tab.call("like", ["Tea"])
    assert tab.call("closed")["reason"] == "STORAGE_FAILED"

    run_first_in_worker(host_site, SAFARIS_PRIVATE_WINDOW)
    with refused("UNSUPPORTED_BROWSER"):
        tab.open()


@pytest.mark.parametrize(
    "name", ["NoModificationAllowedError", "InvalidStateError"], ids=["standard", "safari"]
)
def test_a_file_that_stays_in_use_means_another_tab(host_site, launch, refused, name):
    refuse_as_time_flies = f"""
        FileSystemFileHandle.prototype.createSyncAccessHandle = async () => {{
            const later = performance.now() + 10_000;
            performance.now = () => later;
            throw new DOMException("The file is in use.", "{name}");
        }};
    """
    run_first_in_worker(host_site, refuse_as_time_flies)
    with refused("ANOTHER_TAB"):
        Tab(launch(), host_site).open()


def test_a_full_quota_is_the_sdks_error_and_loses_nothing(host_site, launch, refused):
    browser = launch()
    tab = Tab(browser, host_site)
    tab.devtools("Storage.overrideQuotaForOrigin", origin=host_site.origin, quotaSize=3_000_000)
    tab.open().sign_up(host_site.world.codes(1)[0], "Espresso")
    stored = 1

    def fill():
        nonlocal stored
        for _ in range(100):
            tab.call("like", [f"{stored + number} {'x' * 150}" for number in range(500)])
            stored += 500

    with refused("DISK_FULL", kind="DiskFullError"):
        fill()
    assert len(tab.call("interests")) == stored
    tab.call("withdraw", ["training"])
    tab.call("close")
    assert len(tab.open().call("interests")) == stored
    assert stored_rows(browser, "PRAGMA integrity_check") == [[("ok",)]]
    tab.devtools("Storage.overrideQuotaForOrigin", origin=host_site.origin, quotaSize=100_000_000)
    tab.call("like", [f"more {number} {'x' * 150}" for number in range(500)])
    assert len(tab.call("interests")) == stored + 500


def test_eviction_is_a_reinstall_even_under_an_open_profile(host_site, launch, monkeypatch):
    world = host_site.world
    arrived = watch_uploads(monkeypatch)
    [code] = world.codes(1, load=True)
    tab = Tab(launch(), host_site)
    tab.run("{ navigator.storage.persist = async () => (window.askedToPersist = true); }")
    tab.open().sign_up(code, "Espresso").call("sync")
    assert tab.run("window.askedToPersist")
    open_costly_round(world, 0.9)
    assert tab.call("sync")["reported"] == ["census"]

    tab.devtools("Storage.clearDataForOrigin", origin=host_site.origin, storageTypes="all")
    tab.run("profile.sync().catch(() => {})")
    tab.call("close")
    tab.open()
    assert (tab.call("needsCode"), tab.call("consents"), tab.call("interests")) == (True, {}, [])
    assert tab.sign_up(code).call("sync")["error"]["kind"] == "UnauthenticatedError"
    assert len(arrived) == 1


@pytest.mark.parametrize("missing", ["worker.js", "pyodide.asm.wasm", "sdk.zip"])
def test_a_file_that_does_not_load_is_an_error_and_frees_the_profile(host_site, launch, refused, missing):
    (host_site.folder / "horoball" / missing).unlink()
    tab = Tab(launch(), host_site)
    for _ in range(2):
        with refused("LOAD_FAILED"):
            tab.open()
