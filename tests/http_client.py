"""A bare HTTP client for the tests, which shares no code with the server's libraries."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

from horoball.wire.refusals import error_from_connect

JSON = "application/json"
PROTOBUF = "application/proto"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return None if self.status == 200 else error_from_connect(self.status, self.body)


def connect(url, tls=None):
    server = urlsplit(url).netloc
    if tls:
        return http.client.HTTPSConnection(server, context=tls, timeout=60)
    return http.client.HTTPConnection(server, timeout=60)


def reply_on(connection):
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


def fetch(url, method="GET", body=None, headers=None, tls=None):
    with closing(connect(url, tls)) as connection:
        connection.request(method, urlsplit(url).path or "/", body, headers or {})
        return reply_on(connection)


def call(url, rpc, key, body=b"{}", *, media_type=JSON, headers=None, tls=None):
    """Call an RPC that is named like "DeviceService.CheckIn"."""
    sent = {"content-type": media_type}
    if key:
        sent["authorization"] = f"Bearer {key}"
    return fetch(f"{url}/horoball.v1.{rpc.replace('.', '/')}", "POST", body, sent | (headers or {}), tls)
