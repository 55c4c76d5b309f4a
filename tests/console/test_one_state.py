"""What launches is what was on screen, through Back, a reload, two tabs and a sign-in that ends.

Each test runs against a served coordinator, and against one that is started as `horoball console` starts it.
"""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_cli import connection
from horoball_marketer import MarketerClient
from tests import town
from tests.console.browsing import button, check_page, expect_saved, field, fill, fill_in, reshape, review_and
from tests.console.visitor import new_key
from tests.harness import World

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(scope="module", params=["served", "started"])
def site(request, tmp_path_factory):
    """A world, and the endpoint of its coordinator."""
    with World(tmp_path_factory.mktemp("site"), schema=town.SCHEMA) as world:
        if request.param == "started":
            world.stop_coordinator()
        with connection.coordinator(world.deployment) as endpoint:
            assert (endpoint == world.app.coordinator) == (request.param == "served")
            yield world, endpoint


@pytest.fixture
def marketer(site, browse):
    """A new marketer's key, their page and their Python client."""
    world, endpoint = site
    with Client(endpoint, world.deployment.key(Role.OPERATOR)) as operator:
        key = new_key(SimpleNamespace(operator=OperatorServiceStub(operator.channel)))
    with MarketerClient(Client(endpoint, key).channel) as client:
        yield SimpleNamespace(key=key, page=browse(world, key, coordinator=endpoint), client=client)


def on_screen(page):
    """Return the headlines and the settings that the last step shows."""
    button(page, "Launch campaign").wait_for()
    labels = page.locator(".facts dt").all_inner_texts()
    settings = dict(zip(labels, page.locator(".facts dd").all_inner_texts(), strict=True))
    return page.locator(".offer-title").all_inner_texts(), settings["Audience"], settings["Budget"]


def launched(client):
    """Return the same of each campaign that the coordinator has."""
    return [
        (
            [
                each.creative.title
                for each in (campaign.experiment.variants if campaign.experiment else [campaign])
            ],
            campaign.audience_in_words,
            f"€{campaign.budget_minor / 100:,.2f}",
        )
        for campaign in client.campaigns.list()
    ]


def another_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    return tab


def sign_out_elsewhere(page):
    tab = another_tab(page, "/help")
    button(tab, "Sign out").click()
    field(tab, "API key").and_(tab.locator("#key")).wait_for()
    tab.close()


def sign_in_again(page, key):
    page.locator("#key-again").fill(key)
    button(page, "Sign in").click()


def test_back_and_reload_show_the_draft_and_it_launches_once(marketer):
    page = marketer.page
    page.get_by_role("link", name="Create your first campaign").click()
    fill_in(page)
    reshape(page, "Add a version to test")
    field(page, "Headline").nth(1).fill("Half price")
    page.get_by_role("link", name="Billing").click()  # At once, before a pause could save it.
    page.get_by_role("heading", name="Billing").wait_for()
    for come_back in page.go_back, page.reload:
        come_back()
        expect(field(page, "Headline").nth(1)).to_have_value("Half price")
    button(page, "Choose by interests or purchases").click()
    button(page, "Add Food").click()
    page.reload()
    button(page, "Use this audience").click()
    button(page, "Review").click()
    shown = on_screen(page)
    assert shown == (["A free cup", "Half price"], 'People who like "Food"', "€200.00")
    twin = another_tab(page, page.url)
    button(page, "Launch campaign").dblclick()
    button(page, "Pause").wait_for()
    button(twin, "Launch campaign").click()
    expect(twin.get_by_role("status")).to_contain_text("already launched")
    page.go_back()
    expect(page.get_by_role("link", name="See the campaign")).to_be_visible()
    assert launched(marketer.client) == [shown]
    [campaign] = marketer.client.campaigns.list()
    assert campaign.experiment.holdout_percent == 0


def test_a_second_tab_neither_overwrites_nor_launches_unseen(marketer):
    first = marketer.page
    first.goto("/campaigns/new")
    fill_in(first)
    second = another_tab(first, first.url)
    fill(first, Budget="300")
    button(first, "Review").click()
    assert on_screen(first)[2] == "€300.00"
    fill(second, Headline="From the second tab")
    button(second, "Keep what is on this page").click()
    expect_saved(second)
    button(first, "Launch campaign").click()
    expect(first.get_by_role("alert")).to_contain_text("Nothing went out")
    assert launched(marketer.client) == []
    shown = on_screen(first)
    assert shown == (["From the second tab"], "Everyone", "€200.00")
    button(first, "Launch campaign").click()
    button(first, "Pause").wait_for()
    fill(second, Budget="999")
    expect(second.get_by_role("alert")).to_contain_text("already been launched")
    button(second, "Keep this as a new draft").click()
    expect_saved(second)
    assert launched(marketer.client) == [shown]
    assert [saved.draft.budget_minor for saved in marketer.client.drafts.list()] == [99_900]


def test_work_outlasts_a_sign_in_that_ends(marketer):
    page = marketer.page
    page.goto("/audiences/new")
    button(page, "Add Music").click()
    expect(page.locator(".in-words")).to_contain_text("Music")
    sign_out_elsewhere(page)
    page.reload()
    page.locator("#key").fill(marketer.key)
    button(page, "Sign in").click()
    expect(button(page, "Remove Music")).to_be_visible()
    button(page, "Use in a campaign").click()
    fill_in(page)
    sign_out_elsewhere(page)
    fill(page, Headline="Written with care")
    sign_in_again(page, "not a key")
    expect(page.get_by_role("dialog")).to_contain_text("not in force")
    page.get_by_role("alert").wait_for()
    sign_in_again(page, marketer.key)
    button(page, "Review").click()
    shown = on_screen(page)
    assert shown == (["Written with care"], 'People who like "Music"', "€200.00")
    sign_out_elsewhere(page)
    button(page, "Launch campaign").click()
    sign_in_again(page, marketer.key)
    button(page, "Pause").wait_for()
    assert launched(marketer.client) == [shown]


def test_a_page_is_never_sent_to_another_account_that_has_signed_in_meanwhile(browse, shared):
    page = browse(shared, new_key(shared))
    page.goto("/campaigns/new")
    fill_in(page)
    other = another_tab(page, "/sign-in")
    other.locator("#key").fill(new_key(shared))
    button(other, "Sign in").click()
    other.get_by_role("link", name="Create your first campaign").wait_for()
    fill(page, Headline="Mine")
    button(page, "Not now").wait_for()
    check_page(page, "sign-in-again")
    button(page, "Not now").click()
    expect(page.locator("#saving")).to_have_text("Not saved")
    other.reload()
    expect(other.get_by_role("heading", name="Drafts")).to_have_count(0)


def test_two_tabs_that_edit_one_campaign_each_change_only_their_own_field(marketer):
    first = marketer.page
    first.goto("/campaigns/new")
    fill_in(first)
    review_and(first)
    first.get_by_role("link", name="Edit").click()
    field(first, "Budget").wait_for()
    second = another_tab(first, first.url)
    fill(first, Headline="Two free cups")
    review_and(first, "Publish changes")
    fill(second, Budget="400")
    review_and(second, "Publish changes")
    assert launched(marketer.client) == [(["Two free cups"], "Everyone", "€400.00")]
