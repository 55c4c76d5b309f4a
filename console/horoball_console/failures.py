"""What a person sees when a request fails. A form that could be sent again is kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException
from wtforms import Field

from horoball import errors
from horoball_console import coordinator
from horoball_wording import refusals

REFUSALS = (errors.InvalidError, errors.RefusedError, errors.ConflictError, errors.ExhaustedError)
"""The kinds of error that a person can put right on the page where they are."""
STATUSES = {
    errors.NotFoundError: (404, "There is nothing here"),
    errors.ForbiddenError: (403, "This is not open to your key"),
    errors.ExhaustedError: (429, "A limit has been reached"),
}
"""The HTTP status and the page's title for each kind of error that is not a plain refusal."""
HTTP_TITLES = dict(STATUSES.values()) | {413: "That is too large", 500: "Something went wrong"}
HTTP_ADVICE = {404: "Check the address, or start from the menu.", 413: "Choose a smaller file."}
REFUSED = "That was refused"
STALE_FORM = "This form is from an earlier sign-in, or from another site. Open the page afresh and try again."
SIGNED_OUT = "You have been signed out. Sign in again to go on."
KEPT = "What you entered is kept on this page."


def register(app: Flask) -> None:
    """Give the application a page for every kind of failure."""
    app.register_error_handler(errors.UnauthenticatedError, _signed_out)
    app.register_error_handler(errors.UnavailableError, _down)
    app.register_error_handler(errors.HoroballError, _refused)
    app.register_error_handler(CSRFError, _stale_form)
    app.register_error_handler(HTTPException, _http)


@contextmanager
def reported(done: str) -> Iterator[None]:
    """Flash the message `done` on the next page if the block works, or else the reason why it was refused."""
    try:
        yield
    except REFUSALS as error:
        flash(in_plain_words(error), "problem")
    else:
        flash(done, "done")


@contextmanager
def shown_at(*fields: Field) -> Iterator[None]:
    """Leave the block if the coordinator refuses, and show why under the field that it names, or else the first."""
    try:
        yield
    except REFUSALS as error:
        field = next((field for field in fields if field.name == error.field), fields[0])
        field.errors = [in_plain_words(error, field.label.text)]


def in_plain_words(error: errors.HoroballError, label: str = "") -> str:
    """Reword a refusal that was written for programs, with the field's `label` and money in the currency's units."""
    return " ".join(
        refusals.in_plain_words(violation, label, lambda minor: coordinator.currency().write(minor))
        for violation in error.violations
    )


def _signed_out(_: Exception) -> ResponseReturnValue:
    if _wants_fragment():
        return _page(401, SIGNED_OUT, "")
    kept = _kept_form(401, "You have been signed out", "Sign in from another tab, and then send it again.")
    wanted = request.full_path.rstrip("?") if request.method == "GET" and request.path != "/" else None
    return kept or redirect(url_for("access.sign_in", next=wanted), 303)


def _stale_form(error: Exception) -> ResponseReturnValue:
    if _wants_fragment():
        return _signed_out(error)  # The page's script then renews its sign-in, and asks again.
    kept = _kept_form(400, "This form is from an earlier sign-in", "If you still mean it, send it again.")
    return kept or _page(400, REFUSED, STALE_FORM)


def _kept_form(status: int, title: str, advice: str) -> ResponseReturnValue | None:
    """Return a page that keeps a posted form to send again, or None if the form must not be kept.

    The browser must vouch that one of the console's pages sent the form, so that another site's is never given a
    CSRF token. The form that signs in is not kept either, so that no page holds a key.
    """
    is_own = request.headers.get("Sec-Fetch-Site") == "same-origin"
    if is_own and request.method == "POST" and request.blueprint != "access" and not _wants_fragment():
        return _page(status, title, f"{KEPT} {advice}", retry=True)
    return None


def _down(error: errors.UnavailableError) -> ResponseReturnValue:
    kept = KEPT if request.method == "POST" else "Nothing has been lost."
    if request.path.startswith("/operator"):  # An operator is who can mend it, and so is told the cause.
        title = coordinator.DOWN if error.reason == "UNREACHABLE" else "That cannot be done now"
        return _page(503, title, f"{kept} {error}", retry=True)
    return _page(503, coordinator.DOWN, f"{kept} Try again in a moment, or tell your operator.", retry=True)


def _refused(error: errors.HoroballError) -> ResponseReturnValue:
    status, title = STATUSES.get(type(error), (400, REFUSED))
    return _page(status, title, in_plain_words(error), retry=bool(error.retry_seconds))


def _http(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    message = HTTP_ADVICE.get(status, error.description)
    return _page(status, HTTP_TITLES.get(status, REFUSED), message or "")


def _page(status: int, title: str, message: str, *, retry: bool = False) -> ResponseReturnValue:
    template = "failure_fragment.html" if _wants_fragment() else "failure.html"
    return render_template(template, title=title, message=message, retry=retry), status


def _wants_fragment() -> bool:
    """True if a page's script made the request, for a part of that page."""
    return "X-Fragment" in request.headers
