"""Whole load tests, with real phones in other processes."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy as sa

from horoball.credentials import Role, new_credential
from horoball.v1 import operator_pb2 as pb
from horoball.wire.endpoint import Endpoint
from horoball_sdk.sync.transport import Call
from horoball_server.coordinator.store import reports, tables
from horoball_simulator import rig
from horoball_simulator.load import target
from horoball_simulator.load.http_network import HttpNetwork
from horoball_simulator.load.run import run_load
from horoball_simulator.load.scenario import Scenario
from horoball_simulator.phones.rpcs import UPLOAD_METHOD
from horoball_simulator.rig import Operator
from tests.harness import RawPhone

HOROBALL = Path(sys.executable).with_name("horoball")


@contextmanager
def running(world):
    """Do the load lane's job in the background, as a served coordinator does."""
    stop = threading.Event()

    def work():
        while not stop.wait(0.02):
            world.server.jobs.step_if_due("load")

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def load(world, show=lambda _: None, **plan):
    with running(world):
        return run_load(Scenario(**plan), deployment=world.deployment.folder, show=show).as_json()


def devices_of(world):
    with world.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(tables.devices))


@pytest.mark.slow
def test_the_command_trains_its_own_deployment_and_leaves_only_its_reports(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    options = (
        "--phones 40 --rounds 2 --categories 60 --dimensions 4 --rate 200 --match-rate 20 --min-rate 1e6"
    )
    run = subprocess.run(
        [HOROBALL, "load", *options.split(), "--json", "--html", tmp_path / "load.html"],
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    found = json.loads(run.stdout)
    assert (run.returncode, found["accepted"], found["failed"], found["errors"]) == (1, 80, 0, [])
    [failure] = found["failures"]
    assert "reports a second" in failure
    assert [(round_["task"], round_["check"]["right"]) for round_ in found["rounds"]] == [
        ("training", True)
    ] * 2
    assert 0 < found["latency_ms"]["p50"] <= found["latency_ms"]["p99"] <= found["latency_ms"]["max"]
    assert [found["calls"][rpc]["count"] for rpc in ("Enrol", "Download", "Upload")] == [40, 120, 80]
    assert found["calls"]["Match"]["count"] > 0
    assert found["bytes_per_phone_round"]["up"] > 4 * found["rounds"][0]["values"]
    assert all(found["roles"][role]["cpu_seconds"] > 0 for role in ("phones", "coordinator", "helper"))
    assert failure in (tmp_path / "load.html").read_text()
    assert not list(scratch.glob("horoball-*"))
    assert not [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(scratch) in str(process.info["cmdline"])
    ]


@pytest.mark.slow
def test_a_named_deployment_sees_every_connection_and_is_left_as_it_was(world):
    port = int(world.app.coordinator.address.rpartition(":")[2])
    peers = []

    def count_peers(_):
        connections = [connection for connection in psutil.Process().net_connections() if connection.raddr]
        ours = {connection.laddr.port for connection in connections if connection.raddr.port == port}
        callers = {connection.raddr.port for connection in connections if connection.laddr.port == port}
        peers.append(len(callers - ours))

    world.phone("Espresso").sync()
    found = load(world, count_peers, phones=60, connections=50, retry=0.2, slow=0.2, slow_seconds=0.1)
    assert max(peers) == 50  # Channels opened before the phones' process started did not hang it, either.
    assert (found["passed"], found["accepted"], found["retries"]) == (True, 60, 12)
    assert (found["calls"]["Upload"]["count"], found["calls"]["Sync"]["count"]) == (72, 36)
    assert [(round_["task"], round_["cohort"]) for round_ in found["rounds"]] == [("load", 60)]
    assert (devices_of(world), world.status().latest_model_version) == (1, 1)
    assert world.operator.GetAccounts(pb.GetAccountsRequest()).earned_minor == 0


@pytest.mark.slow
@pytest.mark.parametrize("dropped", [1, 30, 90])
def test_the_sum_is_right_however_many_phones_drop_out(make_world, dropped):
    found = load(make_world(least_cohort=10), phones=100, dropout=dropped / 100, dimensions=32)
    [round_] = found["rounds"]
    assert (found["dropped"], found["failed"], round_["cohort"]) == (dropped, 0, 100 - dropped)
    assert round_["check"]["right"]


@pytest.mark.slow
def test_prepared_reports_are_only_uploaded_and_meet_every_fault(world):
    faults = {"dropout": 0.1, "retry": 0.1, "forged": 0.2, "slow": 0.1, "slow_seconds": 0.1}
    found = load(world, phones=20, rounds=2, prepared=True, **faults)
    assert (found["failures"], found["errors"]) == ([], [])
    assert (found["accepted"], found["dropped"], found["retries"]) == (28, 4, 4)
    assert found["forged"] == {"sent": 8, "accepted": 0}
    assert [(round_["cohort"], round_["check"]["right"]) for round_ in found["rounds"]] == [(14, True)] * 2
    assert {name: call["count"] for name, call in found["calls"].items()} == {"Sync": 20, "Upload": 32}
    assert (found["calls_made"]["count"], found["bytes_per_phone_round"]["down"]) == (40, 0)
    assert devices_of(world) == 0


@pytest.mark.slow
def test_prepared_training_reports_go_over_http_and_give_the_right_sum():
    scenario = Scenario(phones=20, categories=30, dimensions=4, prepared=True, http=True, forged=0.1)
    found = run_load(scenario).as_json()
    [round_] = found["rounds"]
    assert (found["passed"], round_["task"], round_["cohort"]) == (True, "training", 18)
    assert found["forged"] == {"sent": 2, "accepted": 0}


def test_http_that_nobody_answers_is_unreachable(refused):
    network = HttpNetwork(Endpoint("", http_url=f"http://127.0.0.1:{rig.free_ports(1)[0]}"), connections=1)
    with refused("UNREACHABLE"):
        network.call(UPLOAD_METHOD, "credential", b"", 30)


@pytest.mark.slow
def test_forged_reports_count_in_the_bytes_and_the_calls(world):
    honest, forging = (load(world, phones=10, forged=share) for share in (0, 0.5))
    assert forging["bytes_per_phone_round"]["up"] == honest["bytes_per_phone_round"]["up"]
    assert forging["calls_made"]["count"] == honest["calls_made"]["count"]


def test_a_plan_that_would_miss_the_least_cohort_is_refused_at_the_start(make_world, refused):
    with refused("BAD_LOAD_PLAN", field="phones"):
        load(make_world(least_cohort=11), phones=100, dropout=0.9)


@pytest.mark.slow
def test_a_coordinator_that_spoils_a_sum_fails_the_run(world, monkeypatch):
    add = reports.add_to_sum
    monkeypatch.setattr(reports, "add_to_sum", lambda *given: add(*given[:3], 2 * given[3], given[4]))
    assert load(world, phones=5)["failures"] == [
        "rounds/1: The released sum is not the phones' sum plus the stated noise."
    ]


@pytest.mark.slow
def test_a_run_ends_when_its_time_is_up(world):
    found = load(world, phones=40, rounds=3, slow=1, slow_seconds=0.5, concurrency=1, max_seconds=1)
    assert (found["accepted"] + found["failed"], len(found["rounds"]), found["passed"]) == (40, 1, False)
    assert found["errors"][0]["reason"] == "OUT_OF_TIME"


@pytest.mark.slow
def test_an_interrupted_run_closes_its_round_revokes_its_phones_and_keeps_its_figures(world):
    def interrupt(result):
        if result.stats.accepted:
            raise KeyboardInterrupt

    found = load(world, interrupt, phones=5, rounds=2)
    assert found["failures"] == [
        "The test stopped early, and these are its figures so far. It was interrupted."
    ]
    assert found["accepted"] > 0
    assert found["rate"]["achieved"] == pytest.approx(
        found["accepted"] / found["timeline"][-1]["seconds"], rel=0.5
    )
    assert devices_of(world) == 0
    assert world.status().rounds[0].state != pb.Round.STATE_OPEN


def test_a_run_whose_helper_stalls_keeps_its_figures(world, monkeypatch):
    def release(*_, **__):
        world.server.jobs.problems["load"] = "The helper is not answering."

    monkeypatch.setattr(rig, "TROUBLE_SECONDS", 0)
    monkeypatch.setattr("horoball_server.coordinator.jobs.lanes.release_round", release)
    found = load(world, phones=5)
    assert (found["accepted"], found["passed"], devices_of(world)) == (5, False, 0)
    assert "The helper is not answering." in found["failures"][0]


@pytest.mark.slow
def test_a_test_under_way_is_left_alone_and_one_that_was_killed_is_cleaned_up(world, monkeypatch, refused):
    name = world.open_load_round()
    codes = world.operator.CreateEnrolmentCodes(
        pb.CreateEnrolmentCodesRequest(payees=[target.PAYEE], load=True)
    ).codes
    phone = RawPhone(world, Call(new_credential(Role.DEVICE), 30))
    world.transport.enrol(Call(codes[0], 30), phone.call.credential)
    monkeypatch.setattr(target, "time", SimpleNamespace(sleep=lambda _: phone.report([0] * 16)))
    with refused("ROUND_UNDER_WAY"):
        load(world, phones=5)
    assert (devices_of(world), world.status().rounds[0].state) == (1, pb.Round.STATE_OPEN)

    monkeypatch.setattr(target, "time", SimpleNamespace(sleep=lambda _: None))
    assert load(world, phones=5)["passed"]
    assert world.operator.GetRound(pb.GetRoundRequest(name=name)).round.state == pb.Round.STATE_ABANDONED
    assert devices_of(world) == 0


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_signal_leaves_no_file_and_unless_it_kills_gives_the_figures(world, tmp_path, stop):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [
        "env",
        "--default-signal=HUP",
        HOROBALL,
        "load",
        "-d",
        world.deployment.folder,
        "--phones",
        "900",
        "--rate",
        "5",
        "--json",
    ]
    with (
        running(world),
        subprocess.Popen(
            command,
            env=os.environ | {"TMPDIR": str(scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as run,
    ):
        try:
            Operator(world.operator).wait_until(
                lambda status: run.poll() is not None or (status.rounds and status.rounds[0].cohort >= 25)
            )
            # A terminal or a service manager signals the phones' processes too. The kernel kills just one.
            (os.kill if stop is signal.SIGKILL else os.killpg)(run.pid, stop)
            printed, complaints = run.communicate(timeout=120)
        finally:
            run.kill()
    assert list(scratch.glob("horoball-*")) == []
    assert "Traceback" not in complaints
    assert "leaked" not in complaints
    if stop is not signal.SIGKILL:
        assert (run.returncode, json.loads(printed)["accepted"] > 0, devices_of(world)) == (1, True, 0)
        assert world.status().rounds[0].state != pb.Round.STATE_OPEN
