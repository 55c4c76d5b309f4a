"""The audience builder's page, and the parts of it that its script fetches as the marketer works."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from horoball import limits
from horoball.errors import InvalidError, UnavailableError
from horoball.wire.channel import DEFAULT_TIMEOUT_SECONDS
from horoball_console import coordinator, failures
from horoball_console.marketer import audiences
from horoball_console.marketer.audiences import SizedAudience
from horoball_marketer import AttributeEntry, Audience, SearchPage, starts
from horoball_readers.audiences import read_group
from horoball_wording import disc

PEOPLE_SHOWN = 3
FOUND_SHOWN = 40
SEARCH_SECONDS = 1.0
"""How long the builder waits for a search before it asks again.

A slower search is loading the sentence model, and the next one matches words while that goes on.
"""
NOT_CARRIED = ("csrf_token", "audience", "size", "ready_made", "title")
"""The posted fields that the builder does not carry back to the campaign form."""
STARTS = {
    "win_back": starts.win_back("first"),
    "heavy_buyers": starts.heavy_buyers("first"),
    "not_just_bought": starts.not_just_bought("first"),
    "cross_sell": starts.cross_sell("first", "second"),
    "likely_buyers": starts.likely_buyers("first"),
}
"""The ready-made starts, with placeholders for categories. Conditions with one placeholder are filled in together."""

blueprint = Blueprint("builder", __name__, url_prefix="/audiences")


@blueprint.route("/new", methods=["GET", "POST"])
def page() -> ResponseReturnValue:
    """Show the audience builder.

    If a campaign's form was posted, its fields are carried until the marketer goes back.
    """
    name = request.values.get("ready_made")
    return _page(audiences.named(name) if name else SizedAudience.posted(request.form))


@blueprint.post("/save")
def save() -> ResponseReturnValue:
    sized = SizedAudience.posted(request.form)
    title = request.form.get("title", "").strip()
    try:
        coordinator.marketer().audiences.save(title, sized.audience, size=sized.size)
    except failures.REFUSALS as error:
        return _page(sized, problem=failures.in_plain_words(error, "The name")), 400
    flash(f"“{title}” is saved.", "done")
    return redirect(url_for("audiences.index"), 303)


@blueprint.post("/answer")
def answer() -> ResponseReturnValue:
    """Return the part of the builder that shows the posted audience's reach, segments and related categories."""
    sized = SizedAudience.posted(request.form)
    return render_template("audiences/answer.html", answer=sized.match(people=PEOPLE_SHOWN), size=sized.size)


@blueprint.post("/disc")
def picture() -> ResponseReturnValue:
    """Return the part of the builder that draws the posted audience's disc, zoomed to any `focus`."""
    found = SizedAudience.posted(request.form).match(with_disc=True).disc
    if found is None:
        return render_template("audiences/disc.html")
    focus = request.form.get("focus", type=int)
    focus = focus if focus in range(len(found.categories)) else None
    return render_template(
        "audiences/disc.html",
        # ElementTree has escaped every name.
        drawing=Markup(tostring(disc.drawing(found, focus), encoding="unicode")),
        trail=[(place, found.categories[place].name) for place in disc.lineage(found, focus)],
        branches=[(place, found.categories[place].name) for place in disc.children(found, focus)],
        segments=audiences.segments(),
    )


@blueprint.get("/categories")
def categories() -> ResponseReturnValue:
    """Return the part of the builder that lists the categories found by a search, or one level of the tree."""
    query = request.args.get("query", "").strip()
    under = request.args.get("under", "")
    found = _search(query) if query else coordinator.marketer().categories.list(under=under)
    return render_template("audiences/categories.html", found=found, query=query)


@blueprint.post("/list")
def upload() -> ResponseReturnValue:
    """Read an uploaded file of categories, and return it as one entry of a group, with notes on what was skipped."""
    file = request.files.get("list") or abort(400, "Choose a file to upload.")
    notes: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "list")
        file.save(path)
        try:
            members = read_group(path, notes.append)
        except InvalidError as error:
            raise InvalidError(error.reason, str(error).replace(str(path), file.filename or "", 1)) from None
    SizedAudience(Audience(members)).match()  # An unknown name refuses the file.
    shown = [note.replace(str(path), file.filename or "", 1) for note in notes]
    return {"entry": _list_entry(members, file.filename), "notes": shown}


def _page(sized: SizedAudience, problem: str = "") -> str:
    audience = sized.audience
    return render_template(
        "audiences/builder.html",
        sized=sized,
        start={
            "groups": [_entries(group) for group in audience.all_of],
            "excluded": _entries(audience.none_of),
            "attributes": audience.attributes,
            "purchases": [
                condition | {"entries": _entries(categories)}
                for categories, condition in _purchases(audience)
            ],
        },
        starts={
            name: [condition | {"placeholder": placeholder} for [placeholder], condition in _purchases(start)]
            for name, start in STARTS.items()
        },
        most_days=limits.MAX_PURCHASE_DAYS,
        attributes=_filters(audience),
        carried=[pair for pair in request.form.items() if pair[0] not in NOT_CARRIED],
        campaign=request.form.get("campaign", type=int),
        problem=problem,
    )


def _purchases(audience: Audience) -> Iterator[tuple[Sequence[str], dict[str, Any]]]:
    """Yield the categories of each of an audience's conditions on purchases, and its fields as they are typed."""
    for kind, conditions in (("bought", audience.bought), ("not_bought", audience.not_bought)):
        for condition in conditions:
            spend = coordinator.currency().plain(condition.spend_minor) if condition.spend_minor else ""
            fields = {"kind": kind, "days": condition.within_days, "times": condition.times, "spend": spend}
            yield condition.any_of, fields
    if audience.likely_to_buy:
        yield audience.likely_to_buy, {"kind": "likely_to_buy"}


def _filters(audience: Audience) -> list[AttributeEntry]:
    """Return the attributes that the builder offers, and any others that the audience still names.

    Dropping those would silently widen the audience.
    """
    found = {entry.name: entry for entry in coordinator.marketer().attributes()}
    for name, wanted in audience.attributes.items():
        entry = found.get(name) or AttributeEntry(name=name, values=(), unknown_share=None)
        found[name] = replace(entry, values=tuple(dict.fromkeys(entry.values + wanted)))
    return list(found.values())


def _search(query: str) -> SearchPage:
    search = partial(coordinator.marketer().categories.search, query, page_size=FOUND_SHOWN)
    try:
        return search(timeout_seconds=SEARCH_SECONDS)
    except UnavailableError:
        return search(timeout_seconds=DEFAULT_TIMEOUT_SECONDS)


def _entries(members: Sequence[str]) -> list[dict[str, Any]]:
    if len(members) > audiences.MOST_NAMED:
        return [_list_entry(members, "A list")]
    return [{"path": audiences.path_of(category), "members": [category]} for category in members]


def _list_entry(members: Sequence[str], name: str | None) -> dict[str, Any]:
    count = f"{len(members):,} {'category' if len(members) == 1 else 'categories'}"
    return {"path": f"{name} ({count})", "members": list(members)}
