"""`horoball match`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from horoball import limits
from horoball.errors import InvalidError
from horoball.files import replacing
from horoball.v1 import match_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball_cli import connection, options
from horoball_cli.render import match_page
from horoball_cli.render.match import print_answer
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, warn
from horoball_readers.audiences import read_audiences


def match(
    deployment: options.Deployment,
    any_of: options.AnyOf = None,
    all_of: options.AllOf = None,
    any_files: options.AnyFiles = None,
    none_of: options.NoneOf = None,
    where: options.Where = None,
    audiences: Annotated[Path | None, Option(help="A JSON or JSON Lines file of audiences.")] = None,
    size: options.Size = 0,
    people: Annotated[int, Option(min=1, max=limits.MAX_PAGE_SIZE, help="Synthetic people to list.")] = 5,
    html: Annotated[Path | None, Option(help="Also write a page that shows the audience.")] = None,
    as_json: options.Json = False,
    key: options.Key = None,
) -> None:
    stated = any_of, all_of, any_files, none_of, where
    if audiences and any(stated):
        raise InvalidError("BAD_OPTION", "Name the audience with --audiences or with options, not both.")
    asked = read_audiences(audiences, warn) if audiences else [options.read_audience(*stated)]
    if html and len(asked) > 1:
        raise InvalidError("BAD_OPTION", f"--html shows one audience, and {audiences} holds {len(asked):,}.")
    refusals = []
    with connection.marketer(deployment, key) as stub:
        for number, audience in enumerate(asked, 1):
            request = pb.MatchRequest(audience=audience_to_proto(audience), size=size, page_size=people)
            try:
                _answer(stub, request, html, as_json)
            except InvalidError as error:
                if len(asked) == 1:
                    raise
                refusals.append(f"audience {number}: {error}")
                _print_refusal(number, error, as_json)
    if refusals:
        message = f"{len(refusals):,} of {len(asked):,} audiences were refused. The first was {refusals[0]}"
        raise InvalidError("AUDIENCES_REFUSED", message)


def _answer(stub: MarketerServiceStub, request: pb.MatchRequest, html: Path | None, as_json: bool) -> None:
    request.with_disc = html is not None
    answer = stub.Match(request)
    if html:
        with replacing(html) as draft:
            listed = stub.ListSegments(pb.ListSegmentsRequest())
            draft.write_text(match_page.render(answer, listed.segments, request.size), encoding="utf-8")
        answer.ClearField("disc")
    show(answer, as_json, partial(print_answer, size=request.size, page=html))


def _print_refusal(number: int, error: InvalidError, as_json: bool) -> None:
    """A refused audience keeps its line, so that answers still pair up with the file."""
    if as_json:
        print(json.dumps({"error": {"reason": error.reason, "field": error.field, "message": str(error)}}))
    else:
        say(f"Audience {number} was refused: {error}\n", "red")
