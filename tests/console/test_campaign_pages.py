"""Launching and following campaigns, in a browser."""

import csv
import re
from datetime import UTC, datetime
from itertools import cycle
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.schema.sensitive_flags import Flags, flag
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import timestamp
from horoball.wire.public import encode_schema
from horoball_console.marketer import audiences
from horoball_marketer import Audience
from tests.console.browsing import (
    button,
    check_page,
    expect_saved,
    field,
    fill,
    fill_in,
    reshape,
    review_and,
    tab_to,
)
from tests.console.forms import in_days, new_sponsor
from tests.console.visitor import new_key
from tests.harness import DAY, SCHEMA
from tests.operations.life.days import Days, accept
from tests.pictures import cup

pytestmark = pytest.mark.browser
slow = pytest.mark.slow
ARABIC = "فنجان قهوة مجاني!"


def campaigns(world, key):
    return (
        MarketerServiceStub(world.channel(key)).ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    )


def test_a_campaign_is_launched_and_paused_by_keyboard(browse, shared):
    key = new_key(shared)
    page = browse(shared, key)
    tab_to(page, page.get_by_role("link", name="Create your first campaign"))
    page.keyboard.press("Enter")
    for label, text in ("From", new_sponsor()), ("Headline", "Tea\n"), ("Price", "1"), ("Budget", "500"):
        tab_to(page, field(page, label))
        page.keyboard.type(text)
    for name in "Review", "Launch campaign", "Pause":
        tab_to(page, button(page, name))
        page.keyboard.press("Enter")
    expect(button(page, "Resume")).to_be_visible()
    assert [
        (campaign.budget_minor, campaign.state == campaign.STATE_PAUSED)
        for campaign in campaigns(shared, key)
    ] == [(50_000, True)]


@slow
def test_a_reload_asks_before_it_loses_a_half_typed_date(browse, shared):
    page = browse(shared, new_key(shared))
    page.goto("/campaigns/new")
    field(page, "Start").press_sequentially("05")
    field(page, "Headline").fill("Tea")
    expect_saved(page)
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


@slow
def test_pages_with_nothing_on_them_say_what_to_do_next(browse, shared):
    page = browse(shared)
    page.locator("#key").fill("not a key")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not in force")
    check_page(page, "sign-in")
    page = browse(shared, new_key(shared))
    for path in "campaigns", "audiences", "audiences/compare", "invoices":
        page.goto(f"/{path}")
        expect(page.locator(".empty a, .welcome a").first).to_be_visible()
        check_page(page, f"empty-{path.replace('/', '-')}")
    page.goto("/help")
    check_page(page, "help")
    assert page.goto("/campaigns/1").status == 404
    check_page(page, "not-found")


