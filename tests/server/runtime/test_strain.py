"""The servers under more load, and with larger messages, than they are meant to get."""

import gc
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice

import grpc
import numpy as np
import psutil
import pytest

from horoball import limits
from horoball.errors import ExhaustedError
from horoball.private_sum import protocol
from horoball.private_sum.policy import Policy
from horoball.v1.device_pb2 import UploadRequest
from horoball.wire.channel import bearer
from horoball.wire.private_sum import report_to_proto
from horoball_server.coordinator.provisioning import create_deployment
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_simulator.load.run import run_load
from horoball_simulator.load.scenario import Scenario
from horoball_simulator.load.sums import check_sum
from horoball_simulator.populations.generated import generated_schema


def is_sum_of_ones(released, terms):
    expected = np.full(terms.length, released.round.cohort / terms.unit)
    return check_sum(np.array(released.noisy_sum), expected, noise=released.noise).right


def upload_until_taken(phone, report):
    """Upload a report, and try again for as long as the server says that it is busy."""
    for _ in range(1_000):
        with suppress(ExhaustedError):
            return phone.upload(report)
        time.sleep(0.1)
    raise AssertionError("The server stayed busy.")


@pytest.mark.slow
def test_cancelled_uploads_hold_no_memory_and_none_is_half_counted(world):
    count = 3_000
    name = world.open_load_round(32_000)
    phones = world.raw_phones(100)
    check_in = phones[0].check_in()
    [terms] = check_in.rounds
    reports = [phone.seal(np.ones(terms.length), check_in) for phone in phones]
    requests = [UploadRequest(report=report_to_proto(report)).SerializeToString() for report in reports]
    with world.app.coordinator.channel() as channel:
        upload = channel.unary_unary("/horoball.v1.DeviceService/Upload")
        grpc.channel_ready_future(channel).result(30)

        def cancel_some(first):
            """Cancel 25 uploads, and let the queue empty. So a backlog, which rightly holds memory, stays small."""
            calls = [
                upload.future(requests[number], metadata=bearer(phones[number].call.credential))
                for number in range(first, first + 25)
            ]
            with suppress(ExhaustedError):
                phones[first].check_in()  # Meanwhile the server has taken up some of them, and not others.
            cancelled = sum(call.cancel() for call in calls)
            upload_until_taken(phones[first], reports[first])
            return cancelled

        cancel_some(0)
        before = psutil.Process().memory_info().rss
        cancelled = 0
        for first in islice(cycle(range(0, len(phones), 25)), count):
            cancelled += cancel_some(first)
            if cancelled >= count:
                break
    assert cancelled >= count
    assert psutil.Process().memory_info().rss - before < cancelled * len(requests[0]) / 2
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(upload_until_taken, phones, reports))
    released = world.finish(name)
    assert (released.round.cohort, is_sum_of_ones(released, terms)) == (100, True)


def test_a_flood_is_told_to_come_back_later_and_nothing_acknowledged_is_lost(world, monkeypatch):
    name = world.open_load_round(2_000)
    phones = world.raw_phones(40)
    [terms] = phones[0].check_in().rounds
    verify = HelperClient.verify
    shedding = threading.Event()
    monkeypatch.setattr(limits, "MAX_WAITING_UPLOAD_BYTES", 200_000)
    monkeypatch.setattr(HelperClient, "verify", lambda *given: shedding.wait(30) and verify(*given))

    def send(phone):
        try:
            phone.report(np.ones(terms.length))
        except ExhaustedError as error:
            shedding.set()
            return error.reason, error.retry_seconds > 0

    with ThreadPoolExecutor(len(phones)) as pool:
        answers = list(pool.map(send, phones))
    assert set(answers) == {None, ("OVERLOADED", True)}
    released = world.finish(name)
    assert (released.round.cohort, is_sum_of_ones(released, terms)) == (answers.count(None), True)


@pytest.mark.slow
@pytest.mark.parametrize("keeps_a_share", [False, True])
def test_no_share_outlives_its_round_whatever_the_cohort(world, monkeypatch, keeps_a_share):
    """Count the blocks of memory of about a share's size. Others come and go in caches, which are bounded."""
    phones = world.raw_phones(6)
    length = 2_048
    rounds = 12
    kept = {}
    open_share = protocol.open_as_coordinator

    def open_and_keep(report, terms, keys):
        share = open_share(report, terms, keys)
        kept[terms.round_id] = share
        return share

    def blocks_after_round(cohort):
        name = world.open_load_round(length)
        with ThreadPoolExecutor(cohort) as pool:
            list(pool.map(lambda phone: phone.report(np.ones(length)), phones[:cohort]))
        assert world.finish(name).noisy_sum
        gc.collect()
        return sum(8 * length <= trace.size <= 12 * length for trace in tracemalloc.take_snapshot().traces)

    if keeps_a_share:
        monkeypatch.setattr(protocol, "open_as_coordinator", open_and_keep)
    tracemalloc.start()
    try:
        blocks = [blocks_after_round(2 + number % 5) for number in range(4 + rounds)]
    finally:
        tracemalloc.stop()
    # A thread may still hold its last batch, so the least of four rounds is what really stays.
    growth = min(blocks[-4:]) - min(blocks[:4])
    assert (growth >= rounds / 2) == keeps_a_share


def test_messages_above_grpcs_default_limit_go_both_ways(world):
    from horoball_server.coordinator.store import publication

    model = bytes(5 * 2**20)
    with world.database.writing() as connection:
        digest = publication.put_blob(connection, model, world.clock.now())
    length = 40_000 * 36
    world.open_load_round(length)
    [phone] = world.raw_phones(1)
    assert world.transport.download(phone.call, digest) == model
    phone.report(np.zeros(length))
    assert world.status().rounds[0].cohort == 1


def test_a_model_too_large_for_a_report_is_refused_at_the_start_with_the_limit(tmp_path, refused):
    with refused("BAD_DIMENSIONS") as caught:
        create_deployment(tmp_path, generated_schema(40_000), Policy(), dimensions=200)
    assert "40,000 categories" in str(caught.value)


@pytest.mark.slow
def test_a_model_of_40_000_categories_is_trained():
    found = run_load(Scenario(phones=3, categories=40_000, dimensions=32)).as_json()
    assert (found["passed"], found["accepted"]) == (True, 3)
    assert found["bytes_per_phone_round"]["up"] > 4 * 2**20  # Past gRPC's default limit.
