"""The app across restarts: a second tab, an update, no network, a full disk and cleared storage."""
# ruff: noqa: RUF001 (the app's words have curly apostrophes)

import shutil

import pytest
from playwright.sync_api import expect

from horoball_web import build
from tests.web.app_user import LONGER_THAN_A_VIEW_SECONDS, User
from tests.web.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.browser]

FIND_UPDATE = """async () => {
    const registration = await navigator.serviceWorker.ready;
    await registration.update();
    const worker = registration.installing;
    if (worker) await new Promise(done => worker.addEventListener("statechange", done));
    return (worker ?? registration.waiting)?.state;
}"""
"""Gives what became of the newest version. It may give nothing if the browser's own look for one was under way."""
DELETE_FILES = """async () => {
    const root = await navigator.storage.getDirectory();
    for (const name of await Array.fromAsync(root.keys())) await root.removeEntry(name, {recursive: true});
}"""
AS_A_TAB_ON_AN_IPHONE = (
    "Object.defineProperties(navigator, {standalone: {value: false}, maxTouchPoints: {value: 5}})"
)


def test_the_app_outlives_tabs_updates_and_the_network(playwright, tmp_path):
    with User(playwright, tmp_path) as user:
        user.launch("Roastery", "A free cup", "Coffee")
        user.join("Coffee")
        user.sees("A free cup")
        user.pass_time(LONGER_THAN_A_VIEW_SECONDS)
        assert len(user.exported()["offer_events"]) == 1
        user.wait_until_cached()
        move_to_a_second_tab(user)
        update(user, tmp_path)
        fill_the_disk(user)
        [code] = user.world.codes(1)
        go_offline(user)
        lose_the_file(user, code)


def move_to_a_second_tab(user):
    first = user.page
    user.page = user.browser.open(user.site.url)
    user.check("second-tab", "Open in another tab")
    user.tap("Use it here")
    user.check("offers-earlier", "Seen earlier (1)")  # Its one view was used in the first tab.
    user.tap("Seen earlier")
    user.sees("A free cup")
    expect(first.get_by_text("Open in another tab")).to_be_visible()
    first.close()


def update(user, folder):
    """A version that is half uploaded is refused. A whole one waits for the person, and brings its new notice."""
    (folder / "brand.toml").write_text('name = "Second"\nnotice_version = "2"\n')
    second = build.build_app(user.site.app_json, folder / "second", brand=folder / "brand.toml")
    (second / "service-worker.js").replace(user.site.folder / "service-worker.js")
    assert until(lambda: user.page.evaluate(FIND_UPDATE)) == "redundant"

    shutil.copytree(second, user.site.folder, dirs_exist_ok=True)
    until(lambda: user.page.evaluate(FIND_UPDATE) == "installed")
    user.check("update", "A new version of the app is ready.")
    assert user.page.title() == "Horoball"
    user.tap("Update")
    expect(user.page).to_have_title("Second")
    user.tap("Review")
    user.check("new-notice", "Notice version 2")
    user.tap("Keep my choices")
    expect(user.page.get_by_text("Our privacy notice has changed.")).to_have_count(0)
    assert len(user.page.evaluate("caches.keys()")) == 1


def fill_the_disk(user):
    devtools = user.browser.context.new_cdp_session(user.page)
    origin = user.page.evaluate("location.origin")
    devtools.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 1})
    user.page.reload()  # An open file has been promised some room already.
    user.tap("Seen earlier")
    user.tap("Save offer")
    user.check("full-disk", "Your phone is out of space")
    devtools.send("Storage.overrideQuotaForOrigin", {"origin": origin})


def go_offline(user):
    user.hosting.close()
    user.world.stop_coordinator()
    user.page.reload()
    user.tap("Seen earlier")
    user.tap("Save offer", user.card("A free cup"))
    user.tap("Use it now")
    user.sees("Your code")
    user.tap("Close")
    user.go("Earnings")
    user.check("offline-earnings", "We can’t reach our server.")
    user.go("Privacy")
    user.switch("Help count results").click()
    expect(user.switch("Help count results")).not_to_be_checked()
    assert len(user.exported()["wallet"]) == 1
    user.sees("Our server couldn’t be asked for its part.")


def lose_the_file(user, code):
    user.open("manifest.json")
    expect(user.page.locator("body")).to_contain_text("Second")
    # The file is locked until the last page's worker has ended.
    until(lambda: user.page.evaluate(f"({DELETE_FILES})().then(() => true, () => false)"))
    user.page.add_init_script(AS_A_TAB_ON_AN_IPHONE)
    user.open()
    user.sees("Add this app to your home screen first")
    user.check("cleared", "Your browser cleared this app’s data")

    user.open(f"#code={code}")
    user.tap("Get started")
    user.agree()
    user.check("join-offline", "Your code is saved")
    user.world.start_coordinator()
    user.tap("Try again")
    user.sees("What do you like?")
