"""`horoball schema`: changing a deployment's taxonomy, attributes and sensitive flags."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from horoball.deployment import Deployment
from horoball.errors import UnavailableError
from horoball.files import replacing
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, flag, revise_schema
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.public import decode_schema, encode_schema
from horoball_cli import connection, options
from horoball_cli.file_options import TableOptions
from horoball_cli.flags import (
    WORD_LIST_ONLY,
    newly_sensitive,
    print_clearances,
    print_flags,
    suggest_flags,
)
from horoball_cli.render.terminal import say, warn
from horoball_readers.attributes import read_attributes
from horoball_wording.operating import narrowed

schema_app = Typer()


@schema_app.command()
@options.grouped
def update(
    deployment: options.Deployment,
    taxonomy: Annotated[Path | None, Option(help="A new version of the category tree.")] = None,
    attributes: options.Attributes = None,
    flags: options.Flag = None,
    clears: options.Clear = None,
    flags_reviewed: options.FlagsReviewed = False,
    allow_renaming: Annotated[
        bool, Option("--allow-renaming", help="Most ids have new names, and still mean the same.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    key: options.Key = None,
    reading: TableOptions = TableOptions(),
) -> None:
    """Change the schema, and the flags in app.json. Whatever is not named stays as it is."""
    files = Deployment(deployment)
    with connection.operator(deployment, key) as stub:
        config = files.app()
        stored = stub.GetSchema(pb.GetSchemaRequest())
        old = decode_schema(stored.schema)
        stated = Schema(
            options.read_schema(taxonomy, None, reading).taxonomy if taxonomy else old.taxonomy,
            read_attributes(attributes, warn) if attributes else old.attributes,
        )
        corrections = options.read_flags(stated, flags, clears)
        if not flags_reviewed:
            stated = _with_suggested_flags(stub, stated, has_new_names=bool(taxonomy or attributes))
        schema, pins = revise_schema(old, config.sensitive, stated, corrections)
        request = pb.UpdateSchemaRequest(
            schema=encode_schema(schema),
            allow_renaming=allow_renaming,
            validate_only=dry_run,
            etag=stored.etag,
        )
        done = stub.UpdateSchema(request)
    print_flags(schema)
    print_clearances(pins)
    if names := newly_sensitive(old, schema):
        say(f"\nUsable until now: {'; '.join(names)}", "yellow")
    _print_change(done)
    if dry_run:
        say("Nothing was changed.")
    elif pins != config.sensitive:
        with replacing(files.app_file) as draft:
            draft.write_text(replace(config, sensitive=pins).to_json())
        if not files.is_trial:
            say(f"Ship the new {files.app_file}. Phones obey a cleared flag only once they have it.")


def _with_suggested_flags(stub: OperatorServiceStub, schema: Schema, *, has_new_names: bool) -> Schema:
    """Return the schema with the flags that the coordinator's sentence model suggests.

    If the model cannot be had, new names are refused so that none goes out unread. A change of flags alone
    goes ahead.
    """
    try:
        suggested = suggest_flags(stub, schema, seconds=connection.MODEL_SECONDS)
    except UnavailableError as error:
        if has_new_names:
            advice = "Mend sentence_model in config.toml, or read the flags and add --flags-reviewed."
            raise UnavailableError(error.reason, f"{error}\nNothing was changed. {advice}") from None
        say(f"{error} {WORD_LIST_ONLY}", "yellow")
        return schema
    if has_new_names and not suggested.sentence_model:
        message = "This deployment has no sentence model to read the new names. Nothing was changed."
        advice = "Read the flags with --dry-run --flags-reviewed, and then leave out --dry-run."
        raise UnavailableError("NO_SENTENCE_MODEL", f"{message} {advice}")
    return flag(schema, Flags(add=frozenset(suggested.flags)))


def _print_change(done: pb.UpdateSchemaResponse) -> None:
    say(
        f"\nCategories: {done.kept:,} kept ({done.renamed:,} renamed), {done.added:,} added, {done.removed:,} removed."
    )
    for pause in done.paused_campaigns:
        say(f"Pauses {pause.campaign}. {pause.reason}", "yellow")
    for narrowing in done.narrowed_campaigns:
        say(f"Narrows {narrowing.campaign}. {narrowed(narrowing)}", "yellow")
    if not done.match_ready:
        say("Match will state no reach until enough phones have reported on these categories.", "yellow")
