"""What the operator decides holds at once, overwrites nothing else, and is refused if it is a slip."""

import threading
from dataclasses import replace

import pytest

from horoball.schema.sensitive_flags import with_flags
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import decode_schema, encode_schema
from horoball_sdk.testing import Audience
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.bills import Bill, Carry
from horoball_server.runtime import jobs
from horoball_server.runtime.jobs import Job, JobRunner
from tests.cli.accounts import settle
from tests.operations import books
from tests.server.coordinator.test_campaigns import get

CARRY = Carry(campaigns=2, amount_minor=900, amount_variance=40_000, budgets_minor=5_000)


def flagging(world, name, **fields):
    """Return a request that adds a flag to the schema as it is now."""
    stored = world.operator.GetSchema(pb.GetSchemaRequest())
    schema = with_flags(decode_schema(stored.schema), [name])
    return pb.UpdateSchemaRequest(schema=encode_schema(schema), etag=stored.etag, **fields)


def account(world, holder="marketer"):
    everyone = world.operator.ListMarketers(pb.ListMarketersRequest()).marketers
    return next(marketer for marketer in everyone if marketer.holder == holder)


def update(world, holder, etag, **terms):
    marketer = {"holder": holder, "etag": etag, **terms}
    return world.operator.UpdateMarketer(
        pb.UpdateMarketerRequest(marketer=marketer, update_mask={"paths": list(terms)})
    )


def bill_carried(world, amount_minor):
    return world.operator.BillCarriedSum(
        pb.BillCarriedSumRequest(marketer="marketer", amount_minor=amount_minor)
    )


def test_a_flag_holds_when_its_call_returns_though_no_job_has_run(world, refused):
    phone = world.phone("Espresso")
    name = world.launch()
    world.operator.UpdateSchema(flagging(world, "Food > Coffee"))
    assert "sensitive" in get(world, name).state_note
    with refused("SENSITIVE_CATEGORY"):
        world.launch()
    phone.sync()
    assert not phone.offers()


def test_both_are_told_when_a_flag_takes_a_category_from_a_group(world):
    name = world.launch(Audience(all_of=(("Coffee", "Tea", "Bread"),)))
    world.launch(Audience(all_of=(("Jazz",),)))
    for category in "Food > Tea", "Food > Bread":
        done = world.operator.UpdateSchema(flagging(world, category))
        assert [(told.campaign, told.categories) for told in done.narrowed_campaigns] == [(name, [category])]
    campaign = get(world, name)
    assert campaign.state == campaign.STATE_ACTIVE
    assert all(said in campaign.state_note for said in ("Food > Tea", "Food > Bread", "sensitive"))


def test_both_are_told_of_a_flag_below_a_campaigns_category_and_of_none_before_its_launch(world):
    world.operator.UpdateSchema(flagging(world, "Food > Tea"))
    name, paused = (world.launch(Audience(all_of=(("Food",),))) for _ in range(2))
    world.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=paused))
    assert not get(world, name).state_note
    unflagged = world.operator.GetSchema(pb.GetSchemaRequest()).schema
    done = world.operator.UpdateSchema(flagging(world, "Food > Coffee"))
    assert [(told.campaign, told.categories) for told in done.narrowed_campaigns] == [
        (name, ["Food > Coffee"])
    ]
    for campaign in name, paused:
        assert 'flagged "Food > Coffee" as' in get(world, campaign).state_note
    world.operator.UpdateSchema(pb.UpdateSchemaRequest(schema=unflagged))
    assert "flagged" not in get(world, paused).state_note


def test_a_schema_from_before_a_flag_cannot_undo_it(world, refused):
    first = flagging(world, "Food > Tea")
    second = flagging(world, "Music > Jazz")
    world.operator.UpdateSchema(first)
    with refused("SCHEMA_CHANGED"):
        world.operator.UpdateSchema(second)
    assert world.operator.UpdateSchema(first).model_version == world.status().model_version


def test_a_rollback_that_states_the_latest_version_drops_no_later_one(world, refused):
    read = world.operator.UpdateSchema(flagging(world, "Food > Tea")).model_version
    guarded = pb.RollBackModelRequest(version=1, expected_latest_version=read)
    assert world.operator.RollBackModel(guarded).model_version == read + 1
    with refused("MODEL_CHANGED", field="expected_latest_version"):
        world.operator.RollBackModel(guarded)
    assert world.operator.RollBackModel(pb.RollBackModelRequest(version=1)).model_version == read + 2


def test_a_takedown_outdates_a_form_even_if_it_puts_the_terms_back(world, refused):
    acme = world.new_marketer("acme")
    etag = account(world, "acme").etag
    for _ in range(2):  # The second is a retry.
        assert update(world, "acme", etag, trusted=True).marketer.trusted
    name = world.launch(by=acme, sponsor="Acme")
    world.operator.TakeDownCampaign(pb.TakeDownCampaignRequest(name=name, reason="Untrue"))
    with refused("MARKETER_CHANGED"):
        update(world, "acme", etag, trusted=True)
    assert update(world, "acme", account(world, "acme").etag, trusted=True).marketer.trusted


