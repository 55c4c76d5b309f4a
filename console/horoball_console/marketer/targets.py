"""An audience with its size, as forms carry it and as a marketer picks it from a list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from google.protobuf import json_format

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.v1 import match_pb2 as pb
from horoball.v1.audience_pb2 import AnyOf, Audience
from horoball.v1.marketer_pb2 import ListSavedAudiencesRequest, SavedAudience
from horoball.wire.channel import pages
from horoball_console import coordinator

MOST_NAMED = 12
"""A longer list of categories is shown as one list."""


@dataclass(frozen=True)
class Target:
    audience: Audience = field(default_factory=Audience)
    size: int = 0
    title: str = ""

    @classmethod
    def posted(cls, form: Mapping[str, str]) -> "Target":
        size = form.get("size", "").strip() or "0"
        if not re.fullmatch("[0-9]{1,10}", size) or int(size) > limits.MAX_AUDIENCE_SIZE:
            message = f"The size must be a whole number of people, up to {limits.MAX_AUDIENCE_SIZE:,}."
            raise InvalidError("BAD_SIZE", message, field="size")
        try:
            return cls(json_format.Parse(form.get("audience") or "{}", Audience()), int(size))
        except json_format.ParseError:
            raise InvalidError("BAD_AUDIENCE", "The audience cannot be read.", field="audience") from None

    @property
    def json(self) -> str:
        return json_format.MessageToJson(self.audience, indent=None)

    def match(self, *, people: int = 1, with_disc: bool = False) -> pb.MatchResponse:
        asked = pb.MatchRequest(audience=self.audience, size=self.size, page_size=people, with_disc=with_disc)
        return coordinator.marketer().Match(asked)


def saved() -> list[SavedAudience]:
    """Newest first."""
    found = pages(coordinator.marketer().ListSavedAudiences, ListSavedAudiencesRequest())
    return [one for page in found for one in page.saved_audiences][::-1]


def segments() -> Sequence[pb.Segment]:
    return coordinator.marketer().ListSegments(pb.ListSegmentsRequest()).segments


def ready_made() -> dict[str, Target]:
    """Return the saved audiences and then the segments, by resource name."""
    own = {one.name: Target(one.audience, one.size, one.title) for one in saved()}
    return own | {one.name: Target(one.audience, 0, f"Segment: {one.display_name}") for one in segments()}


def named(name: str) -> Target:
    if not (found := ready_made().get(name)):
        raise NotFoundError("UNKNOWN_AUDIENCE", "You have no such audience. It may have been deleted.")
    return found


def path_of(category: str) -> str:
    try:
        return (
            coordinator.marketer()
            .GetCategory(pb.GetCategoryRequest(category=category))
            .category.category.path
        )
    except InvalidError:
        return category  # It has been removed or flagged, which the audience's own answer will say.


def intersection(first: Audience, second: Audience) -> Audience | None:
    """Return the people who are in both, or None if their filters share no value. Both are by id."""
    groups = dict.fromkeys(tuple(group.any_of) for group in (*first.all_of, *second.all_of))
    filters = {name: list(one.any_of) for name, one in first.attributes.items()}
    for name, one in second.attributes.items():
        filters[name] = [value for value in one.any_of if value in filters.get(name, one.any_of)]
    if not all(filters.values()):
        return None
    return Audience(
        all_of=[AnyOf(any_of=group) for group in groups],
        none_of=dict.fromkeys((*first.none_of, *second.none_of)),
        attributes={name: AnyOf(any_of=values) for name, values in filters.items()},
    )
