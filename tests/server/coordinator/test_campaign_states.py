"""A campaign's state machine, tried on every sequence of up to four moves."""

from dataclasses import replace
from functools import partial
from itertools import product

import pytest

from horoball.errors import RefusedError
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball_server.coordinator.rules import campaign_states as states
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, PauseReason, Review
from tests.harness import COFFEE, DAY

NOW = 100 * DAY
LISTING = Listing(
    campaign_id=1,
    sponsor="Roastery",
    creative=Creative("Cup"),
    audience=COFFEE,
    starts_at=NOW,
    ends_at=NOW + 9 * DAY,
)
DRAFT = Campaign(listing=LISTING, marketer="shop", size=0, price_minor=10, budget_minor=1_000)
MOVES = {
    "approve": states.approved,
    "reject": lambda campaign, now: states.rejected(campaign, "No", now),
    "resubmit": states.resubmitted,
    "pause": lambda campaign, now: states.paused(campaign, PauseReason.MARKETER, now),
    "resume": states.resumed,
    "list": lambda campaign, now: replace(campaign, listed_until=LISTING.ends_at),
    "end": partial(states.ended, catalogs_expire_at=NOW + DAY),
    "take down": lambda campaign, now: states.taken_down(campaign, "No", now, catalogs_expire_at=NOW + DAY),
}


def after(*moves):
    campaign = DRAFT
    for move in moves:
        campaign = MOVES[move](campaign, NOW)
    return campaign


@pytest.mark.parametrize(
    ("moves", "state"),
    [
        ((), CampaignState.IN_REVIEW),
        (("approve",), CampaignState.ACTIVE),
        (("reject",), CampaignState.REJECTED),
        (("reject", "resubmit"), CampaignState.IN_REVIEW),
        (("pause", "approve"), CampaignState.PAUSED),
        (("pause", "reject", "resume"), CampaignState.REJECTED),
        (("approve", "pause", "resume"), CampaignState.ACTIVE),
        (("approve", "list", "resubmit", "end"), CampaignState.ENDED),
        (("approve", "list", "take down"), CampaignState.ENDED),
        (("approve", "take down"), CampaignState.SETTLED),
        (("end",), CampaignState.SETTLED),
    ],
)
def test_moves_lead_to_the_states_in_the_table(moves, state):
    assert after(*moves).state is state


def test_only_an_approved_campaign_is_active_and_an_ended_one_never_comes_back():
    for moves in product(MOVES, repeat=4):
        campaign = DRAFT
        for move in moves:
            try:
                moved = MOVES[move](campaign, NOW)
            except RefusedError:
                assert campaign.has_ended(NOW)
                continue
            if campaign.has_ended(NOW):
                assert moved.state is campaign.state
            if moved.state is CampaignState.ACTIVE:
                assert (moved.review, moved.pause_reason, moved.was_approved) == (Review.APPROVED, None, True)
            campaign = moved


def test_a_campaign_past_its_end_time_has_ended_and_takes_no_move(refused):
    active = after("approve")
    assert active.state_at(LISTING.ends_at) is CampaignState.ENDED
    with refused("CAMPAIGN_ENDED"):
        MOVES["pause"](active, LISTING.ends_at)
