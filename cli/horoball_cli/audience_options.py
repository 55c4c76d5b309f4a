"""The options that state an audience, which `match`, `audience save` and `campaign` share."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from horoball.errors import InvalidError
from horoball_cli.render.terminal import warn
from horoball_marketer import Audience, Bought, starts
from horoball_readers.audiences import read_group
from horoball_wording.audience import STARTS

AUDIENCE_PANEL = "Audience (categories by id, path or name; every option can be repeated)"
STARTS_PANEL = "Ready-made audiences (they join the other options by AND)"
CONDITION = "CATEGORY|...|within_days=N"


def _audience(flag: str, metavar: str | None, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=AUDIENCE_PANEL)


def _start(name: str, text: str, metavar: str = "CATEGORY") -> Any:
    return Option(metavar=metavar, help=f"{STARTS[name]}: {text}", rich_help_panel=STARTS_PANEL)


def _condition(text: str) -> Bought:
    """Read a condition on purchases, such as "Coffee|Tea|within_days=90|times=3|spend_minor=2000"."""
    parts = [part.strip() for part in text.split("|")]
    numbers: dict[str, int] = {}
    categories = []
    for part in parts:
        if found := re.fullmatch(r"(within_days|times|spend_minor) *= *([0-9]{1,18})", part):
            numbers[found[1]] = int(found[2])
        elif part and "=" not in part:
            categories.append(part)
    if not categories or "within_days" not in numbers or len(categories) + len(numbers) < len(parts):
        message = (
            "A condition on purchases is like 'Coffee|Tea|within_days=90', and may add '|times=3' and "
            f"'|spend_minor=2000'. This is not: {text!r}."
        )
        raise InvalidError("BAD_OPTION", message)
    return Bought(categories, **numbers)


@dataclass(frozen=True)
class AudienceOptions:
    """The options that state an audience. A command that takes them is decorated with `options.grouped`."""

    any_of: Annotated[
        list[str] | None, _audience("--any", "CATEGORY", "People must like at least one of these.")
    ] = None
    all_of: Annotated[list[str] | None, _audience("--all", "CATEGORY", "People must like each of these.")] = (
        None
    )
    any_files: Annotated[
        list[Path] | None,
        _audience("--any-file", None, "A CSV file or workbook of categories: people must like one of them."),
    ] = None
    none_of: Annotated[
        list[str] | None, _audience("--none", "CATEGORY", "Leave out people who like this.")
    ] = None
    where: Annotated[
        list[str] | None,
        _audience(
            "--where",
            "ATTRIBUTE=VALUE",
            "People must have this value, or another given for the same attribute.",
        ),
    ] = None
    bought: Annotated[
        list[str] | None,
        _audience(
            "--bought",
            CONDITION,
            "People must have bought one of these. Add |times=N for days with a purchase, or |spend_minor=N.",
        ),
    ] = None
    not_bought: Annotated[
        list[str] | None, _audience("--not-bought", CONDITION, "Leave out people who bought like this.")
    ] = None
    likely_to_buy: Annotated[
        list[str] | None,
        _audience(
            "--likely-to-buy", "CATEGORY", "The likeliest to buy one of these in 28 days. Needs --size."
        ),
    ] = None
    win_back: Annotated[
        list[str] | None, _start("win_back", "bought in the last 180 days, and not in the last 60.")
    ] = None
    heavy_buyers: Annotated[
        list[str] | None, _start("heavy_buyers", "bought on 3 or more of the last 90 days.")
    ] = None
    not_just_bought: Annotated[
        list[str] | None, _start("not_just_bought", "did not buy in the last 14 days.")
    ] = None
    cross_sell: Annotated[
        tuple[str, str] | None,
        _start("cross_sell", "bought the first in the last 90 days, and not the second.", "BOUGHT OFFERED"),
    ] = None

    @property
    def is_given(self) -> bool:
        """True if at least one audience option is on the command line."""
        return any(astuple(self))

    def read(self) -> Audience:
        """Return the audience that meets every option. With none given, that is everyone."""
        groups = [tuple(self.any_of)] if self.any_of else []
        groups += [(category,) for category in self.all_of or ()]
        groups += [read_group(path, warn) for path in self.any_files or ()]
        attributes: dict[str, tuple[str, ...]] = {}
        for text in self.where or ():
            name, equals, value = (part.strip() for part in text.partition("="))
            if not (name and equals and value):
                message = f"--where needs ATTRIBUTE=VALUE, such as age_band=25-29, not {text!r}."
                raise InvalidError("BAD_OPTION", message, field="where")
            attributes[name] = (*attributes.get(name, ()), value)
        audience = Audience(
            all_of=groups,
            none_of=self.none_of or (),
            attributes=attributes,
            bought=map(_condition, self.bought or ()),
            not_bought=map(_condition, self.not_bought or ()),
            likely_to_buy=self.likely_to_buy or None,
        )
        if self.win_back:
            audience &= starts.win_back(self.win_back)
        if self.heavy_buyers:
            audience &= starts.heavy_buyers(self.heavy_buyers)
        if self.not_just_bought:
            audience &= starts.not_just_bought(self.not_just_bought)
        if self.cross_sell:
            audience &= starts.cross_sell(*self.cross_sell)
        return audience
