"""The parts of Match's answers as protobuf messages."""

from typing import Any

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.schema import UNKNOWN, Attribute, Schema
from horoball.v1 import match_pb2 as pb
from horoball.wire.audience import audience_to_proto
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.answers import Answer, Lift, ReachState, Segment
from horoball_server.matching.disc import Disc
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.reach import Reach

INTERESTS_LISTED = 10
STATES = {
    ReachState.MODEL_NOT_READY: pb.REACH_STATE_MODEL_NOT_READY,
    ReachState.TOO_SMALL: pb.REACH_STATE_TOO_SMALL,
    ReachState.ESTIMATED: pb.REACH_STATE_ESTIMATED,
}


def reach(found: Reach | None) -> pb.Reach | None:
    return None if found is None else pb.Reach(estimate=found.estimate, low=found.low, high=found.high)


def category(schema: Schema, index: int) -> pb.NamedCategory:
    taxonomy = schema.taxonomy
    return pb.NamedCategory(id=taxonomy.ids[index], name=taxonomy.names[index], path=taxonomy.path(index))


def bounds(figure: Figure) -> pb.Bounds:
    return pb.Bounds(low=figure.low, high=figure.high)


def unknown_share(schema: Schema, attribute: int, share: Figure) -> pb.UnknownShare:
    name = schema.attributes[attribute].name
    return pb.UnknownShare(attribute=name, share=share.estimate, share_bounds=bounds(share))


def attribute(found: Attribute, unknown: Figure | None) -> pb.AttributeEntry:
    entry = pb.AttributeEntry(name=found.name, values=found.values)
    if unknown:
        entry.MergeFrom(
            pb.AttributeEntry(unknown_share=unknown.estimate, unknown_share_bounds=bounds(unknown))
        )
    return entry


def category_lift(schema: Schema, lift: Lift) -> pb.CategoryLift:
    return pb.CategoryLift(category=category(schema, lift.index), **_figures(lift))


def segment_share(found: Segment, lift: Lift) -> pb.SegmentShare:
    return pb.SegmentShare(segment=_segment_name(lift.index), display_name=found.name, **_figures(lift))


def person(
    schema: Schema, synthetic: Synthetic, index: int, segment: int, wanted: Bools, score: float = 0.0
) -> pb.SyntheticPerson:
    """List the likes that are `wanted` before the others."""
    one = synthetic.people[index]
    likes = one.likes[np.argsort(~wanted[one.likes], kind="stable")]
    return pb.SyntheticPerson(
        name=f"syntheticPeople/{index}",
        synthetic=True,
        score=score,
        segment=_segment_name(segment) if segment >= 0 else "",
        likes=[category(schema, liked) for liked in likes[:INTERESTS_LISTED]],
        like_count=len(likes),
        dislikes=[category(schema, disliked) for disliked in one.dislikes[:INTERESTS_LISTED]],
        attributes={
            attribute.name: attribute.values[value]
            for attribute, value in zip(schema.attributes, one.attributes, strict=True)
            if value != UNKNOWN
        },
    )


def segment(matcher: Matcher, synthetic: Synthetic, number: int) -> pb.Segment:
    schema, found = matcher.schema, matcher.segments[number]
    portrait = matcher.portrait(found)
    return pb.Segment(
        name=_segment_name(number),
        display_name=found.name,
        size=portrait.reach.estimate if portrait.reach else 0,
        reach=reach(portrait.reach),
        audience=audience_to_proto(found.audience.by_id()),
        centre=found.centre.tolist(),
        avatar=person(schema, synthetic, found.avatar, number, schema.taxonomy.below(found.audience.named)),
        interests=[category_lift(schema, one) for one in portrait.interests],
        attributes=[
            pb.AttributeLift(
                attribute=schema.attributes[attribute].name,
                value=schema.attributes[attribute].values[one.index],
                **_figures(one),
            )
            for attribute, one in portrait.attributes
        ],
    )


def disc(picture: Disc, labels: Ints, answer: Answer) -> pb.Disc:
    taxonomy = answer.audience.schema.taxonomy
    wanted, excluded = taxonomy.below(answer.audience.named), taxonomy.below(answer.audience.excluded.indices)
    places = {one: place for place, one in enumerate(picture.categories.tolist())}
    selected = set(answer.people.tolist())
    return pb.Disc(
        categories=[
            pb.Disc.Category(
                x=picture.category_points[one, 0],
                y=picture.category_points[one, 1],
                name=taxonomy.names[one],
                parent=places.get(taxonomy.parents[one]),
                wanted=bool(wanted[one]),
                excluded=bool(excluded[one]),
            )
            for one in places
        ],
        people=[
            pb.Disc.Person(x=x, y=y, segment=labels[one], in_audience=one in selected)
            for one, (x, y) in enumerate(picture.people_points)
        ],
        segments=[pb.Disc.Centre(x=x, y=y) for x, y in picture.segment_points],
    )


def _figures(lift: Lift) -> dict[str, Any]:
    share, ratio = lift.share, lift.lift
    return {
        "share": share.estimate,
        "share_bounds": bounds(share),
        "lift": ratio.estimate,
        "lift_bounds": bounds(ratio),
    }


def _segment_name(number: int) -> str:
    return f"segments/{number + 1}"
