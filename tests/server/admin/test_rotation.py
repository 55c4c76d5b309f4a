"""New keys, certificates and tokens, with reports in flight."""

import ssl
import subprocess
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from horoball.credentials import Role
from horoball.v1 import helper_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.helper_pb2_grpc import HelperServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client, Endpoint
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.coordinator.jobs.timetable import HELPER_SECONDS
from horoball_server.keys import certificates, keyring
from horoball_server.runtime.settings import TLS_FILE


def relay(world):
    world.clock.advance(seconds=HELPER_SECONDS)
    world.settle()


def model_cache(address):
    host, port = address.split(":")
    return ssl.get_server_certificate((host, int(port)), timeout=30)


@pytest.fixture
def supplied(tmp_path):
    """Another authority's certificate, and a file with a key and a certificate that it signed."""
    (folder := tmp_path / "supplier").mkdir()
    (folder / "ca.pem").write_text(certificates.create_authority(folder, "Another authority"))
    certificates.issue_certificate(folder, ())
    return folder / "ca.pem", folder / TLS_FILE


def test_reports_sealed_before_and_after_new_keys_are_in_one_sum(world, horoball):
    name = world.open_load_round()
    early, late = world.raw_phones(2)
    old = early.check_in()
    in_flight = early.seal(np.zeros(16), old)
    horoball("rotate", "keys", world.deployment.folder)
    relay(world)
    new = late.check_in()
    assert new.coordinator_key != old.coordinator_key
    assert new.helper_key.verified(world.app.helper_key, now=world.clock.now()) != old.helper_key.public_key
    early.upload(in_flight)
    late.report(np.zeros(16))
    finished = world.finish(name)
    assert finished.round.cohort == 2
    assert np.abs(finished.noisy_sum).max() < 6.5 * finished.noise


def test_a_retired_key_opens_nothing(world, horoball, refused):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    report = phone.seal(np.zeros(16))
    horoball("rotate", "keys", world.deployment.helper, "--retire")
    with refused("OUTDATED_KEY"):
        phone.upload(report)


def test_keys_replace_themselves_and_outlast_the_longest_round(world):
    numbers = {}

    def keys_after(seconds):
        world.clock.advance(seconds=seconds)
        world.settle()
        with world.database.reading() as connection:
            keys = world.coordinator.folder.vault.read(connection).hpke
        return [numbers.setdefault(key, len(numbers) + 1) for key in keys]

    assert keys_after(keyring.KEY_SECONDS) == [1, 2]
    assert keys_after(keyring.OVERLAP_SECONDS - 7_200) == [1, 2, 3]
    assert keys_after(7_200) == [2, 3]


def test_a_new_certificate_is_served_at_once_and_breaks_no_connection(world, horoball):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    addresses = world.app.coordinator.address, world.config.helper.address
    before = set(map(model_cache, addresses))
    report = phone.seal(np.zeros(16))
    horoball("rotate", "certificate", world.deployment.folder)
    assert before.isdisjoint(map(model_cache, addresses))
    phone.upload(report)
    with closing(GrpcTransport(world.app.coordinator)) as fresh:
        fresh.check_in(phone.call)


def test_a_supplied_certificate_is_served_only_once_apps_can_trust_it(world, horoball, supplied, refused):
    authority, pem = supplied
    folder = world.deployment.folder
    [phone] = world.raw_phones(1)
    before = model_cache(world.app.coordinator.address)
    with refused("UNTRUSTED_CERTIFICATE"):
        horoball("rotate", "certificate", folder, "--certificate", pem, "--key", pem)
    horoball("rotate", "certificate", folder, "--trust", authority)
    with refused("BAD_CERTIFICATE"):
        horoball("rotate", "certificate", folder, "--certificate", pem, "--key", authority)
    assert model_cache(world.app.coordinator.address) == before
    horoball("rotate", "certificate", folder, "--certificate", pem, "--key", pem)
    assert model_cache(world.app.coordinator.address) in pem.read_text()
    with closing(GrpcTransport(world.deployment.app().coordinator)) as transport:
        transport.check_in(phone.call)


