"""Metrics and logs, from the servers as they are really run."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from horoball.credentials import Role
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.runtime.launcher import started
from horoball_server.runtime.metrics import exported
from horoball_simulator.rig import Operator, free_ports

pytestmark = pytest.mark.slow


def scrape(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def calls_in(page):
    [calls] = (family for family in text_string_to_metric_families(page) if family.name == "horoball_calls")
    totals = [sample for sample in calls.samples if "total" in sample.name]
    return {(total.labels["rpc"], total.labels["outcome"]): total.value for total in totals}


def test_metrics_and_logs_count_what_happened_and_name_nobody(world, tmp_path, refused):
    phones = world.raw_phones(3)
    ports = free_ports(2)
    files = world.deployment
    world.stop_coordinator()
    world.stop_helper()
    with (
        (tmp_path / "log").open("ab") as log,
        started("helper", files.helper, f"--metrics=127.0.0.1:{ports[0]}", log=log),
        started("coordinator", files.coordinator, f"--metrics=127.0.0.1:{ports[1]}", log=log),
        Client(world.app.coordinator, files.key(Role.OPERATOR)) as client,
        closing(GrpcTransport(world.app.coordinator)) as world.transport,
    ):
        operator = Operator(OperatorServiceStub(client.channel))
        name = operator.stub.OpenRound(pb.OpenRoundRequest(load={"length": 8, "target_cohort": 9})).round.name
        reports = [phone.report(np.zeros(8)) for phone in phones]
        with refused("ALREADY_REPORTED"):
            phones[0].report(np.zeros(8))
        operator.finish(name)
        pages = [scrape(port) for port in ports]

    helper, coordinator = map(calls_in, pages)
    assert (helper["HelperService.Verify", "OK"], helper["HelperService.Release", "OK"]) == (3, 1)
    assert [coordinator["DeviceService.Upload", outcome] for outcome in ("OK", "ALREADY_REPORTED")] == [3, 1]
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [line["values"] for line in lines if line["event"].startswith("Released")] == [[1, 3]]
    personal = ["payee-", *(phone.call.credential for phone in phones)]
    personal += [report.id.hex() for report in reports]
    assert not [text for text in personal if text in str([pages, lines])]


def test_a_metrics_port_in_use_is_refused(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken, refused("PORT_IN_USE", field="metrics"):
        exported(f"127.0.0.1:{taken.getsockname()[1]}").__enter__()
