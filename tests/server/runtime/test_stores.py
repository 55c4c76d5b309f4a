"""Contract tests for both stores, with both servers on each."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from horoball.errors import HoroballError, UnavailableError
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.coordinator.jobs import lanes
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store import tables
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.config import HelperConfig
from horoball_server.keys import vault
from horoball_server.runtime.database import Database
from horoball_server.runtime.launcher import started
from horoball_server.runtime.settings import CONFIG_FILE
from tests.harness import DAY

pytestmark = pytest.mark.slow

LENGTH = 64
VECTOR = np.resize([400, -400], LENGTH)


@pytest.fixture
def make_stored(new_database, make_world):
    def make(**settings):
        world = make_world(database=new_database(), **settings)
        world.stop_helper()
        config = HelperConfig.read(path := world.deployment.helper / CONFIG_FILE)
        config.model_copy(update={"database": new_database()}).write(path)
        world.start_helper()
        world.clock.advance(seconds=11)  # Until the coordinator asks for the helper's key again.
        for _ in range(100):
            with suppress(UnavailableError):  # Its channel takes a moment to find the helper back.
                world.settle()
                return world
            threading.Event().wait(0.1)
        raise AssertionError("the helper did not come back")

    return make


def assert_sums(released, terms, count):
    """Check that a release sums `count` reports. A share too many or too few would leave values near 2^31."""
    assert released.round.cohort == count
    remainder = np.array(released.noisy_sum) - count * VECTOR / terms.unit
    assert 0.5 < remainder.std() / released.noise < 1.6


def test_a_report_sent_many_times_at_once_and_after_a_restart_counts_once(make_stored):
    world = make_stored()
    name = world.open_load_round(LENGTH)
    phones = world.raw_phones(6)
    [terms] = phones[0].check_in().rounds
    sealed = [(phone, phone.seal(VECTOR)) for phone in phones]
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(lambda pair: pair[0].upload(pair[1]), sealed * 5))
    world.restart_coordinator()
    phones[0].upload(sealed[0][1])
    assert_sums(world.finish(name), terms, 6)


def test_a_period_is_trained_measured_paid_for_and_pruned(make_stored):
    world = make_stored(start_cohort=3, training_only_rounds=1, kept_periods=1)
    campaign = world.launch()
    phones = [world.phone("Espresso") for _ in range(3)]
    for phone in phones:
        phone.sync()
    world.settle()
    assert [phone.sync().reported for phone in phones] == [["training"]] * 3
    world.finish(world.status().rounds[0].name)
    assert (world.status().steps_done, world.status().model_version) == (1, 2)

    name = world.open_results()
    assert [phone.sync().reported for phone in phones] == [["results"]] * 3
    assert world.finish(name).round.state == pb.Round.STATE_DONE
    assert world.marketer.GetResults(marketer_pb2.GetResultsRequest(name=campaign)).HasField("total")

    payout = world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id="first"))
    world.operator.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id="first"))
    assert [line.amount_minor for line in payout.lines] == [1, 1, 1]  # Only the training round is paid.
    assert phones[0].statement().paid_minor == 1
    revocation = pb.RevokeDevicesRequest(payees=[payout.lines[0].payee])
    assert world.operator.RevokeDevices(revocation).revoked == 1
    assert world.operator.RevokeDevices(revocation) == pb.RevokeDevicesResponse()  # Known by their earnings.

    world.clock.advance(seconds=200 * DAY)
    world.settle()
    assert world.status().phones == 2
    assert world.operator.GetAccounts(pb.GetAccountsRequest()).paid_minor == 3


def test_accounts_cannot_be_rewritten_and_a_failed_transaction_leaves_nothing(new_database, tmp_path):
    credit = tables.credits.insert().values(payee="Ada", round_id=1, amount_minor=1)
    with closing(Database(new_database(), tmp_path)) as database:
        database.migrate(CoordinatorFolder.migrations)
        with database.writing() as connection:
            connection.execute(credit)
            connection.execute(tables.shares.insert().values(invoice_id=1, payee="Ada", amount_minor=1))
        for change in (tables.credits.update().values(amount_minor=2), tables.shares.delete()):
            with pytest.raises(UnavailableError), database.writing() as connection:  # noqa: PT012
                connection.execute(credit)
                connection.execute(change)
        with database.reading() as connection:
            assert connection.scalars(sa.select(tables.credits.c.amount_minor)).all() == [1]


def test_a_row_read_for_update_loses_no_change_to_another_replica(new_database, tmp_path):
    url = new_database()
    count = vault.table.c.epoch
    with closing(Database(url, tmp_path)) as first, closing(Database(url, tmp_path)) as second:
        first.migrate(CoordinatorFolder.migrations)

        def add_one(database):
            with database.writing() as connection:
                before = connection.scalar(sa.select(count).with_for_update())
                connection.execute(vault.table.update().values(epoch=before + 1))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add_one, [first, second] * 20))
        with second.reading() as connection:
            assert connection.scalar(sa.select(count)) == 40


def test_the_sum_is_exact_when_one_of_two_replicas_is_killed_mid_round(make_stored):
    world = make_stored()
    name = world.open_load_round(LENGTH)
    phones = world.raw_phones(90)
    [terms] = (check_in := phones[0].check_in()).rounds
    reports = {phone: phone.seal(VECTOR, check_in) for phone in phones}
    with (
        started("coordinator", world.deployment.coordinator, "--listen", "127.0.0.1:0", "--idle") as doomed,
        closing(GrpcTransport(replace(world.app.coordinator, address=f"127.0.0.1:{doomed.port}"))) as other,
        ThreadPoolExecutor(12) as pool,
    ):
        answered = []

        def send(phone):
            try:
                other.upload(phone.call, report_to_proto(reports[phone]).SerializeToString())
            except UnavailableError:
                phone.upload(reports[phone])
            else:
                answered.append(phone)
            if len(answered) >= 20:
                doomed.process.kill()

        # Ten reports go to both replicas at once. None that the doomed one acknowledged later is sent again.
        both = [
            pool.submit(way, phone)
            for phone in phones[:10]
            for way in (send, lambda sender: sender.upload(reports[sender]))
        ]
        list(pool.map(send, phones[10:]))
        assert [future.result() for future in both] == [None] * 20
    assert 20 <= len(answered) < 90
    with world.database.reading() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(tables.partial_sums)) == 2
    assert_sums(world.finish(name), terms, 90)


def test_of_several_replicas_exactly_one_releases_a_round(make_stored, caplog):
    world = make_stored()
    name = world.open_load_round(LENGTH, target_cohort=3)
    phones = world.raw_phones(3)
    [terms] = phones[0].check_in().rounds
    together = threading.Barrier(4)
    for phone in phones:
        phone.report(VECTOR)

    def replica(folder):
        with closing(HelperClient(folder.config.helper)) as link:
            coordinator = Coordinator(folder, link)
            for _ in range(4):
                together.wait(30)
                with suppress(HoroballError):
                    lanes.advance(coordinator, Lane.LOAD)

    folders = [
        world.enter_context(CoordinatorFolder(world.deployment.coordinator, world.clock)) for _ in range(4)
    ]
    with caplog.at_level("INFO"), ThreadPoolExecutor(4) as pool:
        list(pool.map(replica, folders))
    assert caplog.text.count("Released round") == 1
    assert_sums(world.operator.GetRound(pb.GetRoundRequest(name=name)), terms, 3)


@pytest.mark.parametrize(
    "url", ["", "mysql://user:hunter2@127.0.0.1/name", "sqlite://", "postgresql://u:hunter2@h:x/n"]
)
def test_another_kind_of_url_is_refused_without_being_repeated(url, tmp_path, refused):
    with refused("BAD_CONFIG", field="database") as caught:
        Database(url, tmp_path)
    assert "hunter2" not in str(caught.value)


def test_postgres_commits_durably_even_where_its_default_does_not(new_postgres, tmp_path):
    url = new_postgres() + "?options=-c%20synchronous_commit%3Doff"
    with closing(Database(url, tmp_path)) as database, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


@pytest.mark.parametrize("default", ["repeatable read", "serializable"])
def test_the_isolation_level_does_not_follow_the_servers_default(new_database, tmp_path, default):
    url = new_database()
    if url.startswith("sqlite"):
        pytest.skip("SQLite has one isolation level.")
    with closing(Database(url, tmp_path)) as database, database.writing() as connection:
        name = connection.scalar(sa.text("SELECT current_database()"))
        connection.exec_driver_sql(f"ALTER DATABASE {name} SET default_transaction_isolation = '{default}'")
    levels = []
    with closing(Database(url, tmp_path)) as database:
        for transaction in database.writing, database.snapshot, database.writing, database.reading:
            with transaction() as connection:
                assert connection.scalar(sa.text("SHOW default_transaction_isolation")) == default
                levels.append(connection.scalar(sa.text("SHOW transaction_isolation")))
    assert levels == ["read committed", "repeatable read", "read committed", "read committed"]
