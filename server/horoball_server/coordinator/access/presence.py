"""Which phones are there: the day on which each was last seen, and no finer history."""

import threading

from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.access.devices import Device, Sighting
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.published import publication
from horoball_server.matching.presence import Presence

RECOUNT_SECONDS = 60
"""How soon other replicas' phones are counted."""
FEW_PHONES = 50_000
"""Up to this many are also counted after every write."""


class PresenceTracker(Component):
    """Check-ins are noted in memory and stored together. One that a crash loses is made up by the next."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._lock, self._unstored = threading.Lock(), dict[int, Sighting]()
        self.population = Presence({}, self._clock.now())
        self._counted_in = -1, 0.0

    def note(self, device: Device, protocol_version: int) -> None:
        if (sighting := Sighting(int(self._clock.now() // DAY_SECONDS), protocol_version)) != device.sighting:
            with self._lock:
                self._unstored[device.id] = sighting

    def refresh(self) -> bool:
        """Store the check-ins, and count the phones again."""
        with self._lock:
            sightings, self._unstored = self._unstored, {}
        if sightings:
            with self._database.writing() as connection:
                publication.lock(connection)
                devices.note_seen(connection, sightings)
        is_cheap = self.population.seen_since(0) < FEW_PHONES
        state = self._database.writes * is_cheap, self._clock.now() // RECOUNT_SECONDS
        if state != self._counted_in:
            with self._database.reading() as connection:
                self.population = devices.population(connection, self._clock.now())
            self._counted_in = state
        return False
