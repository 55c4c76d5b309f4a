"""Links to the helper and to PostgreSQL that go silent, drop, or pass through a proxy or a pooler."""

import getpass
import os
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import numpy as np
import pytest
import sqlalchemy as sa

from horoball.credentials import Role
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire import channel
from horoball.wire.channel import Client, Endpoint
from horoball_server.coordinator.services.operator import OperatorService
from horoball_server.coordinator.workflows import helper_client
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.aggregator import Aggregator
from horoball_server.keys import vault
from horoball_server.runtime.database import Database
from horoball_simulator.rig import free_ports
from tests.operations.faults.relay import Relay
from tests.programs import program

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60
"""How long a test waits: far longer than it needs, and less than the timeouts that would otherwise end a wait."""
EPOCH = sa.select(vault.table.c.epoch)


@pytest.fixture
def held_release(world, monkeypatch):
    """A function that asks for a release through a relay, and the event that the helper waits for before it answers."""
    monkeypatch.setattr(channel, "PING_SECONDS", 1.1)
    world.open_load_round()
    phones = world.raw_phones(2)
    card = world.config.helper
    [terms] = phones[0].check_in().rounds
    ids = sorted(phone.report(np.zeros(16)).id for phone in phones)
    computed = threading.Event()
    may_answer = threading.Event()
    release = Aggregator.release

    def hold(*arguments, **options):
        share = release(*arguments, **options)
        computed.set()
        may_answer.wait(PATIENCE_SECONDS)
        return share

    monkeypatch.setattr(Aggregator, "release", hold)

    def start():
        relay = world.enter_context(Relay(card.address.rpartition(":")[2]))
        pool = world.enter_context(ThreadPoolExecutor())
        link = world.enter_context(closing(HelperClient(card.model_copy(update={"address": relay.address}))))
        world.callback(may_answer.set)
        first = pool.submit(link.release, terms, [ids], cohort=2)
        assert computed.wait(PATIENCE_SECONDS)
        return relay, first, lambda: link.release(terms, [ids], cohort=2)

    return start, may_answer


@pytest.mark.parametrize("accident", [Relay.silence, Relay.stall])
def test_a_release_whose_link_goes_silent_fails_and_the_next_gets_through(
    held_release, monkeypatch, refused, accident
):
    monkeypatch.setattr(helper_client, "RELEASE_PING_ANSWER_SECONDS", 2)
    start, may_answer = held_release
    relay, first, again = start()
    accident(relay)
    with refused("HELPER_UNAVAILABLE"):
        first.result(PATIENCE_SECONDS)
    may_answer.set()
    assert len(again()) == 16


def test_a_release_outlasts_a_delay_that_would_end_the_link_for_uploads(held_release, monkeypatch):
    monkeypatch.setattr(helper_client, "PING_ANSWER_SECONDS", 1)
    start, _ = held_release
    relay, first, _ = start()
    relay.stall()
    assert not wait([first], timeout=4).done


def test_the_helper_bears_the_pings_of_a_long_release(held_release):
    start, may_answer = held_release
    _, first, _ = start()
    time.sleep(7)  # By default gRPC hangs up at the fourth ping.
    may_answer.set()
    assert len(first.result(PATIENCE_SECONDS)) == 16


def test_a_large_reply_gets_through_a_slow_link(world, monkeypatch):
    reply = pb.GetSchemaResponse(schema=bytes(900_000))
    monkeypatch.setattr(OperatorService, "GetSchema", lambda *_: reply)
    world.restart_coordinator()
    with (
        Relay(world.app.coordinator.address.rpartition(":")[2], bytes_per_second=64_000) as relay,
        Client(
            Endpoint(relay.address, world.app.coordinator.ca), world.deployment.key(Role.OPERATOR)
        ) as client,
    ):
        assert OperatorServiceStub(client.channel).GetSchema(pb.GetSchemaRequest()) == reply


@pytest.mark.parametrize("variable", ["grpc_proxy", "https_proxy", "http_proxy"])
def test_loopback_calls_do_not_go_to_a_proxy(world, monkeypatch, variable):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for exception in "no_proxy", "no_grpc_proxy":
            monkeypatch.delenv(exception, raising=False)
        monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        with Client(world.app.coordinator, world.deployment.key(Role.OPERATOR), timeout_seconds=20) as client:
            assert OperatorServiceStub(client.channel).GetStatus(pb.GetStatusRequest()).deployment
        assert world.phone("Tea").sync().error is None
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_only_loopback_is_kept_from_the_proxy():
    def is_proxied(address):
        return dict(Endpoint(address).options())["grpc.enable_http_proxy"]

    here = ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "LOCALHOST:1", "a.localhost.:1"]
    elsewhere = ["example.com:1", "localhost.example.com:1", "192.0.2.1:1", "[2001:db8::1]:1", "example.com"]
    assert list(filter(is_proxied, here + elsewhere)) == elsewhere


