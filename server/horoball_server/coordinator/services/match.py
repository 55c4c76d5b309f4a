"""Match's calls, from request to response. Each is synchronous and raises HoroballError."""

from horoball.v1 import match_pb2 as pb
from horoball.wire.audience import audience_from_proto, audience_to_proto, threshold_to_proto
from horoball_server.coordinator.services import match_messages
from horoball_server.coordinator.services.resources import page
from horoball_server.matching.matcher import Matcher


def match(matcher: Matcher, request: pb.MatchRequest) -> pb.MatchResponse:
    answer = matcher.match(audience_from_proto(request.audience), request.size)
    segments = matcher.segments
    schema, by_id = matcher.schema, answer.audience.by_id()
    places, token = page(
        range(len(answer.people)),
        size=request.page_size,
        token=request.page_token,
        scope=_scope(matcher, by_id, answer.threshold, answer.scores[:1].tolist()),
    )
    response = pb.MatchResponse(
        audience=audience_to_proto(by_id),
        in_words=answer.audience.in_words,
        dropped=[
            match_messages.category(schema, schema.taxonomy.index[one]) for one in answer.audience.dropped
        ],
        state=match_messages.STATES[answer.state],
        reach=match_messages.reach(answer.reach),
        plain_reach=match_messages.reach(answer.plain_reach),
        threshold=threshold_to_proto(answer.threshold),
        unknown_shares=[
            match_messages.unknown_share(schema, *entry) for entry in answer.unknown_shares.items()
        ],
        segments=[match_messages.segment_share(segments[one.index], one) for one in answer.segments],
        related_categories=[match_messages.category_lift(schema, one) for one in answer.related],
        next_page_token=token,
        reachable=match_messages.reach(matcher.reachable),
        warnings=matcher.warnings,
    )
    if matcher.synthetic:
        wanted, labels = schema.taxonomy.below(answer.audience.named), matcher.segment_labels
        response.synthetic_people.extend(
            match_messages.person(
                schema,
                matcher.synthetic,
                int(answer.people[at]),
                labels[answer.people[at]],
                wanted,
                answer.scores[at],
            )
            for at in places
        )
        response.reachable_people = round(matcher.synthetic.reachable)
        response.census_time.FromSeconds(int(matcher.synthetic.counted_at))
        if request.with_disc and matcher.disc:
            response.disc.CopyFrom(match_messages.disc(matcher.disc, labels, answer))
    return response


def list_segments(matcher: Matcher, request: pb.ListSegmentsRequest) -> pb.ListSegmentsResponse:
    numbers = range(len(matcher.segments))
    shown, token = page(numbers, size=request.page_size, token=request.page_token, scope=_scope(matcher))
    response = pb.ListSegmentsResponse(next_page_token=token)
    if matcher.synthetic:
        response.segments.extend(
            match_messages.segment(matcher, matcher.synthetic, number) for number in shown
        )
    return response


def _scope(matcher: Matcher, *question: object) -> str:
    synthetic = matcher.synthetic
    return repr((synthetic and (synthetic.counted_at, synthetic.cohort), question))
