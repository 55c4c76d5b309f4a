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

from horoball.errors import UnavailableError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags, flag, resolve_flag
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import decode_schema, encode_schema
from horoball_console import coordinator
from horoball_console.failures import shown_at
from horoball_console.forms import tidy
from horoball_wording.operating import sensitive_tops

blueprint = Blueprint("flags", __name__, url_prefix="/operator/flags")

STILL_READING = "The sentence model gave no answer, so only the word list was asked. It may still be reading."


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
        "Category or attribute", [InputRequired()], filters=[tidy], description="By name, path or id."
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _page(_schema(), FlagForm())


@blueprint.get("/suggestions")
def suggestions() -> ResponseReturnValue:
    """Show the usable names that the word list or the sentence model would flag today."""
    schema = _schema()
    answer = pb.SuggestFlagsResponse()
    try:
        answer = coordinator.operator().SuggestFlags(pb.SuggestFlagsRequest(schema=encode_schema(schema)))
    except UnavailableError:
        flash(STILL_READING, "warning")
    found = _newly_flagged(schema, flag(schema, Flags(add=frozenset(answer.flags))))
    return render_template("operator/suggestions.html", suggested=found, model=answer.sentence_model)


@blueprint.post("")
def add() -> ResponseReturnValue:
    """Show what a new sensitive flag would do, and set it once the operator has confirmed."""
    schema = _schema()
    is_confirmed = "confirmed" in request.form
    form = FlagForm(request.form)
    if form.validate():
        with shown_at(form.name):
            changed = _with_flag(schema, resolve_flag(schema, form.name.data))
            if not (found := _newly_flagged(schema, changed)):
                flash("That is already sensitive.", "done")
                return redirect(url_for(".index"), 303)
            update = pb.UpdateSchemaRequest(schema=encode_schema(changed), validate_only=not is_confirmed)
            effects = coordinator.operator().UpdateSchema(update)
            return render_template(
                "operator/flag.html",
                flagged=found[0],
                effects=effects,
                is_done=is_confirmed,
                quoted=shlex.quote(found[0].name),
            )
    return _page(schema, form), 400


def _schema() -> Schema:
    return decode_schema(coordinator.operator().GetSchema(pb.GetSchemaRequest()).schema)


def _page(schema: Schema, form: FlagForm) -> str:
    return render_template("operator/flags.html", flagged=_flagged(schema), form=form)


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
