"""Bids, at the default noise: a rank that a marketer does not pay for does not last."""

import pytest

from horoball_server.coordinator.rules.bids import Bidder, TrackRecord, bids
from horoball_server.coordinator.rules.results import Tally


def record(campaign_id, marketer, price_minor, *, accepted, views, repeats=0):
    tally = Tally(accepted, views, 0, repeats, 48**2, 137**2, 1_000**2 if repeats else 0)
    return TrackRecord(campaign_id, marketer, price_minor, tally)


MARKET = record(1, "others", 40, accepted=1_000_000, views=10_000_000)
IGNORED = record(2, "greedy", 1_000, accepted=0, views=100_000)


def bid(campaign_id, price_minor, *records, marketer="greedy"):
    return bids({campaign_id: Bidder(marketer, price_minor)}, [MARKET, *records])[campaign_id]


def test_a_new_campaign_bids_the_common_rate_and_a_measured_one_its_own():
    assert bid(9, 40, IGNORED, marketer="new") == 4
    assert bid(3, 40, record(3, "greedy", 40, accepted=30_000, views=100_000)) == 12
    assert bid(3, 40, record(3, "greedy", 40, accepted=-60, views=300)) == 4


def test_a_dear_offer_that_nobody_accepts_falls_below_a_cheap_one_but_not_to_nothing():
    assert 0 < bid(2, 1_000, IGNORED) < bid(1, 40, IGNORED, marketer="others")


def test_a_copy_keeps_a_poor_record_whatever_cheap_successes_are_added():
    popular = record(3, "greedy", 1, accepted=90_000, views=100_000)
    assert bid(9, 1_000, IGNORED, popular) < 4


def test_a_cheap_success_lends_no_rank_to_a_dear_campaign():
    popular = record(3, "greedy", 1, accepted=9_000, views=10_000)
    assert bid(9, 1_000, popular) == bid(9, 1_000, popular, marketer="new")


def test_repeat_views_lower_a_bid_once_they_are_clear_of_their_noise():
    def with_repeats(repeats):
        return bid(3, 40, record(3, "greedy", 40, accepted=10_000, views=100_000, repeats=repeats))

    assert with_repeats(2_000) == with_repeats(0) == 4
    assert with_repeats(900_000) == pytest.approx(0.4)
