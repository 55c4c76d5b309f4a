"""Match's stated figures agree with each other, for random audiences and as the number of phones changes."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.errors import InvalidError
from horoball.offers.audience import Audience, Bought
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_to_proto
from horoball_server.coordinator.services import match
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence
from tests import regulars, shop, town

pytestmark = pytest.mark.slow

TRIES = 40


def with_empty_phones():
    """Return the town's matcher as if a third of its phones had held no data."""
    arrays = town.trained().artefacts["synthetic_people"]
    return Matcher(town.trained().updated(synthetic_people={**arrays, "counted": 1.5 * arrays["counted"]}))


@pytest.fixture(
    scope="module",
    params=[(shop.matcher, 0, 2_500), (shop.matcher, 20, 7_777), (with_empty_phones, 45, 1_234)],
    ids=["shop", "grown shop", "shrunken town"],
)
def matcher(request):
    build, day, phones = request.param
    return build().today(Presence({day: phones}, day * 86_400))


def ask(matcher, audience):
    return match.match(matcher, pb.MatchRequest(audience=audience_to_proto(audience), page_size=1))


def reach(matcher, audience):
    """Return an audience's stated reach, or zero if it is withheld or the audience contradicts itself."""
    try:
        return ask(matcher, audience).reach.estimate
    except InvalidError as error:
        if error.reason != "CONTRADICTORY_AUDIENCE":
            raise
        return 0


def questions(matcher):
    """Yield random audiences, each with one more group of categories."""
    random = np.random.default_rng(0)
    taxonomy = matcher.schema.taxonomy
    ids = np.array(taxonomy.ids)[~taxonomy.sensitive]

    def group():
        return tuple(random.choice(ids, random.choice([1, 1, 2, 3, 12]), replace=False).tolist())

    for _ in range(TRIES):
        groups = tuple(group() for _ in range(random.integers(3)))
        yield Audience(groups, group()[: random.integers(2)]), group()


def joined(audience, group):
    return replace(audience, all_of=(*audience.all_of, group))


def test_an_and_or_an_exclusion_never_raises_reach_and_the_two_add_up(matcher):
    added_up = 0
    for audience, group in questions(matcher):
        whole = reach(matcher, audience)
        inside = reach(matcher, joined(audience, group))
        outside = reach(matcher, replace(audience, none_of=audience.none_of + group))
        assert max(inside, outside) <= whole
        assert inside <= reach(matcher, Audience((group,)))
        if inside and outside:
            assert inside + outside == pytest.approx(whole, abs=1)
            added_up += 1
    assert added_up > TRIES / 4


def test_an_or_never_lowers_reach_and_adds_no_more_than_its_own(matcher):
    for audience, group in questions(matcher):
        first = reach(matcher, joined(audience, group[:1]))
        rest = reach(matcher, joined(audience, group[1:] or group))
        either = reach(matcher, joined(audience, group))
        assert max(first, rest) <= either <= matcher.reachable.estimate
        assert not (first and rest) or either <= first + rest + 1


def test_a_filter_never_raises_reach_and_its_values_add_up_with_the_unknown(matcher):
    attribute = matcher.schema.attributes[0]
    added_up = 0
    for audience, _ in questions(matcher):
        whole = reach(matcher, audience)
        filtered = [replace(audience, attributes={attribute.name: (value,)}) for value in attribute.values]
        parts = [reach(matcher, part) for part in filtered]
        assert max(parts) <= whole
        if all(parts):
            [unknown] = ask(matcher, filtered[0]).unknown_shares
            assert sum(parts) + unknown.share * whole == pytest.approx(whole, abs=len(parts))
            added_up += 1
    assert added_up > TRIES / 4


def test_an_overlap_is_the_reach_of_the_and_and_so_fits_in_both(matcher):
    compared = 0
    taxonomy = matcher.schema.taxonomy
    singles = [Audience(((taxonomy.ids[category],),)) for category in np.flatnonzero(~taxonomy.sensitive)]
    for audience in [*singles, *(audience for audience, _ in questions(matcher))]:
        if not reach(matcher, audience):
            continue
        answer = ask(matcher, audience)
        for shown in answer.related_categories:
            group = (shown.category.id,)
            both = shown.share * answer.reach.estimate
            size = reach(matcher, Audience((group,)))
            assert 0 <= shown.share_bounds.low <= shown.share <= shown.share_bounds.high <= 1
            assert shown.lift_bounds.low <= shown.lift <= shown.lift_bounds.high
            assert shown.lift == pytest.approx(shown.share * answer.reachable_people / size, rel=0.01)
            assert both <= size + 1
            if stated := reach(matcher, joined(audience, group)):
                assert both == pytest.approx(stated, abs=1)
                compared += 1
    assert compared >= 2


