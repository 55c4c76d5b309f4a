"""What the coordinator and sponsors can do to the app of someone who has joined. The tests share one open app."""

import time

import pytest
from playwright.sync_api import expect

from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1.operator_pb2 import ListMarketersRequest, RevokeDevicesRequest, TakeDownCampaignRequest
from tests import town
from tests.console.browsing import PHONE
from tests.web.app_user import LONGER_THAN_A_VIEW_SECONDS, User

pytestmark = [pytest.mark.slow, pytest.mark.browser]

SCRIPT = "<script>window.hacked = 1</script>"
ARABIC = "خصم 20% على القهوة!"


@pytest.fixture(scope="module")
def member(playwright, tmp_path_factory):
    folder = tmp_path_factory.mktemp("member")
    (folder / "brand.toml").write_text('name = "<b>Sun & Co</b>"\ncolour = "#ffd400"\n')
    options = {"schema": town.SCHEMA, "sync_seconds": 1}
    with User(playwright, folder, brand=folder / "brand.toml", **options) as user:
        user.join("Coffee", town.HOSTILE_NAME)
        yield user


@pytest.fixture
def user(member):
    """The member on an empty list of offers, whose phone has heard that earlier tests' campaigns are gone."""
    member.world.clock.advance(seconds=max(time.time() - member.world.clock.now(), 0))
    member.page.keyboard.press("Escape")
    member.page.set_viewport_size(PHONE)
    member.go("Offers")
    if member.campaigns:
        while member.campaigns:
            take_down(member, member.campaigns[0])
        member.sync()
    member.sees("all caught up")  # A list that is still being read has no cards either.
    return member


def take_down(user, name):
    user.campaigns.remove(name)
    user.world.operator.TakeDownCampaign(TakeDownCampaignRequest(name=name, reason="A test."))
    [marketer] = user.world.operator.ListMarketers(ListMarketersRequest()).marketers
    user.world.set_terms(marketer.holder, trusted=True)  # A takedown ends the operator's trust.
    user.world.settle()


def views(user, name):
    events = user.exported()["offer_events"]
    return [event["kind"] for event in events if name == f"campaigns/{event['campaign_id']}"]


def test_the_browser_finds_the_app_installable_under_its_brand(user):
    user.wait_until_cached()
    devtools = user.browser.context.new_cdp_session(user.page)
    assert devtools.send("Page.getInstallabilityErrors")["installabilityErrors"] == []
    assert devtools.send("Page.getAppManifest")["manifest"]["name"] == "<b>Sun & Co</b>"
    assert user.page.title() == "<b>Sun & Co</b>"


def test_hostile_text_stays_text(user):
    body = f"{town.HOSTILE_NAME}\n{'W' * 200}"
    user.launch("<i>Evil</i> & Co", SCRIPT, "hostile", body=body, code='"><svg onload=alert(1)>')
    user.sync()
    user.check("hostile", SCRIPT)
    user.sees(f"You like {town.HOSTILE_NAME}.")
    user.tap("Save offer")
    user.tap("Use it now")
    user.check("hostile-coupon", '"><svg onload=alert(1)>')
    assert user.page.locator("main :is(script, img, i, [onload])").count() == 0
    assert user.page.evaluate("window.hacked") is None


def test_the_page_keeps_its_policy_on_a_host_that_sends_no_headers(user):
    with user.page.expect_console_message(lambda said: "Content Security Policy" in said.text):
        user.page.evaluate(
            "document.head.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
        )
    assert user.page.evaluate("window.ran") is None
    user.faults.pop()


def test_right_to_left_text_runs_right_to_left(user):
    user.launch("مقهى النيل", ARABIC, body="שתי כוסות במחיר אחת, עד 11:00.")
    user.sync()
    user.check("right-to-left", ARABIC)
    expect(user.page.get_by_role("heading", name=ARABIC)).to_have_css("direction", "rtl")
    expect(user.page.get_by_role("button", name="Save offer")).to_have_css("direction", "ltr")


@pytest.mark.parametrize("cap", [1, 3])
def test_an_offer_counts_as_shown_once_and_only_when_it_is_on_screen(user, cap):
    user.page.set_viewport_size({"width": 390, "height": 200})  # The heading and the tab bar fill it.
    title = f"Below the fold, {cap} times"
    name = user.launch("Roastery", title, frequency_cap={"views": cap})
    user.sync()
    expect(user.card(title)).to_be_attached()
    user.pass_time(LONGER_THAN_A_VIEW_SECONDS)
    user.page.set_viewport_size(PHONE)
    user.pass_time(0.9)
    assert views(user, name) == []

    for _ in range(2):
        user.go("Offers")
        expect(user.card(title)).to_be_in_viewport()  # Using up its last view does not snatch it away.
        user.pass_time(LONGER_THAN_A_VIEW_SECONDS)
        assert views(user, name) == ["first_view"]


def test_a_link_can_name_an_offer(user):
    names = [user.launch(f"Shop {letter}", f"Offer {letter}") for letter in "ABCD"]
    user.sync()
    expect(user.page.get_by_role("article").nth(2)).to_be_attached()
    user.open(f"#offers/{names[-1].split('/')[1]}")
    expect(user.page.get_by_role("article").first).to_contain_text("Offer D")
    user.open("#offers/999999")
    user.sees("That offer is no longer available.")


def test_an_offer_that_is_taken_down_leaves_the_list_the_wallet_and_its_open_coupon(user):
    saved = user.launch("Roastery", "A saved offer", code="SAVED")
    listed = user.launch("Bakery", "A listed offer")
    user.sync()
    user.tap("Save offer", user.card("A saved offer"))
    user.tap("Use it now")
    user.sees("A listed offer")
    take_down(user, saved)
    take_down(user, listed)
    user.sync()
    user.sees("That offer is no longer available.")
    user.pass_time(10)
    expect(user.page.get_by_role("status")).to_be_empty()
    expect(user.page.get_by_text("SAVED", exact=True)).to_have_count(0)
    expect(user.page.get_by_role("article")).to_have_count(0)
    user.go("Wallet")
    user.sees("Nothing saved yet")


def test_a_scheduled_sync_reports_and_the_earnings_count_it(user):
    user.launch("Roastery", "Counted")
    with user.browser.context.expect_event("response", lambda response: response.url.endswith("/Upload")):
        user.world.open_results()
        user.sync()
    user.go("Earnings")
    user.check("earnings-helped", "Your phone has helped 1 time")


def test_a_newer_coordinator_is_put_in_plain_words(user, monkeypatch):
    monkeypatch.setattr("horoball_server.coordinator.services.device.PROTOCOL_VERSION", PROTOCOL_VERSION + 1)
    user.sync()
    user.check("outdated", "This version of the app is out of date")
    monkeypatch.undo()
    user.sync()
    expect(user.page.get_by_text("out of date")).to_have_count(0)


def test_a_revoked_phone_asks_for_a_new_code_and_keeps_its_interests(user):
    payee = user.exported()["coordinator"]["payee"]
    user.world.operator.RevokeDevices(RevokeDevicesRequest(payees=[payee]))
    user.go("Offers")
    user.sync()
    user.check("revoked", "no longer signed up")
    user.launch("Roastery", "Welcome back", "coffee")
    user.open(f"#code={user.world.codes(1)[0]}")
    expect(user.page.get_by_text("no longer signed up")).to_have_count(0)
    assert user.page.url == user.site.url
    user.sees("Welcome back")