def test_a_certificate_for_another_host_is_refused(world, supplied, refused):
    authority, pem = supplied
    endpoint = replace(world.app.coordinator, address="coordinator.invalid:443", ca=authority.read_text())
    with refused("UNTRUSTED_CERTIFICATE"):
        certificates.install(world.deployment.coordinator, pem, pem, endpoint)


@pytest.mark.parametrize(
    ("key", "works"),
    [
        (ed25519.Ed25519PrivateKey.generate(), False),
        (ec.generate_private_key(ec.SECP521R1()), False),
        (ec.generate_private_key(ec.SECP384R1()), True),
        (rsa.generate_private_key(65537, 2048), True),
    ],
    ids=["Ed25519", "P-521", "P-384", "RSA"],
)
def test_a_key_that_would_lock_grpc_clients_out_is_refused(
    tmp_path, supplied, monkeypatch, refused, key, works
):
    authority, pem = supplied
    monkeypatch.setattr(certificates.ec, "generate_private_key", lambda _: key)
    certificates.issue_certificate(pem.parent, ())
    with nullcontext() if works else refused("BAD_CERTIFICATE"):
        certificates.install(tmp_path, pem, pem, Endpoint("localhost:443", authority.read_text()))
    assert (tmp_path / TLS_FILE).exists() == works


def test_the_private_authority_passes_strict_checks(supplied):
    authority, pem = supplied
    subprocess.run(
        ["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", authority, pem], check=True
    )


def test_a_certificate_that_a_wrong_clock_dated_ahead_is_replaced(supplied, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=400)

    authority, pem = supplied
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "datetime", Ahead)
        certificates.renew(pem.parent, ())
    verify = ["openssl", "verify", "-CAfile", authority, pem]
    assert subprocess.run(verify, check=False).returncode
    certificates.renew(pem.parent, ())
    subprocess.run(verify, check=True)


def test_an_expiring_certificate_is_renewed_if_it_is_the_servers_own(
    tmp_path, supplied, monkeypatch, refused
):
    certificates.create_authority(tmp_path, "Own authority")
    certificates.issue_certificate(tmp_path, ())
    first = (path := tmp_path / TLS_FILE).read_bytes()
    certificates.renew(tmp_path, ())
    assert path.read_bytes() == first
    monkeypatch.setattr(certificates, "RENEWAL_TIME", timedelta(days=400))
    certificates.renew(tmp_path, ())
    assert path.read_bytes() != first
    path.write_bytes(supplied[1].read_bytes())
    with refused("CERTIFICATE_EXPIRING"):
        certificates.renew(tmp_path, ())


def test_the_helper_takes_both_tokens_until_the_old_one_is_retired(world, horoball, refused):
    def call_with(card):
        with Client(Endpoint(card.address, card.ca), card.token) as client:
            HelperServiceStub(client.channel).GetKey(helper_pb2.GetKeyRequest())

    old = world.config.helper
    horoball("rotate", "token", world.deployment.folder)
    world.restart_coordinator()
    call_with(new := world.config.helper)
    call_with(old)
    horoball("rotate", "token", world.deployment.folder, "--retire")
    world.stop_helper()  # A running helper remembers a caller for a few seconds.
    world.start_helper()
    call_with(new)
    with refused("UNKNOWN_CREDENTIAL"):
        call_with(old)


def test_another_helpers_card_is_refused(world, horoball, refused, tmp_path):
    horoball("helper", "init", tmp_path / "stranger")
    with refused("OTHER_HELPER"):
        horoball("rotate", "card", world.deployment.folder, tmp_path / "stranger" / "card.toml")


def test_the_operators_key_is_replaced_on_the_coordinators_host(world, horoball):
    horoball("rotate", "operator-key", world.deployment.folder)
    operator = OperatorServiceStub(world.channel(world.deployment.key(Role.OPERATOR)))
    keys = operator.ListApiKeys(pb.ListApiKeysRequest()).api_keys
    assert [key.name for key in keys if key.role == "operator"] == ["apiKeys/3"]
