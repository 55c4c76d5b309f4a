"""Measure the coordinator under uploads alone: CPU beside a bare handler, peak rate, Match, and overload.

python benchmarks/uploads.py DEPLOYMENT

The deployment is a trained one from `horoball simulate`, and is not running. A copy of it is used. Reports are
sealed beforehand, since real phones cost more than the coordinator does and could not outrun it on one machine.
"""

import argparse
import asyncio
import os
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # As in the coordinator, whose worker is copied here.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc
import numpy as np
import psutil
from copies import scratch_copy

from horoball.credentials import Role, new_credential
from horoball.errors import UnavailableError
from horoball.limits import MAX_COHORT
from horoball.private_sum.protocol import shard
from horoball.v1 import device_pb2, operator_pb2
from horoball.wire.channel import MESSAGE_OPTIONS, bearer
from horoball.wire.errors import error_from_call
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.transport import Call
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store import rounds
from horoball_server.coordinator.workflows.folder import CoordinatorFolder, latest_knowledge
from horoball_server.coordinator.workflows.rounds import inputs_of, released_sum
from horoball_server.learning.generator.critic_round import critic_steps
from horoball_server.runtime.settings import TLS_FILE
from horoball_server.runtime.workers import ProcessExecutor, WorkerProcess
from horoball_simulator.load.marketers import MATCH, Marketers
from horoball_simulator.load.sums import check_sum
from horoball_simulator.load.usage import usage_of
from horoball_simulator.rig import free_ports, in_processes

LENGTH = 1_563 * 32
SERVICE = "horoball.v1.DeviceService"
IN_FLIGHT = 128
CONNECTIONS = 8
MATCH_RATE = 10
WARM_UP_SECONDS = 10


async def send(endpoint, rpc, calls, *, rate=None):
    """Make calls, each a credential and a request's bytes, at a rate or else IN_FLIGHT at a time.

    Return the count of each outcome, the seconds taken, and the rate at which calls were really sent.
    """
    channels = [
        grpc.aio.secure_channel(endpoint.address, endpoint.credentials(), endpoint.options())
        for _ in range(CONNECTIONS)
    ]
    await asyncio.gather(*(channel.channel_ready() for channel in channels))
    methods = [channel.unary_unary(f"/{SERVICE}/{rpc}") for channel in channels]
    room = asyncio.Semaphore(len(calls) if rate else IN_FLIGHT)
    began = last_sent = time.monotonic()

    async def call(number, credential, request):
        nonlocal last_sent
        await asyncio.sleep(began + number / rate - time.monotonic() if rate else 0)
        async with room:
            last_sent = time.monotonic()
            try:
                await methods[number % CONNECTIONS](request, metadata=bearer(credential), timeout=120)
            except grpc.RpcError as failed:
                error = error_from_call(failed, "the server")
                return f"{error.reason}, retry in {error.retry_seconds:g} s"
            return "OK"

    outcomes = Counter(
        await asyncio.gather(*(call(number, *arguments) for number, arguments in enumerate(calls)))
    )
    seconds = time.monotonic() - began
    await asyncio.gather(*(channel.close() for channel in channels))
    return outcomes, seconds, len(calls) / (last_sent - began)


def serve_bare(pem, address):
    """Run a grpc.aio server, tuned as Horoball's are, whose one handler takes an upload's bytes and does nothing."""

    async def receive(request, context):
        return b""

    async def serve():
        handler = grpc.method_handlers_generic_handler(
            SERVICE, {"Upload": grpc.unary_unary_rpc_method_handler(receive)}
        )
        server = grpc.aio.server(handlers=[handler], options=MESSAGE_OPTIONS)
        server.add_secure_port(address, grpc.ssl_server_credentials([(pem, pem)]))
        await server.start()
        await server.wait_for_termination()

    asyncio.run(serve())


@contextmanager
def repeating(work):
    """Call a function again and again in another thread, until the context ends."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            work()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


@contextmanager
def generator_training(deployment):
    """Train the generator on its last round again and again, in a worker like the coordinator's."""
    with (
        CoordinatorFolder(deployment.coordinator) as folder,
        folder.store.reading() as connection,
    ):
        learning_rounds = rounds.latest(connection, lane=Lane.LEARNING)
        last = next(round_ for round_ in learning_rounds if round_.terms.task == "critic")
        given = inputs_of(connection, last), released_sum(connection, last)
    step = critic_steps(1, population=10**6)[-1]
    knowledge = latest_knowledge(deployment.folder)

    def train():
        with suppress(UnavailableError):  # How the worker says that it was closed.
            worker.run(step.consume, knowledge, *given)

    with closing(WorkerProcess()) as worker, repeating(train):
        yield


