"""Showing a schema's sensitive flags, and asking the coordinator's sentence model which names it would flag."""

from horoball.errors import HoroballError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags, flag, revise_schema
from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.public import decode_schema, encode_schema
from horoball_cli.render.terminal import progress, say, table
from horoball_wording.operating import sensitive_tops

READING = "The sentence model is reading the names"
STATUS_SECONDS = 60
"""How long `status` waits for the sentence model. The coordinator goes on, so a later call gets the answer."""
MOST_NAMED = 10
"""The most unflagged sensitive names that `status` lists."""
BARE_CLEARANCES = (
    "app.json clears flags by id alone, and what lies above them may have lost its flag. "
    "Run `horoball schema update`, read its flags, and ship the new app.json."
)
WORD_LIST_ONLY = (
    "No sentence model read the names, so only the English word list flagged them. Read the flags."
)


def current_schema(stub: OperatorServiceStub) -> Schema:
    """Fetch the deployment's taxonomy and attributes, with their flags."""
    return decode_schema(stub.GetSchema(pb.GetSchemaRequest()).schema)


def suggest_flags(stub: OperatorServiceStub, schema: Schema, *, seconds: float) -> pb.SuggestFlagsResponse:
    """Ask the coordinator which of a schema's names its sentence model takes to be sensitive."""
    with progress(READING, None):
        return stub.SuggestFlags(pb.SuggestFlagsRequest(schema=encode_schema(schema)), timeout=seconds)


def flag_warnings(stub: OperatorServiceStub, pins: Flags) -> list[str]:
    """Return warnings about usable names that `schema update` would now flag, except those that `pins` clear."""
    old = current_schema(stub)
    warnings = []
    if pins.clear - pins.cleared_as.keys():
        warnings.append(BARE_CLEARANCES)
    suggested = Flags()
    try:
        suggested = Flags(add=frozenset(suggest_flags(stub, old, seconds=STATUS_SECONDS).flags))
    except HoroballError as error:
        warnings.append(f"The sensitive flags were checked against the word list only. {error}")
    if names := newly_sensitive(old, revise_schema(old, pins, flag(old, suggested), Flags())[0]):
        more = f"; and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
        warnings.append(
            f"These can be targeted, and would now be flagged as sensitive: {'; '.join(names[:MOST_NAMED])}{more}. "
            "`horoball schema update` flags them, its --dry-run lists them all, and its --clear keeps one usable."
        )
    return warnings


def print_flags(schema: Schema) -> None:
    """Print a schema's sensitive attributes, and each sensitive branch by its highest category."""
    taxonomy = schema.taxonomy
    rows = [[taxonomy.ids[top], taxonomy.path(top)] for top in sensitive_tops(taxonomy)]
    rows += [["attribute", attribute.name] for attribute in schema.attributes if attribute.sensitive]
    if rows:
        say("Sensitive, with all below them. Correct this with --flag and --clear.")
        table(["Id", "Never targeted or learned from"], rows)
    else:
        say("Nothing is flagged as sensitive. --flag adds a flag.")


def print_clearances(pins: Flags) -> None:
    """Print what each clearance in an app's flags holds for."""
    rows = [
        [name, (", " if name.startswith(ATTRIBUTE_PREFIX) else PATH_SEPARATOR).join(meaning)]
        for name, meaning in sorted(pins.cleared_as.items())
    ]
    if rows:
        say("\nCleared, while they keep these names or values. What lies above them is not cleared.")
        table(["Id", "Cleared as"], rows)


def newly_sensitive(old: Schema, new: Schema) -> list[str]:
    """Name the branches and attributes that are sensitive in the new schema, and could be targeted in the old."""
    usable_ids = {
        category for category, index in old.taxonomy.index.items() if not old.taxonomy.sensitive[index]
    }
    usable_attributes = {attribute.name for attribute in old.attributes if not attribute.sensitive}
    names = [
        new.taxonomy.path(top) for top in sensitive_tops(new.taxonomy) if new.taxonomy.ids[top] in usable_ids
    ]
    names += [
        ATTRIBUTE_PREFIX + attribute.name
        for attribute in new.attributes
        if attribute.sensitive and attribute.name in usable_attributes
    ]
    return names
