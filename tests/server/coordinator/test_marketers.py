"""Marketers' terms, invoices and saved audiences, and what the operator reads of them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from horoball.errors import RefusedError
from horoball.offers.audience import Audience, resolve
from horoball.schema.sensitive_flags import Flags, flag
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import operator_pb2 as op
from horoball.wire.catalog import audience_to_proto, encode_catalog, timestamp
from horoball_server.coordinator.rules.bills import Bill
from horoball_server.coordinator.services.campaign_messages import campaign_from_proto, in_words
from horoball_server.coordinator.store import bills, campaigns, pay, tables
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.runtime.database import Database
from tests.harness import COFFEE, DAY, SCHEMA
from tests.server.coordinator.test_campaigns import update


@pytest.fixture
def stored_world(make_world, new_database):
    return make_world(database=new_database())


def identity(marketer):
    return marketer.GetIdentity(pb.MarketerServiceGetIdentityRequest()).identity


def billed(world, amount_minor, **fields):
    """Launch a campaign, and settle it at once for this much."""
    name = world.launch(budget_minor=max(amount_minor, 1_000), **fields)
    with world.coordinator.store.exclusive("settle") as connection:
        campaign = campaigns.get(connection, None, int(name.removeprefix("campaigns/")))
        bills.add(connection, campaign, Bill(amount_minor), world.clock.now())
        connection.execute(tables.campaigns.update().filter_by(id=campaign.id).values(state="settled"))
    return name


def invoice(world, **request):
    return world.operator.CreateInvoices(op.CreateInvoicesRequest(**request)).invoices


def save(marketer, title, audience=COFFEE):
    request = pb.CreateSavedAudienceRequest(
        saved_audience={"title": title, "audience": audience_to_proto(audience)}
    )
    return marketer.CreateSavedAudience(request).saved_audience


def test_a_key_says_whose_it_is_until_it_is_revoked(world, refused):
    operator = world.operator.GetIdentity(op.OperatorServiceGetIdentityRequest()).identity
    assert (operator.role, operator.currency, operator.HasField("marketer")) == ("operator", "EUR", False)
    stub = world.new_marketer("newcomer")
    first = identity(world.marketer)
    new = identity(stub)
    assert (first.marketer.trusted, new.holder, new.marketer.trusted) == (True, "newcomer", False)
    assert (new.marketer.HasField("credit_limit_minor"), new.least_price_minor) == (False, 1)
    assert identity(world.new_marketer("marketer")).marketer.trusted
    world.operator.RevokeApiKey(op.RevokeApiKeyRequest(name="apiKeys/3"))
    with refused("UNKNOWN_CREDENTIAL"):
        identity(stub)


def test_the_least_price_binds_new_campaigns_and_new_budget(stored_world, refused):
    world = stored_world
    name = stored_world.launch()
    for least in 5, 11:
        world.operator.SetLeastPrice(op.SetLeastPriceRequest(least_price_minor=least))
    with refused("PRICE_TOO_LOW", field="price_minor"):
        world.launch()
    world.launch(price_minor=identity(world.marketer).least_price_minor)
    assert update(world, name, "creative.title", creative={"title": "New"}).price_minor == 10
    with refused("PRICE_TOO_LOW"):
        update(world, name, "budget_minor", budget_minor=2_000_000)


def test_credit_is_used_by_budgets_and_unpaid_bills(stored_world, refused):
    world = stored_world
    world.set_terms("marketer", credit_limit_minor=10_000)
    billed(world, 3_000)
    name = world.launch(budget_minor=5_000, start_time=timestamp(world.clock.now() + DAY))
    with refused("CREDIT_LIMIT", field="budget_minor"):
        world.launch(budget_minor=2_001)
    update(world, name, "budget_minor", budget_minor=7_000)
    [made] = invoice(world)
    with refused("CREDIT_LIMIT"):
        update(world, name, "budget_minor", budget_minor=7_001)
    assert identity(world.marketer).marketer.credit_used_minor == 10_000
    world.operator.MarkInvoicePaid(op.MarkInvoicePaidRequest(name=made.name))
    world.launch(budget_minor=3_000)
    world.set_terms("marketer", credit_limit_minor=0)
    assert update(world, name, "budget_minor", budget_minor=5_000).budget_minor == 5_000
    assert not world.set_terms("marketer", credit_limit_minor=None).HasField("credit_limit_minor")
    world.launch()


def test_concurrent_calls_keep_to_the_limit_and_invoice_a_bill_once(stored_world):
    world = stored_world
    world.set_terms("marketer", credit_limit_minor=3_500)
    billed(world, 40)

    def call(_):
        with suppress(RefusedError):
            world.launch(budget_minor=1_000)
        return len(invoice(world))

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(call, range(8))) == 1
    assert identity(world.marketer).marketer.credit_used_minor == 3_040


def test_invoices_follow_one_another_and_add_up_to_the_accounts(stored_world, refused):
    world = stored_world
    began = stored_world.clock.now()
    rival = world.new_marketer("rival", trusted=True)
    names = [billed(world, 70), billed(world, 50)]
    billed(world, 0, by=rival, sponsor="Rival")
    world.clock.advance(days=2)
    billed(world, 20)
    free, first = invoice(world, end_time=timestamp(began + DAY))
    assert ([line.campaign for line in first.lines], first.total_minor, first.lines[0].title) == (
        names,
        120,
        "Free cup",
    )
    assert (free.HasField("pay_time"), first.HasField("pay_time")) == (True, False)
    assert not invoice(world, end_time=timestamp(began + DAY))
    with refused("BAD_PERIOD"):
        invoice(world, end_time=timestamp(began + 3 * DAY))
    [second] = invoice(world)
    assert (first.start_time.seconds, second.start_time, second.name) == (began, first.end_time, "invoices/3")
    for _ in range(2):
        first = world.operator.MarkInvoicePaid(op.MarkInvoicePaidRequest(name=first.name)).invoice
    billed(world, 10)
    totals = world.operator.GetAccounts(op.GetAccountsRequest())
    assert (totals.received_minor, totals.due_minor, totals.uninvoiced_minor) == (120, 20, 10)
    assert totals.billed_minor == {"marketer": 150, "rival": 0}
    for marketer, own in (world.marketer, [second, first]), (rival, [free]):
        assert list(marketer.ListInvoices(pb.MarketerServiceListInvoicesRequest()).invoices) == own
    assert list(world.operator.ListInvoices(op.OperatorServiceListInvoicesRequest()).invoices) == [
        second,
        free,
        first,
    ]
    everyone = world.operator.ListMarketers(op.ListMarketersRequest()).marketers
    assert [(marketer.holder, marketer.unpaid_minor, marketer.uninvoiced_minor) for marketer in everyone] == [
        ("marketer", 30, 10),
        ("rival", 0, 0),
    ]


def test_saved_audiences_are_each_marketers_own(stored_world, refused, monkeypatch):
    monkeypatch.setattr("horoball.limits.MAX_SAVED_AUDIENCES", 1)
    mine = stored_world.marketer
    rival = stored_world.new_marketer("rival")
    saved = save(mine, "Coffee")
    assert (save(mine, "Coffee"), saved.audience_in_words) == (saved, 'People who like "Food > Coffee"')
    with refused("TITLE_TAKEN", field="title"):
        save(mine, "Coffee", Audience())
    with refused("TOO_MANY_SAVED_AUDIENCES"):
        save(mine, "Another")
    theirs = save(rival, "Coffee")
    with refused("UNKNOWN_SAVED_AUDIENCE"):
        mine.DeleteSavedAudience(pb.DeleteSavedAudienceRequest(name=theirs.name))
    mine.DeleteSavedAudience(pb.DeleteSavedAudienceRequest(name=saved.name))
    lists = [
        list(stub.ListSavedAudiences(pb.ListSavedAudiencesRequest()).saved_audiences)
        for stub in (mine, rival)
    ]
    assert lists == [[], [theirs]]


def test_a_stored_audience_reads_as_it_would_resolve_or_not_at_all():
    stated = Audience((("Tea", "Coffee"), ("Jazz",)), ("Chess",), {"age": ("old",)})
    stored = resolve(stated, SCHEMA).by_id()
    for schema in SCHEMA, flag(SCHEMA, Flags(add=frozenset({"Food > Tea"}))):
        assert in_words(stored, schema) == resolve(stored, schema).in_words
    for name in "Music", "Sport", "attribute:age":
        assert in_words(stored, flag(SCHEMA, Flags(add=frozenset({name})))) == ""
    assert in_words(Audience((("gone",),)), SCHEMA) == ""


def test_payouts_are_listed_with_their_state(stored_world):
    world = stored_world
    for payout_id, payees in ("1", ["a", "b", "a"]), ("2", ["c"]):
        with world.database.writing() as connection:
            pay.add_credits(connection, payees, round_id=int(payout_id), amount_minor=2)
        world.operator.CreatePayout(op.CreatePayoutRequest(payout_id=payout_id))
    world.operator.MarkPayoutPaid(op.MarkPayoutPaidRequest(payout_id="1"))
    found = world.operator.ListPayouts(op.ListPayoutsRequest()).payouts
    assert [(payout.payees, payout.total_minor, payout.HasField("pay_time")) for payout in found] == [
        (1, 2, False),
        (2, 6, True),
    ]


def test_a_days_count_of_phones_stays_when_they_are_seen_again(stored_world):
    world = stored_world
    phones = [world.phone("Tea") for _ in range(3)]
    for online in phones[:2], phones[1:], phones[:1]:
        world.clock.advance(days=1)
        for phone in online:
            phone.sync()
        world.settle()
    counts = world.operator.ListPhoneCounts(op.ListPhoneCountsRequest(days=3)).phone_counts
    assert [(count.enrolled, count.seen) for count in counts] == [(2, 2), (3, 2), (3, 1)]


def test_a_longer_list_of_campaigns_takes_no_more_queries(world):
    def queries():
        sent = []
        with world.database.reading() as connection:
            sa.event.listen(connection.engine, "before_execute", note := lambda *given: sent.append(given[1]))
        world.marketer.ListCampaigns(pb.ListCampaignsRequest())
        sa.event.remove(connection.engine, "before_execute", note)
        return [query for query in sent if "api_keys" not in str(query)]

    billed(world, 10)
    few = queries()
    for _ in range(3):
        billed(world, 10), world.launch()
    assert 0 < len(queries()) == len(few)


def test_an_upgrade_trusts_everyone_and_gives_a_shared_name_to_its_first_user(world, new_database, tmp_path):
    (earlier := tmp_path / "earlier").mkdir()
    for path in CoordinatorFolder.migrations.glob("000[123]_*.py"):
        (earlier / path.name).write_text(path.read_text())
    listing = encode_catalog([campaign_from_proto(world.draft(), "", world.clock.now()).listing])
    numbers = dict.fromkeys(
        ["size", "price_minor", "budget_minor", "most_reach", "starts_at", "shown_until"], 1
    )
    row = {"request_digest": b"", "state": "active", "note": "", "listing": listing, **numbers}
    with closing(Database(new_database(), tmp_path)) as database:
        database.migrate(earlier)
        with database.writing() as connection:
            connection.execute(
                tables.api_keys.insert().values(hash=b"", role="marketer", holder="idle", created_at=0)
            )
            for number, marketer in enumerate(["first", "copier"]):
                connection.execute(
                    tables.campaigns.insert().values(id=-number, number=number, marketer=marketer, **row)
                )
        database.migrate(CoordinatorFolder.migrations)
        with database.reading() as connection:
            trusted = connection.scalars(sa.select(tables.marketers.c.holder).filter_by(trusted=True))
            assert sorted(trusted) == ["copier", "first", "idle"]
            assert connection.execute(sa.select(tables.sponsors)).all() == [("Roastery", "first")]
            assert connection.scalars(sa.select(tables.campaigns.c.listing)).all() == [listing] * 2


def test_an_upgrade_gives_each_campaign_its_state_and_the_reason_for_its_pause(world, new_database, tmp_path):
    earlier = tmp_path / "earlier"
    earlier.mkdir()
    for path in CoordinatorFolder.migrations.glob("000[1-5]_*.py"):
        (earlier / path.name).write_text(path.read_text())
    listing = campaign_from_proto(world.draft(), "", world.clock.now()).listing
    numbers = dict.fromkeys(
        ["size", "price_minor", "budget_minor", "most_reach", "starts_at", "shown_until"], 1
    )
    row = {"marketer": "shop", "request_digest": b"", "listing": encode_catalog([listing]), **numbers}
    no_model = "An audience cannot be brought to a size until there is a model that can state its reach."
    upgrades = {
        ("active", "approved", ""): ("active", None),
        ("active", "waiting", ""): ("in_review", None),
        ("active", "rejected", ""): ("rejected", None),
        ("paused", "waiting", ""): ("paused", "marketer"),
        ("paused", "approved", no_model): ("paused", "model_not_ready"),
        ("paused", "approved", "Category 7 is no longer in the taxonomy."): ("paused", "audience_changed"),
        ("ended", "taken_down", ""): ("ended", None),
    }
    with closing(Database(new_database(), tmp_path)) as database:
        database.migrate(earlier)
        with database.writing() as connection:
            for number, (state, review, note) in enumerate(upgrades):
                stated = {"id": number, "number": number, "state": state, "review": review, "note": note}
                connection.execute(tables.campaigns.insert().values(**stated, **row))
        database.migrate(CoordinatorFolder.migrations)
        with database.reading() as connection:
            found = campaigns.unsettled(connection)
    assert [(campaign.state, campaign.pause_reason) for campaign in found] == list(upgrades.values())
    assert found[0].delivery.raises == ((listing.starts_at, 1.0),)
