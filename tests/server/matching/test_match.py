from functools import cache
from itertools import combinations

import numpy as np
import pytest

from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Viewer
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_to_proto
from horoball_server.coordinator.services import categories, match
from horoball_server.coordinator.store import models
from horoball_server.coordinator.workflows.coordinator import ModelCache
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence
from horoball_server.matching.ranking import GOLDEN_RATIO, Scoring
from tests import town
from tests.town import PEOPLE, SCHEMA

COMMON = ("coffee", "tea", "beer", "cycling", "swimming", "jazz", "opera")
CYCLING = Audience((("cycling",),))


def ask(audience, matcher=None, **fields):
    return match.match(
        matcher or town.matcher(), pb.MatchRequest(audience=audience_to_proto(audience), **fields)
    )


def viewers_of(people):
    model = ItemModel.from_arrays(SCHEMA, town.trained().artefacts[ITEM_MODEL])
    return [
        Viewer(SCHEMA, model, person, draw=number * GOLDEN_RATIO % 1) for number, person in enumerate(people)
    ]


@cache
def phones():
    return viewers_of(PEOPLE)


def truth(audience, threshold=None):
    resolved = resolve(audience, SCHEMA)
    return sum(phone.select(resolved, threshold) is not None for phone in phones())


@pytest.mark.slow
def test_not_ready_too_small_and_estimated_are_distinct_states():
    early = ask(CYCLING, Matcher(town.before_the_critic()))
    small = ask(Audience((("caviar",), ("deli-soup",), ("jazz",))))
    fine = ask(CYCLING)
    assert (early.state, early.HasField("reach")) == (pb.REACH_STATE_MODEL_NOT_READY, False)
    assert (small.state, small.HasField("reach")) == (pb.REACH_STATE_TOO_SMALL, False)
    assert (fine.state, fine.HasField("reach")) == (pb.REACH_STATE_ESTIMATED, True)
    assert early.in_words == fine.in_words
    assert not small.synthetic_people


def test_a_campaign_cannot_be_sized_before_there_is_a_model(refused):
    early = Matcher(town.before_the_critic())
    audience = resolve(CYCLING, SCHEMA)
    assert early.target(audience).reach is None
    with refused("MODEL_NOT_READY", field="size"):
        early.target(audience, 100)


def test_reach_is_near_the_truth_and_its_intervals_hold_it():
    audiences = [Audience(((category,),)) for category in COMMON]
    for a, b in combinations(COMMON, 2):
        audiences += [Audience(((a, b),)), Audience(((a,), (b,))), Audience(((a,),), (b,))]
    found = [(ask(audience).reach, truth(audience)) for audience in audiences]
    assert np.median([abs(reach.estimate / count - 1) for reach, count in found]) < 0.08
    assert np.mean([reach.low <= count <= reach.high for reach, count in found]) >= 0.85
    assert np.median([(reach.high - reach.low) / count for reach, count in found]) < 0.5


def test_age_and_newcomers_widen_the_intervals_and_only_the_number_of_phones_moves_reach():
    def answer(day, phones):
        return town.matcher().today(Presence({day: phones}, day * 86_400)).match(CYCLING)

    def width(figure):
        return (figure.high - figure.low) / figure.estimate

    fresh = answer(0, len(PEOPLE))
    aged = answer(30, len(PEOPLE))
    grown = answer(0, 3 * len(PEOPLE))
    assert aged.reach.estimate == fresh.reach.estimate == pytest.approx(grown.reach.estimate / 3, abs=1)
    for changed in aged, grown:
        assert width(changed.reach) > 1.5 * width(fresh.reach)
        assert changed.related[0].share.estimate == fresh.related[0].share.estimate
        assert width(changed.related[0].share) > width(fresh.related[0].share)


def test_people_are_scored_only_for_a_question_that_needs_scores(monkeypatch):
    monkeypatch.delattr(ItemModel, "scores_of")
    matcher = Matcher(town.trained())
    assert matcher.target(resolve(CYCLING, SCHEMA)).reach == matcher.category_reach(town.IDS.index("cycling"))
    with pytest.raises(AttributeError, match="scores_of"):
        matcher.match(CYCLING)


def test_likely_buyers_are_scored_as_buyers_alone():
    matcher = Matcher(town.trained())
    assert matcher.match(Audience(likely_to_buy=("cycling",)), 300).reach
    assert matcher.scorings == {Scoring.AS_BUYERS}


def test_the_empty_audience_is_everyone():
    answer = ask(Audience())
    assert answer.reach.estimate == answer.reachable_people == pytest.approx(len(PEOPLE), rel=0.05)


def test_parent_or_child_is_the_parent_and_and_never_grows_reach():
    assert ask(Audience((("music", "jazz"),))).reach == ask(Audience((("music",),))).reach
    for a, b in combinations(COMMON, 2):
        assert ask(Audience(((a,), (b,)))).reach.estimate <= ask(Audience(((a,),))).reach.estimate


def test_an_attribute_filter_comes_with_its_unknown_share():
    [unknown] = ask(Audience((("tea",),), attributes={"age": ("old",)})).unknown_shares
    assert unknown.attribute == "age"
    assert 0.4 < unknown.share_bounds.low < town.UNKNOWN_AGES < unknown.share_bounds.high < 0.9


