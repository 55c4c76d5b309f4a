"""`horoball match`, `categories` and `segments`: exploring audiences, which costs no privacy."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from horoball import limits
from horoball.errors import InvalidError
from horoball.files import replacing
from horoball.v1 import match_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball_cli import connection, options
from horoball_cli.render import match_page
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import progress, say, table, warn
from horoball_readers.audiences import read_audiences
from horoball_wording import figures
from horoball_wording import match as words


@options.grouped
def match(
    deployment: options.Deployment,
    audience: options.AudienceOptions,
    audiences: Annotated[Path | None, Option(help="A JSON or JSON Lines file of audiences.")] = None,
    size: options.Size = 0,
    people: Annotated[int, Option(min=1, max=limits.MAX_PAGE_SIZE, help="Synthetic people to list.")] = 5,
    html: Annotated[Path | None, Option(help="Also write a page that shows the audience.")] = None,
    as_json: options.Json = False,
    key: options.Key = None,
) -> None:
    if audiences and audience.is_given:
        raise InvalidError("BAD_OPTION", "Name the audience with --audiences or with options, not both.")
    asked = list(map(audience_to_proto, read_audiences(audiences, warn))) if audiences else [audience.read()]
    if html and len(asked) > 1:
        raise InvalidError("BAD_OPTION", f"--html shows one audience, and {audiences} holds {len(asked):,}.")
    refusals = []
    with connection.marketer(deployment, key) as stub:
        for number, stated in enumerate(asked, 1):
            request = pb.MatchRequest(
                audience=stated, size=size, page_size=people, with_disc=html is not None
            )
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
    answer = stub.Match(request)
    if html:
        with replacing(html) as draft:
            listed = stub.ListSegments(pb.ListSegmentsRequest())
            draft.write_text(match_page.render(answer, listed.segments, request.size), encoding="utf-8")
        answer.ClearField("disc")
    show(answer, as_json, _print_answer, request.size, html)


def _print_refusal(number: int, error: InvalidError, as_json: bool) -> None:
    """Print why an audience was refused in the place of its answer, so that answers still pair up with the file."""
    if as_json:
        print(json.dumps({"error": {"reason": error.reason, "field": error.field, "message": str(error)}}))
    else:
        say(f"Audience {number} was refused: {error}\n", "red")


def categories(
    deployment: options.Deployment,
    query: Annotated[
        str, Argument(help="Words or a brief, in any language. Without any, list one level.")
    ] = "",
    under: Annotated[str, Option(help="The branch to search in, or whose children to list.")] = "",
    as_json: options.Json = False,
    key: options.Key = None,
) -> None:
    most = limits.MAX_PAGE_SIZE
    search = pb.SearchCategoriesRequest(query=query, parent=under, page_size=most)
    with connection.marketer(deployment, key) as stub, progress("Finding categories", None):
        found = (
            stub.SearchCategories(search, timeout=connection.MODEL_SECONDS)
            if query
            else stub.ListCategories(pb.ListCategoriesRequest(parent=under, page_size=most))
        )
        attributes = stub.ListAttributes(pb.ListAttributesRequest(query=query, page_size=most))
    show(found, as_json, _print_categories)
    if not under:
        show(attributes, as_json, _print_attributes)


def segments(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.marketer(deployment, key) as stub:
        answer = stub.ListSegments(pb.ListSegmentsRequest())
    show(answer, as_json, _print_segments)


def _print_answer(answer: pb.MatchResponse, size: int, page: Path | None) -> None:
    say(answer.in_words)
    say(words.headline(answer), "bold")
    for note in words.notes(answer, size):
        say(note)
    for section in words.sections(answer):
        say(f"\n{section.title}", "bold")
        table(section.headings, section.rows)
    say(f"\nWrote {page}." if page else "")


def _print_segments(answer: pb.ListSegmentsResponse) -> None:
    if not answer.segments:
        say(words.NO_SEGMENTS)
    for segment in answer.segments:
        say(f"{segment.display_name}: {words.segment_size(segment)}", "bold")
        say(f"  {words.definition(segment)}")
        if found := words.marks(segment):
            say(f"  Also marked by: {', '.join(found)}")
        say(f"  Synthetic avatar: {words.portrait(segment.avatar)}")
        arguments = (f"--any {shlex.quote(category)}" for category in segment.audience.all_of[0].any_of)
        say(f"  As an audience: {' '.join(arguments)}\n")


def _print_categories(answer: pb.SearchCategoriesResponse | pb.ListCategoriesResponse) -> None:
    if answer.categories:
        table(["Category", "Id", ">Children", ">Reach"], map(_category_row, answer.categories))
    else:
        say("No category was found.")
    if isinstance(answer, pb.SearchCategoriesResponse) and not answer.by_meaning:
        say(words.ONLY_WORDS, "dim")
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def _print_attributes(answer: pb.ListAttributesResponse) -> None:
    if answer.attributes:
        say()
        table(["Attribute", "Values", ">Unknown"], map(_attribute_row, answer.attributes))
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def _category_row(entry: pb.CategoryEntry) -> list[str]:
    return [entry.category.path, entry.category.id, str(entry.child_count or ""), words.category_reach(entry)]


def _attribute_row(entry: pb.AttributeEntry) -> list[str]:
    unknown = figures.share(entry.unknown_share, entry.unknown_share_bounds)
    return [entry.name, ", ".join(entry.values), unknown if entry.HasField("unknown_share") else ""]
