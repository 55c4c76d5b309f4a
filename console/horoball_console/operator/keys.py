"""The operator's pages that issue and revoke API keys.

The coordinator gives a key's secret only once. So the console keeps it for a few minutes under the id of the form that
asked for it, and a reload, or the same form sent again, shows that key in place of making another.
"""

import secrets
import threading
from collections.abc import Callable

from cachetools import TTLCache
from flask import Blueprint, current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from wtforms import Form, HiddenField, StringField
from wtforms.validators import InputRequired

from horoball.credentials import Role
from horoball.errors import ConflictError
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import reported
from horoball_console.forms import tidy
from horoball_console.operator import lists

SHOWN_MINUTES = 10
"""How long a new key's page can be opened again, by the sign-in that issued it."""
MOST_NEW_KEYS = 1_000

blueprint = Blueprint("keys", __name__, url_prefix="/operator/marketers/keys")
blueprint.record_once(lambda setup: setup.app.extensions.update(new_keys=NewKeys()))


class KeyForm(Form):
    """The form that issues an API key. However often it is sent, it issues one."""

    holder = StringField("Name", [InputRequired("Enter a name.")], filters=[tidy])
    request_id = HiddenField(validators=[InputRequired()], default=lambda: secrets.token_hex(16))


class NewKeys:
    """The keys that were issued in the last few minutes, each for one sign-in and one form."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_request: TTLCache[tuple[str, str], pb.CreateApiKeyResponse] = TTLCache(
            MOST_NEW_KEYS, 60 * SHOWN_MINUTES
        )

    def find(self, request_id: str) -> pb.CreateApiKeyResponse | None:
        """Return the key that one of this sign-in's forms issued, if it is still kept."""
        with self._lock:
            return self._by_request.get((session["sign_in"], request_id))

    def issue_once(self, request_id: str, holder: str, create: Callable[[], pb.CreateApiKeyResponse]) -> None:
        """Issue a key and keep it, unless this form has already issued one to this holder."""
        with self._lock:
            earlier = self._by_request.get((session["sign_in"], request_id))
            if earlier is None or earlier.api_key.holder != holder:
                self._by_request[session["sign_in"], request_id] = create()


def issue(role: Role, holder: str, request_id: str, *, is_new_marketer: bool = False) -> ResponseReturnValue:
    """Issue the key that a form asks for, and go to the page that shows it."""

    def create() -> pb.CreateApiKeyResponse:
        if is_new_marketer and any(marketer.holder == holder for marketer in lists.marketers()):
            message = "There is already a marketer of this name. To give it another key, open it in the list."
            raise ConflictError("HOLDER_TAKEN", message)
        return coordinator.operator().CreateApiKey(pb.CreateApiKeyRequest(role=role, holder=holder))

    _new_keys().issue_once(request_id, holder, create)
    return redirect(url_for("keys.show", request_id=request_id), 303)


@blueprint.get("/new")
def show() -> ResponseReturnValue:
    created = _new_keys().find(request.args.get("request_id", ""))
    if created and not any(key.name == created.api_key.name for key in lists.api_keys()):
        created = None
    return render_template("operator/key.html", created=created, minutes=SHOWN_MINUTES)


@blueprint.post("/<int:number>/revoke")
def revoke(number: int) -> ResponseReturnValue:
    name = f"apiKeys/{number}"
    with reported(f"Key {number} is revoked, and whoever used it is signed out."):
        if any(key.name == name for key in lists.api_keys()):  # Another tab may have been quicker.
            coordinator.operator().RevokeApiKey(pb.RevokeApiKeyRequest(name=name))
    holder = request.args.get("holder")
    return redirect(url_for("marketers.show", holder=holder) if holder else url_for("marketers.index"), 303)


def _new_keys() -> NewKeys:
    found: NewKeys = current_app.extensions["new_keys"]
    return found
