"""A deployment whose servers and phones are processes, and an operator who restarts whatever dies."""

import multiprocessing
import random
import shutil
import signal
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

import sqlalchemy as sa
from PIL import Image

from horoball.clock import HOUR_SECONDS, SystemClock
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
from horoball_server.admin import backups
from horoball_server.admin.recovery import servers_in
from horoball_server.coordinator.provisioning import create_deployment
from horoball_server.coordinator.store import bills
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.folder import HelperFolder
from horoball_server.runtime.settings import HttpSettings
from horoball_simulator.rig import free_ports
from tests.harness import COFFEE, DAY, SCHEMA, sign_up
from tests.operations.faults import actors, thawing
from tests.operations.faults.relay import Relay
from tests.operations.faults.timeline import Timeline
from tests.operations.faults.tripwires import JUMPS, LINK_FAULTS, RESTORES, Tripwires
from tests.pictures import saved

COHORT = 3
PRICE_MINOR = 7
BUDGET_MINOR = 1_000_000
ROGUE = "rogue"
"""The marketer who has an offer taken down in each cycle, and is then billed for its carried sum."""
LEAST_CARRIED_MINOR = 700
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
        self.pictures = {}
        self.truth = defaultdict(Counter)
        """The true counts of what phones did, by campaign."""
        self.taken_down = {}
        """How many people accepted each campaign that was taken down."""
        self.topped_up_minor = 0
        """What the rig itself has added to the rogue's carried sum."""
        self.carried_bills_minor = []
        self.restores = 0
        self._http_phones = set()
        self._rogue = None
        self._timers = []
        self._random = random.Random(seed)
        self._relays = {}
        self._servers = {}
        (folder / "deployment").mkdir()
        *ports, http_port = free_ports(3)
        self.deployment = create_deployment(
            folder / "deployment",
            SCHEMA,
            Policy(least_cohort=COHORT),
            ports=ports,
            http=HttpSettings(listen=f"127.0.0.1:{http_port}"),
            http_url=f"http://{self._relay('the HTTP port', http_port).address}",
            dimensions=2,
            start_cohort=COHORT,
            target_cohort=COHORT,
            training_only_rounds=500,
            round_seconds=30 * DAY,
            revocation_log=folder / "decisions.log",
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
        self.callback(self._let_accidents_happen)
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
        """Replace a phone, take a round as far as its published model, and take two campaigns as far as their invoices.

        One is an experiment, and the other is taken down. Both servers are down for the days in which they end.
        """
        version = self.call("GetStatus").latest_model_version
        self._replace_a_phone()
        experiment = self._launch_experiment()
        harmful = self._launch_harmful_offer()
        self.sync_all()
        for path in self.phones:
            self._act(path, experiment, harmful)
        with self._perhaps_restored("takedown"):
            self.call("TakeDownCampaign", name=harmful.name, reason="Untrue")
        self.stop()
        # A takedown while the clock is ahead leaves the campaign measured up to its planned end.
        [(shown_until,)] = self.rows(f"SELECT shown_until FROM campaigns WHERE id = {_id_of(harmful)}")
        self.clock.skip(max(2 * DAY, shown_until + HOUR_SECONDS - self.clock.now()))
        for _ in self._tries():
            self.sync_all()
            status = self.call("GetStatus")
            states = {
                self.call("GetCampaign", name=experiment.name).campaign.state,
                self.call("GetCampaign", name=harmful.name, by=self._rogue).campaign.state,
            }
            if status.model_version > version and states == {Campaign.STATE_SETTLED}:
                break
        self._check_gone_from_phones(harmful)
        self._top_up_carried_sum()
        with self._perhaps_restored("billing"):
            self.pay(f"payout-{len(self.paid)}")
            self._bill_carried_sum()
            self.call("CreateInvoices")
            for invoice in self.invoices():
                if not invoice.HasField("pay_time"):
                    self.call("MarkInvoicePaid", name=invoice.name)

    def sync_all(self):
        for path in self.phones:
            for _ in self._tries():
                wires = replace(self.wires, role="phone")
                over_http = path in self._http_phones
                process = self._start(actors.run_phone, wires, path, self.app, self.clock, over_http)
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

    def call(self, rpc, request=None, *, by=None, **fields):
        """Make a call until it is answered, as the operator or the usual marketer, or `by` another marketer's stub."""
        stubs = [(marketer_pb2, by)] if by else self._stubs
        messages, stub = next(pair for pair in stubs if hasattr(pair[1], rpc))
        request = request or getattr(messages, f"{rpc}Request")(**fields)
        for _ in self._tries():
            try:
                return self.wires.call(rpc, lambda: getattr(stub, rpc)(request))
            except UnavailableError:
                pass
        return None

    def engine(self):
        return sa.create_engine(self.urls["coordinator"], poolclass=sa.NullPool)

    def rows(self, query):
        with self.engine().connect() as connection:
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
            if (len(self.retired) + len(self.phones)) % 2:
                self._http_phones.add(path)
            [code] = self.call("CreateEnrolmentCodes", payees=[path.stem]).codes
            with Profile(path, self.app, clock=self.clock) as profile:
                sign_up(profile, code, "Espresso", "Tea", "Jazz", "Chess")

    def _new_campaign(self, *, by=None, **fields):
        """Return a campaign to launch, with a picture of its own."""
        file = saved(Image.new("RGB", (len(self.pictures) + 1, 1)))
        picture = self.call("CreatePicture", content=file, by=by).picture
        self.pictures[picture.digest] = picture.content
        return Campaign(
            creative={"title": "Free cup", "picture": picture.digest, "alt_text": "A cup"},
            audience=audience_to_proto(COFFEE),
            price_minor=PRICE_MINOR,
            budget_minor=BUDGET_MINOR,
            **fields,
        )

    def _launch_experiment(self):
        campaign = self._new_campaign(
            sponsor="Roastery",
            end_time=timestamp(self.clock.now() + 20 * HOUR_SECONDS),
            experiment={
                "holdout_percent": 40,
                "goals": [{"event": "visit"}],
                "window": {"seconds": HOUR_SECONDS},
            },
        )
        request_id = f"launch-{len(self.truth)}"
        created = self.call("CreateCampaign", campaign=campaign, request_id=request_id).campaign
        if created.state == Campaign.STATE_IN_REVIEW:  # A frozen release's marketer may not be trusted.
            self.call("ApproveCampaign", name=created.name, etag=created.review.etag)
        return created

    def _launch_harmful_offer(self):
        """Have the rogue launch a campaign from a draft, and approve it."""
        if self._rogue is None:
            key = self.call("CreateApiKey", role=Role.MARKETER, holder=ROGUE).secret
            self._rogue = MarketerServiceStub(self.enter_context(Client(self.app.coordinator, key)).channel)
        rogue = self._rogue
        campaign = self._new_campaign(
            by=rogue, sponsor="Scam", end_time=timestamp(self.clock.now() + 3 * DAY)
        )
        stated = {"name": f"drafts/{len(self.taken_down) + 1}", "draft": campaign}
        draft = self.call("SaveDraft", saved_draft=stated, by=rogue).saved_draft
        waiting = self.call("LaunchDraft", name=draft.name, etag=draft.etag, by=rogue).campaign
        assert not self.call("ListDrafts", by=rogue).saved_drafts
        self.call("ApproveCampaign", name=waiting.name, etag=waiting.review.etag)
        self.taken_down[_id_of(waiting)] = 0
        return waiting

    def _act(self, path, experiment, harmful):
        """Open the app, take the harmful offer and perhaps the other, and perhaps visit.

        No fault strikes here, so the truth is known.
        """
        truth = self.truth[_id_of(experiment)]
        with Profile(path, self.app, clock=self.clock) as profile:
            offers = {offer.id: offer for offer in profile.offers()}
            for offer in offers.values():
                assert profile.picture(offer) == self.pictures[offer.picture.digest]
                profile.mark_shown(offer)
            profile.accept(offers.pop(_id_of(harmful)))
            self.taken_down[_id_of(harmful)] += 1
            truth[len(offers), "entered"] += 1
            for offer in offers.values():
                truth[1, "reached"] += 1
                if self._random.random() < 0.7:
                    profile.accept(offer)
                    truth[1, "accepted"] += 1
            if self._random.random() < 0.5:
                profile.record_event("visit")
                truth[len(offers), "visited"] += 1

    def _check_gone_from_phones(self, campaign):
        for path in self.phones:
            with Profile(path, self.app, clock=self.clock) as profile:
                assert _id_of(campaign) not in [offer.id for offer in profile.wallet()]
            assert self.pictures[campaign.creative.picture] not in path.read_bytes()

    def _top_up_carried_sum(self):
        """Raise the rogue's carried sum. The noise on so few phones would often leave nothing to bill or to share."""
        self._let_accidents_happen()
        with (
            CoordinatorFolder(self.deployment.coordinator, self.clock) as folder,
            folder.store.exclusive("top up") as transaction,
        ):
            carry = bills.carries(transaction, marketer=ROGUE)[ROGUE]
            amount_minor = max(carry.amount_minor, 0) + LEAST_CARRIED_MINOR
            topped_up = replace(carry, campaigns=1, amount_minor=amount_minor, budgets_minor=BUDGET_MINOR)
            bills.save_carry(transaction, ROGUE, topped_up)
        self.topped_up_minor += amount_minor - carry.amount_minor
        self.carried_bills_minor.append(amount_minor)

    def _bill_carried_sum(self):
        try:
            self.call("BillCarriedSum", marketer=ROGUE, amount_minor=self.carried_bills_minor[-1])
        except RefusedError as error:
            if error.reason != "NOTHING_CARRIED":  # An earlier try has billed it.
                raise

    @contextmanager
    def _perhaps_restored(self, step):
        """Take a backup before a block and restore it afterwards, if an armed fault is that restore or needs one.

        No phone syncs in between, so the decision log holds all that the block does. A round of results that is under
        way could be counted from a sum that the backup lacks, which the books need. The fault then waits.
        """
        is_wanted = any(fault == RESTORES[step] or fault.endswith("replay") for fault in self.wires.armed())
        if not is_wanted or self.rows("SELECT id FROM rounds WHERE active_lane != 'learning'"):
            yield
            return
        self._let_accidents_happen()
        backups.back_up(self.deployment.folder, backup := self.folder / "backup.tar")
        yield
        invoices = self.invoices()
        self._restore(backup)
        self.wires.disarm(RESTORES[step])
        assert self.invoices() == invoices

    def _restore(self, backup):
        """Lose the deployment's folder and both databases, and restore them from a backup."""
        self._let_accidents_happen()
        self.stop()
        for relay in self._relays.values():
            relay.cut()  # A silenced connection would keep its locks.
        shutil.rmtree(self.deployment.folder)
        for url in map(sa.make_url, self.urls.values()):
            if url.get_backend_name() == "postgresql":
                with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
                    connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        with patch.object(SystemClock, "now", self.clock.now):
            backups.restore(backup, self.deployment.folder)
            assert not self.deployment.is_trial
        self.restores += 1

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
            self._timers.append(timer)

    def _let_accidents_happen(self):
        """Wait for the accidents that are due, so that none strikes the rig's own connections to a database."""
        while self._timers:
            self._timers.pop().join()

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


def _id_of(campaign):
    return int(campaign.name.removeprefix("campaigns/"))
