"""The servers under more load, and with larger messages, than they are meant to get."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest

from horoball import limits
from horoball.errors import ExhaustedError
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


@pytest.mark.parametrize("count", [1_000, pytest.param(10_000, marks=pytest.mark.slow)])
def test_cancelled_uploads_hold_no_memory_and_none_is_half_counted(world, count):
    name = world.open_load_round(32_000)
    phones = world.raw_phones(100)
    check_in = phones[0].check_in()
    [terms] = check_in.rounds
    reports = [phone.seal(np.ones(terms.length), check_in) for phone in phones]
    requests = [UploadRequest(report=report_to_proto(report)).SerializeToString() for report in reports]
    with world.app.coordinator.channel() as channel:
        upload = channel.unary_unary("/horoball.v1.DeviceService/Upload")
        grpc.channel_ready_future(channel).result(30)

        def cancel_all():
            calls = [
                upload.future(request, metadata=bearer(phone.call.credential))
                for phone, request in zip(phones, requests, strict=True)
            ]
            phones[0].check_in()  # Meanwhile the server has taken up some of them, and not others.
            return sum(call.cancel() for call in calls)

        cancel_all()
        before = psutil.Process().memory_info().rss
        cancelled = 0
        for _ in range(1_000):
            cancelled += cancel_all()
            if cancelled >= count:
                break
    assert cancelled >= count
    assert psutil.Process().memory_info().rss - before < cancelled * len(requests[0]) / 2
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda phone, report: phone.upload(report), phones, reports))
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
def test_memory_is_flat_over_many_rounds_with_varying_cohorts(world):
    phones = world.raw_phones(6)
    random = np.random.default_rng(0)
    length = 4_096

    def held_after(rounds):
        for _ in range(rounds):
            name = world.open_load_round(length)
            with ThreadPoolExecutor(6) as pool:
                list(pool.map(lambda phone: phone.report(np.ones(length)), phones[: random.integers(2, 7)]))
            assert world.finish(name).noisy_sum
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(2)
    tracemalloc.start()
    try:
        warm = held_after(4)
        growth = held_after(8) - warm
    finally:
        tracemalloc.stop()
    assert growth < 8 * 4 * length  # Less than one share for each round.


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
    assert min(found["bytes_per_phone_round"].values()) > 4 * 2**20
