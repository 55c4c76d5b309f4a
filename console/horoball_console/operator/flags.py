"""What is sensitive. A flag can be added here. Clearing one needs a new app.json, which the command line writes."""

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
from horoball.schema.taxonomy import NO_PARENT
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import decode_schema, encode_schema
from horoball_console import coordinator
from horoball_console.forms import tidy
from horoball_console.operator.refusals import shown_at

blueprint = Blueprint("flags", __name__, url_prefix="/operator/flags")

STILL_READING = "The sentence model gave no answer, so only the word list was asked. It may still be reading."


class Flagged(NamedTuple):
    name: str
    """As `Flags` writes it."""
    label: str
    categories: int
    """In its branch. An attribute has none."""


class FlagForm(Form):
    name = StringField(
        "Category or attribute", [InputRequired()], filters=[tidy], description="By name, path or id."
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _page(_schema(), FlagForm())


@blueprint.get("/suggestions")
def suggestions() -> ResponseReturnValue:
    schema, answer = _schema(), pb.SuggestFlagsResponse()
    try:
        answer = coordinator.operator().SuggestFlags(pb.SuggestFlagsRequest(schema=encode_schema(schema)))
    except UnavailableError:
        flash(STILL_READING, "warning")
    found = _newly_flagged(schema, flag(schema, Flags(add=frozenset(answer.flags))))
    return render_template("operator/suggestions.html", suggested=found, model=answer.sentence_model)


@blueprint.post("")
def add() -> ResponseReturnValue:
    """Say what a flag would do, and set it once that is confirmed."""
    schema, is_confirmed = _schema(), "confirmed" in request.form
    if (form := FlagForm(request.form)).validate():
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
    """Add this flag alone. The word list would also bring back those that the operator has cleared."""
    taxonomy = schema.taxonomy
    flagged = taxonomy.flagged | (np.arange(len(taxonomy)) == taxonomy.index.get(name))
    attributes = (
        replace(one, sensitive=one.sensitive or ATTRIBUTE_PREFIX + one.name == name)
        for one in schema.attributes
    )
    return Schema(replace(taxonomy, flagged=flagged), tuple(attributes))


def _newly_flagged(old: Schema, new: Schema) -> list[Flagged]:
    return _flagged(new, without={one.name for one in _flagged(old)})


def _flagged(schema: Schema, without: Collection[str] = ()) -> list[Flagged]:
    """List each sensitive branch by its top, and then the attributes."""
    taxonomy = schema.taxonomy
    sizes = taxonomy.roll_up(np.ones(len(taxonomy)))
    covered = (taxonomy.parents != NO_PARENT) & taxonomy.sensitive[taxonomy.parents]
    tops = np.flatnonzero(taxonomy.flagged & ~covered).tolist()
    found = [Flagged(taxonomy.ids[top], taxonomy.path(top), int(sizes[top])) for top in tops]
    found += [Flagged(ATTRIBUTE_PREFIX + one.name, one.name, 0) for one in schema.attributes if one.sensitive]
    return [one for one in found if one.name not in without]
