"""The coordinator over HTTP: what differs from gRPC. tests/operations/test_every_rpc.py has what is the same."""

import asyncio
import gzip
import logging
import re
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from google.protobuf import json_format
from prometheus_client import REGISTRY
from starlette.responses import PlainTextResponse

from horoball import limits
from horoball.credentials import Role, new_credential
from horoball.errors import ExhaustedError
from horoball.v1 import device_pb2, marketer_pb2, operator_pb2
from horoball_server.keys import certificates
from horoball_server.runtime import connect as connect_module
from horoball_server.runtime import http_server
from horoball_server.runtime.gate import Caller, Gate, Service
from horoball_server.runtime.http_server import bound_socket, serving
from horoball_server.runtime.settings import HttpSettings
from horoball_simulator.rig import free_ports, in_background
from tests.harness import World
from tests.http_client import JSON, PROTOBUF, call, connect, fetch, reply_on
from tests.programs import program

SHOP = "https://shop.example"
LIST = "MarketerService.ListCampaigns"
LIST_PATH = "/horoball.v1.MarketerService/ListCampaigns"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with World(tmp_path_factory.mktemp("http"), http_port=0, origins=[SHOP, "http://localhost:*"]) as world:
        yield world


@pytest.fixture
def url(served):
    return served.app.coordinator.http_url


@pytest.fixture
def key(served):
    return served.deployment.key(Role.MARKETER)


def dial(url):
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port), timeout=60)


def test_the_guides_curl_commands_launch_and_list_a_campaign(served, url):
    page = (Path(__file__).parents[3] / "docs/http.md").read_text()
    [example] = (block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "curl" in block)
    script = example.replace("https://api.example.com", url).replace(
        "curl", f"{program('curl')} --noproxy '*'"
    )
    script = re.sub(r'"end_time": "[^"]*"', f'"end_time": "{served.draft().end_time.ToJsonString()}"', script)
    subprocess.run(["sh", "-ec", script], cwd=served.deployment.folder, check=True)
    [campaign] = served.marketer.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    assert campaign.creative.title == "A free cup"


def test_json_and_protobuf_give_the_answer_that_grpc_gives(served, url):
    expected = served.operator.ListApiKeys(operator_pb2.ListApiKeysRequest())
    operator_key = served.deployment.key(Role.OPERATOR)
    in_protobuf = call(url, "OperatorService.ListApiKeys", operator_key, b"", media_type=PROTOBUF)
    in_json = call(url, "OperatorService.ListApiKeys", operator_key, media_type=f"{JSON}; charset=utf-8")
    assert type(expected).FromString(in_protobuf.body) == expected
    assert json_format.Parse(in_json.body, type(expected)()) == expected
    assert in_json.headers["content-type"] == JSON
    assert in_json.headers["cache-control"] == "no-store"
    assert "set-cookie" not in in_json.headers


def test_a_refusal_has_its_reason_and_field_for_programs_and_for_people(url, key):
    reply = call(url, LIST, key, b'{"page_size": -1}')
    assert (reply.status, reply.json["code"]) == (400, "invalid_argument")
    assert (reply.error.reason, reply.error.field) == ("BAD_PAGE_SIZE", "page_size")
    assert reply.json["details"][0]["debug"] == {"reason": "BAD_PAGE_SIZE", "domain": "horoball"}


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"null",
        b'""',
        b"\xff",
        b'{"pageSise": 1}',
        b'{"pageToken": "\\ud800"}',
        b'{"\\ud800": 1}',
        b'{"pageSize": 1e999}',
        b'{"a":' * 50_000,
    ],
    ids=lambda body: ascii(body[:24]),
)
def test_json_that_is_not_the_request_is_refused(url, key, body):
    assert call(url, LIST, key, body).error.reason == "MALFORMED_MESSAGE"


