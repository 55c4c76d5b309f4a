"""Accounts with chosen bills, carried amounts and reporters, for tests of how they are shown."""

from horoball_server.coordinator.rules.bills import Bill, Carry
from horoball_server.coordinator.store import bills, campaigns, tables


def settle(world, bill, carry=None, **fields):
    """Launch a campaign, settle it at once with this bill, and leave its marketer with this carried account."""
    name = world.launch(**fields)
    with world.store.exclusive("settle for a test") as transaction:
        campaign = campaigns.get(transaction, None, int(name.removeprefix("campaigns/")))
        bills.add(transaction, campaign, bill, world.clock.now())
        bills.save_carry(transaction, campaign.marketer, carry or Carry())
        transaction.execute(tables.campaigns.update().filter_by(id=campaign.id).values(state="settled"))
    return name


def settle_of_each_kind(world):
    """Settle four campaigns, and return their names by title.

    One is billed 12.50. Two carry -1.20 and 9.20, which are billed together as 8.00. The last still carries -0.70.
    """
    outcomes = {
        "Clear": (Bill(1_250), Carry()),
        "Below zero": (Bill(0, -120), Carry(campaigns=1, amount_minor=-120)),
        "Tipping": (Bill(0, 920, catch_up_minor=800, catch_up_campaigns=2), Carry()),
        "Waiting": (Bill(0, -70), Carry(campaigns=1, amount_minor=-70)),
    }
    return {title: settle(world, *outcome, creative={"title": title}) for title, outcome in outcomes.items()}


def report_results(world):
    """Have two phones report on a new campaign, so that they have a claim on the people's share."""
    world.launch()
    phones = [world.phone(), world.phone()]
    for phone in phones:
        phone.sync()
    round_ = world.open_results()
    for phone in phones:
        phone.sync()
    world.finish(round_)
