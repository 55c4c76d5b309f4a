"""Who may see a page: the checks before every request, the headers on every response, and signing in and out."""

import re
from contextlib import suppress

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    g,
    make_response,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from horoball.credentials import Role, role_of
from horoball.errors import UnauthenticatedError, UnavailableError
from horoball_console import coordinator
from horoball_console.sign_ins import SignIns

CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
WRONG_HOST = "The console does not answer to this name. Its --host option adds one.\n"


HOMES = {Role.MARKETER: "/campaigns", Role.OPERATOR: "/operator"}
OPEN_TO_ALL = frozenset({"static", "access.sign_in", "access.state", "access.link", "access.sign_out"})
"""The endpoints that need no sign-in."""
BAD_KEY = "That key is not in force. Check that it is whole, or ask your operator for a new one."
BAD_LINK = "That link has been used or has expired. Sign in with your API key."
_OWN_PATH = re.compile(r"(/[\w-]+)+(\?[\w%&=+.-]*)?", re.ASCII)
"""The form of a path within the console. A sign-in redirects to nothing else."""

blueprint = Blueprint("access", __name__)


def check_host() -> Response | None:
    """Refuse a request whose Host header is unknown, before anything else: another site could have chosen it.

    Flask's own TRUSTED_HOSTS cannot hold an IPv6 address, and tells capitals from small letters.
    """
    if not current_app.extensions["console_config"].answers_to(request.host):
        return Response(WRONG_HOST, 400, mimetype="text/plain")
    return None


def protect(response: Response) -> Response:
    """Add the security headers to a response, and keep it out of caches unless it says otherwise."""
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if current_app.config["SESSION_COOKIE_SECURE"]:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response


def admit() -> None:
    """Refuse a request without a sign-in of the right role: an operator's under /operator, and else a marketer's.

    The coordinator is asked about the key each time, so a revoked key is signed out at its next request.
    """
    if request.endpoint in OPEN_TO_ALL:
        return
    if not (found := _sign_ins().find(session.get("sign_in", ""))):
        raise UnauthenticatedError("SIGNED_OUT", "Sign in to go on.")
    g.sign_in = found
    try:
        g.sign_in = coordinator.identify(found.key)
    except UnauthenticatedError:
        _end()
        raise
    role = Role.OPERATOR if request.path.split("/")[1] == "operator" else Role.MARKETER
    if request.endpoint not in (None, "access.home") and found.role is not role:
        abort(403, f"This page is for {role}s. Sign out, and sign in with a key of that kind.")


@blueprint.get("/")
def home() -> ResponseReturnValue:
    return redirect(HOMES[g.sign_in.role])


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method == "POST":
        return _begin(request.form.get("key", "").strip())
    return render_template("sign_in.html")


@blueprint.get("/sign-in/state")
def state() -> ResponseReturnValue:
    """Tell a page's script who is signed in now, with the token that its forms now need."""
    account = ""
    if found := _sign_ins().find(session.get("sign_in", "")):
        with suppress(UnauthenticatedError):
            account = coordinator.identify(found.key).account
    return {"account": account, "token": generate_csrf()}


@blueprint.get("/link/<ticket>")
def link(ticket: str) -> ResponseReturnValue:
    """Sign in through a one-time link. The link is not used up if the coordinator is down."""
    if key := _sign_ins().redeem(ticket):
        response = make_response(_begin(key))
        if response.status_code == 503:
            _sign_ins().restore(ticket, key)
        return response
    if _sign_ins().find(session.get("sign_in", "")):
        return redirect(url_for(".home"))
    return render_template("sign_in.html", problem=BAD_LINK), 401


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    _end()
    return redirect(url_for(".sign_in"), 303)


def _begin(key: str) -> ResponseReturnValue:
    """Check a key with the coordinator, sign in with it, and go to the page that was asked for."""
    try:
        if role_of(key) not in HOMES:
            raise UnauthenticatedError("BAD_API_KEY", BAD_KEY)
        found = coordinator.identify(key)
    except UnauthenticatedError:
        return render_template("sign_in.html", problem=BAD_KEY), 401
    except UnavailableError:
        return render_template(
            "sign_in.html", problem=f"{coordinator.DOWN}, so the key cannot be checked."
        ), 503
    _end()
    session["sign_in"] = _sign_ins().begin(found)
    wanted = request.args.get("next", "")
    return redirect(wanted if _OWN_PATH.fullmatch(wanted) else HOMES[found.role], 303)


def _end() -> None:
    _sign_ins().end(session.get("sign_in", ""))
    session.clear()
    g.pop("sign_in", None)


def _sign_ins() -> SignIns:
    found: SignIns = current_app.extensions["sign_ins"]
    return found
