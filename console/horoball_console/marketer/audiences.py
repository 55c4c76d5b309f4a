"""Audiences as forms carry them, and the pages that list and compare saved audiences and segments."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from google.protobuf import json_format

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.v1 import audience_pb2
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_console import coordinator, failures
from horoball_marketer import Audience, Match, SavedAudience, SegmentPage

MOST_NAMED = 12
"""The most categories of a group that are shown by name. A longer group is shown as one list."""
NOBODY = "Nobody can be in both: one of them leaves out what the other asks for."
RANKED = "It cannot be stated: the likeliest buyers are chosen by rank, and not by a condition."

blueprint = Blueprint("audiences", __name__, url_prefix="/audiences")


@dataclass(frozen=True)
class SizedAudience:
    """An audience with the number of people to aim for, where zero means the audience as stated."""

    audience: Audience = field(default_factory=Audience)
    size: int = 0
    title: str = ""
    """The name under which a saved audience or a segment is offered to the marketer."""

    @classmethod
    def posted(cls, form: Mapping[str, str]) -> "SizedAudience":
        """Read an audience and its size from a posted form, or raise InvalidError."""
        size = form.get("size", "").strip() or "0"
        if not re.fullmatch("[0-9]{1,10}", size) or int(size) > limits.MAX_AUDIENCE_SIZE:
            problem = f"The size must be a whole number of people, up to {limits.MAX_AUDIENCE_SIZE:,}."
            raise InvalidError("BAD_SIZE", problem, field="size")
        try:
            message = json_format.Parse(form.get("audience") or "{}", audience_pb2.Audience())
        except json_format.ParseError:
            raise InvalidError("BAD_AUDIENCE", "The audience cannot be read.", field="audience") from None
        return cls(Audience(**vars(audience_from_proto(message))), int(size))

    @property
    def json(self) -> str:
        """The audience as JSON, for a form's hidden field."""
        return json_format.MessageToJson(audience_to_proto(self.audience), indent=None)

    def match(self, *, people: int = 1, with_disc: bool = False) -> Match:
        """Ask Match about the audience at its size. `people` is the number of synthetic people to list."""
        return coordinator.marketer().match(self.audience, size=self.size, people=people, with_disc=with_disc)


def saved() -> list[SavedAudience]:
    """Return the marketer's saved audiences, newest first."""
    return list(coordinator.marketer().audiences.list())[::-1]


def segments() -> SegmentPage:
    return coordinator.marketer().segments().whole()


def ready_made() -> dict[str, SizedAudience]:
    """Return the audiences that a marketer can pick by resource name: the saved ones, and then the segments."""
    own = {kept.name: SizedAudience(kept.audience, kept.size, kept.title) for kept in saved()}
    return own | {
        segment.name: SizedAudience(segment.audience, 0, f"Audience for segment: {segment.display_name}")
        for segment in segments()
    }


def named(name: str) -> SizedAudience:
    """Return the saved audience or the segment with this resource name, or raise NotFoundError."""
    if not (found := ready_made().get(name)):
        raise NotFoundError("UNKNOWN_AUDIENCE", "You have no such audience. It may have been deleted.")
    return found


def path_of(category: str) -> str:
    """Return a category's path from its id, or the id itself if the category has been removed or flagged."""
    try:
        entry = coordinator.marketer().categories.get(category)
    except InvalidError:
        return category  # Match's answer for the audience will say what became of it.
    return entry.category.path


@blueprint.get("")
def index() -> ResponseReturnValue:
    return render_template("audiences/index.html", saved=saved(), segments=segments())


@blueprint.post("/<int:number>/delete")
def delete(number: int) -> ResponseReturnValue:
    with failures.reported("The audience is deleted."):
        coordinator.marketer().audiences.delete(f"savedAudiences/{number}")
    return redirect(url_for(".index"), 303)


@blueprint.get("/compare")
def compare() -> ResponseReturnValue:
    choices = ready_made()
    if len(choices) < 2:
        return render_template("audiences/compare.html", choices=choices)
    first = request.args.get("first", next(iter(choices)))
    names = first, request.args.get("second", next(name for name in choices if name != first))
    pair = [choices.get(name) or named(name) for name in names]
    answers = [(sized if sized.audience.likely_to_buy else replace(sized, size=0)).match() for sized in pair]
    return render_template(
        "audiences/compare.html",
        choices=choices,
        names=names,
        pair=pair,
        answers=answers,
        overlap=_overlap(*answers),
    )


def _overlap(first: Match, second: Match) -> Match | str:
    """Return Match's answer for the people in both of two audiences, or a sentence on why there is none."""
    if first.audience.likely_to_buy or second.audience.likely_to_buy:
        return RANKED
    try:
        return SizedAudience(first.audience & second.audience).match()
    except InvalidError as error:
        return NOBODY if error.reason == "CONTRADICTORY_AUDIENCE" else f"It cannot be stated: {error}"
