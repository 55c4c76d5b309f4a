"""What a person sees when a request fails. A form that could be sent again is kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from horoball import errors
from horoball_console import coordinator
from horoball_console.display import money

REFUSALS = (errors.InvalidError, errors.RefusedError, errors.ConflictError, errors.ExhaustedError)
"""Those that a person can put right on the page where they are."""
STATUSES = {
    errors.NotFoundError: (404, "There is nothing here"),
    errors.ForbiddenError: (403, "This is not open to your key"),
    errors.ExhaustedError: (429, "A limit has been reached"),
}
HTTP_TITLES = dict(STATUSES.values()) | {413: "That is too large", 500: "Something went wrong"}
REFUSED = "That was refused"
STALE_FORM = "This form is from an earlier sign-in, or from another site. Open the page afresh and try again."
_MINOR_UNITS = re.compile(r"\b(\d{1,3}(?:,\d{3})*)\b(?: minor units)?")
SIGNED_OUT = "You have been signed out. Sign in again to go on."
KEPT = "What you entered is kept on this page."


def register(app: Flask) -> None:
    app.register_error_handler(errors.UnauthenticatedError, _signed_out)
    app.register_error_handler(errors.UnavailableError, _down)
    app.register_error_handler(errors.HoroballError, _refused)
    app.register_error_handler(CSRFError, _stale_form)
    app.register_error_handler(HTTPException, _http)


@contextmanager
def reported(done: str) -> Iterator[None]:
    """Tell the next page that the block worked, or why it was refused."""
    try:
        yield
    except REFUSALS as error:
        flash(in_plain_words(error), "problem")
    else:
        flash(done, "done")


def in_plain_words(error: errors.HoroballError, label: str = "") -> str:
    """Reword a refusal that was written for programs: a field by its label, and money in the currency's units."""
    message = str(error).replace("none_of excludes", "it also excludes")
    if error.field.endswith("_minor"):
        message = _MINOR_UNITS.sub(
            lambda found: money.current().write(int(found[1].replace(",", ""))), message
        )
    if label and error.field and message.startswith(error.field):
        return label + message.removeprefix(error.field)
    return message


def _signed_out(_: Exception) -> ResponseReturnValue:
    if _wants_fragment():
        return _page(401, SIGNED_OUT, "")
    if _is_own_form():
        return _page(
            401,
            "You have been signed out",
            f"{KEPT} Sign in from another tab, and then send it again.",
            retry=True,
        )
    wanted = request.full_path.rstrip("?") if request.method == "GET" and request.path != "/" else None
    return redirect(url_for("access.sign_in", next=wanted), 303)


def _stale_form(_: Exception) -> ResponseReturnValue:
    if _is_own_form():
        return _page(
            400,
            "This form is from an earlier sign-in",
            f"{KEPT} If you still mean it, send it again.",
            retry=True,
        )
    return _page(400, REFUSED, STALE_FORM)


def _down(_: Exception) -> ResponseReturnValue:
    kept = KEPT if request.method == "POST" else "Nothing has been lost."
    return _page(503, coordinator.DOWN, f"{kept} Try again in a moment, or tell your operator.", retry=True)


def _refused(error: errors.HoroballError) -> ResponseReturnValue:
    status, title = STATUSES.get(type(error), (400, REFUSED))
    return _page(status, title, in_plain_words(error), retry=bool(error.retry_seconds))


def _http(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    message = "Check the address, or start from the menu." if status == 404 else error.description
    return _page(status, HTTP_TITLES.get(status, REFUSED), message or "")


def _page(status: int, title: str, message: str, *, retry: bool = False) -> ResponseReturnValue:
    template = "failure_fragment.html" if _wants_fragment() else "failure.html"
    return render_template(template, title=title, message=message, retry=retry), status


def _is_own_form() -> bool:
    """Whether the browser vouches that one of the console's pages sent it. Another site's is never given a token.

    The form that signs in is left out, so that no page holds a key.
    """
    is_own = request.headers.get("Sec-Fetch-Site") == "same-origin"
    return is_own and request.method == "POST" and request.blueprint != "access" and not _wants_fragment()


def _wants_fragment() -> bool:
    """Whether a page's script asked, for a part of that page."""
    return "X-Fragment" in request.headers
