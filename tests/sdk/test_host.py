"""A phone whose host supplies the network, the cryptography and the storage."""

import base64
import json
import pickle
import sqlite3
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from horoball.errors import ExhaustedError, UnavailableError
from horoball.private_sum.primitives import NATIVE
from horoball.wire.endpoint import Endpoint
from horoball.wire.refusals import details_of
from horoball_sdk import AppConfig, ExclusiveStorage, Host, Outcome, Profile, error_from_connect
from horoball_sdk.sync.grpc_transport import GrpcNetwork
from horoball_sdk.testing import FakeKeyStore
from tests.harness import sign_up

BARE_PHONE = """
import _thread, pickle, sys, threading, types
for name in "grpc", "cryptography", "typer", "rich", "fcntl", "chardet", "horoball_readers":
    sys.modules[name] = None
threading.Thread.start = _thread.start_new_thread = None

from horoball_sdk import AppConfig, ExclusiveStorage, Host, Profile, Purpose

class Bridge:
    def __getattr__(self, name):
        def ask(*arguments):
            pickle.dump((name, arguments), sys.stdout.buffer)
            sys.stdout.flush()
            return pickle.load(sys.stdin.buffer)
        return ask

bridge = Bridge()
config = AppConfig.load("join.json")
host = Host(network=bridge, primitives=bridge, storage=ExclusiveStorage())
with Profile("bare.db", config, host=host, clock=bridge) as profile:
    profile.consent(*Purpose, notice_version="1")
    profile.declare_adult()
    profile.enrol(config.enrolment_code)
    profile.like("Espresso")
    result = profile.sync()
    titles = [offer.title for offer in profile.offers()]
    reports = profile.statement().reports
    profile.erase()
    bridge.note((result.outcome.value, result.reported, titles, reports, profile.sync().erased))
"""


@pytest.mark.slow
def test_a_whole_sync_needs_no_grpc_cryptography_terminal_or_thread(make_world, tmp_path):
    world = make_world(start_cohort=2, target_cohort=2)
    world.launch()
    for _ in range(2):
        world.phone().sync()
    world.settle()
    (tmp_path / "join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    network = GrpcNetwork(world.app.coordinator)
    notes = []
    host = {
        **{name: getattr(NATIVE, name) for name in ("aes_ctr", "hpke_seal", "ed25519_verify")},
        "call": network.call,
        "hang_up": network.hang_up,
        "now": world.clock.now,
        "today": world.clock.today,
        "utc_offset_seconds": world.clock.utc_offset_seconds,
        "sleep": lambda seconds: None,
        "note": notes.append,
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", BARE_PHONE], cwd=tmp_path, **pipes) as phone,
        suppress(EOFError),
    ):
        while True:
            name, arguments = pickle.load(phone.stdout)
            pickle.dump(host[name](*arguments), phone.stdin)
            phone.stdin.flush()
    assert (phone.returncode, notes) == (0, [("synced", ["census"], ["Free cup"], 1, True)])


def test_a_reply_that_is_no_message_fails_the_sync(fake, tmp_path):
    class Portal:
        def call(self, method, credential, request, timeout_seconds):
            return b"<html>Sign in to the hotel's network</html>"

        def hang_up(self):
            pass

    with Profile(tmp_path / "a.db", fake.config, host=Host(network=Portal()), clock=fake.clock) as profile:
        assert sign_up(profile, fake.code()).sync().error.reason == "MALFORMED_MESSAGE"


def test_a_hosts_storage_opens_the_file_and_keeps_a_second_sync_out(fake, tmp_path, monkeypatch):
    opened = []

    class Storage(ExclusiveStorage):
        def connect(self, path):
            opened.append(path)
            return sqlite3.connect(path)

    host = Host(storage=Storage(), key_store=FakeKeyStore())
    path = tmp_path / "a.db"
    outcomes = []
    check_in = fake.check_in
    with fake.profile(path, host=host) as first, fake.profile(path, host=host) as second:
        monkeypatch.setattr(
            fake, "check_in", lambda call: outcomes.append(second.sync().outcome) or check_in(call)
        )
        outcomes.append(sign_up(first, fake.code()).sync().outcome)
    assert (outcomes, opened) == ([Outcome.ALREADY_SYNCING, Outcome.SYNCED], [path, path])
    assert host.key_store.secret.encode() not in path.read_bytes()
    assert not (tmp_path / "a.db-sync").exists()


def test_a_withdrawal_stops_a_waiting_report_under_a_lock_in_memory(fake, tmp_path, monkeypatch):
    with fake.profile(tmp_path / "a.db", host=Host(storage=ExclusiveStorage())) as profile:
        sign_up(profile, fake.code(), "Tea").sync()
        fake.open_round()
        sleep = fake.clock.sleep
        queued = []

        def withdraw_in_the_slot(seconds):
            queued.extend(profile._store.outbox.tasks())
            if len(queued) == 2:  # The first wait with a report queued is its padding.
                profile.withdraw("training")
            sleep(seconds)

        monkeypatch.setattr(fake.clock, "sleep", withdraw_in_the_slot)
        assert (profile.sync().outcome, len(queued), fake.vectors) == (Outcome.SYNCED, 2, {})


def test_a_connect_refusal_keeps_its_kind_reason_field_and_retry():
    sent = ExhaustedError("OVERLOADED", "Busy.", field="report", retry_seconds=2.5)
    details = [
        {
            "type": detail.DESCRIPTOR.full_name,
            "value": base64.b64encode(detail.SerializeToString()).decode().rstrip("="),
        }
        for detail in details_of(sent)
    ]
    body = json.dumps({"code": "resource_exhausted", "message": "Busy.", "details": details}).encode()
    found = error_from_connect(429, body)
    assert (type(found), str(found), vars(found)) == (ExhaustedError, "Busy.", vars(sent))


@pytest.mark.parametrize(
    "body",
    [
        b"<html>401</html>",
        b"[]",
        b'{"code": "unauthenticated"}',
        b'{"code": "unauthenticated", "details": [{"type": "google.rpc.ErrorInfo", "value": "/w"}]}',
        b'{"code": "unauthenticated", "details": 3}',
    ],
)
def test_a_proxys_error_never_passes_for_the_coordinators_refusal(body):
    assert type(error_from_connect(401, body)) is UnavailableError


@pytest.mark.parametrize(
    "url",
    [
        "",
        "https://ads.example.com",
        "https://example.com:8443/horoball",
        "http://127.0.0.1:80",
        "http://[::1]:80",
    ],
)
def test_an_app_json_names_its_http_url_only_if_it_has_one(fake, tmp_path, url):
    config = replace(fake.config, coordinator=Endpoint("example.com:443", http_url=url))
    (tmp_path / "app.json").write_text(config.to_json())
    assert (AppConfig.load(tmp_path / "app.json"), "http_url" in config.to_json()) == (config, bool(url))


@pytest.mark.parametrize(
    "url",
    [
        "http://example.com",
        "http://localhost@example.com",
        "http://example.com\\.localhost",
        "https://example.com/",
        "https://example.com?a",
        "https://example.com:port",
        "example.com",
    ],
)
def test_an_http_url_that_could_expose_a_credential_is_refused(refused, url):
    with refused("BAD_HTTP_URL", field="http_url"):
        Endpoint("example.com:443", http_url=url)
