"""The operator's pages that list sensitive flags and add one.

Clearing a flag needs a new app.json, which only the command line writes.
"""

import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import Form, StringField
from wtforms.validators import InputRequired

from horoball import limits
from horoball.errors import UnavailableError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags, flag, resolve_flag
from horoball.text import fold
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import decode_schema, encode_schema
from horoball_console import coordinator
from horoball_console.failures import REFUSALS, in_plain_words, shown_at
from horoball_console.forms import tidy
from horoball_console.operator import lists
from horoball_marketer import Campaign
from horoball_wording.operating import counted, narrowed, sensitive_tops

blueprint = Blueprint("flags", __name__, url_prefix="/operator/flags")


class Flagged(NamedTuple):
    """A sensitive branch or attribute, as the operator's pages list it."""

    name: str
    """A flag as `Flags` writes it: a category's id, or "attribute:NAME"."""
    label: str
    categories: int
    """The number of categories in a sensitive branch, or zero for an attribute."""


class FlagForm(Form):
    """The form that flags a category or an attribute as sensitive."""

    name = StringField(
        "Category or attribute",
        [InputRequired("Enter a name.")],
        filters=[tidy],
        description="Its name, or a word of it.",
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _page(_schema(), FlagForm(), {})


@blueprint.get("/suggestions")
def suggestions() -> ResponseReturnValue:
    """Show the usable names that the word list or the sentence model would flag today."""
    schema = _schema()
    answer = pb.SuggestFlagsResponse()
    try:
        answer = coordinator.operator().SuggestFlags(pb.SuggestFlagsRequest(schema=encode_schema(schema)))
    except UnavailableError as error:
        flash(f"Only English words were checked, and not what names mean. {error}", "warning")
    found = _newly_flagged(schema, flag(schema, Flags(add=frozenset(answer.flags))))
    return render_template("operator/suggestions.html", suggested=found, model=answer.sentence_model)


@blueprint.get("/new")
def preview() -> ResponseReturnValue:
    """Show what a new sensitive flag would do, or, once it is set, what is left to do."""
    schema = _schema()
    form = FlagForm(request.args)
    choices: dict[str, str] = {}
    if form.validate():
        with shown_at(form.name):
            name = resolve_flag(schema, form.name.data)
            changed = _with_flag(schema, name)
            if not (found := _newly_flagged(schema, changed)):
                return render_template(
                    "operator/flag_set.html", label=_label(schema, name), quoted=shlex.quote(name)
                )
            trial = pb.UpdateSchemaRequest(schema=encode_schema(changed), validate_only=True)
            effects = coordinator.operator().UpdateSchema(trial)
            return render_template("operator/flag.html", flagged=found[0], affected=_affected(effects))
        if choices := _choices(schema, form.name.data):
            form.name.errors = ["Choose one of these, or type more of the name."]
    return _page(schema, form, choices), 400


@blueprint.post("/new")
def add() -> ResponseReturnValue:
    """Set a flag on the schema as it is now, so that no flag that was set since the preview is lost."""
    stored = coordinator.operator().GetSchema(pb.GetSchemaRequest())
    schema = decode_schema(stored.schema)
    name = resolve_flag(schema, request.form["name"])
    update = pb.UpdateSchemaRequest(schema=encode_schema(_with_flag(schema, name)), etag=stored.etag)
    try:
        effects = coordinator.operator().UpdateSchema(update)
    except REFUSALS as error:
        flash(in_plain_words(error), "problem")
    else:
        if paused := len(effects.paused_campaigns):
            flash(
                f"{counted(paused, 'campaign is', 'campaigns are')} paused. Marketers can see why.", "warning"
            )
        if narrower := len(effects.narrowed_campaigns):
            flash(
                f"{counted(narrower, 'campaign goes', 'campaigns go')} on with a smaller audience.", "warning"
            )
    return redirect(url_for(".preview", name=name), 303)


def _schema() -> Schema:
    return decode_schema(coordinator.operator().GetSchema(pb.GetSchemaRequest()).schema)


def _page(schema: Schema, form: FlagForm, choices: dict[str, str]) -> str:
    return render_template("operator/flags.html", flagged=_flagged(schema), form=form, choices=choices)


def _choices(schema: Schema, text: str) -> dict[str, str]:
    """Return the paths of the categories that `text` could mean, by their ids. A name that is known needs none."""
    taxonomy = schema.taxonomy
    named = taxonomy.find(text)
    if len(named) == 1 or any(fold(attribute.name) == fold(text) for attribute in schema.attributes):
        return {}
    found = named or taxonomy.search(text)[: limits.MAX_CANDIDATES]
    return {taxonomy.ids[category]: taxonomy.path(category) for category in found}


def _label(schema: Schema, name: str) -> str:
    category = schema.taxonomy.index.get(name)
    return name.removeprefix(ATTRIBUTE_PREFIX) if category is None else schema.taxonomy.path(category)


def _affected(effects: pb.UpdateSchemaResponse) -> list[tuple[Campaign, str]]:
    """Return each campaign that a flag would pause or narrow, with a sentence that says which."""
    outcomes = {pause.campaign: f"It pauses. {pause.reason}" for pause in effects.paused_campaigns}
    outcomes |= {narrowing.campaign: narrowed(narrowing) for narrowing in effects.narrowed_campaigns}
    return [(lists.campaigns(name=name)[0], outcome) for name, outcome in outcomes.items()]


def _with_flag(schema: Schema, name: str) -> Schema:
    """Return the schema with one more flag.

    `flag` would also apply the word list, and so bring back the flags that the operator has cleared.
    """
    taxonomy = schema.taxonomy
    flagged = taxonomy.flagged | (np.arange(len(taxonomy)) == taxonomy.index.get(name))
    attributes = (
        replace(attribute, sensitive=attribute.sensitive or ATTRIBUTE_PREFIX + attribute.name == name)
        for attribute in schema.attributes
    )
    return Schema(replace(taxonomy, flagged=flagged), tuple(attributes))


def _newly_flagged(old: Schema, new: Schema) -> list[Flagged]:
    return _flagged(new, without={flagged.name for flagged in _flagged(old)})


def _flagged(schema: Schema, without: Collection[str] = ()) -> list[Flagged]:
    """List a schema's sensitive branches by their highest categories, and then its sensitive attributes."""
    taxonomy = schema.taxonomy
    sizes = taxonomy.roll_up(np.ones(len(taxonomy)))
    tops = sensitive_tops(taxonomy)
    found = [Flagged(taxonomy.ids[top], taxonomy.path(top), int(sizes[top])) for top in tops]
    found += [
        Flagged(ATTRIBUTE_PREFIX + attribute.name, attribute.name, 0)
        for attribute in schema.attributes
        if attribute.sensitive
    ]
    return [flagged for flagged in found if flagged.name not in without]
