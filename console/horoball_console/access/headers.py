"""What every request must show, and what every response tells the browser."""

from flask import Response, current_app, request
from werkzeug.exceptions import SecurityError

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


def check_host() -> Response | None:
    """Refuse an unknown name before anything else is done, as a page of another site could have chosen it."""
    if isinstance(request.routing_exception, SecurityError):
        return Response(WRONG_HOST, 400, mimetype="text/plain")
    return None


def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if current_app.config["SESSION_COOKIE_SECURE"]:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