def test_what_is_no_call_is_refused_and_leaves_the_log_alone(url, key, caplog):
    assert fetch(url).status == 404
    assert call(url, "HelperService.Begin", key).status == 404
    assert fetch(url + LIST_PATH).status == 405
    for media_type in "application/x-www-form-urlencoded", "application/grpc", "application/connect+json":
        assert call(url, LIST, key, media_type=media_type).status == 415
    assert call(url, LIST, "\xff").status == 401
    with dial(url) as client:
        client.sendall(b"nonsense\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize(("is_known", "reason"), [(False, "UNKNOWN_CREDENTIAL"), (True, "REQUEST_TOO_LARGE")])
def test_a_call_is_refused_on_its_headers_before_any_of_its_body_is_sent(url, key, is_known, reason):
    headers = {"content-length": "1000000000", "expect": "100-continue"}
    assert call(url, LIST, key if is_known else "nobody", None, headers=headers).error.reason == reason


def test_a_body_that_states_no_length_or_is_compressed_cannot_pass_the_limit(url, key):
    most_bytes, _ = limits.CALL_LIMITS["MarketerService"]
    assert call(url, LIST, key, iter([b"{}", b" " * (most_bytes - 2)])).error is None
    assert call(url, LIST, key, iter([b"{}", b" " * (most_bytes - 1)])).error.reason == "REQUEST_TOO_LARGE"
    packed = gzip.compress(b" " * 2 * most_bytes)
    unsent = {"content-encoding": "gzip", "content-length": "100"}
    for body, headers in (packed, {"content-encoding": "gzip"}), (None, unsent):
        reply = call(url, LIST, key, body, headers=headers)
        assert (reply.status, reply.json["code"]) == (
            501,
            "unimplemented",
        )  # As Connect and gRPC both specify.


def test_calls_are_counted_once_each_with_those_over_grpc(url, key):
    def counts():
        outcomes = "OK", "NO_CREDENTIAL", "MALFORMED_MESSAGE"
        labels = ({"rpc": LIST, "outcome": outcome} for outcome in outcomes)
        return [REGISTRY.get_sample_value("horoball_calls_total", label) or 0 for label in labels]

    before = counts()
    call(url, LIST, key)
    call(url, LIST, None)
    call(url, LIST, key, b"{")
    assert counts() == [count + 1 for count in before]


@pytest.mark.parametrize("origin", [SHOP, "http://localhost:5173", "http://localhost"])
def test_a_listed_origin_may_call_and_read_refusals(url, origin):
    asked = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type",
    }
    preflight = fetch(url + LIST_PATH, "OPTIONS", headers=asked | {"origin": origin})
    assert preflight.status == 200
    assert preflight.headers["access-control-max-age"] == "86400"
    reply = call(url, LIST, None, headers={"origin": origin})
    assert reply.headers["access-control-allow-origin"] == origin
    assert reply.headers["access-control-expose-headers"] == "retry-after"
    assert "access-control-allow-credentials" not in reply.headers


@pytest.mark.parametrize(
    "origin",
    [
        "null",
        f"{SHOP}.test",
        f"{SHOP}:8443",
        "https://shop-example",
        "http://localhost:1.test",
        "http://shop.example",
    ],
)
def test_no_other_origin_may(url, key, origin):
    preflight = fetch(
        url + LIST_PATH, "OPTIONS", headers={"origin": origin, "access-control-request-method": "POST"}
    )
    reply = call(url, LIST, key, headers={"origin": origin})
    assert (preflight.status, reply.status) == (400, 403)
    assert "access-control-allow-origin" not in [*preflight.headers, *reply.headers]


@pytest.mark.parametrize(
    "origin",
    ["*", "null", "shop.example", f"{SHOP}/", "https://Shop.example", "https://*.example", f"{SHOP}:443"],
)
def test_an_origin_that_no_browser_would_send_is_refused_as_a_setting(refused, origin):
    with refused("BAD_CONFIG", field="http.origins"):
        HttpSettings(origins=(origin,)).check()


