"""The operator's jobs in a real browser, against real servers."""

import re
from html import unescape

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.schema.sensitive_flags import Flags
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_server.coordinator.rules.bills import Bill
from horoball_server.coordinator.store import pay
from tests.cli.accounts import report_results, settle, settle_of_each_kind
from tests.console.browsing import PHONE, check_page, tab_to
from tests.console.visitor import Visitor, console_app, text_of
from tests.server.coordinator.test_campaigns import get, measure, titles, update
from tests.server.coordinator.test_marketers import identity

pytestmark = [pytest.mark.browser, pytest.mark.slow]
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(chromium, world, browse):
    return browse(world, world.deployment.key(Role.OPERATOR))


def press(page, name, role="button"):
    """Reach a button or a link with the keyboard alone, and press it."""
    target = page.get_by_role(role, name=name, exact=True).first
    tab_to(page, target)
    target.press("Enter")


def test_the_overview_follows_phones_rounds_and_the_queue(page, world):
    expect(page.get_by_text("No phone has joined yet")).to_be_visible()
    check_page(page, "operator-overview-empty")
    phones = []
    for _ in range(4):
        world.clock.advance(days=1)
        phones += [world.phone("Espresso"), world.phone("Tea")]
        for phone in phones[len(phones) // 3 :]:
            phone.sync()
        world.settle()
    world.launch()
    measure(world, phones)
    world.launch(by=world.new_marketer("newcomer"), sponsor="Newcomer")
    page.reload()
    expect(page.get_by_role("heading", level=2).first).to_have_text("1 thing needs you now")
    expect(page.get_by_text("8 joined")).to_be_visible()
    page.get_by_text("Latest rounds and technical details").click()
    expect(page.get_by_role("region", name="Rounds")).to_contain_text("Done")
    check_page(page, "operator-overview")
    press(page, "Review", "link")
    expect(page.get_by_role("region", name="Campaigns")).to_contain_text("Newcomer")


def test_a_campaign_is_rejected_approved_and_taken_down(page, world):
    page.goto("/operator/campaigns")
    check_page(page, "operator-campaigns-empty")
    world.marketer = world.new_marketer("newcomer")
    phone = world.phone("Espresso")
    name = world.launch()
    page.reload()
    check_page(page, "operator-campaigns")
    press(page, "Free cup", "link")
    page.get_by_role("button", name="Approve").wait_for()
    expect(page.get_by_text('People who like "Food > Coffee"')).to_be_visible()
    check_page(page, "operator-campaign")
    update(world, name, "creative.title", creative={"title": HOSTILE})
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Look at it again")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    assert titles(phone) == []
    press(page, "Reject")
    page.keyboard.type("No markup.\n")
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    assert get(world, name).review.reason == "No markup."
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert titles(phone) == [HOSTILE]
    press(page, "Take down")
    page.keyboard.type("Misleading.\n")
    expect(page.get_by_role("status")).to_contain_text("Taken down")
    assert titles(phone) == []


def test_a_review_shows_every_language_on_a_narrow_screen_too(page, world):
    creative = {
        "title": "Free cup",
        "language": "en",
        "translations": [{"language": "de", "title": "Gratis Tasse"}],
    }
    name = world.launch(by=world.new_marketer("newcomer"), creative=creative)
    page.set_viewport_size(PHONE)
    page.goto(f"/operator/{name}")
    expect(page.get_by_text("Gratis Tasse")).to_be_visible()


def test_a_marketer_gets_a_key_terms_and_a_name_and_loses_the_key(page, world, refused):
    world.launch()
    page.goto("/operator/marketers")
    page.get_by_label("Least price").fill("0.25")
    press(page, "Save price")
    expect(page.get_by_role("status")).to_be_visible()
    page.get_by_role("form", name="Add a marketer").get_by_label("Name").fill("Acme & Sons/EU?")
    press(page, "Add marketer")
    acme = MarketerServiceStub(world.channel(page.get_by_label("marketer's key").input_value()))
    check_page(page, "operator-key")
    press(page, "Set its limits", "link")
    press(page, "Trust")
    press(page, "Trust it")
    expect(page.get_by_role("status")).to_contain_text("It is trusted")
    page.get_by_label("Credit limit").fill("1.005")
    press(page, "Save limits")
    expect(page.get_by_text("EUR has no amount smaller")).to_be_visible()
    page.get_by_label("Credit limit").fill("1,500")
    page.get_by_label("Carry limit").fill("1")
    press(page, "Save limits")
    expect(page.get_by_label("Carry limit")).to_have_accessible_description(
        re.compile("must be between €5.00")
    )
    page.get_by_label("Carry limit").fill("250")
    press(page, "Save limits")
    expect(page.get_by_role("status")).to_contain_text("limits are saved")
    expect(page.get_by_text("above €0.50")).to_be_visible()
    page.get_by_label("Give it a name").fill("Acme")
    press(page, "Assign name")
    expect(page.get_by_role("status")).to_contain_text("now belongs")
    found = identity(acme)
    assert (found.least_price_minor, found.marketer.credit_limit_minor) == (25, 150_000)
    assert (found.marketer.trusted, found.marketer.sponsors) == (True, ["Acme"])
    world.launch(by=acme, sponsor="Acme", price_minor=25, budget_minor=60_000)
    page.reload()
    check_page(page, "operator-marketer")
    press(page, "Remove")
    press(page, "Remove it")
    expect(page.get_by_role("status")).to_contain_text("free for anyone")
    page.goto("/operator/marketers")
    check_page(page, "operator-marketers")
    expect(page.get_by_role("row", name="Key 1")).to_contain_text("The last key cannot be revoked")
    press(page, "Acme & Sons/EU?", "link")
    page.get_by_label("Credit limit").fill("100")
    press(page, "Save limits")
    expect(page.get_by_text("It is over its credit limit")).to_be_visible()
    press(page, "Revoke")
    press(page, "Revoke it")
    expect(page.get_by_role("status")).to_contain_text("Key 3 is revoked")
    with refused("UNKNOWN_CREDENTIAL"):
        acme.ListCampaigns(marketer_pb2.ListCampaignsRequest())


def test_a_flag_is_set_only_after_its_effects_are_shown(page, world):
    name = world.launch()
    page.goto("/operator/flags")
    check_page(page, "operator-flags")
    page.get_by_label("Category or attribute").fill("Cofee")
    press(page, "See what it would do")
    expect(page.get_by_label("Category or attribute")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Category or attribute").fill("cof")
    press(page, "See what it would do")
    press(page, "Food > Coffee", "link")
    expect(page.get_by_text("It covers 3 categories")).to_be_visible()
    check_page(page, "operator-flag")
    world.settle()
    assert get(world, name).state_note == ""
    press(page, "Flag it")
    expect(page.get_by_text("--flag='Food > Coffee'")).to_be_visible()
    check_page(page, "operator-flag-set")
    assert "sensitive" in get(world, name).state_note


def test_a_cleared_flag_is_suggested_and_does_not_come_back_with_another(chromium, make_world, browse):
    world = make_world(flags=Flags(clear=frozenset({"Health"})))
    page = browse(world, world.deployment.key(Role.OPERATOR))
    page.goto("/operator/flags")
    page.get_by_label("Category or attribute").fill("age")
    for step in "See what it would do", "Flag it":
        page.get_by_role("button", name=step).click()
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("region", name="Sensitive")).to_contain_text("age")
    press(page, "Look for missed names", "link")
    expect(page.get_by_role("region", name="Suggestions")).to_contain_text("Health")
    check_page(page, "operator-suggestions")


def test_invoices_are_issued_and_paid_and_people_are_paid(page, world):
    page.goto("/operator/money")
    check_page(page, "operator-money-empty")
    settle(world, Bill(123_450))
    with world.database.writing() as connection:
        pay.add_credits(connection, ["=1+1", "b"], round_id=1, amount_minor=150)
    expect(page.get_by_role("button", name="Issue invoices")).to_have_count(0)
    page.reload()
    expect(page.get_by_text("Flat credits for their phones' reports have come to €3.00")).to_be_visible()
    page.get_by_label("Last day").fill("9000-01-01")
    press(page, "Issue invoices")
    expect(page.get_by_text("Choose a day that is over")).to_be_visible()
    page.get_by_label("Last day").fill("")
    press(page, "Issue invoices")
    expect(page.get_by_role("region", name="Invoices")).to_contain_text("1,234.50")
    page.get_by_label("Name of the payout").fill("2027/01")
    press(page, "Make payout")
    expect(page.get_by_role("region", name="Payouts")).to_contain_text("2 people")
    check_page(page, "operator-money")
    with page.expect_download() as download:
        press(page, "Download")
    assert "2027/01,'=1+1,150,EUR,0" in download.value.path().read_text()
    page.get_by_role("region", name="Payouts").get_by_role("button", name="Mark as paid").click()
    press(page, "It is paid")
    expect(page.get_by_role("status")).to_contain_text("payout is marked as paid")
    press(page, "Invoice 1", "link")
    expect(page.get_by_role("link", name="Free cup")).to_have_attribute(
        "href", re.compile("^/operator/campaigns/")
    )
    check_page(page, "operator-invoice")
    press(page, "Mark as paid")
    press(page, "It is paid")
    expect(page.get_by_role("status")).to_contain_text("Invoice 1 is marked as paid")
    totals = world.operator.GetAccounts(operator_pb2.GetAccountsRequest())
    assert (totals.received_minor, totals.paid_minor) == (123_450, 300)


def test_both_sides_see_what_is_billed_carried_and_shared(chromium, make_world, browse):
    world = make_world(people_share_percent=50)
    report_results(world)
    names = settle_of_each_kind(world)
    world.operator.CreateInvoices(operator_pb2.CreateInvoicesRequest())
    world.operator.MarkInvoicePaid(operator_pb2.MarkInvoicePaidRequest(name="invoices/1"))
    world.operator.CreatePayout(operator_pb2.CreatePayoutRequest(payout_id="first"))

    page = browse(world, world.deployment.key(Role.MARKETER))
    page.goto("/invoices")
    expect(page.locator(".tiles > div", has_text="Carried over")).to_contain_text("-€0.70")
    assert "Carried amounts from 2 campaigns" in page.request.get("/invoices/lines.csv").text()
    check_page(page, "invoices-carried")
    page.goto("/invoices/1")
    expect(page.get_by_role("row", name="Carried amounts from 2 campaigns")).to_contain_text("€8.00")
    expect(page.get_by_role("row", name="Total")).to_contain_text("€20.50")
    check_page(page, "invoice-carried")

    page = browse(world, world.deployment.key(Role.OPERATOR))
    page.goto("/operator/money")
    page.get_by_text("How it adds up").click()
    expect(page.get_by_role("row", name="Divided among people")).to_contain_text("€10.25")
    expect(page.get_by_role("region", name="Payouts")).to_contain_text("€10.25 from invoices")
    assert "People's share" in page.request.get("/operator/money/invoices/lines.csv").text()
    check_page(page, "operator-money-shared")
    page.goto(f"/operator/{names['Clear']}")
    press(page, "Take down")
    page.keyboard.type("Phishing.\n")
    expect(page.get_by_role("status")).to_contain_text("from wallets too")
    expect(page.get_by_role("button", name="Take down")).to_have_count(0)


def test_a_model_is_rolled_back_once_from_two_tabs(page, world):
    page.goto("/operator/flags/new?name=Tea")
    press(page, "Flag it")
    page.get_by_role("link", name="Learning").click()
    expect(page.get_by_role("row", name="Version 2")).to_contain_text("In use")
    check_page(page, "operator-learning")
    other = page.context.new_page()
    other.goto(page.url)
    for tab, said in (page, "what version 1 had learned"), (other, "Nothing was rolled back"):
        tab.get_by_role("button", name="Roll back").click()
        tab.get_by_role("button", name="Roll it back").click()
        expect(tab.get_by_role("main")).to_contain_text(said)
    models = world.operator.ListModels(operator_pb2.ListModelsRequest()).models
    assert (models[0].version, models[0].note) == (3, "rollback to version 1")


def test_a_stale_tab_overrules_no_decision_and_back_sends_nothing_again(page, world):
    world.marketer = world.new_marketer("newcomer")
    name = world.launch()
    page.goto(f"/operator/{name}")
    read = get(world, name).review
    world.operator.RejectCampaign(
        operator_pb2.RejectCampaignRequest(name=name, etag=read.etag, reason="Untrue.")
    )
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(page).to_have_url(f"/operator/{name}")
    page.goto("/operator")
    for move in page.go_back, page.reload:
        move()
        expect(page.get_by_text("Why it was rejected: Untrue.")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert get(world, name).review.state == read.STATE_REJECTED


def test_all_campaigns_are_shown_one_page_at_a_time_from_the_newest(world, monkeypatch):
    monkeypatch.setattr("horoball.limits.DEFAULT_PAGE_SIZE", 2)
    for number in range(3):
        world.launch(creative={"title": f"Offer-{number}"})
    operator = Visitor(console_app(world), world.deployment.key(Role.OPERATOR))
    first = operator.get("/operator/campaigns?all=1")
    second = operator.get(unescape(re.search(r'href="([^"]*)">Next', first.text)[1]))
    assert [re.findall(r"Offer-(\d)", text_of(page)) for page in (first, second)] == [["2", "1"], ["0"]]
    assert ">Next" not in second.text
