"""Both real servers in this process, on loopback TLS, with a clock and jobs that the test drives."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from horoball.credentials import Role, new_credential
from horoball.private_sum.policy import Policy
from horoball.private_sum.protocol import shard
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2, operator_pb2
from horoball.v1.helper_pb2_grpc import HelperServiceStub
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball.wire.channel import Client, Endpoint
from horoball.wire.private_sum import report_to_proto
from horoball_sdk import Profile, Purpose
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.transport import Call
from horoball_sdk.testing import Audience, FakeClock, schema_of
from horoball_simulator.in_process import InProcessServers
from horoball_simulator.phones.fleet import SimulatedStore
from horoball_simulator.rig import new_deployment

DAY = 86_400
SCHEMA = schema_of(
    [
        "Food > Coffee > Espresso",
        "Food > Coffee > Filter",
        "Food > Tea",
        "Food > Bread",
        "Sport > Cycling",
        "Sport > Running",
        "Sport > Chess",
        "Music > Jazz",
        "Music > Opera",
        "Health > Diabetes",
    ],
    {"age": ["young", "old"], "religion": ["some", "none"]},
)
COFFEE = Audience(all_of=(("Coffee",),))


def sign_up(profile, code, *likes, purposes=tuple(Purpose), adult=True):
    profile.consent(*purposes, notice_version="1")
    profile.declare_adult(adult)
    profile.enrol(code)
    profile.like(*likes)
    return profile


class World(InProcessServers):
    """A deployment. Nothing happens in the background: `settle` does all that is due.

    By default the plan never starts. `start_cohort` lets it.
    """

    def __init__(
        self, folder, *, schema=SCHEMA, least_cohort=2, epsilon=4.0, period_seconds=90 * DAY, **settings
    ):
        self.folder = folder
        clock = FakeClock(datetime.now(UTC).replace(microsecond=0))
        policy = Policy(least_cohort=least_cohort, epsilon=epsilon, period_seconds=period_seconds)
        (folder / "deployment").mkdir()
        settings = {"start_cohort": 10**9} | settings
        deployment = new_deployment(folder / "deployment", schema, policy, clock=clock, **settings)
        self.app = deployment.app()
        super().__init__(deployment, clock)
        self.settle()

    def start_coordinator(self):
        super().start_coordinator()
        self.config = self.coordinator.config
        self.store = self.coordinator.store
        self.database = self.coordinator.folder.database
        self.transport = self._coordinator_parts.enter_context(closing(GrpcTransport(self.app.coordinator)))
        self.operator = OperatorServiceStub(self.channel(self.deployment.key(Role.OPERATOR)))
        self.marketer = MarketerServiceStub(self.channel(self.deployment.key(Role.MARKETER)))

    def restart_coordinator(self):
        self.stop_coordinator()
        self.start_coordinator()

    def channel(self, key):
        return self.enter_context(Client(self.app.coordinator, key)).channel

    def new_marketer(self, holder, **terms):
        """Return the stub of another marketer, which is not trusted unless its `terms` say so."""
        key = self.operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role=Role.MARKETER, holder=holder))
        if terms:
            self.set_terms(holder, **terms)
        return MarketerServiceStub(self.channel(key.secret))

    def set_terms(self, holder, **terms):
        marketer = {"holder": holder, **terms}
        request = operator_pb2.UpdateMarketerRequest(marketer=marketer, update_mask={"paths": list(terms)})
        return self.operator.UpdateMarketer(request).marketer

    def helper_stub(self):
        card = self.config.helper
        return HelperServiceStub(
            self.enter_context(Client(Endpoint(card.address, card.ca), card.token)).channel
        )

    def status(self):
        return self.operator.GetStatus(operator_pb2.GetStatusRequest())

    def codes(self, count, *, load=False):
        payees = [f"payee-{secrets.token_hex(4)}" for _ in range(count)]
        return self.operator.CreateEnrolmentCodes(
            operator_pb2.CreateEnrolmentCodesRequest(payees=payees, load=load)
        ).codes

    def open_profile(self, name, app=None, **options):
        options = {"clock": PhoneClock(self.clock)} | options
        return self.enter_context(
            Profile(SimulatedStore(self.folder / f"{name}.db"), app or self.app, **options)
        )

    def phone(self, *likes, name=None, purposes=tuple(Purpose), adult=True, **options):
        """A real SDK phone that has consented, and will enrol at its first sync."""
        profile = self.open_profile(name or secrets.token_hex(4), **options)
        return sign_up(profile, self.codes(1)[0], *likes, purposes=purposes, adult=adult)

    def raw_phones(self, count, *, load=True):
        """Enrolled credentials, for tests that make their own reports. By default they see load rounds."""
        credentials = [new_credential(Role.DEVICE) for _ in range(count)]
        pairs = zip(self.codes(count, load=load), credentials, strict=True)
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda pair: self.transport.enrol(Call(pair[0], 30), pair[1]), pairs))
        return [RawPhone(self, Call(credential, 30)) for credential in credentials]

    def open_load_round(self, length=16, target_cohort=500_000):
        load = operator_pb2.OpenRoundRequest.Load(length=length, target_cohort=target_cohort)
        return self.operator.OpenRound(operator_pb2.OpenRoundRequest(load=load)).round.name

    def finish(self, name):
        """Close a round, do all that follows, and return its GetRoundResponse."""
        self.operator.CloseRound(operator_pb2.CloseRoundRequest(name=name))
        self.settle()
        return self.operator.GetRound(operator_pb2.GetRoundRequest(name=name))

    def draft(self, audience=COFFEE, **fields):
        stated = {
            "sponsor": "Roastery",
            "creative": catalog_pb2.Creative(
                title="Free cup", link="https://example.com/cup", coupon_code="CUP"
            ),
            "audience": audience_to_proto(audience),
            "end_time": timestamp(self.clock.now() + 10 * DAY),
            "price_minor": 10,
            "budget_minor": 1_000_000,
        }
        return campaign_pb2.Campaign(**stated | fields)

    def launch(self, audience=COFFEE, *, by=None, **fields):
        request = marketer_pb2.CreateCampaignRequest(campaign=self.draft(audience, **fields))
        return (by or self.marketer).CreateCampaign(request).campaign.name

    def open_results(self):
        self.clock.advance(seconds=1)
        return self.operator.OpenRound(operator_pb2.OpenRoundRequest(results={})).round.name


class PhoneClock:
    """The world's clock for a phone, whose padding should not move everyone's time."""

    def __init__(self, clock):
        self.now = clock.now
        self.today = clock.today

    def sleep(self, seconds):
        pass


class RawPhone:
    def __init__(self, world, call):
        self.world = world
        self.call = call

    def check_in(self):
        return self.world.transport.check_in(self.call)

    def seal(self, vector, check_in=None, **changed_terms):
        """Seal any integers for the one open round."""
        check_in = check_in or self.check_in()
        [terms] = check_in.rounds
        keys = {"coordinator_key": check_in.coordinator_key, "helper_key": check_in.helper_key.public_key}
        return shard(np.asarray(vector, np.int64), replace(terms, **changed_terms), **keys)

    def upload(self, report):
        self.world.transport.upload(self.call, report_to_proto(report).SerializeToString())

    def report(self, vector):
        report = self.seal(vector)
        self.upload(report)
        return report