@pytest.mark.parametrize("listen", ["7480", ":7480", "localhost", "http://localhost:7480", "localhost:70000"])
def test_an_address_must_be_a_host_and_a_port(refused, listen):
    with refused("BAD_CONFIG", field="http.listen"):
        HttpSettings(listen=listen).check()


def test_a_port_in_use_is_refused(url, refused):
    with refused("PORT_IN_USE", field="http.listen"):
        bound_socket(urlsplit(url).netloc, "http.listen")


class FailingDevices:
    async def CheckIn(self, request, caller):
        raise ExhaustedError("OVERLOADED", "Come back later.", retry_seconds=2.5)

    def __getattr__(self, name):
        if name.startswith("room_for"):
            raise AttributeError(name)
        return lambda request, caller: {}["a secret"]


def answering_devices(folder, settings):
    service = Service(device_pb2.DESCRIPTOR.services_by_name["DeviceService"], FailingDevices(), Role.DEVICE)
    return in_background(
        connect_module.answering(
            folder, settings, Gate(lambda keys: [Caller(Role.DEVICE)] * len(keys)), [service]
        )
    )


def test_the_servers_own_troubles_say_when_to_retry_and_nothing_more(tmp_path, caplog):
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    credential = new_credential(Role.DEVICE)
    with answering_devices(tmp_path, HttpSettings(listen=f"127.0.0.1:{port}")):
        busy = call(url, "DeviceService.CheckIn", credential)
        failed = call(url, "DeviceService.Download", credential)
        from_a_page = call(url, "DeviceService.CheckIn", credential, headers={"origin": url})
    assert (busy.status, busy.headers["retry-after"], busy.error.retry_seconds) == (429, "3", 2.5)
    assert failed.json == {"code": "internal", "message": "The server failed. Its log says why."}
    assert "a secret" in caplog.text
    assert from_a_page.status == 403  # No origin is allowed until one is listed.


@pytest.mark.parametrize(
    ("listen", "behind_proxy", "is_plain"),
    [
        ("127.0.0.1:1", False, True),
        ("[::1]:1", False, True),
        ("localhost:1", False, True),
        ("0.0.0.0:1", False, False),
        ("[::]:1", False, False),
        ("192.0.2.1:1", False, False),
        ("0.0.0.0:1", True, True),
    ],
)
def test_http_is_plain_only_on_loopback_or_behind_a_proxy(listen, behind_proxy, is_plain):
    assert HttpSettings(listen=listen, behind_proxy=behind_proxy).is_plain == is_plain


def test_elsewhere_it_is_tls_with_whichever_certificate_the_server_now_has(tmp_path, monkeypatch):
    monkeypatch.setattr(HttpSettings, "is_plain", False)  # Tests listen on loopback alone.
    tls = ssl.create_default_context(cadata=certificates.create_authority(tmp_path, "Test authority"))
    certificates.issue_certificate(tmp_path, [])
    [port] = free_ports(1)
    url = f"https://127.0.0.1:{port}"

    def presented():
        with closing(connect(url, tls)) as connection:
            connection.connect()
            return connection.sock.getpeercert()["serialNumber"]

    with answering_devices(tmp_path, HttpSettings(listen=f"127.0.0.1:{port}")):
        assert call(url, "DeviceService.CheckIn", None, tls=tls).error.reason == "NO_CREDENTIAL"
        first = presented()
        assert presented() == first
        certificates.issue_certificate(tmp_path, [])
        assert presented() != first
        with pytest.raises(ConnectionError):
            fetch(url)


