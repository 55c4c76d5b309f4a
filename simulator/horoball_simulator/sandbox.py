"""The throwaway deployment behind `horoball dev`, with quick rounds, a simulated crowd and sample campaigns."""

import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa
from google.protobuf.duration_pb2 import Duration

from horoball import limits
from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS, SystemClock
from horoball.credentials import hashed
from horoball.offers.audience import Audience
from horoball.private_sum.policy import MAX_EPSILON, Policy
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag
from horoball.v1 import campaign_pb2, catalog_pb2
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.rules.rounds import REAL_LANES, RoundState
from horoball_server.coordinator.store import devices, publication, rounds
from horoball_server.coordinator.store.tables import campaigns, enrolment_codes, reports
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.keys import certificates
from horoball_server.runtime.database import Database
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.settings import LOOPBACK_ORIGINS
from horoball_simulator.phones.behaviour import AMOUNTS_MINOR, WELCOME_SPONSORS, enrol, use_app
from horoball_simulator.phones.fleet import Fleet, running_fleet
from horoball_simulator.populations.generated import generated_record
from horoball_simulator.rig import ProcessRig, in_processes, new_deployment

CROWD = 240
ROUND_SECONDS = 15
"""The time between rounds of results, and how long a round waits for a phone that is not the crowd's."""
SYNC_SECONDS = 5
CROWD_SECONDS = 10
"""The time between two syncs of the sandbox's crowd. It is less than a round, so the crowd reports to every round."""
RESTING_SECONDS = 90
"""The time between two syncs of the crowd while nobody uses the sandbox. Rounds stay open until it has reported."""
ATTENTION_SECONDS = 120
"""How long after the last sign of use the crowd begins to rest."""
TICK_SECONDS = 1
POLICY = Policy(epsilon=MAX_EPSILON, period_seconds=600, results_fraction=0.5)
"""The sandbox's policy gives next to no privacy, so that the figures of a small crowd stand clear of the noise."""
PLANS_PER_PERIOD = 2
WINDOW_SECONDS = 5
"""The sample experiment's conversion window. It can be short, because the crowd buys as soon as it sees an offer."""
SAMPLE_BRANCHES = {
    "Food and drink": ("Coffee", "Tea", "Baking", "Pizza", "Street food"),
    "Sport": ("Cycling", "Running", "Swimming", "Football", "Climbing"),
    "Music": ("Jazz", "Rock", "Opera", "Hip hop", "Folk"),
    "Travel": ("Camping", "City breaks", "Beaches", "Rail journeys"),
    "Home": ("Gardening", "Furniture", "Pets", "Board games"),
}


def sample_schema() -> Schema:
    """Return the small taxonomy, with one attribute, that the sandbox uses unless it is given a schema."""
    paths = [f"{top} > {name}" for top, names in SAMPLE_BRANCHES.items() for name in names]
    return schema_of(paths, {"age_band": ("18-29", "30-44", "45-64", "65+")})


class Sandbox:
    """The running deployment behind `horoball dev`, with an enrolled crowd, sample campaigns and an experiment."""

    def __init__(self, rig: ProcessRig, fleet: Fleet, schema: Schema, database: Database) -> None:
        self.rig = rig
        self.deployment = rig.deployment
        self._fleet = fleet
        self._database = database
        taxonomy = schema.taxonomy
        usable = [category for category in range(len(taxonomy)) if not taxonomy.sensitive[category]]
        below_top = (category for category in usable if taxonomy.depths[category])
        self.sample_category = taxonomy.ids[next(below_top, usable[0])]
        """The id of the category whose likers are shown the sample campaign."""
        self._records = [generated_record(schema, number) for number in range(CROWD)]
        codes = rig.operator.codes([f"crowd-{record.id}" for record in self._records])
        self._synced_at = time.time()
        fleet.visit(enrol, list(zip(self._records, codes, strict=True)))
        with database.reading() as connection:
            self._last_crowd_id = devices.last_id(connection)
        self._signs: object = None
        self._used_at = self._synced_at
        self._is_trained = False
        # The samples start after the crowd has joined, so that the first round of results hears from all of it.
        tops = [taxonomy.ids[category] for category in usable if not taxonomy.depths[category]]
        for draft in _sample_campaign(self.sample_category), _sample_experiment(tops), *_welcome_campaigns():
            draft.end_time.CopyFrom(timestamp(time.time() + 30 * DAY_SECONDS))
            draft.price_minor = 10
            draft.budget_minor = 10**9
            rig.launch(draft)

    def new_code(self) -> str:
        """Return a fresh enrolment code, for a payee of its own."""
        [code] = self.rig.operator.codes([f"developer-{secrets.token_hex(4)}"])
        return code

    def join_file(self, hosts: Sequence[str]) -> AppConfig:
        """Return the app's configuration with a fresh enrolment code."""
        app = self.rig.app
        _, address = addresses(hosts, self.rig.coordinator.port)
        return replace(
            app, coordinator=replace(app.coordinator, address=address), enrolment_code=self.new_code()
        )

    def is_spent(self, code: str) -> bool:
        """Return whether a phone has used an enrolment code, even if that phone has erased itself since."""
        unspent = sa.select(enrolment_codes.c.id).filter_by(hash=hashed(code), device_id=None)
        with self._database.reading() as connection:
            return connection.scalar(unspent) is None

    @property
    def is_resting(self) -> bool:
        """True if the first model has been learned, and nobody has used the sandbox for a while."""
        return self._is_trained and time.time() > self._used_at + ATTENTION_SECONDS

    def tick(self) -> None:
        """Let the crowd use the app if that is due, and close the rounds that wait only for other phones."""
        with self._database.reading() as connection:
            signs = self._signs_of_use(connection)
            open_rounds = rounds.latest(connection, state=RoundState.OPEN)
            done, planned = rounds.plan_progress(connection)
        now = time.time()
        self._is_trained = self._is_trained or done == planned > 0
        if signs != self._signs:
            self._signs = signs
            self._used_at = now
        for round_ in open_rounds:
            opens_at = round_.terms.opens_at
            if round_.lane in REAL_LANES and opens_at < min(self._synced_at, now - ROUND_SECONDS):
                self.rig.operator.close_round(f"rounds/{round_.id}")
        if now >= self._synced_at + (RESTING_SECONDS if self.is_resting else CROWD_SECONDS):
            self._synced_at = now
            self._fleet.visit(use_app, self._records)

    def _signs_of_use(self, connection: sa.Connection) -> object:
        """Return a value that changes when a phone joins or reports, or somebody changes a campaign or the schema."""
        stated = campaigns.c.id, campaigns.c.state, campaigns.c.budget_minor, campaigns.c.ends_at
        others_reports = sa.select(sa.func.count()).where(reports.c.device_id > self._last_crowd_id)
        return (
            devices.last_id(connection),
            connection.scalar(others_reports),
            set(connection.execute(sa.select(*stated))),
            publication.read(connection).schema_digest,
        )


