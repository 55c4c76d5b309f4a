"""The operator's forms under Back, reload and two tabs, at a served coordinator and at the console's own."""

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball_sdk.testing import Audience
from horoball_server.coordinator.main import serve_coordinator
from horoball_server.coordinator.rules.bills import Bill
from horoball_server.coordinator.store import pay
from horoball_simulator.rig import in_background
from tests.cli.accounts import settle
from tests.console.browsing import check_page
from tests.operations import books
from tests.server.coordinator.test_campaigns import get
from tests.server.coordinator.test_operators_decisions import CARRY, account

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(params=["served", "started by the console"])
def open_tabs(request, chromium, world, browse):
    """Gives the world a coordinator whose jobs really run, and returns two of the operator's tabs at one address."""
    is_idle = request.param != "served"

    def start(path):
        world.stop_coordinator()
        if is_idle:
            world.stop_helper()
        world.enter_context(
            in_background(serve_coordinator(world.deployment.coordinator, world.clock, idle=is_idle))
        )
        world.operator = OperatorServiceStub(world.channel(world.deployment.key(Role.OPERATOR)))
        world.marketer = MarketerServiceStub(world.channel(world.deployment.key(Role.MARKETER)))
        first = browse(world, world.deployment.key(Role.OPERATOR))
        tabs = first, first.context.new_page()
        for tab in tabs:
            tab.goto(path)
        return tabs

    start.is_idle = is_idle
    return start


def click(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def test_a_flag_holds_at_once_and_two_tabs_lose_none(open_tabs, world, refused):
    coffee = world.launch()
    either = world.launch(Audience(all_of=(("Tea", "Bread"),)), creative={"title": "Tea for two"})
    first, second = open_tabs("/operator/flags")
    for tab, name in (first, "Coffee"), (second, "Tea"):
        tab.get_by_label("Category or attribute").fill(name)
        click(tab, "See what it would do")
    says(second, 'Tea for two, from marketer. It goes on without "Food > Tea"')
    click(first, "Flag it")
    says(first, "1 campaign is paused")
    click(second, "Flag it")
    says(second, "1 campaign goes on with a smaller audience")
    assert get(world, coffee).state == get(world, coffee).STATE_PAUSED
    assert "Food > Tea" in get(world, either).state_note
    with refused("SENSITIVE_CATEGORY"):
        world.launch()
    version = world.status().model_version
    for move in first.reload, first.go_back:
        move()
        expect(first.get_by_role("button", name="Flag it")).to_have_count(0)
    assert world.status().model_version == version
    first.goto("/operator")
    if open_tabs.is_idle:
        says(first, "Horoball is not being served")
        says(first, "Not answering")
        expect(first.locator(".chores .bad")).to_have_count(1)
        expect(first.locator(".badge.good")).to_have_count(0)
        check_page(first, "operator-overview-not-served")
    else:
        says(first, "Answering")


def test_stale_terms_overwrite_nothing_and_trust_nobody_again(open_tabs, world):
    acme = world.new_marketer("acme")
    running = world.launch(by=acme, sponsor="Acme")
    world.launch(by=acme, sponsor="Roastery", creative={"title": "Borrowed"})
    world.launch(sponsor="Roastery")
    first, second = open_tabs("/operator/marketers/account?holder=acme")
    click(first, "Trust", "Trust it")
    says(first, "1 waiting campaign is approved")
    says(first, '"Borrowed" was rejected, not approved')
    world.operator.TakeDownCampaign(pb.TakeDownCampaignRequest(name=running, reason="Untrue"))
    click(second, "Trust", "Trust it")
    says(second, "Nothing was saved")
    second.get_by_label("Carry limit").fill("250")
    click(second, "Save limits")
    says(second, "The limits are saved")
    first.get_by_label("Credit limit").fill("900")
    click(first, "Save limits")
    says(first, "Nothing was saved")
    expect(first.get_by_label("Carry limit")).to_have_value("250.00")
    click(first, "Save limits")
    says(first, "The limits are saved")
    saved = account(world, "acme")
    assert (saved.trusted, saved.credit_limit_minor, saved.carry_limit_minor) == (False, 90_000, 25_000)
    second.reload()
    second.get_by_label("Carry limit").fill("")
    click(second, "Save limits")
    says(second, "The limits are saved")
    second.go_back()
    expect(second.get_by_label("Carry limit")).to_have_value("")
    second.get_by_label("Credit limit").fill("800")
    click(second, "Save limits")
    says(second, "The limits are saved")
    assert not account(world, "acme").has_own_carry_limit


def test_a_key_is_issued_once_and_a_name_is_not_used_twice(open_tabs, world):
    def add(tab, name):
        tab.get_by_role("form", name="Add a marketer").get_by_label("Name").fill(name)
        click(tab, "Add marketer")

    def holders():
        return [key.holder for key in world.operator.ListApiKeys(pb.ListApiKeysRequest()).api_keys[2:]]

    first, second = open_tabs("/operator/marketers")
    add(first, "Acme Ltd")
    secret = first.get_by_label("marketer's key").input_value()
    first.reload()
    expect(first.get_by_label("marketer's key")).to_have_value(secret)
    first.go_back()
    add(first, "Acme Ltd")
    says(first, "already a marketer of this name")
    add(second, "acme ltd")
    says(second, "already a marketer called 'Acme Ltd'")
    assert holders() == ["Acme Ltd"]
    first.get_by_role("link", name="Acme Ltd").click()
    form = first.locator("form", has_text="Issue another key")
    fields = form.evaluate("form => Object.fromEntries(new FormData(form))")
    answers = [first.request.post(form.get_attribute("action"), form=fields) for _ in range(2)]
    assert answers[0].url == answers[1].url
    assert holders() == ["Acme Ltd"] * 2
    click(second, "Sign out")
    second.get_by_label("API key").fill(world.deployment.key(Role.OPERATOR))
    click(second, "Sign in")
    second.get_by_role("button", name="Sign out").wait_for()
    second.goto(answers[0].url)
    says(second, "This key is no longer shown")


def test_a_carried_sum_an_invoice_and_a_payout_are_each_made_once(open_tabs, world):
    settle(world, Bill(0, 900), CARRY)
    with world.database.writing() as connection:
        pay.add_credits(connection, ["a"], round_id=1, amount_minor=150)
    tabs = first, second = open_tabs("/operator/marketers/account?holder=marketer")
    if not open_tabs.is_idle:
        check_page(first, "operator-marketer-leaving")
    for tab, said in zip(tabs, ("€9.00 is billed", "Nothing that could be billed"), strict=True):
        click(tab, "Bill €9.00", "Bill it")
        says(tab, said)
        tab.goto("/operator/money")
    for tab, said in zip(tabs, ("1 invoice is ready", "No invoice was needed"), strict=True):
        click(tab, "Issue invoices")
        says(tab, said)
    for tab, name, said in (
        (first, "January", "download it, send the money"),
        (second, "Again", "Nobody is owed anything, so"),
    ):
        tab.get_by_label("Name of the payout").fill(name)
        click(tab, "Make payout")
        says(tab, said)
    for move in first.reload, first.go_back:
        move()
        expect(first.get_by_role("button", name="Make payout")).to_have_count(0)
    assert [invoice.total_minor for invoice in books.invoices(world)] == [900]
    assert [payout.total_minor for payout in books.payouts(world)] == [150]
