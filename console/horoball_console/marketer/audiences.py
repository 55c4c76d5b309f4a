"""The pages that list, rename, delete and compare saved audiences and segments."""

from typing import NamedTuple

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import InvalidError, NotFoundError
from horoball_console import coordinator, failures
from horoball_console.marketer.sized_audience import SizedAudience
from horoball_marketer import Drafts, Match, SavedAudience, SegmentPage

NOBODY = "Nobody can be in both: one of them leaves out what the other asks for."
SIZED = "This cannot be counted for an audience with a size, whose people are chosen by rank."

blueprint = Blueprint("audiences", __name__, url_prefix="/audiences")


class Choice(NamedTuple):
    """A saved audience or a segment, as it is offered to a marketer."""

    title: str
    sized: SizedAudience
    problem: str = ""
    """Why it can no longer be targeted, if it cannot."""


def saved() -> list[SavedAudience]:
    """Return the marketer's saved audiences, newest first."""
    return list(coordinator.marketer().audiences.list())[::-1]


def saved_as(number: int) -> SavedAudience:
    """Return the marketer's saved audience with this id, or raise NotFoundError."""
    for kept in saved():
        if kept.name == f"savedAudiences/{number}":
            return kept
    raise _unknown()


def segments() -> SegmentPage:
    return coordinator.marketer().segments().whole()


def choices() -> dict[str, Choice]:
    """Return the audiences that a marketer can pick, by resource name: the saved ones, and then the segments'."""
    own = {
        kept.name: Choice(kept.title, SizedAudience(kept.audience, kept.size), kept.problem)
        for kept in saved()
    }
    return own | {
        segment.name: Choice(f"Ready-made: {segment.display_name}", SizedAudience(segment.audience))
        for segment in segments()
    }


@blueprint.get("")
def index() -> ResponseReturnValue:
    return render_template(
        "audiences/index.html",
        saved=saved(),
        segments=segments(),
        sized=SizedAudience,
        new_draft=Drafts.new_name,
    )


@blueprint.post("/<int:number>/rename")
def rename(number: int) -> ResponseReturnValue:
    title = request.form.get("title", "").strip()
    with failures.reported(f"It is now called “{title}”."):
        etag = request.form.get("etag", "")
        coordinator.marketer().audiences.update(f"savedAudiences/{number}", title=title, etag=etag)
    return redirect(url_for(".index"), 303)


@blueprint.post("/<int:number>/delete")
def delete(number: int) -> ResponseReturnValue:
    with failures.reported("The audience is deleted."):
        coordinator.marketer().audiences.delete(f"savedAudiences/{number}")
    return redirect(url_for(".index"), 303)


@blueprint.get("/compare")
def compare() -> ResponseReturnValue:
    offered = choices()
    if len(offered) < 2:
        return render_template("audiences/compare.html", choices=offered)
    usable_first = sorted(offered, key=lambda name: bool(offered[name].problem))
    first = request.args.get("first", usable_first[0])
    names = first, request.args.get("second", next(name for name in usable_first if name != first))
    if not offered.keys() >= set(names):
        raise _unknown()
    pair = [offered[name] for name in names]
    answers = [_answer(choice.sized) for choice in pair]
    has_answers = not any(isinstance(answer, str) for answer in answers)
    return render_template(
        "audiences/compare.html",
        choices=offered,
        names=names,
        pair=pair,
        answers=answers,
        overlap=_overlap(pair[0].sized, pair[1].sized) if has_answers else "",
    )


def _answer(sized: SizedAudience) -> Match | str:
    """Return Match's answer for an audience, or a sentence on why there is none."""
    try:
        return sized.match()
    except failures.REFUSALS as error:
        return NOBODY if error.reason == "CONTRADICTORY_AUDIENCE" else failures.in_plain_words(error)


def _overlap(first: SizedAudience, second: SizedAudience) -> Match | str:
    """Return Match's answer for the people in both of two audiences, or a sentence on why there is none."""
    if first.size or second.size:
        return SIZED
    try:
        return _answer(SizedAudience(first.audience & second.audience))
    except InvalidError:
        return NOBODY


def _unknown() -> NotFoundError:
    return NotFoundError("UNKNOWN_AUDIENCE", "You have no such audience. It may have been deleted.")
