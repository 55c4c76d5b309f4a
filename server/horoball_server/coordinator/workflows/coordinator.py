"""One running coordinator: what every workflow works with, and what it keeps in memory between calls."""

import math
import secrets
import threading
from collections.abc import Callable
from typing import Any

from horoball.clock import DAY_SECONDS
from horoball.sdk_levels import SdkLevel
from horoball_server.coordinator.rules.fleet import Fleet, Sighting
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store import devices, models
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import Helper
from horoball_server.coordinator.workflows.names import NameReader
from horoball_server.learning.step import Knowledge
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence
from horoball_server.matching.ranking import Scoring

RECOUNT_SECONDS = 60
"""How often the phones that are present are counted again, which is how soon other replicas' phones show."""


def run_here(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a step of learning in this process. A served coordinator uses a worker process instead."""
    return function(*arguments)


class Coordinator:
    """One replica of the coordinator. It is the first argument of every workflow."""

    def __init__(self, folder: CoordinatorFolder, helper: Helper, run: Callable[..., Any] = run_here) -> None:
        self.folder = folder
        self.config = folder.config
        self.clock = folder.clock
        self.store = folder.store
        self.helper = helper
        self.run = run
        """The function that calls a step of learning with its arguments, perhaps in another process."""
        self.replica = secrets.token_hex(8)
        """A random name for this replica, under which it keeps its own partial sum of each round."""
        self.presence = PresenceTracker(folder)
        self.model = ModelCache()
        self.names = NameReader(folder.path, folder.config.sentence_model)
        self.upload_problems: dict[Lane, tuple[int, str]] = {}
        """For each lane whose last batch of uploads failed whole, the round's id and the cause."""
        self.phones_fitted_for = 0.0
        """The number of phones for which this replica last fitted campaigns' thresholds."""
        self.dates_checked_at = math.inf
        """The time at which this replica last knew that nothing stored was dated in the future."""

    @property
    def fleet(self) -> Fleet:
        """The phones by what their SDKs know, as of the last count."""
        return self.presence.fleet

    @property
    def phones(self) -> Presence:
        """The phones that are there today, as of the last count."""
        return self.fleet.everyone

    @property
    def matcher(self) -> Matcher:
        """The matcher of the model that is in memory, scaled to today's phones."""
        return self.model.matcher.today(self.phones, self.fleet.share_knowing(SdkLevel.PURCHASES))

    def least_reach(self, level: SdkLevel) -> int:
        """Return the least reach for a link or a code in an offer that only phones of some level can show."""
        return self.fleet.least_reach(level, self.config.policy.least_cohort)

    @property
    def results_schedule(self) -> ResultsSchedule:
        """The schedule of campaigns' results for today's number of phones."""
        config = self.config
        return ResultsSchedule(
            config.policy,
            config.events_per_period,
            self.phones.phones,
            config.results_seconds,
            config.round_seconds,
        )


class ModelCache:
    """The model version that this replica has ready in memory. Match reads it without waiting for the next."""

    version = 0
    knowledge: Knowledge
    matcher: Matcher

    def __init__(self) -> None:
        self._loading = threading.Lock()
        self._needed: frozenset[Scoring] = frozenset()

    def load(self, connection: Connection, version: int) -> tuple[Knowledge, Matcher]:
        """Make a version the one in memory, unless it already is, and return its knowledge and its matcher."""
        with self._loading:
            if version != self.version:
                knowledge = models.load(connection, version)
                if self.version:
                    self._needed |= self.matcher.scorings
                self.matcher = Matcher(knowledge)
                self.knowledge = knowledge
                self.version = version
            return self.knowledge, self.matcher

    def prepare(self) -> None:
        """Do for the model in memory the slow work that questions needed of earlier ones, before anyone asks."""
        self.matcher.prepare(self._needed)


class PresenceTracker:
    """Notes the day on which each phone was last seen, and keeps the estimate of how many are there.

    Check-ins are noted in memory and stored together. One that a crash loses is made up by the phone's next.
    """

    def __init__(self, folder: CoordinatorFolder) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._unstored: dict[int, Sighting] = {}
        self._counted_at = -1, 0.0
        self.fleet = Fleet({}, folder.clock.now())

    def note(self, device: Device, sdk_level: int) -> None:
        """Note that a phone has checked in, and the level of its SDK."""
        sighting = Sighting(int(self._folder.clock.now() // DAY_SECONDS), sdk_level)
        if sighting != device.sighting:
            with self._lock:
                self._unstored[device.id] = sighting

    def refresh(self) -> bool:
        """Store the noted check-ins, and count the phones again if that is due. Return True if their number changed."""
        with self._lock:
            sightings = self._unstored
            self._unstored = {}
        if sightings:
            with self._folder.store.exclusive("note check-ins") as transaction:
                devices.save_sightings(transaction, sightings)
        before = self.fleet
        now = self._folder.clock.now()
        moment = self._folder.database.commits, now // RECOUNT_SECONDS
        if moment != self._counted_at:
            with self._folder.store.reading() as connection:
                self.fleet = devices.fleet(connection, now)
            self._counted_at = moment
        return self.fleet.everyone.phones != before.everyone.phones
