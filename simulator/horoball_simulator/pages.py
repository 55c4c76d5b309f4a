"""Reports as one HTML page that needs no other file and no network."""

import base64
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import jinja2

if TYPE_CHECKING:  # A page without a chart should not wait for matplotlib to load.
    from matplotlib.figure import Figure


def render_page(template: str, filters: Mapping[str, Callable[..., str]], /, **values: object) -> str:
    """Fill in one of this package's HTML templates, which extend page.html with a `heading` and a `body` block."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("horoball_simulator", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(filters)
    return environment.get_template(template).render(values)


def data_url(canvas: "Figure") -> str:
    """Return a figure as an SVG data URL, so that a page can hold it inline."""
    for chart in canvas.axes:
        chart.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    canvas.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
