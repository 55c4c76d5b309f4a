"""A deployment whose servers and phones are processes, and an operator who restarts whatever dies."""

import multiprocessing
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace

import sqlalchemy as sa
from PIL import Image

from horoball.clock import HOUR_SECONDS
from horoball.credentials import Role
from horoball.errors import RefusedError, UnavailableError
from horoball.private_sum.policy import Policy
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball.wire.channel import Client
from horoball_sdk import Profile
from horoball_server.admin.recovery import servers_in
from horoball_server.coordinator.provisioning import create_deployment
from horoball_server.helper.folder import HelperFolder
from horoball_simulator.rig import free_ports
from tests.harness import COFFEE, DAY, SCHEMA, sign_up
from tests.operations.faults import actors, thawing
from tests.operations.faults.relay import Relay
from tests.operations.faults.timeline import Timeline
from tests.operations.faults.tripwires import JUMPS, LINK_FAULTS, Tripwires
from tests.pictures import saved

COHORT = 3
PRICE_MINOR = 7
BUDGET_MINOR = 1_000_000
PATIENCE_SECONDS = 300
"""The longest that the rig waits for one step. Only a deployment that is stuck comes near this limit."""
JUMP_SECONDS = 2
EXPECTED_EXITS = actors.TRY_AGAIN, -signal.SIGKILL


