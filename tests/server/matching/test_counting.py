"""The errors of counts and overlaps, on invented synthetic people whose likes are independent."""

from functools import cache

import numpy as np
import pytest

from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.selection import admitted
from horoball.schema.people import Pairs, People
from horoball.tasks.facts import Facts
from horoball.tasks.histories import AGE_EDGES, REPEAT_EDGES, VISIT_EDGES
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.generator.uncertainty import surpluses
from horoball_server.learning.histories.history_model import Behaviour, Effect, HistoryModel
from horoball_server.learning.relations.evidence import NO_PAIRS, PairEvidence, key
from horoball_server.matching.counting import Estimator, MeasuredFact, Proportion
from horoball_server.matching.crowd import SyntheticCrowd, bits_of
from horoball_server.matching.overlaps import Overlaps
from horoball_server.matching.purchase_errors import with_purchase_errors
from tests.shop import AISLES, IDS, SCHEMA

SIZE = 4_096
ERROR = 0.005
FIRST, SECOND = IDS[AISLES : AISLES + 2]
BOTH = resolve(Audience(((FIRST,), (SECOND,))), SCHEMA)
NO_EFFECTS = np.zeros((len(Effect), len(IDS)))
FIRST_WEEK = HistoryModel(
    Behaviour(
        visit_cuts=np.sign(VISIT_EDGES - 1.0),
        silence_cuts=np.minimum(AGE_EDGES / 7, 1),
        age_cuts=np.minimum(AGE_EDGES / 7, 1),
        repeat_cuts=np.sign(REPEAT_EDGES - 1.0),
        all_or_none=0,
        log_amount=5,
        recorded_days=7,
        effects=NO_EFFECTS,
    ),
    errors=NO_EFFECTS,
    means=NO_EFFECTS,
    precisions=NO_EFFECTS,
    pooled_error=0,
    purchases_per_like=1,
    measured_at=0,
)
"""The histories of a shop whose phones have recorded for a week, in which everyone came once."""


@cache
def people():
    owners, shelves = np.nonzero(np.random.default_rng(0).random((SIZE, len(IDS) - AISLES)) < 0.2)
    return People(Pairs(owners, AISLES + shelves), Pairs(owners[:0], owners[:0]), np.zeros((SIZE, 2), int))


def estimator(evidence=NO_PAIRS, *, surplus=0.0, error=ERROR):
    facts = Facts(SCHEMA)
    errors = np.full(len(facts), error)
    synthetic = Synthetic(
        people=people(),
        reachable=SIZE,
        counted_at=0,
        errors=errors,
        noises=errors,
        floors=errors[: len(IDS)],
        correlation_error=0.03,
        measured=facts.shares(people()) + surplus,
        phones=SIZE,
        cohort=SIZE,
        evidence=evidence,
        tables=(),
    )
    return Estimator(facts, synthetic, SyntheticCrowd(SCHEMA, people()))


def measured(correlation):
    pair = key(np.array([AISLES]), np.array([AISLES + 1]))
    return PairEvidence(pair, np.array([correlation]), np.array([0.005**2]))


@pytest.mark.parametrize("surplus", [-0.08, 0.08])
def test_an_interval_reaches_toward_what_the_sums_measured_of_a_common_category(surplus):
    alone = resolve(Audience(((FIRST,),)), SCHEMA)
    agreed = estimator(error=0.02).of_audience(alone).share
    apart = estimator(surplus=surplus, error=0.02)
    for share in apart.of_audience(alone).share, apart.of_category(AISLES).share:
        low, high = share.bounds()
        assert share.value == agreed.value
        assert low < share.value + 1.3 * surplus < high
        assert min(share.down, share.up) == pytest.approx(0.02, rel=1e-3)


def test_noise_on_a_rare_category_is_not_believed():
    rare, common = surpluses(np.array([0.002, 0.3]), np.array([0.082, 0.38]), np.full(2, 0.04))
    assert rare < 0.001
    assert common > 0.07


def test_while_records_are_shorter_than_a_window_its_buyers_may_have_grown():
    crowd = SyntheticCrowd(SCHEMA, people(), FIRST_WEEK.behaviour)

    def share_after(days, **audience):
        resolved = resolve(Audience(**audience), SCHEMA)
        counted = Proportion(crowd.share(admitted(resolved, crowd)))
        return with_purchase_errors(counted, resolved, crowd, FIRST_WEEK, days)

    month = (Bought((FIRST,), 30),)
    buyers = share_after(14, bought=month)
    assert buyers.bounds()[1] > 1.5 * buyers.value
    assert share_after(14, not_bought=month).bounds()[0] < 1 - 1.5 * buyers.value
    for share in share_after(0, bought=month), share_after(14, bought=(Bought((FIRST,), 7),)):
        assert share.bounds()[1] < 1.1 * share.value


def test_a_category_has_its_own_error_and_a_suspected_tie_widens_one_side():
    alone = estimator().of_audience(resolve(Audience(((FIRST,),)), SCHEMA)).share
    both = estimator().of_audience(BOTH).share
    without = estimator().of_audience(resolve(Audience(((FIRST,),), (SECOND,)), SCHEMA)).share
    assert [alone.down, alone.up] == pytest.approx([ERROR, ERROR], rel=1e-2)
    assert both.up > 1.5 * both.down
    assert without.down > 1.3 * without.up


def test_measuring_a_pair_narrows_its_and_without_moving_the_count():
    unmeasured = estimator().of_audience(BOTH).share
    narrowed = estimator(measured(0.0)).of_audience(BOTH).share
    assert narrowed.value == unmeasured.value
    assert narrowed.up < unmeasured.up / 2


def test_an_interval_holds_a_measured_overlap_that_the_people_lack():
    share = estimator(measured(0.3)).of_audience(BOTH).share
    assert share.bounds()[1] > share.value + 0.3 * 0.2 * 0.8


def test_a_further_kind_of_fact_carries_its_own_error_and_its_category_s():
    counter = estimator()
    half = counter.memberships.words[AISLES] & counter.crowd.words_of(bits_of(np.arange(SIZE) % 2 == 0))
    share = counter.count(half, np.array([AISLES]), [MeasuredFact(half, 0.002, within=(AISLES,))]).share
    assert share.down == pytest.approx(np.hypot(0.002, ERROR / 2), rel=0.05)


def test_the_highest_of_many_sets_has_a_wider_interval_than_it_has_alone():
    counter = estimator()
    parts = [counter.crowd.words_of(bits_of(np.arange(SIZE) % 8 == part)) for part in range(8)]
    sets = [counter.of_fact(MeasuredFact(part, ERROR)) for part in parts]
    overlaps = Overlaps(counter, counter.of_category(AISLES), drift=0)
    lifts = overlaps.ranked(sets)
    [alone] = overlaps.ranked([sets[lifts[0].index]])
    assert sum(lift.share.estimate for lift in lifts) == pytest.approx(1)
    assert lifts[0].lift.estimate == alone.lift.estimate
    assert lifts[0].lift.high - lifts[0].lift.low > 1.3 * (alone.lift.high - alone.lift.low)


@pytest.mark.parametrize("value", [0, 1e-6])
def test_a_share_near_zero_has_an_interval_of_about_its_error(value):
    assert Proportion(value, 0.01, 0.01).bounds() == pytest.approx((0, 0.01), abs=1e-3)
