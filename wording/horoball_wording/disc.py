"""Drawing Match's Poincare disc as SVG: the taxonomy, the synthetic people and the segments."""

import cmath
import copy
import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from horoball.v1.match_pb2 import Disc

RADIUS = 400
LABEL_ROOM = 130
LABEL_CHARACTERS = 20
LABEL_GAP_RADIANS = 0.035
COLOURS = ("#2f6fb5", "#c96a00", "#23875a", "#8a55c4", "#0c8b99", "#b8478f", "#7c7a12", "#8a5a44")
WANTED = "#d8232f"
EXCLUDED = "#111111"
TREE = "#b4bdc9"
NO_SEGMENT = "#6b7480"
NUMERAL_STYLE = {"fill": "white", "font_size": 17, "font_weight": 700, "text_anchor": "middle"}
NAME_STYLE = {
    "font_size": 15,
    "font_weight": 700,
    "text_anchor": "middle",
    "paint_order": "stroke",
    "stroke_linejoin": "round",
}
NAME_LINE = 17
CAPTION = (
    "The taxonomy rings the Poincaré disc: the categories asked for are red, and those excluded are black. "
    "Lines lead from each segment to its distinctive categories. Each dot is a synthetic person, in the colour of "
    "their segment or else grey, and lies between the segments that are nearest their taste. Solid dots are in the "
    "audience."
)

Placed = Disc.Category | Disc.Person | Disc.Centre
"""Anything that has a position in the disc."""


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """Append an XML element to `parent`, and return it.

    An underscore in an attribute's name becomes a hyphen, or is dropped at the name's end, as in `class_`.
    """
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, named)
    element.text = text
    return element


def drawing(disc: Disc, focus: int | None = None) -> Element:
    """Draw an audience's disc as an SVG element.

    `focus` is the index of a category to move to the centre, so that its branch spreads out and is labelled.
    """
    if focus is not None:
        disc = _centred(disc, disc.categories[focus])
    half = RADIUS + LABEL_ROOM
    svg = Element("svg", viewBox=f"{-half} {-half} {2 * half} {2 * half}", role="img")
    add(svg, "title", "The audience in the Poincaré disc")
    add(svg, "circle", r=RADIUS, fill="#fafbfd", stroke=TREE)
    _add_tree(svg, disc.categories)
    _add_labels(svg, disc, children(disc, focus), marked=focus is None)
    for place, centre in enumerate(disc.segments):
        marks = [disc.categories[category] for category in centre.categories]
        lines = "".join(_geodesic(centre, category) for category in marks)
        add(svg, "path", d=lines, fill="none", stroke=segment_colour(place), stroke_width=1.2, opacity=0.6)
    for person in sorted(disc.people, key=lambda person: person.in_audience):
        if person.in_audience:
            _dot(svg, person, 3, segment_colour(person.segment), stroke="white", stroke_width=0.6)
        else:
            _dot(svg, person, 2.2, segment_colour(person.segment), opacity=0.22)
    for place, centre in enumerate(disc.segments):
        _add_segment(svg, centre, segment_colour(place), is_named=focus is None)
    return svg


def segment_colour(place: int) -> str:
    """Return the colour of the segment at this place in the list. A negative place means no segment."""
    return COLOURS[place % len(COLOURS)] if place >= 0 else NO_SEGMENT


def children(disc: Disc, parent: int | None) -> list[int]:
    """Return the indices of a category's children in the disc, or of the top level if `parent` is None."""
    return [place for place, category in enumerate(disc.categories) if _parent(category) == parent]


def lineage(disc: Disc, place: int | None) -> list[int]:
    """Return the indices of the disc's categories from the top level down to the one at `place`."""
    return [] if place is None else [*lineage(disc, _parent(disc.categories[place])), place]


def _parent(category: Disc.Category) -> int | None:
    return category.parent if category.HasField("parent") else None


def _centred(disc: Disc, centre: Disc.Category) -> Disc:
    """Move a category to the disc's centre by z -> (z - c) / (1 - conj(c) z), which keeps hyperbolic distances."""
    moved = copy.deepcopy(disc)
    c = complex(centre.x, centre.y)
    points: list[Placed] = [*moved.categories, *moved.people, *moved.segments]
    for point in points:
        z = complex(point.x, point.y)
        z = (z - c) / (1 - c.conjugate() * z)
        point.x, point.y = z.real, z.imag
    return moved


