"""Match's answers in the terminal."""

import shlex
from pathlib import Path

from horoball.v1 import match_pb2 as pb
from horoball_cli.render.terminal import say, table
from horoball_wording import figures
from horoball_wording import match as words


def print_answer(answer: pb.MatchResponse, size: int, page: Path | None) -> None:
    say(answer.in_words)
    say(words.headline(answer), "bold")
    for note in words.notes(answer, size):
        say(note)
    for section in words.sections(answer):
        say(f"\n{section.title}", "bold")
        table(section.headings, section.rows)
    say(f"\nWrote {page}." if page else "")


def print_segments(answer: pb.ListSegmentsResponse) -> None:
    if not answer.segments:
        say(words.NO_SEGMENTS)
    for segment in answer.segments:
        say(f"{segment.display_name}: {words.segment_size(segment)}", "bold")
        say(f"  {words.definition(segment)}")
        if found := words.marks(segment):
            say(f"  Also marked by: {', '.join(found)}")
        say(f"  Synthetic avatar: {words.portrait(segment.avatar)}")
        options = (f"--any {shlex.quote(one)}" for one in segment.audience.all_of[0].any_of)
        say(f"  As an audience: {' '.join(options)}\n")


def print_categories(answer: pb.SearchCategoriesResponse | pb.ListCategoriesResponse) -> None:
    if answer.categories:
        table(["Category", "Id", ">Children", ">Reach"], map(_category_row, answer.categories))
    else:
        say("No category was found.")
    if isinstance(answer, pb.SearchCategoriesResponse) and not answer.by_meaning:
        say(words.ONLY_WORDS, "dim")
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def print_attributes(answer: pb.ListAttributesResponse) -> None:
    if answer.attributes:
        say()
        table(["Attribute", "Values", ">Unknown"], map(_attribute_row, answer.attributes))
    if answer.next_page_token:
        say(words.THERE_ARE_MORE)


def _category_row(entry: pb.CategoryEntry) -> list[str]:
    return [entry.category.path, entry.category.id, str(entry.child_count or ""), words.category_reach(entry)]


def _attribute_row(entry: pb.AttributeEntry) -> list[str]:
    unknown = (
        figures.share(entry.unknown_share, entry.unknown_share_bounds)
        if entry.HasField("unknown_share")
        else ""
    )
    return [entry.name, ", ".join(entry.values), unknown]
