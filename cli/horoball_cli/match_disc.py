"""Match's Poincare disc as SVG."""

import cmath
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


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """Append an element. In an attribute's name an underscore is a hyphen, or is dropped at the end."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, named)
    element.text = text
    return element


def drawing(disc: Disc) -> Element:
    half = RADIUS + LABEL_ROOM
    svg = Element("svg", viewBox=f"{-half} {-half} {2 * half} {2 * half}", role="img")
    add(svg, "title", "The audience in the Poincaré disc")
    add(svg, "circle", r=RADIUS, fill="#fafbfd", stroke=TREE)
    _add_tree(svg, disc.categories)
    _add_labels(svg, disc.categories)
    for person in sorted(disc.people, key=lambda one: one.in_audience):
        dot = _dot(svg, person, 3.6 if person.in_audience else 2.4, COLOURS[person.segment % len(COLOURS)])
        dot.attrib |= (
            {"stroke": "white", "stroke-width": "0.6"} if person.in_audience else {"opacity": "0.22"}
        )
    for number, centre in enumerate(disc.segments):
        _dot(svg, centre, 14, COLOURS[number % len(COLOURS)]).attrib |= {
            "stroke": "white",
            "stroke-width": "3",
        }
        place = {"x": f"{RADIUS * centre.x:.1f}", "y": f"{RADIUS * centre.y + 6:.1f}"}
        add(
            svg,
            "text",
            str(number + 1),
            **place,
            fill="white",
            font_size=17,
            font_weight=700,
            text_anchor="middle",
        )
    return svg


def _add_tree(svg: Element, categories: Sequence[Disc.Category]) -> None:
    for colour, width in ((TREE, 0.5), (EXCLUDED, 1.2), (WANTED, 1.2)):
        drawn = [one for one in categories if colour == _colour(one)]
        edges = [_geodesic(categories[one.parent], one) for one in drawn if one.HasField("parent")]
        add(svg, "path", d="".join(edges), fill="none", stroke=colour, stroke_width=width)
        for one in drawn:
            highest = not one.HasField("parent") or colour != _colour(categories[one.parent])
            add(_dot(svg, one, 5 if highest else 2 * width + 0.4, colour), "title", one.name)


def _add_labels(svg: Element, categories: Sequence[Disc.Category]) -> None:
    """Name the highest marked categories and then the top level, wherever there is still room."""
    highest = [
        one
        for one in categories
        if not one.HasField("parent") or _colour(one) != _colour(categories[one.parent])
    ]
    taken: list[complex] = []
    for one in sorted(highest, key=lambda one: _colour(one) == TREE):
        point = complex(one.x, one.y)
        if all(abs(cmath.phase(point / other)) >= LABEL_GAP_RADIANS for other in taken):
            taken.append(point)
            side = 1 if one.x >= 0 else -1  # Labels on the left are turned to stay upright.
            add(
                svg,
                "text",
                one.name if len(one.name) <= LABEL_CHARACTERS else f"{one.name[: LABEL_CHARACTERS - 1]}…",
                transform=f"rotate({math.degrees(cmath.phase(side * point)):.1f})",
                x=side * (RADIUS + 6),
                y=4,
                text_anchor="start" if side > 0 else "end",
                font_size=11,
                fill="#5a6676" if _colour(one) == TREE else _colour(one),
            )


def _colour(category: Disc.Category) -> str:
    return EXCLUDED if category.excluded else WANTED if category.wanted else TREE


def _dot(svg: Element, at: Disc.Category | Disc.Person | Disc.Centre, radius: float, colour: str) -> Element:
    return add(
        svg, "circle", cx=f"{RADIUS * at.x:.1f}", cy=f"{RADIUS * at.y:.1f}", r=f"{radius:g}", fill=colour
    )


def _geodesic(start: Disc.Category, end: Disc.Category) -> str:
    """Return the arc between two points of the circle that meets the boundary at right angles."""
    a, b = complex(start.x, start.y), complex(end.x, end.y)
    turn = (a.conjugate() * b).imag
    move, finish = (
        f"M{RADIUS * a.real:.1f} {RADIUS * a.imag:.1f}",
        f"{RADIUS * b.real:.1f} {RADIUS * b.imag:.1f}",
    )
    if abs(turn) < 1e-4:
        return f"{move}L{finish}"
    radius = RADIUS * abs(a - b) * abs(1 - a.conjugate() * b) / (2 * abs(turn))
    return f"{move}A{radius:.0f} {radius:.0f} 0 0 {int(turn < 0)} {finish}"
