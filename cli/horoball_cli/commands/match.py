"""`horoball match`, `categories` and `segments`: exploring audiences, which costs no privacy."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from horoball import limits
from horoball.errors import InvalidError
from horoball.files import replacing
from horoball_cli import connection, options
from horoball_cli.audience_options import AudienceOptions
from horoball_cli.render import match_page
from horoball_cli.render.messages import print_json, show
from horoball_cli.render.terminal import progress, say, table, warn
from horoball_marketer import (
    AttributeEntry,
    Audience,
    CategoryEntry,
    Match,
    Page,
    SearchPage,
    Segment,
    SegmentPage,
)
from horoball_readers.audiences import read_audiences
from horoball_wording import figures
from horoball_wording import match as words
from horoball_wording.audience import read_back
from horoball_wording.money import Currency


@options.grouped
def match(
    deployment: options.Deployment,
    audience: AudienceOptions,
    audiences: Annotated[Path | None, Option(help="A JSON or JSON Lines file of audiences.")] = None,
    size: options.Size = 0,
    people: Annotated[int, Option(min=1, max=limits.MAX_PAGE_SIZE, help="Synthetic people to list.")] = 5,
    html: Annotated[Path | None, Option(help="Also write a page that shows the audience.")] = None,
    as_json: options.Json = False,
    key: options.Key = None,
) -> None:
    if audiences and audience.is_given:
        raise InvalidError("BAD_OPTION", "Name the audience with --audiences or with options, not both.")
    asked = (
        [Audience(**vars(read)) for read in read_audiences(audiences, warn)]
        if audiences
        else [audience.read()]
    )
    if html and len(asked) > 1:
        raise InvalidError("BAD_OPTION", f"--html shows one audience, and {audiences} holds {len(asked):,}.")
    refusals = []
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        for number, stated in enumerate(asked, 1):
            try:
                answer = client.match(stated, size=size, people=people, with_disc=html is not None)
            except InvalidError as error:
                if len(asked) == 1:
                    raise
                refusals.append(f"audience {number}: {error}")
                _print_refusal(number, error, as_json)
                continue
            if html:
                _write_page(html, answer, list(client.segments()), size, currency)
            if as_json:
                print_json({field: value for field, value in answer.to_dict().items() if field != "disc"})
            else:
                _print_answer(answer, size, currency, html)
    if refusals:
        message = f"{len(refusals):,} of {len(asked):,} audiences were refused. The first was {refusals[0]}"
        raise InvalidError("AUDIENCES_REFUSED", message)


def _write_page(
    path: Path, answer: Match, everyones: Sequence[Segment], size: int, currency: Currency
) -> None:
    with replacing(path) as draft:
        draft.write_text(match_page.render(answer, everyones, size, currency), encoding="utf-8")


def _print_refusal(number: int, error: InvalidError, as_json: bool) -> None:
    """Print why an audience was refused in the place of its answer, so that answers still pair up with the file."""
    if as_json:
        print_json({"error": {"reason": error.reason, "field": error.field, "message": str(error)}})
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
    with connection.marketer(deployment, key) as client, progress("Finding categories", None):
        found = (
            client.categories.search(query, under=under, page_size=limits.MAX_PAGE_SIZE)
            if query
            else client.categories.list(under=under)
        )
        attributes = client.attributes(query)
    show(found, as_json, _print_categories)
    if not under:
        show(attributes, as_json, _print_attributes)


def segments(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.marketer(deployment, key) as client:
        found = client.segments().whole()
    show(found, as_json, _print_segments)


def _print_answer(answer: Match, size: int, currency: Currency, page: Path | None) -> None:
    say(read_back(answer.in_words, currency))
    say(words.headline(answer), "bold")
    for note in words.notes(answer, size):
        say(note)
    for section in words.sections(answer):
        say(f"\n{section.title}", "bold")
        table(section.headings, section.rows)
    say(f"\nWrote {page}." if page else "")


def _print_segments(found: SegmentPage) -> None:
    if not found:
        say(found.no_segments_reason)
    for segment in found:
        say(f"{segment.number}. {segment.display_name}: {words.segment_size(segment)}", "bold")
        say(f"  {words.definition(segment)}.")
        say(f"  {words.targeting(segment)}.")
        if marks := words.marks(segment):
            say(f"  Also marked by: {', '.join(marks)}")
        say(f"  Synthetic avatar: {words.portrait(segment.avatar)}")
        arguments = (f"--any {shlex.quote(category)}" for category in segment.audience.all_of[0])
        say(f"  As an audience: {' '.join(arguments)}\n")


def _print_categories(answer: Page[CategoryEntry]) -> None:
    if answer.items:
        table(["Category", "Id", ">Children", ">Reach"], map(_category_row, answer.items))
    else:
        say("No category was found.")
    if isinstance(answer, SearchPage) and not answer.by_meaning:
        say(words.ONLY_WORDS, "dim")
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def _print_attributes(answer: Page[AttributeEntry]) -> None:
    if answer.items:
        say()
        table(["Attribute", "Values", ">Unknown"], map(_attribute_row, answer.items))
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def _category_row(entry: CategoryEntry) -> list[str]:
    return [entry.category.path, entry.category.id, str(entry.child_count or ""), words.category_reach(entry)]


def _attribute_row(entry: AttributeEntry) -> list[str]:
    unknown = figures.share(entry.unknown_share) if entry.unknown_share else ""
    return [entry.name, ", ".join(entry.values), unknown]
