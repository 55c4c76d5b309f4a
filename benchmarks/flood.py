"""Measure how far one marketer's flood of large calls slows phones and another marketer, over gRPC and HTTP.

python benchmarks/flood.py DEPLOYMENT

The deployment is a trained one from `horoball simulate`, and is not running. A copy of it is used. Each flood comes
from a new marketer with three keys. It is measured at its start, while that marketer may use a whole core, and a flood
of Matches again once the burst is spent. A phone arrives as it does for a sync, on a new connection and with a
credential that must be looked up. Over HTTP, marketers send JSON and phones send protobuf.
"""

import argparse
import http.client
import itertools
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import numpy as np
from copies import scratch_copy
from google.protobuf import json_format

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, new_credential
from horoball.errors import HoroballError
from horoball.offers.audience import Audience
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.sdk_levels import SDK_LEVEL
from horoball.v1 import device_pb2, marketer_pb2, match_pb2, operator_pb2
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball.wire.channel import bearer
from horoball.wire.errors import typed_errors
from horoball.wire.public import decode_schema
from horoball.wire.refusals import error_from_connect
from horoball_server.runtime.launcher import started
from horoball_server.runtime.workers import ProcessExecutor
from horoball_simulator.rig import Rig, free_ports

FLOOD_RATE = 10
FLOOD_KEYS = 3
PROBE_RATE = 10
"""How many times a second each kind of call is timed, on average."""
CALL_SECONDS = 120
WINDOW_SECONDS = 8
"""How long calls are timed for, for each set of figures."""
WINDOW_STARTS = {"Match": (0, 30), "CreateCampaign": (0,)}
"""For each method that floods, the seconds into the flood at which calls are timed."""
CHECK_IN = device_pb2.CheckInRequest(protocol_versions=[PROTOCOL_VERSION], sdk_level=SDK_LEVEL)


class GrpcConnection:
    """A connection that sends encoded requests over gRPC."""

    name = "gRPC"

    def __init__(self, endpoint, http_address):
        self._channel = endpoint.channel()
        self.close = self._channel.close

    @staticmethod
    def encode(rpc, request):
        return request.SerializeToString()

    def call(self, rpc, key, content):
        with typed_errors("the coordinator"):
            self._channel.unary_unary(f"/horoball.v1.{rpc}")(content, CALL_SECONDS, bearer(key))


class HttpConnection:
    """A connection that sends encoded requests over HTTP."""

    name = "HTTP"

    def __init__(self, endpoint, http_address):
        self._connection = http.client.HTTPConnection(http_address, timeout=CALL_SECONDS)
        self.close = self._connection.close

    @staticmethod
    def encode(rpc, request):
        if rpc.startswith("Marketer"):
            return json_format.MessageToJson(request, indent=None).encode()
        return request.SerializeToString()

    def call(self, rpc, key, content):
        media_type = "application/json" if rpc.startswith("Marketer") else "application/proto"
        headers = {"authorization": f"Bearer {key}", "content-type": media_type}
        self._connection.request("POST", f"/horoball.v1.{rpc}", content, headers)
        response = self._connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise error_from_connect(response.status, body)


def send_once(protocol, addresses, rpc, content, key):
    """Send an encoded request on a connection of its own, and return "answered" or the reason for its refusal."""
    try:
        with closing(protocol(*addresses)) as connection:
            connection.call(rpc, key, content)
    except HoroballError as error:
        return error.reason
    return "answered"


def flood(send, keys, seconds):
    """Call `send` with a key FLOOD_RATE times a second, whatever has been answered. Return the outcomes so far."""
    count = FLOOD_RATE * seconds
    senders = ThreadPoolExecutor(count)
    began = time.monotonic()
    calls = []
    for number in range(count):
        time.sleep(max(began + number / FLOOD_RATE - time.monotonic(), 0))
        calls.append(senders.submit(send, keys[number % len(keys)]))
    return Counter(call.result() if call.done() else "waiting" for call in calls)


