import numpy as np
import pytest

from horoball.model import geometry
from horoball.v1 import match_pb2 as pb
from horoball_server.coordinator.services import match
from horoball_server.matching.segments import frechet_mean
from tests import town

pytestmark = pytest.mark.slow


def cloud(centre, count, random):
    return geometry.mobius_add(np.array(centre), random.normal(scale=0.05, size=(count, 2)))


def test_the_frechet_mean_has_the_least_summed_squared_distance():
    random = np.random.default_rng(0)
    points = np.vstack([cloud([0.98, 0], 5, random), cloud([-0.2, 0.6], 20, random)])
    mean = frechet_mean(points)
    rivals = [
        geometry.centroid(points),
        points.mean(axis=0),
        *(mean + random.normal(scale=1e-3, size=(50, 2))),
    ]
    costs = [(geometry.distance(points, centre) ** 2).sum() for centre in (mean, *rivals)]
    assert np.argmin(costs) == 0


def segments_of(matcher):
    return match.list_segments(matcher, pb.ListSegmentsRequest()).segments


def test_the_town_s_two_kinds_of_people_are_its_segments():
    found = [set(segment.audience.all_of[0].any_of) for segment in segments_of(town.matcher())]
    sporty = {"sport", "cycling", "running", "swimming", "beer"}
    quiet = {"tea", "music", "jazz", "opera"}
    assert all(members <= sporty or members <= quiet for members in found)
    assert any(members <= sporty for members in found)
    assert any(members <= quiet for members in found)


def test_a_segment_is_an_audience_of_the_size_that_it_states():
    segments = segments_of(town.matcher())
    sizes = [segment.size for segment in segments]
    assert sizes == sorted(sizes, reverse=True)
    for segment in segments:
        assert match.match(town.matcher(), pb.MatchRequest(audience=segment.audience)).reach == segment.reach
        own = [town.IDS.index(category) for category in segment.audience.all_of[0].any_of]
        inside = town.SCHEMA.taxonomy.below(np.array(own))
        assert (
            segment.reach.low
            <= sum(inside[person.likes].any() for person in town.PEOPLE)
            <= segment.reach.high
        )
        assert inside[town.IDS.index(segment.avatar.likes[0].id)]
        assert (segment.avatar.synthetic, segment.avatar.segment) == (True, segment.name)
        assert segment.interests[0].category.name in segment.display_name
