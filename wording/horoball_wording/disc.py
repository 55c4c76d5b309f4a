"""Match's Poincare disc as SVG."""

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
WANTED, EXCLUDED, TREE = "#d8232f", "#111111", "#b4bdc9"
NO_SEGMENT = "#6b7480"
NUMERAL_STYLE = {"fill": "white", "font_size": 17, "font_weight": 700, "text_anchor": "middle"}
CAPTION = (
    "The taxonomy rings the Poincaré disc: the categories asked for are red, and those excluded are black. "
    "Each dot inside is a synthetic person, in the colour of their smallest segment or else grey. They are placed "
    "toward the branches that they like more than others do. Solid dots are in the audience."
)

Point = Disc.Category | Disc.Person | Disc.Centre


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """Append an element. In an attribute's name an underscore is a hyphen, or is dropped at the end."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, named)
    element.text = text
    return element


def drawing(disc: Disc, focus: int | None = None) -> Element:
    """`focus` is the place of a category to move to the centre, so that its branch spreads out and is named."""
    if focus is not None:
        disc = _centred(disc, disc.categories[focus])
    half = RADIUS + LABEL_ROOM
    svg = Element("svg", viewBox=f"{-half} {-half} {2 * half} {2 * half}", role="img")
    add(svg, "title", "The audience in the Poincaré disc")
    add(svg, "circle", r=RADIUS, fill="#fafbfd", stroke=TREE)
    _add_tree(svg, disc.categories)
    _add_labels(svg, disc.categories, children(disc, focus), marked=focus is None)
    for person in sorted(disc.people, key=lambda person: person.in_audience):
        if person.in_audience:
            _dot(svg, person, 3.6, segment_colour(person.segment), stroke="white", stroke_width=0.6)
        else:
            _dot(svg, person, 2.4, segment_colour(person.segment), opacity=0.22)
    for number, centre in enumerate(disc.segments):
        _dot(svg, centre, 14, segment_colour(number), stroke="white", stroke_width=3)
        x, y = f"{RADIUS * centre.x:.1f}", f"{RADIUS * centre.y + 6:.1f}"
        add(svg, "text", str(number + 1), x=x, y=y, **NUMERAL_STYLE)
    return svg


def segment_colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)] if number >= 0 else NO_SEGMENT


def children(disc: Disc, parent: int | None) -> list[int]:
    """Return the places of a category's children, or of the top level."""
    return [place for place, category in enumerate(disc.categories) if _parent(category) == parent]


def lineage(disc: Disc, place: int | None) -> list[int]:
    """Return the places from the top level down to this one."""
    return [] if place is None else [*lineage(disc, _parent(disc.categories[place])), place]


def _parent(category: Disc.Category) -> int | None:
    return category.parent if category.HasField("parent") else None


def _centred(disc: Disc, centre: Disc.Category) -> Disc:
    """Apply z -> (z - c) / (1 - conj(c) z), which keeps every hyperbolic distance."""
    moved, c = copy.deepcopy(disc), complex(centre.x, centre.y)
    points: list[Point] = [*moved.categories, *moved.people, *moved.segments]
    for point in points:
        z = complex(point.x, point.y)
        z = (z - c) / (1 - c.conjugate() * z)
        point.x, point.y = z.real, z.imag
    return moved


def _add_tree(svg: Element, categories: Sequence[Disc.Category]) -> None:
    for colour, width in ((TREE, 0.5), (EXCLUDED, 1.2), (WANTED, 1.2)):
        drawn = {place: one for place, one in enumerate(categories) if colour == _colour(one)}
        edges = [_geodesic(categories[one.parent], one) for one in drawn.values() if one.HasField("parent")]
        add(svg, "path", d="".join(edges), fill="none", stroke=colour, stroke_width=width)
        for place, category in drawn.items():
            radius = 5 if _is_highest(category, categories) else 2 * width + 0.4
            add(_dot(svg, category, radius, colour, data_place=place), "title", category.name)


def _add_labels(svg: Element, categories: Sequence[Disc.Category], level: list[int], *, marked: bool) -> None:
    """Name the highest marked categories, if asked, and then one level, wherever there is still room."""
    highest = [
        one for one in categories if marked and one.HasField("parent") and _is_highest(one, categories)
    ]
    highest += [categories[place] for place in level]
    taken: list[complex] = []
    for category in sorted(highest, key=lambda category: _colour(category) == TREE):
        point, name, colour = complex(category.x, category.y), category.name, _colour(category)
        if all(abs(cmath.phase(point / other)) >= LABEL_GAP_RADIANS for other in taken):
            taken.append(point)
            side = 1 if category.x >= 0 else -1  # Labels on the left are turned to stay upright.
            add(
                svg,
                "text",
                name if len(name) <= LABEL_CHARACTERS else f"{name[: LABEL_CHARACTERS - 1]}…",
                transform=f"rotate({math.degrees(cmath.phase(side * point)):.1f})",
                x=side * (RADIUS + 6),
                y=4,
                text_anchor="start" if side > 0 else "end",
                font_size=11,
                fill="#5a6676" if colour == TREE else colour,
            )


def _is_highest(category: Disc.Category, categories: Sequence[Disc.Category]) -> bool:
    """Whether it is at the top of the tree, or of a branch that is marked otherwise than its parent."""
    return not category.HasField("parent") or _colour(category) != _colour(categories[category.parent])


def _colour(category: Disc.Category) -> str:
    return EXCLUDED if category.excluded else WANTED if category.wanted else TREE


def _dot(svg: Element, at: Point, radius: float, colour: str, **style: str | float) -> Element:
    x, y = f"{RADIUS * at.x:.1f}", f"{RADIUS * at.y:.1f}"
    return add(svg, "circle", "", cx=x, cy=y, r=f"{radius:g}", fill=colour, **style)


def _geodesic(start: Disc.Category, end: Disc.Category) -> str:
    """Return the arc between two points of the circle that meets the boundary at right angles."""
    a, b = complex(start.x, start.y), complex(end.x, end.y)
    turn = (a.conjugate() * b).imag
    move, finish = (f"{RADIUS * point.real:.1f} {RADIUS * point.imag:.1f}" for point in (a, b))
    if abs(turn) < 1e-4:
        return f"M{move}L{finish}"
    radius = RADIUS * abs(a - b) * abs(1 - a.conjugate() * b) / (2 * abs(turn))
    return f"M{move}A{radius:.0f} {radius:.0f} 0 0 {int(turn < 0)} {finish}"
