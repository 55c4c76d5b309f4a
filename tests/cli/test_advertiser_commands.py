"""A new marketer and its operator, each at a command line."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from horoball_server.coordinator.rules.bills import Bill
from horoball_server.coordinator.store import pay
from tests.cli.accounts import settle

OFFER = "--sponsor", "Acme", "--title", "Anvils", "--price", 10, "--budget", 5_000


@pytest.fixture
def run(world, horoball):
    return lambda *arguments: horoball(*arguments, "-d", world.deployment.folder)


def test_a_new_marketers_campaign_goes_from_a_saved_audience_through_review(run, tmp_path, refused):
    key = tmp_path / "acme.key"
    run("key", "create", "marketer", "acme", "--out", key)
    run("audience", "save", "Tea", "--any", "Tea", "--key", key)
    variant = "--variant", "link=https://example.com/b", "--goal-event", "visit"
    assert "waits for the operator" in run(
        "campaign", "create", *OFFER, "--saved", "Tea", *variant, "--key", key
    )
    assert "Anvils" not in run("campaign", "list")
    [name] = re.findall(r"(campaigns/\d+) +acme +in review", run("review", "list"))
    read = run("review", "show", name)
    assert "https://example.com/b" in read
    assert 'People who like "Food > Tea"' in read
    etag = re.search(r"Etag: (\w+)", read)[1]
    run("review", "reject", name, "--etag", etag, "--reason", "Too heavy.")
    assert re.search(r"State +rejected\s.*Too heavy\.", run("campaign", "get", name, "--key", key), re.DOTALL)
    etag = re.search(r"Etag: (\w+)", run("review", "show", name))[1]
    run("review", "approve", name, "--etag", etag)
    listed = run("campaign", "list", "--key", key)
    assert re.search(r'active +Anvils\s+People who like "Food > Tea"\s+20.* UTC\s.*no results yet', listed)
    run("review", "take-down", name, "--reason", "Fell on someone.")
    assert "taken down" in run("review", "list", "--all", "--marketer", "acme")
    run("audience", "delete", "Tea", "--key", key)
    assert json.loads(run("audience", "list", "--json", "--key", key))["saved_audiences"] == []
    with refused("BAD_API_KEY"):
        run("review", "list", "--key", key)


def test_the_operator_sets_terms_and_invoices(run, world):
    settle(world, Bill(1_250))
    run("marketer", "update", "marketer", "--untrusted", "--credit-limit", 9_000)
    run("marketer", "assign-sponsor", "Acme", "marketer")
    run("marketer", "free-sponsor", "Roastery")
    assert "The least price is €0.25." in run("marketer", "least-price", 25)
    assert re.search(
        r"marketer +wait for approval +€90.00 +€12.50 +€12.50 +€0.00 from 0 campaigns +Acme *\n$",
        run("marketer", "list"),
    )
    assert re.search(r"Billed, by marketer +€12.50\s+marketer +€12.50", run("accounts"))
    assert "not paid" in run("invoice", "create")
    assert "No invoices" in run("invoice", "create")
    run("invoice", "paid", 1)
    assert re.search(r"paid 20.*Total +€12.50", run("billing", "invoices"), re.DOTALL)
    assert run("invoice", "list") == run("billing", "invoices")
    run("marketer", "update", "marketer", "--no-credit-limit")
    assert re.search(r"Credit limit +none\s+Credit used +€0.00", run("billing", "terms"))
    with world.database.writing() as connection:
        pay.add_credits(connection, ["a"], round_id=1, amount_minor=1)
    run("payout", "export", "2027-01", "--out", world.folder / "pay.csv")
    assert re.search("2027-01 .* not yet", run("payout", "list"))
    assert len(json.loads(run("device", "counts", "--json"))["phone_counts"]) == 1


def test_a_date_alone_includes_its_day(run):
    day = datetime.now(UTC).date() + timedelta(days=9)
    for end, meant in (day, day + timedelta(days=1)), (f"{day}T00:00", day):
        created = json.loads(run("campaign", "create", *OFFER, "--end", end, "--json"))
        assert created["campaign"]["end_time"] == f"{meant}T00:00:00Z"
