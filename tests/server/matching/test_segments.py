from dataclasses import replace

import numpy as np
import pytest

from horoball.offers.audience import Audience
from horoball.schema import Schema
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_to_proto
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.services import match
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.segments.checked import SEGMENTS
from horoball_server.learning.segments.segments_round import SegmentsStep
from horoball_server.learning.step import RoundForecast
from horoball_server.matching import notices
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.segments import names_of
from horoball_wording.disc import drawing
from tests import shop, town

pytestmark = pytest.mark.slow

SPORTY = {"sport", "cycling", "running", "swimming", "beer"}
QUIET = {"tea", "music", "jazz", "opera", "soup"}


def listed(matcher):
    return match.list_segments(matcher, pb.ListSegmentsRequest())


def categories(segment):
    return set(segment.audience.all_of[0].any_of)


def test_the_town_s_two_kinds_of_people_are_its_segments():
    answer = listed(town.matcher())
    found = [categories(segment) for segment in answer.segments]
    assert all(members <= SPORTY or members <= QUIET for members in found)
    assert any(members <= SPORTY for members in found)
    assert any(members <= QUIET for members in found)
    assert not answer.no_segments_reason


def test_a_segment_has_one_share_and_says_how_its_audience_differs():
    matcher = town.matcher()
    segments = listed(matcher).segments
    everyone = {shown.segment: shown for shown in match.match(matcher, pb.MatchRequest()).segments}
    assert sum(segment.share for segment in segments) <= 1
    for segment in segments:
        assert segment.share == everyone[segment.name].share
        assert segment.share_bounds == everyone[segment.name].share_bounds
        assert segment.size == segment.reach.estimate == round(segment.share * matcher.synthetic.reachable)
        targeted = match.match(matcher, pb.MatchRequest(audience=segment.audience))
        assert targeted.reach == segment.audience_reach
        [own] = [shown for shown in targeted.segments if shown.segment == segment.name]
        assert own.share * targeted.reach.estimate == pytest.approx(segment.coverage * segment.size, abs=2)
        assert own.lift > 1.2


def test_an_avatar_fits_its_own_segment_better_than_any_other():
    matcher = town.matcher()
    taxonomy = town.SCHEMA.taxonomy
    for place, segment in enumerate(matcher.segments):
        inside = taxonomy.above(matcher.synthetic.people[segment.avatar].likes)
        liked = [np.isin(other.categories, inside).sum() for other in matcher.segments]
        assert matcher.segment_labels[segment.avatar] == place
        assert liked.pop(place) > max(liked)


def test_a_name_takes_a_deep_category_s_parent_unless_another_segment_shares_it():
    paths = [
        "Meat > Hot dogs > Economy",
        "Pets > Food > Cat food",
        "Pets > Litter",
        "Pets > Food > Dog food",
        "Pets > Leads, collars and harnesses of all kinds",
        "Garden > Litter",
    ]
    taxonomy = schema_of(paths).taxonomy
    segments = [
        np.array([taxonomy.resolve(paths[row]) for row in rows]) for rows in ([0, 1, 2], [3, 4, 5], [2], [5])
    ]
    assert names_of(taxonomy, segments) == [
        "Hot dogs + Cat food + Litter",
        "Dog food + Litter",
        "Litter",
        "Litter (4)",
    ]


def test_the_disc_gathers_each_segment_s_people_and_names_it():
    request = pb.MatchRequest(audience=audience_to_proto(Audience()), with_disc=True)
    disc = match.match(town.matcher(), request).disc
    centres = np.array([complex(centre.x, centre.y) for centre in disc.segments])
    placed = [person for person in disc.people if person.segment >= 0]
    nearest = [np.abs(centres - complex(person.x, person.y)).argmin() == person.segment for person in placed]
    assert np.mean(nearest) > 0.85
    texts = [text.text for text in drawing(disc).iter("text")]
    for centre, segment in zip(disc.segments, listed(town.matcher()).segments, strict=True):
        assert (f"segments/{centre.number}", centre.share) == (segment.name, segment.share)
        assert disc.categories[centre.categories[0]].name == segment.interests[0].category.name
        assert f"{segment.share:.0%} of people" in texts


@pytest.mark.parametrize("seed", range(2))
def test_people_whose_likes_are_unrelated_have_no_segments(seed):
    answer = listed(shop.matcher(related=False, seed=seed))
    assert (list(answer.segments), answer.no_segments_reason) == ([], notices.SEGMENTS_UNCONFIRMED)


def test_a_model_from_before_segments_were_checked_answers_and_says_why_it_has_none():
    artefacts = {name: arrays for name, arrays in town.trained().artefacts.items() if name != SEGMENTS}
    matcher = Matcher(replace(town.trained(), artefacts=artefacts))
    answer = match.match(matcher, pb.MatchRequest(with_disc=True))
    assert answer.reach.estimate
    assert answer.disc.people
    assert not answer.segments
    assert answer.no_segments_reason == listed(matcher).no_segments_reason == notices.SEGMENTS_UNCHECKED
    assert listed(Matcher(town.before_the_critic())).no_segments_reason == notices.SEGMENTS_NOT_READY


def test_a_new_flag_withdraws_the_segment_that_it_marks_and_the_others_keep_their_names():
    first, *others = listed(town.matcher()).segments
    taxonomy = town.SCHEMA.taxonomy
    flagged = replace(taxonomy, flagged=taxonomy.flagged | np.isin(town.IDS, first.interests[0].category.id))
    narrowed = in_schema(town.trained(), Schema(flagged, town.SCHEMA.attributes))
    left = listed(Matcher(narrowed)).segments
    assert first.name not in [segment.name for segment in left]
    assert [categories(segment) for segment in left if segment.name == others[0].name] == [
        categories(others[0])
    ]


def test_segments_outlast_the_synthetic_people_when_the_schema_changes():
    changed = in_schema(town.trained(), Schema(town.SCHEMA.taxonomy, town.SCHEMA.attributes[:1]))
    assert SYNTHETIC_PEOPLE not in changed.artefacts
    assert (
        changed.artefacts[SEGMENTS]["numbers"].tolist()
        == town.trained().artefacts[SEGMENTS]["numbers"].tolist()
    )


def test_there_is_no_round_without_synthetic_people():
    step = SegmentsStep(0.02)
    assert step.inputs(town.before_the_critic(), RoundForecast(2_000, 10)) is None