def _add_tree(svg: Element, categories: Sequence[Disc.Category]) -> None:
    for colour, width in ((TREE, 0.5), (EXCLUDED, 1.2), (WANTED, 1.2)):
        drawn = {place: category for place, category in enumerate(categories) if colour == _colour(category)}
        edges = [
            _geodesic(categories[child.parent], child) for child in drawn.values() if child.HasField("parent")
        ]
        add(svg, "path", d="".join(edges), fill="none", stroke=colour, stroke_width=width)
        for place, category in drawn.items():
            radius = 5 if _is_highest(category, categories) else 2 * width + 0.4
            add(_dot(svg, category, radius, colour, data_place=place), "title", category.name)


def _add_segment(svg: Element, centre: Disc.Centre, colour: str, *, is_named: bool) -> None:
    """Draw a segment's numbered badge. With `is_named`, write its name and share on the side nearer the disc's edge."""
    add(_dot(svg, centre, 14, colour, stroke="white", stroke_width=3), "title", centre.display_name)
    x = f"{RADIUS * centre.x:.1f}"
    y = RADIUS * centre.y
    add(svg, "text", str(centre.number), x=x, y=f"{y + 6:.1f}", **NUMERAL_STYLE)
    if not is_named:
        return
    lines = [*map(_shortened, centre.display_name.split(" + ")), f"{centre.share:.0%} of people"]
    top = y + 3 * NAME_LINE if y >= 0 else y - NAME_LINE * (len(lines) + 1.3)
    for row, line in enumerate(lines):
        baseline = f"{top + NAME_LINE * row:.1f}"
        add(svg, "text", line, x=x, y=baseline, fill=colour, stroke="white", stroke_width=7, **NAME_STYLE)


def _add_labels(svg: Element, disc: Disc, level: list[int], *, marked: bool) -> None:
    """Label the categories of one level wherever there is room.

    With `marked`, label first the highest categories that the audience wants or excludes, and then the segments' own.
    """
    categories = disc.categories
    labels = [(categories[place], _colour(categories[place])) for place in level]
    if marked:
        highest = [
            child for child in categories if child.HasField("parent") and _is_highest(child, categories)
        ]
        labels += [(category, _colour(category)) for category in highest]
        for place, centre in enumerate(disc.segments):
            labels += [(categories[category], segment_colour(place)) for category in centre.categories]
    taken: list[complex] = []
    for category, colour in sorted(labels, key=lambda label: (label[1] == TREE, label[1] in COLOURS)):
        point = complex(category.x, category.y)
        if all(abs(cmath.phase(point / other)) >= LABEL_GAP_RADIANS for other in taken):
            taken.append(point)
            side = 1 if category.x >= 0 else -1  # Labels on the left are turned to stay upright.
            add(
                svg,
                "text",
                _shortened(category.name),
                transform=f"rotate({math.degrees(cmath.phase(side * point)):.1f})",
                x=side * (RADIUS + 6),
                y=4,
                text_anchor="start" if side > 0 else "end",
                font_size=11,
                fill="#5a6676" if colour == TREE else colour,
            )


def _shortened(name: str) -> str:
    return name if len(name) <= LABEL_CHARACTERS else f"{name[: LABEL_CHARACTERS - 1]}…"


def _is_highest(category: Disc.Category, categories: Sequence[Disc.Category]) -> bool:
    """True if a category is at the top of the tree, or is marked differently from its parent."""
    return not category.HasField("parent") or _colour(category) != _colour(categories[category.parent])


def _colour(category: Disc.Category) -> str:
    if category.excluded:
        return EXCLUDED
    return WANTED if category.wanted else TREE


def _dot(svg: Element, at: Placed, radius: float, colour: str, **style: str | float) -> Element:
    x = f"{RADIUS * at.x:.1f}"
    y = f"{RADIUS * at.y:.1f}"
    return add(svg, "circle", "", cx=x, cy=y, r=f"{radius:g}", fill=colour, **style)


def _geodesic(start: Placed, end: Placed) -> str:
    """Return the SVG path between two points, along the circle that meets the disc's edge at right angles."""
    a = complex(start.x, start.y)
    b = complex(end.x, end.y)
    turn = (a.conjugate() * b).imag
    move, finish = (f"{RADIUS * point.real:.1f} {RADIUS * point.imag:.1f}" for point in (a, b))
    if abs(turn) < 1e-4:
        return f"M{move}L{finish}"
    radius = RADIUS * abs(a - b) * abs(1 - a.conjugate() * b) / (2 * abs(turn))
    sweep = 1 if turn < 0 else 0
    return f"M{move}A{radius:.0f} {radius:.0f} 0 0 {sweep} {finish}"
