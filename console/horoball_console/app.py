"""The Flask application: its pages, the rules that hold for all of them, and what its templates may use."""

import secrets

from flask import Flask
from flask_wtf import CSRFProtect

from horoball import limits
from horoball.credentials import Role
from horoball.text import listed
from horoball.wire.channel import Client
from horoball_console import access, coordinator, failures, marketer, operator, pictures
from horoball_console.config import ConsoleConfig
from horoball_console.display import charts, preview, results, times
from horoball_console.sign_ins import SignIns
from horoball_wording import (
    answers,
    audience,
    billing,
    campaign,
    disc,
    experiment,
    figures,
    languages,
    match,
    refusals,
)

MAX_FORM_BYTES = 2 * limits.CALL_LIMITS["MarketerService"][0]
"""The largest form that the console reads. It has room for the largest audience, as a form encodes it."""
MAX_REQUEST_BYTES = limits.MAX_UPLOAD_BYTES + 2**16
"""The largest request that the console reads. It has room for the largest picture."""
NAVIGATION = {
    Role.MARKETER: {
        "/campaigns": "Campaigns",
        "/audiences": "Audiences",
        "/invoices": "Billing",
        "/help": "Help",
    },
    Role.OPERATOR: {
        "/operator": "Overview",
        "/operator/campaigns": "Campaigns",
        "/operator/marketers": "Marketers",
        "/operator/flags": "Sensitive flags",
        "/operator/money": "Money",
        "/operator/learning": "Learning",
    },
}
"""The links of each role's menu, with their labels."""


def create_app(client: Client, sign_ins: SignIns, config: ConsoleConfig, *, port: int) -> Flask:
    """Build the console's application, which calls the coordinator through `client`.

    `port` is the port that it is served on, which goes into its cookie's name.
    """
    app = Flask(__package__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        # Browsers share a host's cookies among its ports, and two consoles may run side by side.
        SESSION_COOKIE_NAME=f"{'__Host-' if config.has_tls else ''}horoball-{0 if config.hosts else port}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=config.has_tls,
        WTF_CSRF_TIME_LIMIT=None,  # A token lasts as long as its sign-in, so a form can be left open.
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_FORM_BYTES,
    )
    app.extensions.update(coordinator=client, sign_ins=sign_ins, console_config=config)
    app.before_request(access.check_host)
    CSRFProtect(app)
    app.before_request(access.admit)
    app.after_request(access.protect)
    failures.register(app)
    _equip_templates(app)
    for blueprint in (access.blueprint, pictures.blueprint, *marketer.BLUEPRINTS, *operator.BLUEPRINTS):
        app.register_blueprint(blueprint)
    return app


def _equip_templates(app: Flask) -> None:
    """Give every template the console's shared functions and filters."""
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(
        navigation=NAVIGATION,
        section_of=section_of,
        words={
            "answers": answers,
            "audience": audience,
            "billing": billing,
            "campaign": campaign,
            "disc": disc,
            "experiment": experiment,
            "languages": languages,
            "match": match,
        },
        figures=figures,
        charts=charts,
        preview=preview,
        results=results,
        listed=listed,
        times=times,
        currency=coordinator.currency,
        own_zone=times.own_zone,
    )
    environment.filters.update(
        money=lambda minor: coordinator.currency().write(minor),
        read_back=lambda in_words: audience.read_back(in_words, coordinator.currency()),
        everyday=refusals.in_everyday_words,
        number="{:,.0f}".format,
        day=times.day,
        minute=times.minute,
        id=lambda name: name.rpartition("/")[2],
    )


def section_of(path: str, role: Role) -> str:
    """Return the link in a role's menu that a page lies under, so that the menu can mark it."""
    return max((link for link in NAVIGATION[role] if f"{path}/".startswith(f"{link}/")), key=len, default="")
