"""What the command line says of bills, carried amounts, limits and the people's share."""

import csv
import json
import re

import pytest

from horoball_server.coordinator.rules.bills import Bill
from tests.cli.accounts import report_results, settle, settle_of_each_kind

OFFER = "--sponsor", "Roastery", "--title", "Anvils", "--price", 10


@pytest.fixture
def world(make_world):
    return make_world(people_share_percent=50)


@pytest.fixture
def run(world, horoball):
    """Runs a command, and returns what it printed with single spaces between words."""
    return lambda *arguments: " ".join(horoball(*arguments, "-d", world.deployment.folder).split())


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_results_say_what_was_billed_and_what_was_carried(run, world, tmp_path):
    names = settle_of_each_kind(world)
    assert "Billed: €12.50." in run("campaign", "results", names["Clear"])
    said = run("campaign", "results", names["Waiting"], "--csv", tmp_path / "results.csv")
    assert "Billed: €0.00. Carried: -€0.70." in said
    figures = {row["figure"]: row["estimate"] for row in rows_of(tmp_path / "results.csv")}
    assert figures == {"billed_minor": "0", "carried_minor": "-70"}
    assert "Spend: €0.00 billed, and -€0.70 carried." in run("campaign", "list")
    assert json.loads(run("campaign", "get", names["Waiting"], "--json"))["carried_minor"] == -70
    assert "Carried -€0.70 from 1 campaign " in run("billing", "terms")


def test_an_invoice_bills_carried_amounts_on_a_line_of_their_own(run, world, tmp_path):
    settle_of_each_kind(world)
    run("invoice", "create")
    run("invoice", "paid", 1)
    said = run("billing", "invoices", "--csv", tmp_path / "lines.csv")
    assert "Below zero -€1.20 €0.00" in said
    assert "Carried amounts from 2 campaigns €8.00" in said
    assert "Total €20.50" in said
    assert "€10.25 goes to the people" in said
    columns = "title", "amount_minor", "carried_minor", "people_share_minor"
    assert [tuple(row[column] for column in columns) for row in rows_of(tmp_path / "lines.csv")] == [
        ("Clear", "1250", "", ""),
        ("Below zero", "0", "-120", ""),
        ("Tipping", "0", "920", ""),
        ("Carried amounts from 2 campaigns", "800", "", ""),
        ("Waiting", "0", "-70", ""),
        ("People's share", "", "", "1025"),
    ]


def test_the_peoples_share_is_held_then_divided_and_paid_out(run, world, tmp_path):
    settle_of_each_kind(world)
    run("invoice", "create")
    run("invoice", "paid", 1)
    said = run("accounts")
    assert "Carried and not billed, by marketer -€0.70 marketer -€0.70" in said
    assert "Held for people, not yet divided €10.25 Left to the operator €10.25" in said
    assert "50% of each paid invoice" in said
    report_results(world)
    settle(world, Bill(1_000))
    run("invoice", "create")
    run("invoice", "paid", 2)
    assert "Divided among people €15.25 Held for people, not yet divided €0.00" in run("accounts")
    assert "€15.25 is their share" in run("payout", "export", "first", "--out", tmp_path / "pay.csv")
    assert sorted(row["share_minor"] for row in rows_of(tmp_path / "pay.csv")) == ["762", "763"]
    assert run("payout", "list").endswith("2 €15.25 €15.25")


def test_the_carry_limit_sets_the_ranking_price_limit(run, refused):
    run("marketer", "update", "marketer", "--carry-limit", 2_500)
    assert "Carry limit €25.00 Ranking price limit €0.05" in run("marketer", "show", "marketer")
    assert "only a part of this price" in run("campaign", "create", *OFFER, "--budget", 5_000)
    with refused("BAD_CARRY_LIMIT") as caught:
        run("marketer", "update", "marketer", "--carry-limit", 1)
    assert str(caught.value).startswith("--carry-limit must be between €5.00 (500 minor units)")
    assert "Carry limit €5,000.00" in run("marketer", "update", "marketer", "--default-carry-limit")
    with refused("BAD_OPTION"):
        run("marketer", "update", "marketer", "--default-carry-limit", "--carry-limit", 2_500)
    with refused("UNKNOWN_MARKETER"):
        run("marketer", "show", "nobody")


def test_a_small_budget_is_refused_with_the_least_that_launches(run, refused):
    acceptances = int(re.search(r"Least budget (\d+) times the price", run("billing", "terms"))[1])
    least = 10 * acceptances
    with refused("BUDGET_TOO_SMALL") as caught:
        run("campaign", "create", *OFFER, "--budget", least - 1)
    assert str(caught.value) == (
        f"--budget must be at least €{least / 100:.2f} ({least} minor units) at this price and length. "
        f"Fewer than {acceptances} acceptances cannot be told from noise."
    )
    assert "State active" in run("campaign", "create", *OFFER, "--budget", least)


def test_a_settled_campaign_can_be_taken_down(run, world):
    name = settle(world, Bill(1_250))
    assert "from wallets too" in run("review", "take-down", name, "--reason", "Phishing.")
    assert "State taken down" in run("review", "show", name)