@slow
def test_an_experiment_is_forecast_previewed_and_launched_in_local_time(browse, learned):
    key = new_key(learned)
    page = browse(learned, key, timezone_id="Asia/Tokyo")
    page.goto("/campaigns/new")
    check_page(page, "campaign-form-empty")
    day = in_days(5)[:10]
    fill_in(page, Start=f"{day}T09:00", Text="Any size, any morning.", **{"Coupon code": "CUP"})
    button(page, "Choose by interests or purchases").click()
    button(page, "Add Shelf 100").click()
    button(page, "Use this audience").click()
    expect(page.locator(".phone")).to_contain_text("A free cup")
    reshape(page, "Add a version to test")
    expect(field(page, "Headline").nth(1)).to_be_focused()
    page.keyboard.type("Half price")
    expect(page.locator(".phone:visible")).to_contain_text("Half price")
    page.get_by_label("Keep a control group").check()
    reshape(page, "Add a goal")
    page.locator("#goals-1-kind").select_option("event")
    page.locator("#goals-1-event").fill("visit")
    page.locator("#goals-1-base_rate").fill("30")
    fill(page, **{"Control group": "30", "Share who do it anyway": "10", "Count revenue up to": "20"})
    expect_saved(page)
    expect(page.locator("#forecast")).to_contain_text("too few people")  # No phone has enrolled.
    check_page(page, "campaign-form")
    button(page, "Review").click()
    expect(page.locator(".facts")).to_contain_text(", 09:00 JST")
    expect(page.locator(".tiles")).to_contain_text("The most it can cost €200.00")
    assert not campaigns(learned, key)
    check_page(page, "campaign-review")
    button(page, "Launch campaign").click()
    button(page, "Pause").wait_for()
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
def test_an_offer_goes_out_with_its_picture_and_a_translation_from_right_to_left(browse, learned):
    key = new_key(learned, trusted=False)
    page = browse(learned, key)
    page.goto("/campaigns/new")
    fill_in(page, From="Sample Roastery", Text="Any size, any morning.")
    chooser = page.get_by_label("Choose a picture")
    chooser.set_input_files({"name": "cup.png", "mimeType": "image/png", "buffer": b"No picture"})
    expect(page.locator(".picture")).to_contain_text("not a JPEG, PNG or WebP")
    chooser.set_input_files({"name": "cup.jpg", "mimeType": "image/jpeg", "buffer": cup()})
    fill(page, **{"What the picture shows": "A cup from above"})
    reshape(page, "Add a translation")
    translation = page.get_by_role("group", name="Translation")
    field(translation, "Language").select_option("Arabic")
    fill(translation, Headline=ARABIC)
    button(page, "Review").click()
    expect(field(translation, "What the picture shows")).to_be_focused()
    page.keyboard.type("فنجان")
    expect(page.locator(".offer-title:visible")).to_have_attribute("dir", "rtl")
    expect_saved(page)
    check_page(page, "campaign-translated")
    button(page, "Review").click()
    expect(page.locator(".offer-title")).to_have_text(["A free cup", ARABIC])
    shown = page.get_by_role("img", name="A cup from above")
    expect(shown).to_have_js_property("naturalWidth", 800)
    digest = shown.get_attribute("src").rpartition("/")[2]
    check_page(page, "campaign-review-translated")
    button(page, "Launch campaign").click()
    button(page, "Pause").wait_for()
    check_page(page, "campaign-in-review")
    [made] = campaigns(learned, key)
    assert (made.creative.picture, made.creative.language) == (digest, "en")
    assert [(words.language, words.title) for words in made.creative.translations] == [("ar", ARABIC)]
    operator = browse(learned, new_key(learned, Role.OPERATOR))
    operator.goto(f"/operator/{made.name}")
    expect(operator.get_by_role("img", name="A cup from above")).to_have_js_property("naturalWidth", 800)
    expect(operator.get_by_text(ARABIC).first).to_be_visible()


@slow
def test_a_campaign_is_refused_kept_for_later_then_edited_copied_and_ended(browse, shared):
    key = new_key(shared)
    page = browse(shared, key)
    page.goto("/campaigns/new")
    fill_in(page, Link="https://https://example,com", Start=in_days(-365), Price="40 cents")
    button(page, "Review").click()
    expect(field(page, "Link")).to_be_focused()
    expect(page.locator("#campaign .error")).to_have_count(3)
    expect(field(page, "Start")).to_have_accessible_description(re.compile("Start is in the past"))
    check_page(page, "campaign-refused")
    fill(page, Link="https://example.com", Start="", Price="0.40")
    button(page, "Finish later").click()
    page.get_by_role("link", name="A free cup").wait_for()
    check_page(page, "drafts")
    page.get_by_role("link", name="A free cup").click()
    page.get_by_label("Keep a control group").check()
    page.locator("#goals-0-kind").select_option("event")
    fill(page, Event="visit")
    review_and(page)
    shared.settle()
    page.get_by_role("link", name="Edit").click()
    for label in "Who can see it", "Headline", "Price", "Start", "Control group", "Event":
        expect(field(page, label)).to_be_disabled()
    fill(page, Budget="300")
    expect_saved(page)
    check_page(page, "campaign-edit")
    button(page, "Review").click()
    expect(page.locator(".change")).to_have_text(re.compile(r"Budget\s*€200.00\s*€300.00"))
    check_page(page, "campaign-edit-review")
    button(page, "Publish changes").click()
    button(page, "Copy").click()
    fill(page, Headline="Two free cups")
    review_and(page)
    button(page, "End").click()
    check_page(page, "campaign-end")
    button(page, "End campaign").click()
    expect(page.get_by_role("status")).to_contain_text("Ended")
    check_page(page, "campaign-ended")
    found = [
        (made.creative.title, made.budget_minor, made.HasField("stop_time"))
        for made in campaigns(shared, key)
    ]
    assert found == [("A free cup", 30_000, False), ("Two free cups", 30_000, True)]