def test_an_audiences_parts_in_the_segments_fit_in_it_and_in_them(matcher):
    segments = match.list_segments(matcher, pb.ListSegmentsRequest()).segments
    sizes = {segment.name: segment.size for segment in segments}
    for audience, _ in questions(matcher):
        if reach(matcher, audience):
            answer = ask(matcher, audience)
            assert len(answer.segments) == len(sizes)
            assert sum(shown.share for shown in answer.segments) <= 1 + 1e-9
            assert all(
                shown.share * answer.reach.estimate <= sizes[shown.segment] + 1 for shown in answer.segments
            )


def test_among_everyone_each_lift_is_1_and_a_segment_has_the_share_of_its_own_page(matcher):
    everyone = ask(matcher, Audience())
    sizes = {
        segment.name: segment.size
        for segment in match.list_segments(matcher, pb.ListSegmentsRequest()).segments
    }
    assert everyone.segments or matcher.schema is shop.SCHEMA
    assert not everyone.related_categories
    for shown in everyone.segments:
        assert shown.lift == 1
        assert [shown.lift_bounds.low, shown.lift_bounds.high] == pytest.approx([1, 1])
        assert shown.share * everyone.reachable_people == pytest.approx(sizes[shown.segment], abs=1)


@pytest.fixture(scope="module", params=[(0, 3_000), (20, 7_777)], ids=["shop with purchases", "grown"])
def purchases_matcher(request):
    day, phones = request.param
    return regulars.matcher().today(Presence({day: phones}, day * 86_400))


def purchase_questions(matcher):
    """Yield random audiences, some with conditions on purchases, each with one more such condition."""
    random = np.random.default_rng(1)

    def condition(group):
        days = int(random.choice([7, 30, 90, 180, 400]))
        return Bought(group, days, int(random.choice([1, 1, 2, 3])), int(random.choice([0, 0, 300, 1_000])))

    for audience, group in questions(matcher):
        bought = tuple(map(condition, audience.all_of[1:]))
        not_bought = (condition(group),) if random.random() < 0.2 else ()
        yield (
            replace(audience, all_of=audience.all_of[:1], bought=bought, not_bought=not_bought),
            condition(group),
        )


def both_ways(matcher, audience, condition):
    """Return the reach of an audience's people who meet a condition on purchases, and of those who do not."""
    return (
        reach(matcher, replace(audience, bought=(*audience.bought, condition))),
        reach(matcher, replace(audience, not_bought=(*audience.not_bought, condition))),
    )


def test_bought_and_not_bought_add_up_and_buyers_are_among_those_who_like(purchases_matcher):
    added_up = 0
    for audience, condition in purchase_questions(purchases_matcher):
        whole = reach(purchases_matcher, audience)
        inside, outside = both_ways(purchases_matcher, audience, condition)
        assert max(inside, outside) <= whole
        assert inside <= reach(purchases_matcher, joined(audience, condition.any_of))
        if inside and outside:
            assert inside + outside == pytest.approx(whole, abs=1)
            added_up += 1
    assert added_up > TRIES / 4


def test_a_longer_window_or_an_or_never_lowers_reach_and_more_days_or_spend_never_raise_it(purchases_matcher):
    changed = 0
    for audience, condition in purchase_questions(purchases_matcher):
        inside, outside = both_ways(purchases_matcher, audience, condition)
        for stricter in (
            replace(condition, within_days=condition.within_days // 2),
            replace(condition, any_of=condition.any_of[:1]),
            replace(condition, times=condition.times + 1),
            replace(condition, spend_minor=condition.spend_minor + 400),
        ):
            fewer, more = both_ways(purchases_matcher, audience, stricter)
            assert fewer <= inside
            assert more >= outside
            changed += 0 < fewer < inside
    assert changed > TRIES / 2