@contextmanager
def behind_relay(url, folder, **parameters):
    """Yield a database whose URL has these libpq parameters, and the relay that its connections pass through."""
    url = sa.make_url(url).update_query_dict(parameters)
    with Relay(url.port) as relay:
        through = url.set(port=relay.port).render_as_string(hide_password=False)
        with closing(Database(through, folder)) as database:
            database.migrate(CoordinatorFolder.migrations)
            yield database, relay


@pytest.fixture
def relayed(new_postgres, tmp_path):
    """A database behind a relay, whose URL has it give up on a silent link after two seconds."""
    impatient = {"keepalives_idle": "1", "keepalives_interval": "1", "tcp_user_timeout": "2000"}
    with behind_relay(new_postgres(), tmp_path, **impatient) as (database, relay):
        yield database, relay


def add_one(database):
    with database.writing() as connection:
        before = connection.scalar(EPOCH.with_for_update())
        connection.execute(vault.table.update().values(epoch=before + 1))
    return before + 1


@pytest.mark.parametrize("accident", [Relay.cut, Relay.silence])
def test_no_call_fails_for_what_befell_idle_connections(relayed, accident):
    database, relay = relayed
    with database.reading(), database.reading(), database.reading():
        pass
    accident(relay)
    assert [add_one(database) for _ in range(3)] == [1, 2, 3]


def test_a_transaction_whose_link_goes_silent_fails_and_loses_its_locks(new_postgres, tmp_path, refused):
    with behind_relay(new_postgres(), tmp_path) as (database, relay):
        with refused("STORAGE_FAILED") as caught, database.writing() as connection:
            connection.execute(vault.table.update().values(epoch=100))
            relay.silence()
            silenced_at = time.monotonic()
            connection.execute(EPOCH)
        assert "timed out" in str(caught.value)
        assert time.monotonic() - silenced_at < 20
        assert add_one(database) == 1


def test_a_statement_fails_if_its_link_goes_silent_while_it_waits_for_the_answer(relayed, refused):
    database, relay = relayed
    accident = threading.Timer(1, relay.silence)
    began = time.monotonic()
    with refused("STORAGE_FAILED") as caught, database.reading() as connection:
        connection.execute(EPOCH)
        accident.start()
        connection.exec_driver_sql("SELECT pg_sleep(5)")
    assert "timed out" in str(caught.value)
    assert time.monotonic() - began < 12  # Sooner than by default, so the URL's parameters were used.
    assert add_one(database) == 1


def test_by_default_a_connection_gives_up_on_a_silent_link_after_15_seconds(new_postgres, tmp_path):
    options = socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT, socket.TCP_USER_TIMEOUT
    with closing(Database(new_postgres(), tmp_path)) as database, database.reading() as connection:
        descriptor = connection.connection.driver_connection.fileno()
        with socket.socket(fileno=os.dup(descriptor)) as link:
            assert link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert [link.getsockopt(socket.IPPROTO_TCP, option) for option in options] == [5, 5, 2, 15_000]
        assert connection.exec_driver_sql("SHOW tcp_user_timeout").scalar() == "20000"


def test_a_slow_statement_is_not_taken_for_a_silent_link(relayed):
    database, _ = relayed
    with database.reading() as connection:
        assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(4)").scalar() == 7


@pytest.fixture
def pooled(new_postgres, tmp_path):
    """The URL of a database behind PgBouncer, which gives each transaction to the next of its sessions."""
    url = sa.make_url(new_postgres())
    [port] = free_ports(1)
    password = f"password={url.password}" if url.password else ""
    settings = tmp_path / "pgbouncer.ini"
    settings.write_text(f"""
[databases]
pooled = host={url.host} port={url.port} dbname={url.database} user={url.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
; Whatever a transaction leaves in its session is gone by the next.
server_reset_query = DISCARD ALL
server_reset_query_always = 1
""")
    user = "nobody" if os.getuid() == 0 else getpass.getuser()  # PgBouncer refuses to run as root.
    with subprocess.Popen([program("pgbouncer"), "--user", user, settings], stderr=subprocess.PIPE) as pooler:
        try:
            assert any(b"process up" in line for line in pooler.stderr)
            threading.Thread(target=pooler.stderr.read, daemon=True).start()
            yield f"postgresql://{url.username}@127.0.0.1:{port}/pooled"
        finally:
            pooler.kill()


def test_a_round_runs_and_is_backed_up_behind_pgbouncer_in_transaction_mode(pooled, make_world, horoball):
    world = make_world(database=pooled)
    name = world.open_load_round()
    for phone in world.raw_phones(12):
        phone.report(np.zeros(16))
    assert world.finish(name).round.cohort == 12
    with world.database.writing() as connection:
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "30s"
    assert "Wrote" in horoball("backup", world.deployment.folder, "--out", world.folder / "backup.tar")
