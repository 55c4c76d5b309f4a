"""A light phone: the real tasks, budgets and selection, with no file and no cryptography."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Floats
from horoball.offers.selection import Threshold, Viewer
from horoball.private_sum import clipping
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import Terms
from horoball.schema import Person
from horoball.tasks.registry import TASKS
from horoball.tasks.results import Event, EventKind, ResultsTask
from horoball_server.coordinator.store.devices import Device
from horoball_simulator.life.fast.bulletin import Bulletin, OpenRound
from horoball_simulator.life.fast.ledger import MemoryLedger
from horoball_simulator.life.traffic import DownloadMeter
from horoball_simulator.life.visits import Visit

Vector = NDArray[np.int32]
_RANDOM = np.random.default_rng()


class LightPhone:
    """It belongs to an adult who agrees to everything, and sees each offer once."""

    def __init__(self, device: Device, policy: Policy, visit: Visit) -> None:
        self.device, self.ledger, self.meter = device, MemoryLedger(policy), DownloadMeter()
        self._attributes = visit.attributes or {}
        self._likes, self._dislikes = list[str](), list[str]()
        self._person: Person | None = None
        self._tie_draw, self._delivery_draws = random.random(), dict[int, float]()
        self._seen: set[int] = set()
        self._passed_over: dict[int, tuple[Threshold, bytes] | None] = {}
        """The threshold and model under which the person, as they are now, was not in a campaign's audience."""
        self._event_count = 0
        self._pending: set[Event] = set()
        self._sent: dict[bytes, Sequence[Event]] = {}

    def record(self, visit: Visit) -> None:
        if visit.likes or visit.dislikes:
            self._likes += visit.likes
            self._dislikes += visit.dislikes
            self._person = None
            self._passed_over.clear()

    def take_back_events(self, bulletin: Bulletin) -> None:
        for digest in bulletin.abandoned:
            self._pending.update(self._sent.pop(digest, ()))

    def join(self, round_: OpenRound, bulletin: Bulletin) -> tuple[Vector, float] | None:
        """Return the vector and its charge, or None if the phone has joined already or cannot afford to."""
        terms, share = round_.terms, TASKS[round_.terms.task].share
        if self.ledger.has_joined(terms):
            return None
        if isinstance(round_.task, ResultsTask):
            vector, rho = self._from_events(terms, round_.task, bulletin.now)
        elif (rho := terms.charge(terms.bound**2)) <= self.ledger.left(BudgetShare.LEARNING, bulletin.now):
            vector = _quantised(terms, round_.task.vector(self._person_in(bulletin), _RANDOM))
        else:
            return None
        self.ledger.charge(terms, share, rho, bulletin.now)
        return vector, rho

    def answer_offers(self, bulletin: Bulletin, wanted: frozenset[int]) -> tuple[int, ...]:
        viewer, shown = None, []
        for listing, audience in bulletin.showing:
            if (campaign_id := listing.campaign_id) in self._seen:
                continue
            basis = (listing.threshold, bulletin.model_digest) if listing.threshold else None
            if campaign_id in self._passed_over and self._passed_over[campaign_id] == basis:
                continue
            if self._delivery_draws.setdefault(campaign_id, random.random()) >= listing.delivery_probability:
                continue
            viewer = viewer or Viewer(
                bulletin.schema, bulletin.model, self._person_in(bulletin), draw=self._tie_draw
            )
            if viewer.select(audience, listing.threshold) is None:
                self._passed_over[campaign_id] = basis
                continue
            shown.append(campaign_id)
            self._note(campaign_id, EventKind.FIRST_VIEW)
            if campaign_id in wanted:
                self._note(campaign_id, EventKind.ACCEPTED)
        self._seen.update(shown)
        return tuple(shown)

    def _person_in(self, bulletin: Bulletin) -> Person:
        if self._person is None:
            self._person = bulletin.schema.person(self._likes, self._dislikes, self._attributes)
        return self._person

    def _note(self, campaign_id: int, kind: EventKind) -> None:
        self._event_count += 1
        self._pending.add(Event(self._event_count, campaign_id, kind))

    def _from_events(self, terms: Terms, task: ResultsTask, now: float) -> tuple[Vector, float]:
        nothing = np.zeros(terms.length, np.int32), 0.0
        if not self._pending:
            return nothing
        left = self.ledger.left(BudgetShare.RESULTS, now)
        chosen = task.affordable(self._pending, squared_norm=left / terms.charge(terms.bound**2))
        if not (chosen.events or chosen.ran_out):
            return nothing
        vector = _quantised(terms, task.vector(chosen, _RANDOM))
        if not 0 < (rho := terms.charge(clipping.squared_norm(vector))) <= left:
            return nothing
        self._sent[terms.digest] = chosen.events
        self._pending.difference_update(chosen.events)
        return vector, rho


def _quantised(terms: Terms, vector: Floats) -> Vector:
    values = np.asarray(vector, np.float32).reshape(terms.length)
    return clipping.quantise(values, clipping.draw_uniforms(_RANDOM, terms.length), bound=terms.bound)