def test_trusting_says_which_waiting_campaigns_it_rejected(world):
    acme = world.new_marketer("acme")
    names = [world.launch(by=acme, sponsor=sponsor) for sponsor in ("Acme", "Roastery")]
    world.launch(sponsor="Roastery")
    reviewed = {
        campaign.name: campaign.review
        for campaign in update(world, "acme", "", trusted=True).reviewed_campaigns
    }
    assert [bool(reviewed[name].reason) for name in names] == [False, True]


@pytest.mark.parametrize("slip", ["acme ltd", "Acme  Ltd.", "\N{CYRILLIC CAPITAL LETTER A}cme Ltd"])
def test_a_new_marketer_cannot_look_like_another(world, refused, slip):
    for _ in range(2):
        world.new_marketer("Acme Ltd")
    with refused("HOLDER_LOOKS_TAKEN", field="holder") as caught:
        world.new_marketer(slip)
    assert "'Acme Ltd'" in str(caught.value)


def test_a_payout_of_nothing_is_refused_and_leaves_no_row(world, refused):
    with refused("NOTHING_OWED"):
        world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id="empty"))
    assert books.payouts(world) == []


def test_a_leaving_marketers_carried_sum_is_billed_once_and_invoiced(make_world, new_database, refused):
    world = make_world(database=new_database())
    settle(world, Bill(0, 900), CARRY)
    assert (account(world).billable_carried_minor, account(world).carried_margin_minor) == (900, 392)
    with refused("MARKETER_CHANGED"):
        bill_carried(world, 800)
    after = bill_carried(world, 900).marketer
    assert (after.carried_minor, after.uninvoiced_minor) == (0, 900)
    with refused("NOTHING_CARRIED"):
        bill_carried(world, 900)
    [invoice] = world.operator.CreateInvoices(pb.CreateInvoicesRequest()).invoices
    line = invoice.lines[-1]
    assert (len(invoice.lines), line.campaign, line.amount_minor, line.carried_campaigns) == (2, "", 900, 2)
    books.receive(world, invoice.name)
    assert books.checked_accounts(world).received_minor == 900


def test_a_carried_sum_is_billed_only_at_the_end_and_within_its_budgets(world, refused, horoball):
    settle(world, Bill(0, -900), replace(CARRY, amount_minor=-900))
    with refused("NOTHING_CARRIED"):
        bill_carried(world, 0)
    settle(world, Bill(0, 1_800), replace(CARRY, budgets_minor=700))
    running = world.launch(start_time={"seconds": int(world.clock.now()) + 5 * 86_400})
    with refused("CAMPAIGNS_UNSETTLED"):
        bill_carried(world, 700)
    world.marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=running))
    command = "marketer", "bill-carried", "marketer", "-d", world.deployment.folder
    assert "would bill €7.00" in horoball(*command, "--dry-run")
    assert "Billed €7.00" in horoball(*command)


def test_a_currency_keeps_its_decimals_after_iso_4217_drops_it(make_world, horoball, monkeypatch):
    world = make_world(currency="KWD")
    monkeypatch.setattr("horoball.currencies._DECIMALS", {"JPY": 0})
    world.restart_coordinator()
    assert "1.250" in horoball("marketer", "least-price", 1_250, "-d", world.deployment.folder)
    assert world.config.model_copy(update={"currency": "JPY"}).money.decimals == 0


def test_a_deployment_that_stored_no_decimals_keeps_those_of_a_dropped_currency(world):
    stated = world.config.model_dump(exclude={"currency_decimals"}) | {"currency": "BGN"}
    assert CoordinatorConfig(**stated).money.decimals == 2


def test_a_job_that_hangs_is_stuck_and_not_working(world, monkeypatch):
    monkeypatch.setattr(jobs, "STUCK_SECONDS", -1)
    began = threading.Event()
    may_end = threading.Event()

    def hang():
        began.set()
        may_end.wait(60)

    runner = JobRunner({"hanging": Job(hang, 60)}, world.coordinator.clock)
    with runner.running(interrupt=may_end.set):
        began.wait(60)
        assert (runner.stuck(), runner.is_working("hanging")) == (["hanging"], False)
    assert (runner.stuck(), runner.is_working("hanging")) == ([], True)


def test_with_quick_rounds_a_forecast_has_their_times_and_an_ended_campaign_is_soon_billed(make_world):
    world = make_world(period_seconds=600, round_seconds=120, results_seconds=15)
    phones = [world.phone("Espresso"), world.phone("Tea")]
    created = world.marketer.CreateCampaign(
        marketer_pb2.CreateCampaignRequest(campaign=world.draft(budget_minor=10**8))
    )
    times = [time.seconds - created.campaign.start_time.seconds for time in created.forecast.release_times]
    assert (times[:3], len(times)) == ([30, 45, 60], 1_000)
    world.marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=created.campaign.name))
    for _ in range(4):
        world.clock.advance(seconds=60)
        world.settle()
        for phone in phones:
            phone.sync()
        world.settle()
    assert get(world, created.campaign.name).HasField("billed_minor")
