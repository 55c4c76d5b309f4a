"""When a campaign's results are final, and what is then billed or carried. `workflows.billing.bill` stores the bill.

Noise is not billed. A count of acceptances that is clear of zero is billed by itself. Any other count, even a negative
one, is carried in its marketer's account, where the noise of many campaigns cancels and their real demand adds up. The
account is billed as a whole once its sum is clear of zero. So an empty campaign costs nothing, and splitting a campaign
into small ones saves nothing.
"""

import math
from dataclasses import dataclass

from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.marketers import CARRIED_ACCEPTANCES
from horoball_server.coordinator.rules.results import Coverage, Tally
from horoball_server.coordinator.rules.results_rounds import STRAGGLER_SECONDS
from horoball_server.coordinator.rules.rounds import Lane, Round

ALL_HEARD = 0.995
"""The share of phones that a campaign's last short round must hear from for it to settle without stragglers."""
LEAST_HEARD = 0.6
"""The share of phones that a settlement round must hear from. After fewer, as in an outage, another follows."""
MOST_WAITS = 3
"""For how many settlement rounds' lengths an ended campaign waits. The first round to open after that settles it."""
FALSE_BILL_RATE = 0.04
"""The most chance that noise alone ever clears the sum in a marketer's account, however many campaigns add to it."""
LEAST_BUDGET_DEVIATIONS = 1.5
"""How many deviations of the noise on all its rounds together a campaign's budget must pay for. Chosen, not tuned.

With more noise than this, the count could not be paced.
"""
OWN_BILL_DEVIATIONS = 4.5
"""How many deviations of its count's noise a campaign's budget must pay for, if it is to be billed by itself.

A budget cuts off the noise above it and not the noise below. That is a discount of at most 0.4 deviations, and so here
of 9%. A campaign with a smaller budget is billed through its marketer's account, where what is cut off stays carried.
"""
CARRIED_EXCESS_DEVIATIONS = 1.0
"""How many deviations of its noise a carried count can pass its budget by. The platform bears any more.

More is likely real delivery, which other campaigns' budgets must not pay for. Cutting here is a discount of at most
0.084 deviations, or 6% of the least budget.
"""


@dataclass(frozen=True)
class Carry:
    """A marketer's account of the counts that could not be told from zero, and so have not been billed."""

    campaigns: int = 0
    amount_minor: int = 0
    """The carried acceptances times their prices. It can be negative."""
    amount_variance: float = 0.0
    acceptances: float = 0.0
    acceptance_variance: float = 0.0
    budgets_minor: int = 0
    """The budgets of the campaigns in a carried account, which together are the most that one bill for it can be."""

    @property
    def is_clear(self) -> bool:
        """True if the carried sum is clear of zero, in money or in acceptances.

        The second test keeps the noise of one dear, empty campaign from hiding the demand of many cheap ones.
        """
        deviations = clear_deviations(self.campaigns)
        is_clear_in_money = self.amount_minor > deviations * math.sqrt(self.amount_variance)
        is_clear_in_count = self.acceptances > deviations * math.sqrt(self.acceptance_variance)
        return self.amount_minor > 0 and (is_clear_in_money or is_clear_in_count)

    @property
    def billable_minor(self) -> int:
        """What closing a carried account would bill: its sum, within its budgets, and nothing if it is below zero."""
        return max(min(self.amount_minor, self.budgets_minor), 0)

    def is_past(self, limit_minor: int) -> bool:
        """True if the carried sum is above a limit, and holds too many acceptances to be noise at a high price."""
        return self.amount_minor > limit_minor and self.acceptances > CARRIED_ACCEPTANCES


@dataclass(frozen=True)
class Bill:
    """What the settling of one campaign bills its marketer, and what it carries instead."""

    amount_minor: int = 0
    carried_minor: int | None = None
    """The amount that a campaign added to its marketer's carried account, or None if its count was not carried."""
    catch_up_minor: int = 0
    """A marketer's carried sum, within its budgets, if this campaign's count brought it clear of zero."""
    catch_up_campaigns: int = 0