class Bench:
    """A running coordinator with enrolled load-test phones, whose sealed reports can be uploaded to it."""

    def __init__(self, deployment, servers, phones):
        self.servers = servers
        self.endpoint = deployment.app().coordinator
        self.coordinator = psutil.Process(servers.coordinator.process.pid)
        self.run = asyncio.Runner().run
        self.credentials = [new_credential(Role.DEVICE) for _ in range(phones)]
        requests = [
            device_pb2.EnrolRequest(credential=credential).SerializeToString()
            for credential in self.credentials
        ]
        codes = servers.operator.codes(["benchmark"] * phones, load=True)
        outcomes, *_ = self.run(send(self.endpoint, "Enrol", list(zip(codes, requests, strict=True))))
        assert outcomes == {"OK": phones}

    @contextmanager
    def round(self, count):
        """Open a load round, and yield its sealed uploads and a list for the numbers acknowledged.

        Afterwards, finish the round and print whether its sum is right.
        """
        operator = self.servers.operator
        load = {"length": LENGTH, "target_cohort": MAX_COHORT}
        name = operator.stub.OpenRound(operator_pb2.OpenRoundRequest(load=load)).round.name
        with closing(GrpcTransport(self.endpoint)) as transport:
            check_in = transport.check_in(Call(self.credentials[0], 60))
        [terms] = check_in.rounds
        vector = np.full(LENGTH, 16, np.int32)
        keys = {"coordinator_key": check_in.coordinator_key, "helper_key": check_in.helper_key.public_key}
        calls = []
        acknowledged = []
        for credential in self.credentials[:count]:
            report = report_to_proto(shard(vector, terms, **keys))
            calls.append((credential, device_pb2.UploadRequest(report=report).SerializeToString()))
        yield calls, acknowledged
        cohort = operator.finish(name).cohort
        released = operator.stub.GetRound(operator_pb2.GetRoundRequest(name=name))
        check = check_sum(np.array(released.noisy_sum), cohort * (vector / terms.unit), noise=released.noise)
        verdict = "right" if check.right else "WRONG"
        print(f"  {sum(acknowledged):,} acknowledged, {cohort:,} in the sum, which is {verdict}")

    def cpu_ms(self, process, endpoint, calls):
        """Send uploads to a server, and return its CPU milliseconds for each, the number accepted and the seconds."""
        before = usage_of(process).cpu_seconds
        outcomes, seconds, _ = self.run(send(endpoint, "Upload", calls))
        return 1e3 * (usage_of(process).cpu_seconds - before) / len(calls), outcomes["OK"], seconds


def measure(deployment, servers, phones):
    bench = Bench(deployment, servers, phones)
    bare = ProcessExecutor(int)
    endpoint = replace(bench.endpoint, address=f"127.0.0.1:{free_ports(1)[0]}")
    try:
        process = psutil.Process(bare.submit(os.getpid).result())
        bare.submit(serve_bare, (deployment.coordinator / TLS_FILE).read_bytes(), endpoint.address)
        with bench.round(phones) as (calls, acknowledged):
            before, *_ = bench.cpu_ms(process, endpoint, calls)
            ours, accepted, seconds = bench.cpu_ms(bench.coordinator, bench.endpoint, calls)
            after, *_ = bench.cpu_ms(process, endpoint, calls)
            acknowledged.append(accepted)
            peak = accepted / seconds
            print(f"Bare handler: {before:.3f} ms an upload before, {after:.3f} ms after")
            print(f"Coordinator: {ours:.3f} ms, {2 * ours / (before + after):.1f} times that")
            print(f"Peak: {peak:.0f} uploads a second")
    finally:
        bare.stop()

    marketers = Marketers(servers.marketer, latest_knowledge(deployment.folder).schema, rate=MATCH_RATE)
    # The first Match with a size scores the synthetic people, which match_cpu.py times.
    with marketers.asking():
        time.sleep(WARM_UP_SECONDS)
    marketers.meter.drain()
    with generator_training(deployment), bench.round(phones) as (calls, acknowledged), marketers.asking():
        outcomes, seconds, _ = bench.run(send(bench.endpoint, "Upload", calls, rate=0.7 * peak))
        acknowledged.append(outcomes["OK"])
        tally = marketers.meter.drain()
        match = tally.latencies[MATCH]
        assert not marketers.unready, "the deployment is not trained"
        print(f"At {0.7 * peak:.0f} a second while the generator trains: {dict(outcomes)} in {seconds:.1f} s")
        p50, p99 = map(match.percentile_ms, (50, 99))
        print(f"  Match: {match.count} calls, {tally.errors.total()} errors, p50 {p50} ms, p99 {p99} ms")

    with bench.round(phones) as (calls, acknowledged):
        held = [usage_of(bench.coordinator).memory_mib]

        def sample_memory():
            time.sleep(0.05)
            held.append(usage_of(bench.coordinator).memory_mib)

        with repeating(sample_memory):
            outcomes, seconds, offered = bench.run(send(bench.endpoint, "Upload", calls, rate=3 * peak))
        acknowledged.append(outcomes["OK"])
        print(
            f"Aiming at {3 * peak:.0f} a second, and reaching {offered:.0f}: {dict(outcomes)} in {seconds:.1f} s"
        )
        print(f"  the coordinator's memory went from {held[0]:.0f} to at most {max(held):.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("deployment", type=Path)
    parser.add_argument(
        "--phones", type=int, default=3_000, help="each holds 400 kB of this process's memory"
    )
    options = parser.parse_args()
    with scratch_copy(options.deployment) as copy, in_processes(copy) as running:
        measure(copy, running, options.phones)
