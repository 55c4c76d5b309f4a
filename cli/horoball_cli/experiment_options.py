"""The options of `campaign create` that make a campaign an experiment."""

import math
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any

from typer import Option

from horoball import limits
from horoball.errors import InvalidError
from horoball_cli.creative_options import read_fields
from horoball_marketer import Creative, Experiment, Goal, Variant

PANEL = "Experiment"
VARIANT_FIELDS = ("name", "percent", "title", "body", "link", "coupon_code", "picture", "alt_text")


def _option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=PANEL, **settings)


@dataclass(frozen=True)
class ExperimentOptions:
    """The options that state an experiment. A command that takes them is decorated with `options.grouped`."""

    holdout: Annotated[int, _option(min=0, max=99, help="The percent of people who are shown nothing.")] = 0
    variants: Annotated[
        list[str] | None,
        _option(
            "--variant",
            metavar="FIELD=VALUE|...",
            help=f"Another creative, by how it differs from the first: {', '.join(VARIANT_FIELDS)}. Repeat for more.",
        ),
    ] = None
    purchases: Annotated[
        list[str] | None,
        _option(
            "--goal-purchase", metavar="CATEGORY", help="A purchase here converts. Repeats are joined by OR."
        ),
    ] = None
    events: Annotated[
        list[str] | None,
        _option("--goal-event", metavar="NAME", help="An event of the app's. Each is a goal of its own."),
    ] = None
    revenue_cap: Annotated[
        int,
        _option(
            min=0, max=limits.MAX_MONEY_MINOR, help="Measure revenue, up to this many minor units a person."
        ),
    ] = 0
    window: Annotated[
        float | None,
        _option(
            min=0, max=limits.MAX_WINDOW_DAYS, help="Days after entry in which goals count. Seven by default."
        ),
    ] = None
    base_rates: Annotated[
        list[float] | None,
        _option(
            "--base-rate",
            help="The share who convert anyway, such as 0.02: for the purchase, then each event.",
        ),
    ] = None

    def read(self, first: Creative) -> Experiment | None:
        """Return the experiment whose first variant is the campaign's own creative, or None if none was asked for."""
        has_goal = bool(self.purchases or self.events)
        if not (has_goal or self.holdout or self.variants or self.revenue_cap or self.window is not None):
            return None
        if self.revenue_cap and not self.purchases:
            raise InvalidError("BAD_OPTION", "--revenue-cap needs --goal-purchase.")
        if not has_goal:
            raise InvalidError(
                "BAD_OPTION", "An experiment needs a goal. Give --goal-purchase or --goal-event."
            )
        others = [_variant(text, first) for text in self.variants or ()]
        stated = sum(variant.percent for variant in others)
        if self.window is not None and math.isnan(self.window):
            raise InvalidError("BAD_OPTION", "--window must be a number of days.")
        goals = [Goal(self.purchases, revenue_cap_minor=self.revenue_cap)] if self.purchases else []
        return Experiment(
            holdout_percent=self.holdout,
            variants=[Variant(first, percent=100 - self.holdout - stated if stated else 0), *others],
            goals=goals + [Goal(event=name) for name in self.events or ()],
            window=None if self.window is None else timedelta(days=self.window),
        )


def _variant(text: str, first: Creative) -> Variant:
    """Read a --variant such as "title=Two for one|coupon_code=TWO". A bar that no field follows is plain text."""
    fields: dict[str, Any] = read_fields(text, VARIANT_FIELDS)
    if not fields or not re.fullmatch("[0-9]{1,2}", fields.get("percent", "0")):
        message = f"--variant takes fields such as 'title=Two for one|percent=30', and not {text!r}."
        raise InvalidError("BAD_OPTION", message)
    name = fields.pop("name", "")
    percent = fields.pop("percent", "0")
    if first.translations and fields.keys() & {"title", "body", "alt_text"}:
        message = (
            "A --variant with words of its own would keep the first one's translations, and so not differ in those "
            "languages. Vary only its picture, link or code, or translate each variant with the Python client."
        )
        raise InvalidError("BAD_OPTION", message)
    return Variant(replace(first, **fields), name, int(percent))
