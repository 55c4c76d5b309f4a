"""What every template may use."""

from flask import Flask

from horoball.credentials import Role
from horoball.text import listed
from horoball_console.display import charts, money, results, times
from horoball_wording import campaign, disc, experiment, figures, match

NAVIGATION = {
    Role.MARKETER: {"/campaigns": "Campaigns", "/audiences": "Audiences", "/invoices": "Invoices"},
    Role.OPERATOR: {
        "/operator": "Overview",
        "/operator/campaigns": "Campaigns",
        "/operator/marketers": "Marketers",
        "/operator/flags": "Sensitive flags",
        "/operator/money": "Money",
    },
}


def register(app: Flask) -> None:
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(
        navigation=NAVIGATION,
        section_of=section_of,
        words={"campaign": campaign, "disc": disc, "experiment": experiment, "match": match},
        figures=figures,
        charts=charts,
        results=results,
        listed=listed,
        times=times,
        currency=money.current,
        own_zone=times.own_zone,
    )
    environment.filters.update(
        money=lambda minor: money.current().write(minor),
        number="{:,.0f}".format,
        day=times.day,
        minute=times.minute,
        id=lambda name: name.rpartition("/")[2],
    )


def section_of(path: str, role: Role) -> str:
    """Return the link of the menu that a page lies under."""
    return max((link for link in NAVIGATION[role] if f"{path}/".startswith(f"{link}/")), key=len, default="")
