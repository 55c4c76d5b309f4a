"""The self-contained HTML page that `horoball match --html` writes.

The page is built as a tree of elements, never from strings, so a name can only ever be text. It has no script
and loads nothing, and its content security policy says so.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

from horoball_marketer import Match, Segment
from horoball_wording.audience import read_back
from horoball_wording.disc import CAPTION, add, drawing, segment_colour
from horoball_wording.match import (
    Section,
    definition,
    headline,
    notes,
    portrait,
    sections,
    segment_size,
)
from horoball_wording.money import Currency

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 78rem; margin: 2rem auto;
       padding: 0 1.5rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: .2rem 0 } h2 { font-size: 1.05rem; margin: 1.6rem 0 .4rem }
p { margin: .2rem 0 } .note, figcaption, th { color: #5a6676; font-size: .9rem }
main { display: flex; flex-wrap: wrap; gap: 0 2.5rem } figure { flex: 3 1 32rem; margin: 1rem 0 0 }
aside { flex: 2 1 20rem } li { margin-bottom: .6rem } li::marker { font-weight: 700 }
table { border-collapse: collapse; width: 100% } .figure { text-align: right; white-space: nowrap }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid #e2e6ec }
"""
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(answer: Match, segments: Sequence[Segment], size: int, currency: Currency) -> str:
    """Return the HTML page of a Match answer. `size` is the size that was asked for, or zero."""
    page = Element("html", lang="en")
    head = add(page, "head")
    body = add(page, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=CONTENT_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", "Horoball Match")
    add(head, "style", STYLE)
    add(body, "p", read_back(answer.in_words, currency))
    add(body, "h1", headline(answer))
    for note in notes(answer, size):
        add(body, "p", note, class_="note")
    if answer.disc:
        main = add(body, "main")
        figure = add(main, "figure")
        figure.append(drawing(answer.disc))
        add(figure, "figcaption", CAPTION)
        if segments:
            _add_legend(add(main, "aside"), segments)
    for section in sections(answer):
        _add_table(body, section)
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _add_legend(parent: Element, segments: Sequence[Segment]) -> None:
    add(parent, "h2", "Everyone's segments")
    entries = add(parent, "ol")
    for place, segment in enumerate(segments):
        entry = add(entries, "li", value=segment.number, style=f"color: {segment_colour(place)}")
        add(entry, "b", segment.display_name).tail = f": {segment_size(segment)}"
        add(entry, "p", definition(segment), class_="note", title=portrait(segment.avatar))


def _add_table(parent: Element, section: Section) -> None:
    add(parent, "h2", section.title)
    table = add(parent, "table")
    labels = [heading.lstrip(">") for heading in section.headings]
    for tag, cells in (("th", labels), *(("td", row) for row in section.rows)):
        row = add(table, "tr")
        for heading, cell in zip(section.headings, cells, strict=True):
            add(row, tag, cell, class_="figure" if heading.startswith(">") else "text")
