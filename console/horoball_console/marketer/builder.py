"""The audience builder's page, and the parts of it that its script fetches as the marketer works."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from horoball import limits
from horoball.errors import InvalidError, RefusedError
from horoball_console import coordinator, failures
from horoball_console.marketer import audiences, drafts
from horoball_console.marketer.sized_audience import SizedAudience, resolved
from horoball_marketer import AttributeEntry, Audience, Drafts, Resolution, SavedAudience, SearchPage, starts
from horoball_readers.audiences import placed_group
from horoball_wording import disc

PEOPLE_SHOWN = 3
FOUND_SHOWN = 40
CHANGED_MEANWHILE = (
    "This audience was changed in another tab, or by a colleague, after you opened it. "
    "Save yours as a new one, or open theirs from Audiences."
)
STARTS = {
    "win_back": starts.win_back("first"),
    "heavy_buyers": starts.heavy_buyers("first"),
    "not_just_bought": starts.not_just_bought("first"),
    "cross_sell": starts.cross_sell("first", "second"),
    "likely_buyers": starts.likely_buyers("first"),
}
"""The ready-made starts, with placeholders for categories. Conditions with one placeholder are filled in together."""

blueprint = Blueprint("builder", __name__, url_prefix="/audiences")


@blueprint.get("/new")
def new() -> ResponseReturnValue:
    """Show the builder: empty, or starting from the audience in the address."""
    return _page(SizedAudience.posted(request.args))


@blueprint.get("/<int:number>")
def edit(number: int) -> ResponseReturnValue:
    """Show the builder for a saved audience."""
    kept = audiences.saved_as(number)
    return _page(SizedAudience(kept.audience, kept.size), saved=kept)


@blueprint.get("/for/<int:number>")
def for_draft(number: int) -> ResponseReturnValue:
    """Show the builder for a draft's audience."""
    work = drafts.load(number)
    if work.launched_as or work.is_fixed:
        return redirect(work.url)
    return _page(SizedAudience(work.draft.audience, work.draft.size), draft=work.name)


@blueprint.post("/save")
def save() -> ResponseReturnValue:
    """Save the posted audience as a new one. Tell the builder's script where to go next."""
    sized = SizedAudience.posted(request.form)
    title = request.form.get("title", "").strip()
    try:
        coordinator.marketer().audiences.save(title, sized.audience, size=sized.size)
    except failures.REFUSALS as error:
        label = "The name" if error.field == "title" else ""
        raise InvalidError(error.reason, failures.in_plain_words(error, label)) from None
    flash(f"“{title}” is saved.", "done")
    return {"go": url_for("audiences.index")}


@blueprint.post("/<int:number>")
def save_changes(number: int) -> ResponseReturnValue:
    """Put the posted audience in place of a saved one, unless that has changed since the builder was opened."""
    sized = SizedAudience.posted(request.form)
    try:
        kept = coordinator.marketer().audiences.update(
            f"savedAudiences/{number}",
            audience=sized.audience,
            size=sized.size,
            etag=request.form.get("etag", ""),
        )
    except RefusedError as error:
        if error.reason == "SAVED_AUDIENCE_CHANGED":
            raise RefusedError(error.reason, CHANGED_MEANWHILE) from None
        raise
    flash(f"Your changes to “{kept.title}” are saved. Campaigns that use it keep their own copy.", "done")
    return {"go": url_for("audiences.index"), "etag": kept.etag}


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
        segments=found.segments,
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
    """Read an uploaded file of categories. Return those that can be targeted, and a note on each row that cannot."""
    file = request.files.get("list") or abort(400, "Choose a file to upload.")
    notes: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "list")
        file.save(path)
        try:
            rows = placed_group(path, notes.append)
        except InvalidError as error:
            raise InvalidError(error.reason, str(error).replace(str(path), file.filename or "", 1)) from None
    found = resolved(list(rows))
    return {
        "entries": [_entry(name, resolution) for name, resolution in found.items() if not resolution.reason],
        "skipped": [
            f"Row {rows[name]}: {resolution.problem}"
            for name, resolution in found.items()
            if resolution.reason
        ],
        "notes": [note.replace(str(path), file.filename or "", 1) for note in notes],
    }


def _page(sized: SizedAudience, *, saved: SavedAudience | None = None, draft: str = "") -> str:
    """Draw the builder for a saved audience, for a draft, or for neither."""
    audience = sized.audience
    found = resolved(audience.categories)

    def entries(names: Sequence[str]) -> list[dict[str, str]]:
        return [_entry(name, found.get(name)) for name in names]

    return render_template(
        "audiences/builder.html",
        saved=saved,
        draft=draft,
        new_draft=Drafts.new_name(),
        start={
            "groups": [entries(group) for group in audience.all_of],
            "excluded": entries(audience.none_of),
            "attributes": audience.attributes,
            "purchases": [
                condition | {"entries": entries(categories)} for categories, condition in _purchases(audience)
            ],
            "size": str(sized.size or ""),
            "etag": saved.etag if saved else "",
        },
        starts={
            name: [condition | {"placeholder": placeholder} for [placeholder], condition in _purchases(start)]
            for name, start in STARTS.items()
        },
        most_days=limits.MAX_PURCHASE_DAYS,
        attributes=_filters(audience),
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
    return coordinator.marketer().categories.search(query, page_size=FOUND_SHOWN, wait=False)


def _entry(name: str, resolution: Resolution | None) -> dict[str, str]:
    """Return a category as the builder's script holds it. One that has been removed is shown by its id."""
    category = resolution.category if resolution else None
    return {"id": category.id, "path": category.path} if category else {"id": name, "path": name}