def _sample_campaign(category: str) -> campaign_pb2.Campaign:
    return campaign_pb2.Campaign(
        sponsor="Sample Sponsor",
        creative=catalog_pb2.Creative(
            title="Two for one this week",
            body="A sample offer.",
            link="https://example.com/offer",
            coupon_code="SAMPLE",
        ),
        audience=audience_to_proto(Audience(all_of=((category,),))),
        frequency_cap=catalog_pb2.FrequencyCap(views=3),
    )


def _welcome_campaigns() -> list[campaign_pb2.Campaign]:
    """Return campaigns for everyone, so that a newcomer has offers before stating any interest."""
    welcome = catalog_pb2.Creative(
        title="10% off your first order",
        body="A sample offer for everyone. Accept it to keep its code.",
        link="https://example.com/welcome",
        coupon_code="WELCOME10",
    )
    tasting = catalog_pb2.Creative(
        title="Free tasting on Saturday", body="A sample offer with no code or link."
    )
    return [
        campaign_pb2.Campaign(sponsor=sponsor, creative=creative)
        for sponsor, creative in zip(WELCOME_SPONSORS, (welcome, tasting), strict=True)
    ]


def _sample_experiment(categories: Sequence[str]) -> campaign_pb2.Campaign:
    """Return an experiment for everyone that holds half of them out, so that both arms soon have enough people."""
    purchase = catalog_pb2.Experiment.Goal(
        categories=categories[: limits.MAX_GROUP_CATEGORIES], revenue_cap_minor=max(AMOUNTS_MINOR)
    )
    return campaign_pb2.Campaign(
        sponsor="Sample Shop",
        creative=catalog_pb2.Creative(title="Free delivery today", body="A sample experiment."),
        experiment=catalog_pb2.Experiment(
            holdout_percent=50, goals=[purchase], window=Duration(seconds=WINDOW_SECONDS)
        ),
    )


@contextmanager
def sandbox(
    schema: Schema,
    *,
    port: int,
    http_port: int = 0,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = LOOPBACK_ORIGINS,
) -> Iterator[Sandbox]:
    """Run a sandbox in a temporary folder until the block ends.

    The coordinator listens on loopback alone, which an emulator reaches under a name in `hosts`. It answers gRPC on
    `port`, and HTTP on `http_port` for pages from `origins`. Port 0 takes any free port.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="horoball-dev-")))
        deployment = new_deployment(
            folder,
            schema,
            POLICY,
            port=port,
            http_port=http_port,
            origins=origins,
            start_cohort=CROWD,
            plans_per_period=PLANS_PER_PERIOD,
            round_seconds=RESTING_SECONDS + 2 * ROUND_SECONDS,
            results_seconds=ROUND_SECONDS,
            sync_seconds=SYNC_SECONDS,
        )
        certificates.issue_certificate(deployment.coordinator, hosts)
        database = stack.enter_context(CoordinatorFolder(deployment.coordinator, SystemClock())).database
        rig = stack.enter_context(in_processes(deployment))
        fleet = stack.enter_context(running_fleet(rig.app, CROWD))
        yield Sandbox(rig, fleet, flag(schema), database)
