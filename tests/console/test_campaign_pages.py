"""Launching and following campaigns, in a browser."""

import csv
from datetime import UTC, datetime
from itertools import cycle

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import timestamp
from tests.console.browsing import check_page, tab_to
from tests.console.forms import in_days, new_sponsor
from tests.console.visitor import new_key
from tests.harness import DAY
from tests.operations.life.days import Days, accept
from tests.web.waiting import until

pytestmark = pytest.mark.browser
slow = pytest.mark.slow


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fill(page, **values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).first.fill(value)


def fill_in(page, **values):
    fill(page, **{"Sponsor": new_sponsor(), "Title": "A free cup", "Price": "0.40", "Budget": "200"} | values)


def campaigns(world, key):
    return (
        MarketerServiceStub(world.channel(key)).ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    )


def test_a_campaign_is_launched_and_paused_by_keyboard(browse, shared):
    key = new_key(shared)
    page = browse(shared, key)
    tab_to(page, page.get_by_role("link", name="New campaign"))
    page.keyboard.press("Enter")
    for label, text in ("Sponsor", new_sponsor()), ("Title", "Tea\n"), ("Price", "1"), ("Budget", "500"):
        tab_to(page, page.get_by_label(label, exact=True).first)
        page.keyboard.type(text)
    for name in "Launch campaign", "Pause":
        tab_to(page, button(page, name))
        page.keyboard.press("Enter")
    expect(button(page, "Resume")).to_be_visible()
    assert [
        (campaign.budget_minor, campaign.state == campaign.STATE_PAUSED)
        for campaign in campaigns(shared, key)
    ] == [(50_000, True)]


@slow
def test_a_form_outlasts_its_sign_in(browse, shared):
    key = new_key(shared)
    page = browse(shared, key)
    page.get_by_role("link", name="New campaign").first.click()
    fill_in(page, Title="Written with care")
    other = page.context.new_page()
    other.goto("/campaigns")
    button(other, "Sign out").click()
    button(page, "Launch campaign").click()
    button(page, "Send it again").click()
    expect(page.get_by_role("alert")).to_contain_text("Sign in from another tab")
    check_page(page, "signed-out-form")
    other.goto("/sign-in")
    other.get_by_label("API key").fill(key)
    button(other, "Sign in").click()
    button(page, "Send it again").click()
    expect(page.get_by_role("alert")).to_contain_text("If you still mean it")
    assert not campaigns(shared, key)
    button(page, "Send it again").click()
    expect(button(page, "Pause")).to_be_visible()
    assert [campaign.creative.title for campaign in campaigns(shared, key)] == ["Written with care"]


@slow
def test_pages_with_nothing_on_them_say_what_to_do_next(browse, shared):
    page = browse(shared)
    page.get_by_label("API key").fill("not a key")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not in force")
    check_page(page, "sign-in")
    page = browse(shared, new_key(shared))
    for path in "campaigns", "audiences", "audiences/compare", "invoices":
        page.goto(f"/{path}")
        expect(page.locator(".empty a").first).to_be_visible()
        check_page(page, f"empty-{path.replace('/', '-')}")
    assert page.goto("/campaigns/1").status == 404
    check_page(page, "not-found")


@slow
def test_an_experiment_is_forecast_previewed_and_launched_once_in_local_time(browse, learned):
    key = new_key(learned)
    page = browse(learned, key, timezone_id="Asia/Tokyo")
    page.goto("/campaigns/new")
    day = in_days(5)[:10]
    fill_in(page, Start=f"{day}T09:00", Text="Any size, any morning.", **{"Coupon code": "CUP"})
    button(page, "Open in the builder").click()
    button(page, "Add Shelf 100").click()
    button(page, "Use this audience").click()
    expect(page.locator(".phone")).to_contain_text("A free cup")
    button(page, "Add a variant to test").click()
    page.keyboard.type("Half price")
    expect(page.locator(".phone")).to_contain_text("Half price")
    button(page, "Add a goal").click()
    page.locator("#goals-1-kind").select_option("event")
    page.locator("#goals-1-event").fill("visit")
    page.locator("#goals-1-base_rate").fill("30")
    fill(page, Holdout="30", **{"Usual rate": "10", "Revenue cap a person": "20"})
    expect(page.locator("#forecast")).to_contain_text("It cannot succeed")  # No phone has enrolled.
    assert not campaigns(learned, key)
    check_page(page, "campaign-form")
    button(page, "Launch campaign").dblclick()
    expect(page.locator(".facts").first).to_contain_text(", 09:00 JST")
    [made] = campaigns(learned, key)
    assert made.start_time.ToDatetime(UTC) == datetime.fromisoformat(f"{day}T00:00Z")
    assert [(variant.creative.title, variant.percent) for variant in made.experiment.variants] == [
        ("A free cup", 35),
        ("Half price", 35),
    ]
    assert [(goal.categories, goal.event, goal.revenue_cap_minor) for goal in made.experiment.goals] == [
        (["0"], "", 2_000),
        ([], "visit", 0),
    ]
    check_page(page, "campaign-new")


