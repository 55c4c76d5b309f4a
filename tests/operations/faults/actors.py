"""What runs in each process: the product's own code, with its transactions and calls watched from outside."""

import asyncio
import multiprocessing
import os
import sys
import threading
from contextlib import contextmanager

import sqlalchemy as sa

from horoball.clock import DAY_SECONDS
from horoball.errors import UnavailableError
from horoball.private_sum import shares
from horoball.wire.channel import Client
from horoball_sdk import Profile
from horoball_sdk.store.database import PhoneDatabase
from horoball_sdk.sync import reporting
from horoball_sdk.sync.grpc_transport import GrpcNetwork
from horoball_sdk.sync.network import NetworkTransport
from horoball_sdk.sync.result import Outcome
from horoball_sdk.sync.sync import Sync
from horoball_server.coordinator.jobs import timetable
from horoball_server.coordinator.main import serve_coordinator
from horoball_server.coordinator.store import payee_ranges
from horoball_server.coordinator.store.transactions import CoordinatorStore
from horoball_server.coordinator.workflows import rounds
from horoball_server.helper import aggregator
from horoball_server.helper.main import serve_helper
from horoball_server.keys import vault
from horoball_server.runtime import server_clock
from horoball_server.runtime.database import Database
from horoball_server.runtime.workers import WorkerProcess
from horoball_simulator.load.http_network import HttpNetwork

PRELOADED = [
    "horoball_sdk",
    "horoball_server.coordinator.main",
    "horoball_server.helper.service",
    HttpNetwork.__module__,
]
TRY_AGAIN = 75
"""An exit code that a crash does not give."""


def run_server(wires, folder, clock):
    threading.Thread(target=_end_with_the_test, daemon=True).start()
    _watch_server_commits(wires)
    _watch_noise(wires, aggregator if wires.role == "helper" else rounds)
    _watch_helper_calls(wires)
    _watch_jumps(wires)
    # Learning is a pure function. Its own process would only add seconds of imports to each restart.
    WorkerProcess.run = lambda _, function, *given: function(*given)
    # So that the run need not wait long after a jump or an outage.
    timetable.HELPER_SECONDS = 1
    server_clock.HOLD_SECONDS_PER_DAY = 0.1
    payee_ranges.ROWS_AT_ONCE = 1  # So that a few people's shares and payouts take several transactions.

    async def serve():
        async with (serve_helper if wires.role == "helper" else serve_coordinator)(
            folder, server_clock.CheckedClock(clock, folder)
        ):
            await asyncio.Event().wait()

    try:
        asyncio.run(serve())
    except UnavailableError as error:  # A server does not start without its database, and is started again.
        if error.reason != "STORAGE_FAILED":
            raise
        wires.note("not started", str(error))
        sys.exit(TRY_AGAIN)


def run_phone(wires, path, app, clock, over_http):
    """Sync once, and exit with 0 if that worked."""
    _watch_phone_commits(wires)
    seal = reporting.shard

    def sealing(vector, *arguments, **keys):
        report = seal(vector, *arguments, **keys)
        wires.note("vector", report.id, vector.astype(shares.WORD).tobytes())
        return report

    class Transport(NetworkTransport):
        def invoke(self, rpc, request, call):
            sent = (path.stem, request.report.terms_digest, request.report.id) if rpc == "Upload" else ()
            if sent:
                wires.note("sent", *sent)
            name = f"{rpc} over HTTP" if over_http else rpc
            reply = wires.call(name, lambda: NetworkTransport.invoke(self, rpc, request, call))
            if sent:
                wires.note("acknowledged", *sent)
            return reply

    reporting.shard = sealing
    Sync._back_off = lambda *_: None  # The run would wait for hours.
    network = HttpNetwork(app.coordinator, connections=1) if over_http else GrpcNetwork(app.coordinator)
    result = Profile(path, app, transport=Transport(network), clock=clock).sync()
    sys.exit(0 if result.outcome is Outcome.SYNCED else TRY_AGAIN)


def _end_with_the_test():
    multiprocessing.parent_process().join()
    os._exit(1)


def _watch_server_commits(wires):
    writing = Database.writing
    transaction = CoordinatorStore.transaction
    overwrite = vault._overwrite
    latest = []

    @contextmanager
    def watched(database):
        statements = []
        with writing(database) as connection:
            connection.info["statements"] = statements
            sa.event.listen(
                connection, "before_execute", lambda _, statement, *__: statements.append(_text(statement))
            )
            yield connection
            wires.commit("before", statements)
            if any(statement.startswith("UPDATE vault") for statement in statements):
                latest[:] = wires.steps(statements)
        wires.commit("after", statements)

    @contextmanager
    def named(store, name):
        with transaction(store, name) as connection:
            connection.info["statements"].append(name)
            yield connection

    def overwriting(file, link):
        """Any thread may be the one that brings the file up to the latest change of keys."""
        steps = latest.copy()
        for step in steps:
            wires.kill(f"before writing the vault's file for {step}")
        overwrite(file, link)
        for step in steps:
            wires.kill(f"after writing the vault's file for {step}")

    Database.writing = watched
    CoordinatorStore.transaction = named
    vault._overwrite = overwriting


def _text(statement):
    """The start of a statement that writes, in the same words for every kind of database."""
    if getattr(statement, "is_insert", False):
        return f"INSERT INTO {statement.table.name}"
    return str(statement) if getattr(statement, "is_update", False) else ""


def _watch_phone_commits(wires):
    transaction = PhoneDatabase.transaction

    @contextmanager
    def watched(storage):
        if storage._connection.in_transaction:
            yield
            return
        statements = []
        with transaction(storage):
            storage._connection.set_trace_callback(statements.append)
            yield
            wires.commit("before", statements)
        wires.commit("after", statements)

    PhoneDatabase.transaction = watched


def _watch_jumps(wires):
    jump = server_clock._Jump

    def watched(seconds, held_at):
        wires.note("jump", round(seconds / DAY_SECONDS))
        return jump(seconds, held_at)

    server_clock._Jump = watched


def _watch_noise(wires, module):
    draw = module.discrete_gaussian

    def watched(count, scale):
        noise = draw(count, scale)
        wires.note(f"{wires.role} noise", noise.astype(shares.WORD).tobytes())
        return noise

    module.discrete_gaussian = watched


def _watch_helper_calls(wires):
    def watched(make):
        def method(client, name, **coding):
            rpc = name.rpartition("/")[2]
            call = make(client, name, **coding)

            def release(parts, **options):
                share = call(iter(parts), **options)
                wires.note("helper share", parts[0].terms_digest, share.noisy_share)
                return share

            def faulty(request, **options):
                send, request = (release, list(request)) if rpc == "Release" else (call, request)
                return wires.call(rpc, lambda: send(request, **options))

            return faulty

        return method

    Client.unary_unary = watched(Client.unary_unary)
    Client.stream_unary = watched(Client.stream_unary)
