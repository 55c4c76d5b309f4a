"""The options that make a campaign an experiment."""

import math
import re
from typing import Annotated, Any

from typer import Option

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.v1.catalog_pb2 import Creative, Experiment

PANEL = "Experiment"
VARIANT_FIELDS = ("name", "percent", "title", "body", "link", "coupon_code")


def _option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=PANEL, **settings)


Holdout = Annotated[int, _option(min=0, max=99, help="The percent of people who are shown nothing.")]
Variants = Annotated[
    list[str] | None,
    _option(
        "--variant",
        metavar="FIELD=VALUE|...",
        help=f"Another creative, by how it differs from the first: {', '.join(VARIANT_FIELDS)}. Repeat for more.",
    ),
]
Purchases = Annotated[
    list[str] | None,
    _option(
        "--goal-purchase", metavar="CATEGORY", help="A purchase here converts. Repeats are joined by OR."
    ),
]
Events = Annotated[
    list[str] | None,
    _option("--goal-event", metavar="NAME", help="An event of the app's. Each is a goal of its own."),
]
RevenueCap = Annotated[
    int,
    _option(min=0, max=limits.MAX_MONEY_MINOR, help="Measure revenue, up to this many minor units a person."),
]
Window = Annotated[
    float | None,
    _option(
        min=0, max=limits.MAX_WINDOW_DAYS, help="Days after entry in which goals count. Seven by default."
    ),
]
BaseRates = Annotated[
    list[float] | None,
    _option(
        "--base-rate", help="The share who convert anyway, such as 0.02: for the purchase, then each event."
    ),
]


def read_experiment(
    first: Creative,
    *,
    holdout: int,
    variants: list[str],
    purchases: list[str],
    events: list[str],
    revenue_cap: int,
    window: float | None,
) -> Experiment | None:
    if not (holdout or variants or purchases or events or revenue_cap or window is not None):
        return None
    if revenue_cap and not purchases:
        raise InvalidError("BAD_OPTION", "--revenue-cap needs --goal-purchase.")
    if not (purchases or events):
        raise InvalidError("BAD_OPTION", "An experiment needs a goal. Give --goal-purchase or --goal-event.")
    others = [_variant(text, first) for text in variants]
    stated = sum(variant.percent for variant in others)
    experiment = Experiment(
        variants=[Experiment.Variant(creative=first, percent=stated and 100 - holdout - stated), *others],
        holdout_percent=holdout,
        goals=[Experiment.Goal(categories=purchases, revenue_cap_minor=revenue_cap)] if purchases else [],
    )
    experiment.goals.extend(Experiment.Goal(event=name) for name in events)
    if window is not None:
        if math.isnan(window):
            raise InvalidError("BAD_OPTION", "--window must be a number of days.")
        experiment.window.seconds = round(window * DAY_SECONDS)
    return experiment


def _variant(text: str, first: Creative) -> Experiment.Variant:
    """Read "title=Two for one|coupon_code=TWO". A bar that no field follows is part of the text."""
    before, *parts = re.split(rf"(?:^|\|)\s*({'|'.join(VARIANT_FIELDS)})=", text)
    fields = dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
    percent = fields.pop("percent", "0")
    if before or not parts or not re.fullmatch("[0-9]{1,2}", percent):
        message = f"--variant takes fields such as 'title=Two for one|percent=30', and not {text!r}."
        raise InvalidError("BAD_OPTION", message)
    variant = Experiment.Variant(name=fields.pop("name", ""), creative=first, percent=int(percent))
    for field, value in fields.items():
        setattr(variant.creative, field, value)
    return variant
