"""Saved audiences and segments, and two of them side by side."""

from dataclasses import replace

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import InvalidError
from horoball.v1.marketer_pb2 import DeleteSavedAudienceRequest
from horoball.v1.match_pb2 import MatchResponse
from horoball_console import coordinator, failures
from horoball_console.marketer import targets
from horoball_console.marketer.targets import Target

NOBODY = "Nobody can be in both: one of them leaves out what the other asks for."

blueprint = Blueprint("audiences", __name__, url_prefix="/audiences")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return render_template("audiences/index.html", saved=targets.saved(), segments=targets.segments())


@blueprint.post("/<int:number>/delete")
def delete(number: int) -> ResponseReturnValue:
    with failures.reported("The audience is deleted."):
        coordinator.marketer().DeleteSavedAudience(
            DeleteSavedAudienceRequest(name=f"savedAudiences/{number}")
        )
    return redirect(url_for(".index"), 303)


@blueprint.get("/compare")
def compare() -> ResponseReturnValue:
    choices = targets.ready_made()
    if len(choices) < 2:
        return render_template("audiences/compare.html", choices=choices)
    first = request.args.get("first", next(iter(choices)))
    names = first, request.args.get("second", next(name for name in choices if name != first))
    pair = [choices.get(name) or targets.named(name) for name in names]
    answers = [replace(one, size=0).match() for one in pair]
    return render_template(
        "audiences/compare.html",
        choices=choices,
        names=names,
        pair=pair,
        answers=answers,
        overlap=_overlap(*answers),
    )


def _overlap(first: MatchResponse, second: MatchResponse) -> MatchResponse | str:
    """Return Match's answer for those in both, or why there is none."""
    if (both := targets.intersection(first.audience, second.audience)) is None:
        return NOBODY
    try:
        return Target(both).match()
    except InvalidError as error:
        return NOBODY if error.reason == "CONTRADICTORY_AUDIENCE" else f"It cannot be stated: {error}"
