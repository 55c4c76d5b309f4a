"""The Flask application: its pages, and the rules that hold for all of them."""

import secrets

from flask import Flask
from flask_wtf import CSRFProtect

from horoball import limits
from horoball.wire.channel import Client
from horoball_console import failures, marketer, operator
from horoball_console.access import headers, pages
from horoball_console.access.sign_ins import SignIns
from horoball_console.display import jinja
from horoball_console.settings import Settings

MAX_REQUEST_BYTES = 2 * limits.CALL_LIMITS["MarketerService"][0]
"""Room for the largest audience, once a form has encoded it."""


def create_app(client: Client, sign_ins: SignIns, settings: Settings, *, port: int) -> Flask:
    app = Flask(__package__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        TRUSTED_HOSTS=settings.names,
        # Browsers share a host's cookies among its ports, and two consoles may run side by side.
        SESSION_COOKIE_NAME=f"{'__Host-' if settings.has_tls else ''}horoball-{0 if settings.hosts else port}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.has_tls,
        WTF_CSRF_TIME_LIMIT=None,  # A token lasts as long as its sign-in, so a form can be left open.
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES,
    )
    app.extensions.update(coordinator=client, sign_ins=sign_ins)
    app.before_request(headers.check_host)
    CSRFProtect(app)
    app.before_request(pages.admit)
    app.after_request(headers.protect)
    failures.register(app)
    jinja.register(app)
    for blueprint in (pages.blueprint, *marketer.BLUEPRINTS, *operator.BLUEPRINTS):
        app.register_blueprint(blueprint)
    return app