@pytest.mark.slow
def test_a_client_that_is_slow_to_take_a_large_response_over_tls_is_not_idle(tmp_path, monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 2)
    monkeypatch.setattr(asyncio.constants, "SSL_SHUTDOWN_TIMEOUT", 2)
    tls = ssl.create_default_context(cadata=certificates.create_authority(tmp_path, "Test authority"))
    certificates.issue_certificate(tmp_path, [])
    content = bytes(range(251)) * 100_000
    server = serving(PlainTextResponse(content), bound_socket("127.0.0.1:0", "listen"), tmp_path / "tls.pem")
    with in_background(server) as port, closing(connect(f"https://127.0.0.1:{port}", tls)) as connection:
        connection.request("GET", "/")
        time.sleep(5)  # Past both limits together.
        is_whole = reply_on(connection).body == content
    assert is_whole


def unfinished_requests(key):
    start = f"POST {LIST_PATH} HTTP/1.1\r\nhost: localhost\r\n"
    headers = f"{start}content-type: {JSON}\r\ncontent-length: 9\r\n"
    return {
        "silent": "",
        "half of the headers": start,
        "a stranger's half body": f"{headers}\r\n{{",
        "half of the body": f"{headers}authorization: Bearer {key}\r\n\r\n{{",
    }


def test_unfinished_requests_hold_up_no_other_call(url, key):
    with ExitStack() as stack:
        for sent in [*unfinished_requests(key).values()] * 50:
            stack.enter_context(dial(url)).sendall(sent.encode())
        assert call(url, LIST, key).error is None


@pytest.mark.parametrize("kind", unfinished_requests(""))
def test_the_server_hangs_up_on_an_unfinished_request(url, key, monkeypatch, kind):
    monkeypatch.setattr(
        http_server, "EXCHANGE_SECONDS" if kind == "half of the body" else "IDLE_SECONDS", 0.2
    )
    with dial(url) as client:
        client.settimeout(10)  # Sooner than either of the real deadlines.
        client.sendall(unfinished_requests(key)[kind].encode())
        assert client.makefile("rb").read()[:12] in (b"", b"HTTP/1.1 401")


def test_at_the_most_connections_an_idle_one_makes_room_and_a_busy_one_does_not(monkeypatch):
    monkeypatch.setattr(limits, "MAX_HTTP_CONNECTIONS", 2)
    begun = threading.Semaphore(0)
    may_answer = threading.Event()

    async def held(scope, receive, send):
        begun.release()
        await asyncio.to_thread(may_answer.wait, 60)
        await PlainTextResponse("done")(scope, receive, send)

    with in_background(serving(held, bound_socket("127.0.0.1:0", "listen"))) as port, ExitStack() as stack:
        stack.callback(may_answer.set)
        url = f"http://127.0.0.1:{port}"

        def busy_connection():
            connection = stack.enter_context(closing(connect(url)))
            connection.request("GET", "/")
            assert begun.acquire(timeout=60)
            return connection

        oldest = busy_connection()
        idle = stack.enter_context(dial(url))
        idle.settimeout(10)  # Sooner than its own deadline.
        newest = busy_connection()
        assert idle.recv(1) == b""
        refusal = stack.enter_context(dial(url)).makefile("rb").read()
        assert refusal.startswith(b"HTTP/1.1 503 ")
        assert b"retry-after: 5" in refusal
        may_answer.set()
        assert reply_on(oldest).body == reply_on(newest).body == b"done"
        assert fetch(url).body == b"done"


def test_a_call_under_way_outlasts_the_idle_deadline_and_the_servers_stop(monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.5)
    has_begun = threading.Event()

    async def slow(scope, receive, send):
        has_begun.set()
        await asyncio.sleep(0.8)
        await PlainTextResponse("done")(scope, receive, send)

    with ExitStack() as stack:
        with in_background(serving(slow, bound_socket("127.0.0.1:0", "listen"))) as port:
            connection = stack.enter_context(closing(connect(f"http://127.0.0.1:{port}")))
            connection.request("GET", "/")
            assert has_begun.wait(60)
        assert reply_on(connection).body == b"done"


def test_a_replica_with_its_own_address_leaves_the_configured_http_port_alone(served):
    with in_background(served.server.listening("127.0.0.1:0")) as port:
        assert port > 0
