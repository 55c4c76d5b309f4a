"""A helper that is down, a disk that is full, and a server that is told to stop."""

import resource
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from horoball.credentials import Role
from horoball.errors import UnavailableError
from horoball.v1 import device_pb2, match_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.device_pb2_grpc import DeviceServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball.wire.channel import Client, bearer
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.coordinator.jobs.timetable import HELPER_SECONDS
from horoball_server.runtime.launcher import started
from tests.harness import COFFEE

pytestmark = pytest.mark.slow


def eventually(attempt):
    """Repeat until a server is back, or a thread has had its turn."""
    for _ in range(600):
        try:
            if result := attempt():
                return result
        except UnavailableError:
            pass
        time.sleep(0.1)
    raise AssertionError("it never happened")


@contextmanager
def as_process(world, role):
    """Swap one of the world's servers for a real process."""
    getattr(world, f"stop_{role}")()
    with started(role, getattr(world.deployment, role), log=subprocess.DEVNULL) as server:
        world.transport = world.enter_context(closing(GrpcTransport(world.app.coordinator)))
        world.operator = OperatorServiceStub(world.channel(world.deployment.key(Role.OPERATOR)))
        yield server.process


def test_with_the_helper_down_match_and_offers_go_on_and_a_report_waits(learning):
    world, (phone, _) = learning
    world.stop_helper()
    world.launch()
    result = phone.sync()
    assert (result.error.reason, len(phone.offers())) == ("HELPER_UNAVAILABLE", 1)
    assert world.marketer.Match(match_pb2.MatchRequest(audience=audience_to_proto(COFFEE))).in_words

    world.launch(sponsor="Later")
    world.clock.advance(seconds=result.next_sync_seconds + HELPER_SECONDS)
    spent = phone.privacy().epsilon_spent
    result = phone.sync()
    assert len(phone.offers()) == 2  # The waiting report does not hold up the catalog.

    with world.server.jobs.running():
        assert eventually(lambda: not world.status().helper_healthy)
        world.start_helper()
        assert eventually(lambda: world.status().helper_healthy)
    world.clock.advance(seconds=result.next_sync_seconds + 1)
    assert (phone.sync().reported, phone.privacy().epsilon_spent) == (["training"], spent)


def test_a_closed_round_waits_for_the_helper(learning, refused):
    world, phones = learning
    for phone in phones:
        phone.sync()
    world.stop_helper()
    with refused("HELPER_UNAVAILABLE"):
        world.settle()
    assert world.status().rounds[0].state == pb.Round.STATE_CLOSED
    world.start_helper()
    eventually(lambda: world.settle() or world.status().steps_done == 1)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit another process")
@pytest.mark.parametrize(
    ("role", "reason"), [("coordinator", "STORAGE_FAILED"), ("helper", "HELPER_UNAVAILABLE")]
)
def test_a_full_disk_refuses_writes_and_corrupts_nothing(world, query, refused, role, reason):
    name = world.open_load_round()
    first, second = world.raw_phones(2)
    with as_process(world, role) as process:
        report = first.seal(np.zeros(16))
        eventually(lambda: first.upload(report) is None)
        report = second.seal(np.zeros(16))
        # No file of the process can grow, or be written past its first byte.
        room = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, room[1]))
        with refused(reason):
            second.upload(report)
        assert second.check_in().rounds
        assert any(problem.startswith("Uploads are failing.") for problem in world.status().problems)
        assert query(world, "coordinator", "SELECT cohort FROM rounds") == [(1,)]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, room)
        second.upload(report)
        assert not any(problem.startswith("Uploads") for problem in world.status().problems)
    getattr(world, f"start_{role}")()
    finished = eventually(lambda: world.finish(name))
    assert finished.round.cohort == 2
    assert np.abs(finished.noisy_sum).max() < 6.5 * finished.noise
    assert query(world, role, "PRAGMA integrity_check") == [("ok",)]


def test_sigterm_lets_an_upload_finish_and_takes_no_new_call(world, query):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    request = device_pb2.UploadRequest(report=report_to_proto(phone.seal(np.zeros(16))))
    endpoint = world.app.coordinator
    metadata = bearer(phone.call.credential)

    def is_refusing():
        try:
            with Client(endpoint, phone.call.credential) as client:
                DeviceServiceStub(client.channel).CheckIn(device_pb2.CheckInRequest())
        except UnavailableError:
            return True
        return False

    with (
        as_process(world, "coordinator") as process,
        endpoint.channel() as channel,
        closing(sqlite3.connect(world.deployment.helper / "helper.db")) as obstacle,
    ):
        stub = DeviceServiceStub(channel)
        stub.CheckIn(device_pb2.CheckInRequest(), metadata=metadata)
        obstacle.execute("BEGIN IMMEDIATE")  # The upload now waits at the helper.
        upload = stub.Upload.future(request, metadata=metadata, timeout=60)
        stub.GetStatement(device_pb2.GetStatementRequest(), metadata=metadata)  # It arrives after the upload.
        process.terminate()
        eventually(is_refusing)
        assert not upload.done()
        obstacle.rollback()
        upload.result()
        assert process.wait(60) == 0
    assert query(world, "coordinator", "SELECT cohort FROM rounds") == [(1,)]
