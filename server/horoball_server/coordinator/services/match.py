"""Match and the list of segments, from a request to its response."""

from typing import Any

import numpy as np

from horoball.arrays import Bools
from horoball.schema import UNKNOWN, Schema
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_from_proto, audience_to_proto, threshold_to_proto
from horoball_server.coordinator.services.categories import bounds_to_proto, category_to_proto, reach_to_proto
from horoball_server.coordinator.services.resources import page
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.answers import Answer, Lift, Segment
from horoball_server.matching.disc import Disc
from horoball_server.matching.matcher import Matcher

INTERESTS_LISTED = 10
"""The most likes, and the most dislikes, that are listed for one synthetic person."""


def match(matcher: Matcher, request: pb.MatchRequest) -> pb.MatchResponse:
    """Describe an audience: its reach, what sets it apart, and a page of its synthetic people."""
    answer = matcher.match(audience_from_proto(request.audience), request.size)
    schema = matcher.schema
    by_id = answer.audience.by_id()
    scope = _scope(matcher, by_id, answer.threshold, answer.scores[:1].tolist())
    ranks, token = page(range(len(answer.people)), request, scope=scope)
    response = pb.MatchResponse(
        audience=audience_to_proto(by_id),
        in_words=answer.audience.in_words,
        dropped=[category_to_proto(schema, schema.taxonomy.index[id_]) for id_ in answer.audience.dropped],
        state=pb.ReachState.Value(f"REACH_STATE_{answer.state.name}"),
        reach=reach_to_proto(answer.reach),
        plain_reach=reach_to_proto(answer.plain_reach),
        threshold=threshold_to_proto(answer.threshold),
        related_categories=[_category_lift(schema, lift) for lift in answer.related],
        next_page_token=token,
        reachable=reach_to_proto(matcher.reachable),
        warnings=[*matcher.warnings, *matcher.warnings_about(answer.audience)],
        no_segments_reason=matcher.no_segments_reason,
    )
    for attribute, share in answer.unknown_shares.items():
        name = schema.attributes[attribute].name
        response.unknown_shares.add(attribute=name, share=share.estimate, share_bounds=bounds_to_proto(share))
    for lift in answer.segments:
        segment = matcher.segments[lift.index]
        response.segments.add(segment=_segment_name(segment), display_name=segment.name, **_figures(lift))
    if synthetic := matcher.synthetic:
        wanted = schema.taxonomy.below(answer.audience.named)
        for rank in ranks:
            index = int(answer.people[rank])
            person = _person(matcher, synthetic, index, wanted)
            person.score = answer.scores[rank]
            response.synthetic_people.append(person)
        response.reachable_people = round(synthetic.reachable)
        response.census_time.FromSeconds(int(synthetic.counted_at))
        if request.with_disc and matcher.disc:
            response.disc.CopyFrom(_disc(matcher, matcher.disc, answer))
    return response


def list_segments(matcher: Matcher, request: pb.ListSegmentsRequest) -> pb.ListSegmentsResponse:
    """Return a page of the confirmed segments, each with its share, its audience, its interests and its avatar."""
    places, token = page(
        range(len(matcher.segments)),
        request,
        scope=_scope(matcher, [segment.number for segment in matcher.segments]),
    )
    response = pb.ListSegmentsResponse(next_page_token=token, no_segments_reason=matcher.no_segments_reason)
    if synthetic := matcher.synthetic:
        response.segments.extend(_segment(matcher, synthetic, place) for place in places)
    return response


def _scope(matcher: Matcher, *question: object) -> str:
    synthetic = matcher.synthetic
    return repr((synthetic and (synthetic.counted_at, synthetic.cohort), question))


def _person(matcher: Matcher, synthetic: Synthetic, index: int, wanted: Bools) -> pb.SyntheticPerson:
    """Return a synthetic person as a message, with the likes that are `wanted` listed before the others."""
    schema = matcher.schema
    person = synthetic.people[index]
    place = matcher.segment_labels[index]
    likes = person.likes[np.argsort(~wanted[person.likes], kind="stable")]
    return pb.SyntheticPerson(
        name=f"syntheticPeople/{index}",
        synthetic=True,
        segment=_segment_name(matcher.segments[place]) if 0 <= place < len(matcher.segments) else "",
        likes=[category_to_proto(schema, liked) for liked in likes[:INTERESTS_LISTED]],
        like_count=len(likes),
        dislikes=[category_to_proto(schema, disliked) for disliked in person.dislikes[:INTERESTS_LISTED]],
        attributes={
            attribute.name: attribute.values[value]
            for attribute, value in zip(schema.attributes, person.attributes, strict=True)
            if value != UNKNOWN
        },
    )


def _segment(matcher: Matcher, synthetic: Synthetic, place: int) -> pb.Segment:
    schema = matcher.schema
    segment = matcher.segments[place]
    portrait = matcher.portrait(place)
    message = pb.Segment(
        name=_segment_name(segment),
        display_name=segment.name,
        size=round(portrait.people.estimate) if portrait.people else 0,
        reach=reach_to_proto(portrait.people),
        share=portrait.share.estimate,
        share_bounds=bounds_to_proto(portrait.share),
        audience=audience_to_proto(segment.audience.by_id()),
        audience_reach=reach_to_proto(portrait.audience_reach),
        coverage=portrait.coverage.estimate,
        coverage_bounds=bounds_to_proto(portrait.coverage),
        centre=segment.centre.tolist(),
        avatar=_person(matcher, synthetic, segment.avatar, schema.taxonomy.below(segment.categories)),
        interests=[_category_lift(schema, lift) for lift in portrait.interests],
    )
    for index, lift in portrait.attributes:
        attribute = schema.attributes[index]
        message.attributes.add(attribute=attribute.name, value=attribute.values[lift.index], **_figures(lift))
    return message


def _disc(matcher: Matcher, picture: Disc, answer: Answer) -> pb.Disc:
    taxonomy = answer.audience.schema.taxonomy
    wanted = taxonomy.below(answer.audience.named)
    excluded = taxonomy.below(answer.audience.excluded.indices)
    positions = {category: position for position, category in enumerate(picture.categories.tolist())}
    labels = matcher.segment_labels
    selected = set(answer.people.tolist())
    return pb.Disc(
        categories=[
            pb.Disc.Category(
                x=picture.category_points[category, 0],
                y=picture.category_points[category, 1],
                name=taxonomy.names[category],
                parent=positions.get(taxonomy.parents[category]),
                wanted=bool(wanted[category]),
                excluded=bool(excluded[category]),
            )
            for category in positions
        ],
        people=[
            pb.Disc.Person(x=x, y=y, segment=labels[person], in_audience=person in selected)
            for person, (x, y) in enumerate(picture.people_points)
        ],
        segments=[
            pb.Disc.Centre(
                x=picture.segment_points[place, 0],
                y=picture.segment_points[place, 1],
                number=segment.number,
                display_name=segment.name,
                share=np.mean(labels == place),
                categories=[positions[category] for category in segment.categories.tolist()],
            )
            for place, segment in enumerate(matcher.segments)
        ],
    )


def _category_lift(schema: Schema, lift: Lift) -> pb.CategoryLift:
    return pb.CategoryLift(category=category_to_proto(schema, lift.index), **_figures(lift))


def _figures(lift: Lift) -> dict[str, Any]:
    return {
        "share": lift.share.estimate,
        "share_bounds": bounds_to_proto(lift.share),
        "lift": lift.lift.estimate,
        "lift_bounds": bounds_to_proto(lift.lift),
    }


def _segment_name(segment: Segment) -> str:
    return f"segments/{segment.number}"