def print_ratios(quiet, flooded):
    """Print a table of the times of calls in each window of a flood, over their quiet times."""
    print("| Call | From second | Quiet median, ms | In the flood | Ratio | Ratio of the 95th percentiles |")
    print("|---|---|---|---|---|---|")
    for start, times in flooded.items():
        for name in quiet:
            before = np.quantile(quiet[name], [0.5, 0.95])
            during = np.quantile(times[name], [0.5, 0.95])
            figures = before[0], during[0], *during / before
            print(f"| {name} | {start} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


def largest_audience(taxonomy, random):
    """Return an audience with the most groups and categories that are allowed, named by their paths."""
    leaves = np.setdiff1d(np.flatnonzero(~taxonomy.sensitive), taxonomy.parents)
    width = min(limits.MAX_AUDIENCE_CATEGORIES // limits.MAX_GROUPS, len(leaves))
    groups = (random.choice(leaves, width, replace=False) for _ in range(limits.MAX_GROUPS))
    return audience_to_proto(Audience(tuple(tuple(map(taxonomy.path, group)) for group in groups)))


class Bench:
    """A running coordinator, with the phones and the marketer whose calls are timed."""

    def __init__(self, rig, http_address):
        self.operator = rig.operator
        self.addresses = rig.app.coordinator, http_address
        self.random = np.random.default_rng(0)
        self.key = self.new_key("Bystander")
        # Enough phones that the gate has forgotten each one before it calls again.
        self.phones = [new_credential(Role.DEVICE) for _ in range(20 * PROBE_RATE)]
        codes = self.operator.codes(["benchmark"] * len(self.phones), load=True)
        with closing(GrpcConnection(*self.addresses)) as connection:
            for code, phone in zip(codes, self.phones, strict=True):
                request = device_pb2.EnrolRequest(credential=phone)
                connection.call("DeviceService/Enrol", code, request.SerializeToString())
        self.arrivals = itertools.cycle(self.phones[1:])
        schema = decode_schema(self.operator.stub.GetSchema(operator_pb2.GetSchemaRequest()).schema)
        listed = rig.marketer.ListCategories(match_pb2.ListCategoriesRequest()).categories
        common = max(listed, key=lambda entry: entry.reach.estimate)
        if not common.reach.estimate:
            raise SystemExit("The deployment has no model that can state a reach.")
        self.usual_match = match_pb2.MatchRequest(audience={"all_of": [{"any_of": [common.category.id]}]})
        audience = largest_audience(schema.taxonomy, self.random)
        size = common.reach.estimate // 2
        draft = {
            "sponsor": "Flood",
            "creative": {"title": "An offer"},
            "audience": audience,
            "size": size,
            "price_minor": 10,
            "budget_minor": 10**6,
            "end_time": timestamp(time.time() + 7 * DAY_SECONDS),
        }
        self.floods = {
            "Match": match_pb2.MatchRequest(audience=audience, size=size),
            "CreateCampaign": marketer_pb2.CreateCampaignRequest(campaign=draft, validate_only=True),
        }

    def new_key(self, holder):
        request = operator_pb2.CreateApiKeyRequest(role=Role.MARKETER, holder=holder)
        return self.operator.stub.CreateApiKey(request).secret

    def time_calls(self, protocol):
        """Make each kind of call in turn, at random moments, and return the milliseconds that each took."""
        check_in = protocol.encode("DeviceService/CheckIn", CHECK_IN)
        match = protocol.encode("MarketerService/Match", self.usual_match)

        def arrive():
            with closing(protocol(*self.addresses)) as new_connection:
                new_connection.call("DeviceService/CheckIn", next(self.arrivals), check_in)

        with closing(protocol(*self.addresses)) as connection:
            probes = {
                "A phone's check-in": arrive,
                "The same, on an open connection": lambda: connection.call(
                    "DeviceService/CheckIn", self.phones[0], check_in
                ),
                "Another marketer's Match": lambda: connection.call("MarketerService/Match", self.key, match),
            }
            times = {name: [] for name in probes}
            end = time.monotonic() + WINDOW_SECONDS
            while time.monotonic() < end:
                for name, probe in probes.items():
                    time.sleep(self.random.exponential(1 / PROBE_RATE / len(probes)))
                    began = time.perf_counter()
                    probe()
                    times[name].append(1000 * (time.perf_counter() - began))
        return times

    def compare(self, protocol, method):
        """Print the times of calls during a flood of one method, over their times just before it."""
        rpc = f"MarketerService/{method}"
        keys = [self.new_key(f"{protocol.name} {method}") for _ in range(FLOOD_KEYS)]
        content = protocol.encode(rpc, self.floods[method])
        send = partial(send_once, protocol, self.addresses, rpc, content)
        flooder = ProcessExecutor(int)
        try:
            if (outcome := flooder.submit(send, keys[0]).result()) != "answered":
                raise SystemExit(f"The flood's request is refused: {outcome}.")
            quiet = self.time_calls(protocol)
            outcomes = flooder.submit(flood, send, keys, max(WINDOW_STARTS[method]) + WINDOW_SECONDS)
            began = time.monotonic()
            flooded = {}
            for start in WINDOW_STARTS[method]:
                time.sleep(max(began + start - time.monotonic(), 0))
                flooded[start] = self.time_calls(protocol)
            print(f"\nA flood of {method} over {protocol.name}, and its calls: {dict(outcomes.result())}\n")
        finally:
            flooder.stop()
        print_ratios(quiet, flooded)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("deployment", type=Path)
    options = parser.parse_args()
    with scratch_copy(options.deployment) as copy:
        http_address = f"127.0.0.1:{free_ports(1)[0]}"
        with (
            started("coordinator", copy.coordinator, "--idle", "--http", http_address),
            Rig(copy) as rig,
        ):
            bench = Bench(rig, http_address)
            for method in bench.floods:
                for protocol in GrpcConnection, HttpConnection:
                    bench.compare(protocol, method)


if __name__ == "__main__":
    main()
