"""Using the console without a browser, through Flask's test client, against a real coordinator."""

import re
import secrets
from html import unescape

from horoball.credentials import Role
from horoball.v1 import operator_pb2
from horoball.wire.channel import Client
from horoball_console.app import create_app
from horoball_console.config import ConsoleConfig
from horoball_console.sign_ins import SignIns


def new_key(world, role=Role.MARKETER, holder=None, *, trusted=True):
    """Return the key of a holder who has nothing yet."""
    holder = holder or f"holder-{secrets.token_hex(4)}"
    created = world.operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role=role, holder=holder))
    if role is Role.MARKETER and trusted:
        change = {"marketer": {"holder": holder, "trusted": True}, "update_mask": {"paths": ["trusted"]}}
        world.operator.UpdateMarketer(operator_pb2.UpdateMarketerRequest(**change))
    return created.secret


def console_app(world, **settings):
    client = world.enter_context(Client(world.app.coordinator, key=""))
    return create_app(client, SignIns(), ConsoleConfig(**settings), port=1)


def text_of(response):
    """Return the text of a response's page, without its markup."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Visitor:
    """A stand-in for a browser, which keeps cookies, follows redirects and sends the CSRF token with each form."""

    def __init__(self, app, key=None):
        self.client = app.test_client()
        if key:
            self.post("/sign-in", key=key)

    def get(self, path, **options):
        return self.client.get(path, follow_redirects=True, **options)

    def token(self):
        return re.search(r'name="csrf_token" value="([^"]+)"', self.get("/sign-in").text)[1]

    def post(self, path, /, **fields):
        return self.client.post(path, data={"csrf_token": self.token()} | fields, follow_redirects=True)
