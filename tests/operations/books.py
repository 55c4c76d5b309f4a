"""Shortcuts to bills, credits and payouts in a world, and the check that its accounts add up."""

from dataclasses import replace

from horoball.errors import RefusedError
from horoball.v1 import operator_pb2 as pb
from horoball_server.coordinator.rules import campaign_states
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally
from horoball_server.coordinator.store import campaigns, pay
from horoball_server.coordinator.workflows.campaigns import save


def settle(world, name, accepted):
    """Settle a campaign that no round has measured, on a count whose noise has a deviation of 10."""
    now = world.clock.now()
    tally = replace(Tally(), accepted=accepted, variance=100.0)
    with world.store.exclusive("settle") as transaction:
        campaign = campaigns.get(transaction, None, int(name.removeprefix("campaigns/")))
        campaigns.add_batch(transaction, campaign.id, 0, ResultsBatch(int(now), tally, Coverage(), None))
        save(transaction, campaign, campaign_states.settled(campaign), now)


def credit(world, *payees, amount_minor=1):
    """Credit these payees for a new round, which then ends, as if they had reported to it."""
    world.clock.advance(seconds=5)
    name = world.open_load_round()
    with world.store.transaction("credit") as transaction:
        pay.add_credits(
            transaction, payees, round_id=int(name.removeprefix("rounds/")), amount_minor=amount_minor
        )
    world.finish(name)


def enrolable(world, *payees):
    """Give each payee a code, so that none counts as having left."""
    world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=payees))


def invoice(world):
    return [made.name for made in world.operator.CreateInvoices(pb.CreateInvoicesRequest()).invoices]


def receive(world, name):
    return world.operator.MarkInvoicePaid(pb.MarkInvoicePaidRequest(name=name)).invoice


def pay_out(world, payout_id, *, mark_paid=True):
    """Make a payout, and return what it pays to each payee. That is empty if it is refused as nothing is owed."""
    try:
        lines = world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id=payout_id)).lines
    except RefusedError as error:
        if error.reason == "NOTHING_OWED":
            return {}
        raise
    if mark_paid:
        world.operator.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id=payout_id))
    return {line.payee: line.amount_minor for line in lines}


def invoices(world):
    return list(world.operator.ListInvoices(pb.OperatorServiceListInvoicesRequest(page_size=100)).invoices)


def payouts(world):
    return list(world.operator.ListPayouts(pb.ListPayoutsRequest(page_size=100)).payouts)


def checked_accounts(world):
    """Return the operator's accounts, which must agree with the invoices and the payouts."""
    accounts = world.operator.GetAccounts(pb.GetAccountsRequest())
    all_invoices = invoices(world)
    received = [made for made in all_invoices if made.HasField("pay_time")]
    all_payouts = payouts(world)
    sent = [payout for payout in all_payouts if payout.HasField("pay_time")]
    invoiced_minor = sum(made.total_minor for made in all_invoices)
    assert sum(accounts.billed_minor.values()) == accounts.uninvoiced_minor + invoiced_minor
    assert accounts.due_minor + accounts.received_minor == invoiced_minor
    assert accounts.received_minor == sum(made.total_minor for made in received)
    assert accounts.share_minor + accounts.share_held_minor == sum(
        made.people_share_minor for made in received
    )
    assert accounts.paid_minor == sum(payout.total_minor for payout in sent)
    assert accounts.earned_minor - accounts.owed_minor == sum(payout.total_minor for payout in all_payouts)
    assert min(accounts.owed_minor, accounts.share_held_minor) >= 0
    return accounts