class FaultRig(ExitStack):
    """A deployment and its phones, run under injected faults.

    The rig starts afresh, or from a frozen `release` 100 days on. With `new_postgres`, both servers use PostgreSQL.
    """

    def __init__(self, folder, *, seed, release=None, new_postgres=None):
        super().__init__()
        self.folder = folder
        self.wires = Tripwires(folder, "operator")
        self.clock = Timeline(folder)
        self.phones = []
        self.retired = []
        self.paid = {}
        self.truth = defaultdict(Counter)
        """The true counts of what phones did, by campaign."""
        self._random = random.Random(seed)
        self._relays = {}
        self._servers = {}
        (folder / "deployment").mkdir()
        self.deployment = create_deployment(
            folder / "deployment",
            SCHEMA,
            Policy(least_cohort=COHORT),
            ports=free_ports(2),
            dimensions=2,
            start_cohort=COHORT,
            target_cohort=COHORT,
            training_only_rounds=500,
            round_seconds=30 * DAY,
        )
        if release:
            facts, phone = thawing.thaw(release, self.deployment)
            self.clock.skip(facts["time"] + 100 * DAY - time.time())
            self.phones.append(phone)
        else:
            with HelperFolder(self.deployment.helper):
                pass  # It makes its tables.
        self.urls = {
            server.role: self._database(server, new_postgres) for server in servers_in(self.deployment.folder)
        }
        card = servers_in(self.deployment.folder)[0].config.helper
        relay = self._relay("the helper", card.address.rpartition(":")[2])
        thawing.configure(
            self.deployment, "coordinator", helper=card.model_copy(update={"address": relay.address})
        )

        self.app = self.deployment.app()
        self.started_at = self.clock.now()
        # Forked from a process that has done the imports, a server is back in a fraction of a second.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(actors.PRELOADED)
        self.callback(self.stop)
        self._stubs = [
            (
                messages,
                stub(self.enter_context(Client(self.app.coordinator, self.deployment.key(role))).channel),
            )
            for messages, stub, role in (
                (operator_pb2, OperatorServiceStub, Role.OPERATOR),
                (marketer_pb2, MarketerServiceStub, Role.MARKETER),
            )
        ]

    def stop(self):
        for process in self._servers.values():
            process.kill()
            process.join()

    def cycle(self):
        """Replace a phone, and take a round as far as its published model and an experiment as far as its invoice.

        Both servers are down for the two days in which the experiment ends.
        """
        version = self.call("GetStatus").latest_model_version
        self._replace_a_phone()
        name = self._launch()
        self.sync_all()
        for path in self.phones:
            self._act(path, int(name.rpartition("/")[2]))
        self.stop()
        self.clock.skip(2 * DAY)
        for _ in self._tries():
            self.sync_all()
            status = self.call("GetStatus")
            campaign = self.call("GetCampaign", name=name).campaign
            if status.model_version > version and campaign.state == Campaign.STATE_SETTLED:
                break
        self.pay(f"payout-{len(self.paid)}")
        self.call("CreateInvoices")
        for invoice in self.invoices():
            if not invoice.HasField("pay_time"):
                self.call("MarkInvoicePaid", name=invoice.name)

    def sync_all(self):
        for path in self.phones:
            for _ in self._tries():
                process = self._start(
                    actors.run_phone, replace(self.wires, role="phone"), path, self.app, self.clock
                )
                process.join()
                if process.exitcode == 0:
                    break
                assert process.exitcode in EXPECTED_EXITS

    def pay(self, payout_id):
        try:
            self.paid[payout_id] = self.call("CreatePayout", payout_id=payout_id).lines
        except RefusedError as error:
            if error.reason == "NOTHING_OWED":
                return
            raise
        self.call("MarkPayoutPaid", payout_id=payout_id)

    def invoices(self):
        return self.call(
            "ListInvoices", operator_pb2.OperatorServiceListInvoicesRequest(page_size=1_000)
        ).invoices

    def call(self, rpc, request=None, **fields):
        messages, stub = next(pair for pair in self._stubs if hasattr(pair[1], rpc))
        request = request or getattr(messages, f"{rpc}Request")(**fields)
        for _ in self._tries():
            try:
                return self.wires.call(rpc, lambda: getattr(stub, rpc)(request))
            except UnavailableError:
                pass
        return None

    def rows(self, query):
        engine = sa.create_engine(self.urls["coordinator"], poolclass=sa.NullPool)
        with engine.connect() as connection:
            return [tuple(row) for row in connection.execute(sa.text(query))]

    def _database(self, server, new_postgres):
        """Return the URL at which the test reads it. The server's own goes through a relay."""
        if new_postgres is None:
            return f"sqlite:///{server.path}/{server.role}.db"
        thawing.move_to_postgres(server, url := new_postgres())
        direct = sa.make_url(url)
        relayed = direct.set(port=self._relay(f"the {server.role}'s database", direct.port).port)
        thawing.configure(
            self.deployment, server.role, database=relayed.render_as_string(hide_password=False)
        )
        return direct.set(drivername="postgresql+psycopg")

    def _relay(self, name, port):
        self._relays[name] = self.enter_context(Relay(port))
        return self._relays[name]

    def _replace_a_phone(self):
        if len(self.phones) == COHORT:
            self.retired.append(self.phones.pop(0))
        payees = {payee for (payee,) in self.rows("SELECT payee FROM devices")}
        if gone := payees - {path.stem for path in self.phones}:
            self.call("RevokeDevices", payees=gone)
        while len(self.phones) < COHORT:
            self.phones.append(path := self.folder / f"phone-{len(self.retired) + len(self.phones)}.db")
            [code] = self.call("CreateEnrolmentCodes", payees=[path.stem]).codes
            with Profile(path, self.app, clock=self.clock) as profile:
                sign_up(profile, code, "Espresso", "Tea", "Jazz", "Chess")

    def _launch(self):
        file = saved(Image.new("RGB", (len(self.truth) + 1, 1)))  # A new one for each campaign.
        self._picture = self.call("CreatePicture", content=file).picture
        campaign = Campaign(
            sponsor="Roastery",
            creative={"title": "Free cup", "picture": self._picture.digest, "alt_text": "A cup"},
            audience=audience_to_proto(COFFEE),
            end_time=timestamp(self.clock.now() + 20 * HOUR_SECONDS),
            price_minor=PRICE_MINOR,
            budget_minor=BUDGET_MINOR,
            experiment={
                "holdout_percent": 40,
                "goals": [{"event": "visit"}],
                "window": {"seconds": HOUR_SECONDS},
            },
        )
        return self.call(
            "CreateCampaign", campaign=campaign, request_id=f"launch-{len(self.truth)}"
        ).campaign.name

    def _act(self, path, campaign_id):
        """Open the app, perhaps take the offer, and perhaps visit. No fault strikes here, so the truth is known."""
        truth = self.truth[campaign_id]
        with Profile(path, self.app, clock=self.clock) as profile:
            offers = profile.offers()
            truth[len(offers), "entered"] += 1
            for offer in offers:
                assert profile.picture(offer) == self._picture.content
                profile.mark_shown(offer)
                truth[1, "reached"] += 1
                if self._random.random() < 0.7:
                    profile.accept(offer)
                    truth[1, "accepted"] += 1
            if self._random.random() < 0.5:
                profile.record_event("visit")
                truth[len(offers), "visited"] += 1

    def _tries(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            assert time.monotonic() < deadline, f"stuck, with {self.wires.armed()} still armed"
            for role in "helper", "coordinator":
                if role not in self._servers or not self._servers[role].is_alive():
                    if ended := self._servers.get(role):
                        assert ended.exitcode in EXPECTED_EXITS, f"the {role} exited with {ended.exitcode}"
                    wires = replace(self.wires, role=role)
                    folder = getattr(self.deployment, role)
                    self._servers[role] = self._start(
                        actors.run_server, wires, folder, Timeline(self.folder, role)
                    )
            self._have_an_accident()
            yield
            time.sleep(0.3)

    def _have_an_accident(self):
        """Now and then, have a clock or a link fail in the middle of what comes next."""
        armed = [fault for fault in self.wires.armed() if fault in JUMPS or fault in LINK_FAULTS]
        if armed and self._random.random() < 0.3:
            self.wires.disarm(fault := self._random.choice(armed))
            (timer := threading.Timer(self._random.random() / 2, self._strike, [fault])).start()
            self.callback(timer.join)

    def _strike(self, fault):
        if fault in JUMPS:
            roles, days = JUMPS[fault]
            for role in roles:
                self.clock.jump(role, days * DAY, lasting=JUMP_SECONDS)
        else:
            name, action = LINK_FAULTS[fault]
            getattr(self._relays[name], action)()

    def _start(self, target, *arguments):
        process = self._context.Process(target=target, args=arguments)
        process.start()
        return process