@slow
def test_a_price_that_is_no_number_outlasts_a_new_translation_and_a_reload(browse, shared):
    page = browse(shared, new_key(shared))
    page.goto("/campaigns/new")
    fill_in(page, Price="40 cents")
    reshape(page, "Add a translation")
    for _ in range(2):
        expect(field(page, "Price")).to_have_accessible_description(re.compile("Enter an amount"))
        expect(field(page, "Price")).to_have_value("40 cents")
        expect(page.locator("#campaign .error")).to_have_count(1)
        page.reload()
    fill(page, Price="0,40")
    expect_saved(page)
    page.reload()
    expect(field(page, "Price")).to_have_value("0.40")


@slow
def test_a_ready_made_audience_launches_as_shown_though_segments_are_renumbered(browse, shared, monkeypatch):
    def number_segments(*tastes):
        segments = [
            SimpleNamespace(name=f"segments/{number}", display_name=taste, audience=Audience(taste.lower()))
            for number, taste in enumerate(tastes, 1)
        ]
        monkeypatch.setattr(audiences, "segments", lambda: segments)

    key = new_key(shared)
    page = browse(shared, key)
    number_segments("Coffee", "Tea")
    page.goto("/campaigns/new")
    field(page, "Who can see it").select_option(label="Ready-made: Coffee")
    number_segments("Tea", "Coffee")
    fill_in(page)
    page.reload()
    expect(page.locator("#audience option:checked")).to_have_text("Ready-made: Coffee")
    review_and(page)
    assert [made.audience.all_of[0].any_of for made in campaigns(shared, key)] == [["coffee"]]


@slow
def test_a_running_campaign_says_which_of_its_categories_has_been_flagged(browse, world):
    name = world.launch(Audience(["Coffee", "Tea"]))
    page = browse(world, world.deployment.key(Role.MARKETER))
    tea = SCHEMA.taxonomy.ids[SCHEMA.taxonomy.resolve("Tea")]
    flagged = encode_schema(flag(SCHEMA, Flags(add=frozenset({tea}))))
    world.operator.UpdateSchema(operator_pb2.UpdateSchemaRequest(schema=flagged))
    world.settle()
    page.goto(f"/{name}")
    expect(page.locator(".badge")).to_have_text("Active")
    expect(page.locator(".answer")).to_contain_text(
        'Tea" as sensitive, so that is no longer part of its audience'
    )


@slow
def test_a_form_in_dinars_outlives_an_outage_and_revoking_its_key_signs_it_out(browse, make_world):
    world = make_world(currency="KWD")
    created = world.operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role="marketer", holder="Souq"))
    page = browse(world, created.secret)
    page.goto("/campaigns/new")
    world.stop_coordinator()
    fill(page, From=new_sponsor(), Headline="A free cup", Price="0.125", Budget="200", Text="Two\nlines")
    expect(page.get_by_role("alert")).to_contain_text("server is not answering")
    check_page(page, "coordinator-down")
    world.start_coordinator()
    expect_saved(page)
    review_and(page)
    expect(page.get_by_text("KWD 0.125 for each")).to_be_visible()
    expect(page.locator(".badge")).to_have_text("In review")
    assert [
        (campaign.price_minor, campaign.creative.body) for campaign in campaigns(world, created.secret)
    ] == [(125, "Two\nlines")]
    world.operator.RevokeApiKey(operator_pb2.RevokeApiKeyRequest(name=created.api_key.name))
    page.get_by_role("link", name="Billing", exact=True).click()
    expect(page.locator("#key")).to_be_visible()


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
    expect(page.get_by_text("of phones have reported")).to_be_visible()
    expect(page.get_by_text("The next results come")).to_be_visible()
    billed = days.settled(name).campaign.billed_minor
    assert billed == pytest.approx(320, abs=10)
    page.reload()
    expect(page.locator(".answer")).to_contain_text("About 32 people saw it, and about 32 accepted it.")
    expect(page.locator(".comparison h3")).to_have_text("The offer worked")
    expect(page.locator(".answer")).to_contain_text("Each cost you about ¥10")
    expect(page.locator(".comparison")).to_contain_text("Extra revenue for each ¥1 spent ¥80")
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
    page.get_by_role("link", name="Billing", exact=True).click()
    check_page(page, "invoices")
    page.get_by_role("link", name="Invoice 1").click()
    expect(page.get_by_role("row", name="Total")).to_contain_text(f"¥{billed:,}")
    check_page(page, "invoice")