@slow
def test_a_campaign_is_refused_then_edited_copied_and_ended(browse, shared):
    key = new_key(shared)
    page = browse(shared, key)
    page.goto("/campaigns/new")
    fill_in(page, Link="example.com")
    button(page, "Launch campaign").click()
    expect(page.get_by_label("Link").first).to_be_focused()
    check_page(page, "campaign-refused")
    fill(page, Link="https://example.com")
    button(page, "Launch campaign").click()
    page.get_by_role("link", name="Edit").click()
    fill(page, Title="Two free cups")
    check_page(page, "campaign-edit")
    button(page, "Save changes").click()
    page.get_by_role("link", name="Copy").click()
    button(page, "Launch campaign").click()
    button(page, "End").click()
    check_page(page, "campaign-end")
    button(page, "End campaign").click()
    expect(page.get_by_role("status")).to_contain_text("Ended")
    found = sorted(
        (campaign.creative.title, campaign.State.Name(campaign.state)) for campaign in campaigns(shared, key)
    )
    assert found == [("Two free cups", "STATE_ACTIVE"), ("Two free cups", "STATE_ENDED")]


@slow
def test_a_form_in_dinars_outlives_an_outage_and_revoking_its_key_signs_it_out(browse, make_world):
    world = make_world(currency="KWD")
    created = world.operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role="marketer", holder="Souq"))
    page = browse(world, created.secret)
    page.goto("/campaigns/new")
    world.stop_coordinator()
    fill_in(page, Price="0.125", Text="Two\nlines")
    button(page, "Launch campaign").click()
    expect(page.get_by_role("heading", name="The coordinator is not answering")).to_be_visible()
    check_page(page, "coordinator-down")
    world.start_coordinator()
    until(lambda: page.request.get("/invoices").ok)  # The console's channel reconnects.
    button(page, "Send it again").click()
    expect(page.get_by_text("KWD 0.125 for each")).to_be_visible()
    expect(page.locator(".badge")).to_have_text("In review")
    assert [
        (campaign.price_minor, campaign.creative.body) for campaign in campaigns(world, created.secret)
    ] == [(125, "Two\nlines")]
    world.operator.RevokeApiKey(operator_pb2.RevokeApiKeyRequest(name=created.api_key.name))
    page.get_by_role("link", name="Invoices").click()
    expect(page.get_by_label("API key")).to_be_visible()


@slow
def test_results_the_verdict_the_export_and_the_invoice_agree_with_the_phones(
    browse, exact_world, monkeypatch
):
    arms = cycle([0, 1])
    monkeypatch.setattr("horoball_sdk.offers.draw_arm", lambda *_: next(arms))
    world = exact_world(currency="JPY")
    days = Days(world, act=accept)
    goal = {"categories": ["Tea"], "revenue_cap_minor": 1_000}
    design = {"holdout_percent": 50, "goals": [goal], "window": {"seconds": DAY}}
    name = world.launch(
        creative={"title": "=Tea"}, experiment=design, end_time=timestamp(world.clock.now() + 3 * DAY)
    )
    world.launch(creative={"title": "Later"}, start_time=timestamp(world.clock.now() + 9 * DAY))
    for phone in days.enrol(64, "Espresso")[1::2]:
        phone.record_purchase("Tea", amount_minor=800, id="a")
    days.live(3)
    page = browse(world, world.deployment.key(Role.MARKETER))
    check_page(page, "campaigns")
    page.get_by_role("link", name="=Tea").click()
    expect(page.locator(".tiles > div").first).to_contain_text("32")
    expect(page.get_by_text("Heard from")).to_be_visible()
    expect(page.get_by_text("The next round of results opens")).to_be_visible()
    billed = days.settled(name).campaign.billed_minor
    assert billed == pytest.approx(320, abs=10)
    page.reload()
    expect(page.locator(".comparison .badge")).to_have_text("Better")
    expect(page.locator(".chart")).to_have_count(2)
    check_page(page, "campaign")
    for path in f"/{name}", "/campaigns":
        page.goto(path)
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
        [row] = (row for row in rows if (row["period"], row["figure"]) == ("total", "reached"))
        assert (row["title"], round(float(row["estimate"]))) == ("'=Tea", 32)
    world.operator.CreateInvoices(operator_pb2.CreateInvoicesRequest())
    page.get_by_role("link", name="Invoices").click()
    check_page(page, "invoices")
    page.get_by_role("link", name="Invoice 1").click()
    expect(page.get_by_role("row", name="Total")).to_contain_text(f"¥{billed:,}")
    check_page(page, "invoice")
