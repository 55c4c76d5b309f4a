"""When a campaign's results are final, and what it then owes. `workflows.billing.bill` stores the bill."""

import math

from horoball_server.coordinator.rules import results
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.results import Coverage, Tally, Totals
from horoball_server.coordinator.rules.results_rounds import STRAGGLER_SECONDS
from horoball_server.coordinator.rules.rounds import Lane, Round

ALL_HEARD = 0.995
"""The share of phones that a campaign's last short round must hear from for it to settle without stragglers."""
LEAST_HEARD = 0.6
"""The share of phones that a settlement round must hear from. After fewer, as in an outage, another follows."""
LONGEST_WAIT_SECONDS = 3 * STRAGGLER_SECONDS
"""The longest that an ended campaign waits for stragglers. The first round to open after this settles it."""


def is_final(campaign: Campaign, round_: Round, coverage: Coverage) -> bool:
    """Return True if a campaign should settle on this round of results, which brought it to this coverage."""
    waited_seconds = round_.terms.opens_at - campaign.measured_until
    if round_.lane is not Lane.SETTLEMENT:
        return waited_seconds >= 0 and coverage.surely_heard >= ALL_HEARD * coverage.delivered
    # Where one round cannot hold everyone, each hears from only a part.
    is_enough = coverage.surely_heard >= LEAST_HEARD * coverage.delivered or round_.is_oversubscribed
    return (is_enough and not round_.was_cut_short) or waited_seconds > LONGEST_WAIT_SECONDS


def bill_minor(campaign: Campaign, final: Tally) -> int:
    """Return a campaign's bill: its price for each counted acceptance, and none that is projected, within budget."""
    return min(max(round(final.accepted), 0) * campaign.price_minor, campaign.budget_minor)


def most_owed_minor(campaign: Campaign, totals: Totals, catalogs_expire_at: float) -> int:
    """Return the most that a campaign may run up on the catalogs that phones already hold.

    Before any results, everyone who was let in may accept.
    """
    if not campaign.may_be_shown(catalogs_expire_at):
        return 0
    delivery = campaign.delivery
    tally = totals.tally
    if totals.coverage.heard:
        most = results.count(tally.accepted, tally.variance, totals).high * max(delivery.widened, 1)
    else:
        most = max(campaign.most_reach * delivery.peak, delivery.most_let_in, tally.accepted)
    return min(math.ceil(most) * campaign.price_minor, campaign.budget_minor)