@pytest.mark.parametrize("size", [0, 300, 1200])
def test_match_and_phones_choose_the_same_people_with_the_same_scores(size):
    matcher = town.matcher()
    answer = matcher.match(Audience((("opera", "tea"), ("coffee",)), ("deli",)), size)
    viewers = viewers_of(matcher.synthetic.people.first(400))
    scores = {
        number: viewer.select(answer.audience, answer.threshold) for number, viewer in enumerate(viewers)
    }
    listed = {
        number: score for number, score in zip(answer.people, answer.scores, strict=True) if number < 400
    }
    assert listed == pytest.approx({number: score for number, score in scores.items() if score is not None})
    assert len(listed) > 20


def test_real_phones_bring_audiences_near_the_size_asked_for():
    errors = []
    covered = []
    for audience in [Audience(), Audience((("food",),)), *(Audience(((category,),)) for category in COMMON)]:
        for size in (300, 1200):
            target = town.matcher().target(resolve(audience, SCHEMA), size)
            assert target.reach.estimate == size
            selected = truth(audience, target.threshold)
            errors.append(abs(selected / size - 1))
            covered.append(target.reach.low <= selected <= target.reach.high)
    assert np.median(errors) < 0.15
    assert np.mean(covered) >= 0.9


def test_a_deep_cut_is_stated_with_an_interval_that_may_reach_nobody():
    answer = town.matcher().match(CYCLING, 11)
    assert (answer.reach.estimate, answer.reach.low) == (11, 0)
    assert answer.reach.high >= truth(CYCLING, answer.threshold)


def test_a_size_beyond_what_dislikes_allow_is_answered_with_what_can_be_reached():
    opera = Audience((("opera",),))
    answer = town.matcher().match(opera, 10**6)
    assert truth(opera, answer.threshold) == sum(not len(person.dislikes) for person in PEOPLE)
    assert answer.reach.estimate == pytest.approx(truth(opera, answer.threshold), rel=0.1)


def test_a_negative_size_is_refused(refused):
    with refused("BAD_SIZE", field="size"):
        ask(CYCLING, size=-1)


def test_the_same_model_gives_the_same_answer():
    assert ask(CYCLING, size=400, with_disc=True) == ask(
        CYCLING, Matcher(town.trained()), size=400, with_disc=True
    )


def test_a_new_model_is_scored_ahead_only_once_questions_have_needed_that(monkeypatch):
    monkeypatch.setattr(models, "load", lambda *_: town.trained())
    cache = ModelCache()
    cache.load(None, 1)
    cache.prepare()
    assert not cache.matcher.scorings
    ask(CYCLING, cache.matcher)
    cache.load(None, 2)
    assert not cache.matcher.scorings
    cache.prepare()
    assert cache.matcher.scorings == {Scoring.BY_LIKES}


def test_related_categories_and_segments_describe_the_audience():
    answer = ask(CYCLING)
    assert answer.related_categories[0].category.id in ("running", "swimming")
    assert not {"cycling", "sport", "opera"} & {lift.category.id for lift in answer.related_categories}
    assert answer.segments[0].lift_bounds.low > 1.3 > 1 > answer.segments[-1].lift_bounds.high


def test_pages_of_synthetic_people_go_on_in_order_of_score(refused):
    first = ask(CYCLING, page_size=3)
    second = ask(CYCLING, page_size=3, page_token=first.next_page_token)
    people = [*first.synthetic_people, *second.synthetic_people]
    assert people == list(ask(CYCLING, page_size=6).synthetic_people)
    assert people == sorted(people, key=lambda person: -person.score)
    assert all(person.synthetic and person.likes[0].id == "cycling" for person in people)
    with refused("BAD_PAGE_TOKEN"):
        ask(Audience((("jazz",),)), page_token=first.next_page_token)


def test_nothing_sensitive_is_listed_suggested_or_drawn(refused):
    matcher = town.matcher()
    food = categories.list_categories(matcher, pb.ListCategoriesRequest(parent="Food"))
    assert [(row.category.id, row.child_count) for row in food.categories][:2] == [("coffee", 2), ("tea", 0)]
    answers = [
        food,
        categories.list_categories(matcher, pb.ListCategoriesRequest()),
        categories.search_categories(matcher, pb.SearchCategoriesRequest(query="a")),
        categories.list_attributes(matcher, pb.ListAttributesRequest()),
        match.list_segments(matcher, pb.ListSegmentsRequest()),
        ask(Audience((("food",),)), with_disc=True),
    ]
    assert not [word for word in ("Health", "Asthma", "Sugar-free", "religion") if word in str(answers)]
    with refused("SENSITIVE_CATEGORY", field="parent"):
        categories.list_categories(matcher, pb.ListCategoriesRequest(parent="Health"))


def test_search_finds_each_category_of_a_repeated_name_even_before_there_is_a_model():
    found = categories.search_categories(
        Matcher(town.before_the_critic()), pb.SearchCategoriesRequest(query="soup")
    )
    assert [row.category.path for row in found.categories] == ["Food > Soup", "Deli > Soup"]