def is_final(campaign: Campaign, round_: Round, coverage: Coverage) -> bool:
    """Return True if a campaign should settle on this round of results, which brought it to this coverage."""
    waited_seconds = round_.terms.opens_at - campaign.measured_until
    if round_.lane is not Lane.SETTLEMENT:
        return waited_seconds >= 0 and coverage.surely_heard >= ALL_HEARD * coverage.delivered
    # Where one round cannot hold everyone, each hears from only a part.
    is_enough = coverage.surely_heard >= LEAST_HEARD * coverage.delivered or round_.is_oversubscribed
    round_seconds = min(round_.terms.closes_at - round_.terms.opens_at, STRAGGLER_SECONDS)
    return (is_enough and not round_.was_cut_short) or waited_seconds > MOST_WAITS * round_seconds


def clear_deviations(counts: int) -> float:
    """Return how many deviations of its noise a sum of this many counts must pass to be clear of zero.

    This is Robbins's (1970) normal-mixture boundary, which allows for a look after every count. It is 3.4 for one
    count, and between 2.8 and 3.1 from two to a hundred.
    """
    return math.sqrt((1 + 1 / counts) * math.log((1 + counts) / (2 * FALSE_BILL_RATE) ** 2))


def least_acceptances(count_noise: float, *, rounds: float = 1) -> int:
    """Return the fewest acceptances that the budget of a campaign with this many rounds of results must pay for.

    They are the fewest that one round could tell from none, or more if the noise of many rounds adds up.
    """
    return math.ceil(max(clear_deviations(1), LEAST_BUDGET_DEVIATIONS * math.sqrt(rounds)) * count_noise)


def settle(campaign: Campaign, final: Tally, carry: Carry, *, carry_limit_minor: int) -> tuple[Bill, Carry]:
    """Return the bill of a campaign whose counts are final, and its marketer's carried account afterwards.

    Only counted acceptances are billed, and none that are projected. A carried sum that `is_past` the
    limit is billed whether or not it is clear.
    """
    if not final.variance:  # No round measured it, because no phone could have held it.
        return Bill(), carry
    deviation = math.sqrt(final.variance)
    is_clear = final.accepted > clear_deviations(1) * deviation
    if is_clear and campaign.affordable >= OWN_BILL_DEVIATIONS * deviation:
        return Bill(min(round(final.accepted) * campaign.price_minor, campaign.budget_minor)), carry
    amount_minor = _amount_to_carry(campaign, final, carry_limit_minor)
    amount_variance = final.variance * campaign.price_minor**2
    grown = Carry(
        campaigns=carry.campaigns + 1,
        amount_minor=max(carry.amount_minor + amount_minor, -carry_limit_minor),
        amount_variance=carry.amount_variance + amount_variance,
        acceptances=carry.acceptances + final.accepted,
        acceptance_variance=carry.acceptance_variance + final.variance,
        budgets_minor=carry.budgets_minor + campaign.budget_minor,
    )
    carried_minor = grown.amount_minor - carry.amount_minor
    if not (grown.is_clear or grown.is_past(carry_limit_minor)):
        return Bill(0, carried_minor), grown
    excess_minor = grown.amount_minor - grown.budgets_minor
    if excess_minor <= 0:
        return Bill(0, carried_minor, grown.amount_minor, grown.campaigns), Carry()
    rest = Carry(
        campaigns=1,
        amount_minor=excess_minor,
        amount_variance=amount_variance,
        acceptance_variance=final.variance,
    )
    return Bill(0, carried_minor, grown.budgets_minor, grown.campaigns), rest


def _amount_to_carry(campaign: Campaign, final: Tally, carry_limit_minor: int) -> int:
    """Return what a campaign that is not billed by itself adds to the carried account: its count's worth, limited."""
    amount_minor = round(final.accepted) * campaign.price_minor
    deviation = math.sqrt(final.variance)
    most_unclear = clear_deviations(1) * deviation
    if final.accepted > most_unclear:
        most_carried = max(campaign.affordable + CARRIED_EXCESS_DEVIATIONS * deviation, most_unclear)
        return min(amount_minor, round(most_carried) * campaign.price_minor)
    # Money is clipped alike on both sides of zero, so that noise is worth nothing on average at any price. Nothing is
    # clipped from a price that counts in ranking, however much noise a long campaign has gathered.
    most_minor = max(math.ceil(most_unclear), CARRIED_ACCEPTANCES) * carry_limit_minor // CARRIED_ACCEPTANCES
    return min(max(amount_minor, -most_minor), most_minor)
