"""The coordinator's parts, put together."""

from contextlib import suppress
from functools import partial

from horoball.credentials import Role, role_of
from horoball.errors import UnavailableError
from horoball.v1.private_sum_pb2 import SignedKey
from horoball_server.coordinator.access import api_keys, devices, phone_counts
from horoball_server.coordinator.access.presence import PresenceTracker
from horoball_server.coordinator.campaigns.reviews import Reviewer
from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.lanes.learning import LearningScheduler, Run
from horoball_server.coordinator.lanes.load import LoadScheduler
from horoball_server.coordinator.lanes.results import ResultsScheduler
from horoball_server.coordinator.models.publisher import Publisher
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.pruning import prune
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.redating import redate
from horoball_server.coordinator.rounds.helper_client import HelperClient
from horoball_server.coordinator.rounds.intake import Intake
from horoball_server.coordinator.rounds.lifecycle import Lifecycle
from horoball_server.coordinator.rounds.round import Lane
from horoball_server.runtime.gate import Caller
from horoball_server.runtime.jobs import Job, Periodic

HELPER_JOB = "helper"
HELPER_SECONDS = 10
"""How often the helper is asked for its time and its key, which also shows whether it is up."""
LAPSE_SECONDS = 60
"""How soon a campaign that ended unapproved gives its credit back."""
SIGNATURE_AGE_SECONDS = 3_600
"""How much fresher a signature on the same key must be to be worth storing."""


class Coordinator:
    def __init__(self, environment: Environment, helper: HelperClient, run: Run) -> None:
        self.environment = environment
        self.presence = PresenceTracker(environment)
        self.model_cache = ModelCache(lambda: self.presence.population)
        self.intake = Intake(environment, helper)
        self.lifecycle = Lifecycle(environment, helper)
        self.publisher = Publisher(environment, self.model_cache)
        self.learning = LearningScheduler(environment, self.lifecycle, self.model_cache, run)
        self.results = ResultsScheduler(environment, self.lifecycle, self.model_cache)
        self.load = LoadScheduler(environment, self.lifecycle)
        self.reviewer = Reviewer(environment, self.model_cache)
        self._helper = helper
        clock = environment.clock
        dated: dict[str, Job] = {
            "redating": environment.hourly(partial(redate, environment)),
            "learning": self.learning.advance,
            "results": partial(self.results.advance, Lane.RESULTS),
            "settlement": partial(self.results.advance, Lane.SETTLEMENT),
            "unapproved": Periodic(self.reviewer.settle_unapproved, clock=clock, seconds=LAPSE_SECONDS),
            "phone counts": Periodic(
                partial(phone_counts.record, environment), clock=clock, seconds=phone_counts.RECORD_SECONDS
            ),
            "load": self.load.advance,
        }
        self.jobs: dict[str, Job] = {
            **environment.jobs(),
            HELPER_JOB: Periodic(self._consult_helper, clock=clock, seconds=HELPER_SECONDS),
            "presence": self.presence.refresh,
            "shredding": self.lifecycle.destroy_keys,
            "publishing": self.publisher.advance,
            "catalog": self.publisher.publish_batch,
            **{name: clock.while_trusted(job) for name, job in dated.items()},
            "pruning": environment.hourly(partial(prune, environment)),
        }
        """The work that needs no caller. Each is safe to repeat, to interrupt, and to run on every replica."""

    def start(self) -> None:
        """Do what must come before the first call."""
        if not self.environment.clock.is_trusted:  # After a short outage, the helper's word settles it.
            with suppress(UnavailableError):
                self._compare_clocks()
        self.environment.recover()
        with self.environment.database.writing() as connection:
            self.environment.revocations.replay(connection)
        self.presence.refresh()
        self.publisher.advance()
        self.publisher.publish_batch(at_once=True)

    def identify(self, credential: str) -> Caller | None:
        with self.environment.database.reading() as connection:
            match role_of(credential):
                case Role.DEVICE:
                    return devices.identify(connection, credential)
                case Role.ENROLMENT:
                    return devices.identify_code(connection, credential, self.environment.clock.now())
                case _:
                    return api_keys.identify(connection, credential)

    def _compare_clocks(self) -> None:
        clock = self.environment.clock
        clock.hear(self._helper.compare_clocks(clock.reading()))

    def _consult_helper(self) -> bool:
        self._compare_clocks()
        signed_key, database = self._helper.signed_key(), self.environment.database
        with database.reading() as connection:
            old, new = map(SignedKey.FromString, (publication.read(connection).helper_key, signed_key))
        if new.public_key != old.public_key or abs(new.expires_at - old.expires_at) >= SIGNATURE_AGE_SECONDS:
            with database.writing() as connection:
                publication.change(connection, helper_key=signed_key)
        if self.environment.clock.is_trusted:
            self.lifecycle.abandon_lost_rounds()
        return False
