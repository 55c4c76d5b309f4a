from itertools import combinations

import numpy as np
import pytest

from horoball.offers.audience import Audience
from horoball.schema.people import People
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.relations.evidence import key
from horoball_server.matching.answers import ReachState
from horoball_server.matching.matcher import Matcher
from tests import shop
from tests.shop import EMPTY, IDS, SCHEMA, TIED, buyers

pytestmark = pytest.mark.slow

STOCKED = [shelf for shelf in IDS if "." in shelf and shelf not in EMPTY]


def related(matcher, category):
    return matcher.match(Audience(((category,),))).related


@pytest.mark.parametrize(("first", "second"), TIED)
def test_the_intervals_of_a_related_and_and_of_its_exclusion_hold(first, second):
    both = shop.matcher().match(Audience(((first,), (second,))))
    only = shop.matcher().match(Audience(((first,),), (second,)))
    assert (buyers(first) & buyers(second)).mean() > 1.8 * buyers(first).mean() * buyers(second).mean()
    assert both.reach.low <= (buyers(first) & buyers(second)).sum() <= both.reach.high
    assert only.reach.low <= (buyers(first) & ~buyers(second)).sum() <= only.reach.high


def test_like_names_are_measured_first_and_their_tie_is_shown_with_intervals_that_hold():
    food, litter = TIED[0]
    found, *_ = related(shop.matcher(), food)
    share = buyers(litter)[buyers(food)].mean()
    assert IDS[found.index] == litter
    assert found.share.low <= share <= found.share.high
    assert 1.5 < found.lift.low <= share / buyers(litter).mean() <= found.lift.high


def test_an_excluded_category_is_never_shown_as_related():
    food, litter = TIED[0]
    without = shop.matcher().match(Audience(((food,),), (litter,)))
    assert IDS.index(litter) not in [lift.index for lift in without.related]


@pytest.mark.parametrize("seed", range(2))
def test_hardly_any_relation_and_no_segment_is_shown_where_there_is_none(seed):
    matcher = shop.matcher(related=False, seed=seed)
    shown = [related(matcher, shelf) for shelf in STOCKED]
    assert sum(map(len, shown)) <= len(STOCKED) / 10
    assert not matcher.segments


def test_no_related_category_is_shown_whose_lift_may_be_1():
    audiences = [
        Audience(((first,), (second,))) for first, second in combinations([*STOCKED[::10], "1.0"], 2)
    ]
    lifts = [lift.lift for audience in audiences for lift in shop.matcher().match(audience).related]
    assert lifts
    assert min(lift.low for lift in lifts) > 1


def test_a_category_that_nobody_likes_is_too_small_to_state():
    assert sum(shop.matcher().category_reach(IDS.index(shelf)) is not None for shelf in EMPTY) <= 1
    assert np.mean([shop.matcher().category_reach(IDS.index(shelf)) is not None for shelf in STOCKED]) > 0.9
    states = [shop.matcher().match(Audience((("0",), (shelf,)))).state for shelf in EMPTY]
    assert states.count(ReachState.ESTIMATED) <= 1


def test_the_busiest_synthetic_people_like_about_as_much_as_the_busiest_real_ones():
    def busiest(people):
        return np.sort(people.counts(people.likes))[-len(people) // 100 :].mean()

    real = busiest(People.of(SCHEMA.taxonomy, shop.customers()))
    assert 0.75 < busiest(shop.matcher().synthetic.people) / real < 1.3


def test_no_synthetic_person_has_values_that_the_sums_rule_out():
    household, children = shop.matcher().synthetic.people.attributes.T
    assert not ((household == 0) & (children > 0)).any()
    assert not ((household == 1) & (children == 0)).any()
    assert (children == 2).mean() == pytest.approx(0.2, abs=0.04)


def test_the_next_round_turns_to_other_pairs_and_keeps_what_was_measured():
    first = Synthetic.from_knowledge(shop.trained())
    knowledge = shop.measured_again(shop.trained())
    second = Synthetic.from_knowledge(knowledge)
    assert key(*np.array([IDS.index(shelf) for shelf in TIED[0]])) in first.evidence.keys
    assert set(first.evidence.keys) < set(second.evidence.keys)
    assert len(second.evidence.keys) > 1.8 * len(first.evidence.keys)
    assert second.tables[0].variance < 0.9 * first.tables[0].variance
    assert IDS[related(Matcher(knowledge), TIED[0][0])[0].index] == TIED[0][1]
