"""Settling invented campaigns by the coordinator's own rule, with the noise of a deployment's default settings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import Audience
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.private_sum.policy import Policy
from horoball.tasks.results import EventKind
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.bills import Carry, least_acceptances, settle
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.marketers import DEFAULT_CARRY_LIMIT_MINOR
from horoball_server.coordinator.rules.results import Tally
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule

_EVENTS_PER_PERIOD = CoordinatorConfig.model_fields["events_per_period"].default
NOISE = ResultsSchedule(Policy(), _EVENTS_PER_PERIOD, phones=0).count_noise(EventKind.ACCEPTED)
"""The deviation of the noise on one release's count of acceptances."""
LEAST_BUDGET = least_acceptances(NOISE)
"""The fewest acceptances that a budget may pay for."""
_LISTING = Listing(
    campaign_id=1,
    sponsor="Roastery",
    creative=Creative(title="Free cup"),
    audience=Audience(),
    starts_at=0,
    ends_at=DAY_SECONDS,
)


class Demand(NamedTuple):
    """How many people truly accept one campaign, with its price and the acceptances that its budget pays for."""

    accepted: int
    price_minor: int
    affordable: int


class Account(NamedTuple):
    """What a marketer has been billed in all, and what is still carried for them."""

    billed_minor: int
    carried_minor: int


def campaign_for(demand: Demand) -> Campaign:
    """Return a campaign with a demand's price and budget."""
    budget_minor = demand.affordable * demand.price_minor
    return Campaign(
        listing=_LISTING,
        marketer="marketer",
        size=0,
        price_minor=demand.price_minor,
        budget_minor=budget_minor,
    )


def account_after(demands: Iterable[Demand], random: np.random.Generator) -> Account:
    """Settle one marketer's campaigns in turn, each after two or three noisy releases, and return their account."""
    billed_minor = 0
    carry = Carry()
    for demand in demands:
        variance = int(random.integers(2, 4)) * NOISE**2
        final = Tally(accepted=random.normal(demand.accepted, variance**0.5), variance=variance)
        bill, carry = settle(campaign_for(demand), final, carry, carry_limit_minor=DEFAULT_CARRY_LIMIT_MINOR)
        billed_minor += bill.amount_minor + bill.catch_up_minor
    return Account(billed_minor, carry.amount_minor)


def split(accepted: int, parts: int, *, price_minor: int = 40, headroom: float = 2) -> list[Demand]:
    """Divide a demand evenly among campaigns, each with a budget of `headroom` times its part, or else the least."""
    each = accepted // parts
    return [Demand(each, price_minor, max(round(headroom * each), LEAST_BUDGET))] * parts
