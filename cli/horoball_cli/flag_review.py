"""What today's word list and the coordinator's sentence model would flag in a deployment."""

from horoball.errors import HoroballError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, flag, revise_schema
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.public import decode_schema, encode_schema
from horoball_cli.render.flags import newly_sensitive
from horoball_cli.render.terminal import progress

READING = "The sentence model is reading the names"
STATUS_SECONDS = 60
"""How long `status` waits for the model. The coordinator goes on reading, so a later call gets the answer."""
MOST_NAMED = 10


def suggest_flags(stub: OperatorServiceStub, schema: Schema, *, seconds: float) -> pb.SuggestFlagsResponse:
    with progress(READING, None):
        return stub.SuggestFlags(pb.SuggestFlagsRequest(schema=encode_schema(schema)), timeout=seconds)


def flag_warnings(stub: OperatorServiceStub, pins: Flags) -> list[str]:
    """Say what `schema update` would flag with no change of its own. What the operator has cleared is left out."""
    old, warnings = decode_schema(stub.GetSchema(pb.GetSchemaRequest()).schema), []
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
