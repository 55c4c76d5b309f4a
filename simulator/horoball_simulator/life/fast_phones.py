"""The phones of the fast path, which keep their state in memory and leave every decision to the SDK's pure rules."""

import itertools
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from horoball import limits
from horoball.model.item_model import ItemModel
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import Threshold, Viewer
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import Terms
from horoball.schema import Person, Schema
from horoball.tasks.registry import TASKS, Task
from horoball.tasks.results import Event, EventKind, ResultsTask
from horoball.v1.device_pb2 import CheckInResponse
from horoball_sdk.budget import Charge, PrivacyBudget
from horoball_sdk.contributions import Contribution, learning_contribution, results_contribution, rho_at_bound
from horoball_sdk.offers import UNSEEN, CatalogItem, OfferHistory, rank_offers, take_offers, viewer_for
from horoball_simulator.life.visits import DownloadMeter, Visit
from horoball_simulator.populations.population import Record


@dataclass(frozen=True)
class OpenRound:
    """A round that phones may join, with its task built from the public inputs."""

    terms: Terms
    task: Task[Any]
    upload_bytes: int
    """The size of the request in which a real phone would upload its report."""


@dataclass(frozen=True, kw_only=True)
class Bulletin:
    """What the coordinator tells every phone on one day, fetched and decoded once for all of them."""

    now: float
    check_in: CheckInResponse
    contents: Mapping[bytes, bytes]
    """The content of each of the day's downloads, by its digest."""
    schema: Schema
    model: ItemModel
    catalog: Sequence[CatalogItem]
    rounds: Sequence[OpenRound]


@dataclass(frozen=True, slots=True)
class _Answers:
    """What a Viewer has said of one person, by each audience's words."""

    scores: dict[tuple[str, Threshold | None], float | None] = field(default_factory=dict)
    """The person's score in an audience at a threshold, or None where they are not in it."""
    fits: dict[str, float] = field(default_factory=dict)


class _CachingJudge:
    """An OfferJudge that answers from earlier days' scores, and builds a Viewer only for a new question.

    Building a Viewer scores the whole taxonomy, which would take most of a run if every phone did it every day.
    """

    def __init__(self, answers: _Answers, build: Callable[[], Viewer]) -> None:
        self._scores = answers.scores
        self._fits = answers.fits
        self._build = build

    @cached_property
    def _viewer(self) -> Viewer:
        return self._build()

    def select(self, audience: ResolvedAudience, threshold: Threshold | None = None) -> float | None:
        key = audience.in_words, threshold
        if key not in self._scores:
            self._scores[key] = self._viewer.select(audience, threshold)
        return self._scores[key]

    def fit_to(self, audience: ResolvedAudience) -> float:
        if audience.in_words not in self._fits:
            self._fits[audience.in_words] = self._viewer.fit_to(audience)
        return self._fits[audience.in_words]


class MemoryPhone:
    """A phone with no file and no cryptography. Its owner is an adult who consents to everything and blocks nothing."""

    def __init__(self, policy: Policy, first_visit: Visit) -> None:
        self.meter = DownloadMeter()
        self._policy = policy
        self._secret = secrets.token_bytes()
        self._record = Record("", attributes=first_visit.attributes or {})
        self._enrolled_day = self._today = first_visit.day
        self._person: Person | None = None
        self._charges: list[Charge] = []
        self._joined: set[bytes] = set()
        self._histories: dict[int, OfferHistory] = {}
        """The history of each offer that has been shown. A person visits once a day, so none has views from today."""
        self._arms: dict[int, int] = {}
        self._answers = _Answers()
        """The person's scores and fits, which are kept until their data or the model change."""
        self._model_digest = b""
        self._event_ids = itertools.count(1)
        self._pending: set[Event] = set()
        self._sent: dict[bytes, Sequence[Event]] = {}
        """The events that went to each round, by its terms' digest, to be sent again if the round is abandoned."""

    def budget(self, now: float) -> PrivacyBudget:
        return PrivacyBudget(self._policy, self._charges, now)

    def record(self, visit: Visit) -> None:
        """Store the likes, dislikes and purchases that a visit brings. Earlier purchases have grown older too."""
        self._today = visit.day
        held = self._record
        if visit.likes or visit.dislikes or visit.purchases or held.purchases:
            self._record = replace(
                held,
                likes=held.likes + visit.likes,
                dislikes=held.dislikes + visit.dislikes,
                purchases=held.purchases + visit.purchases,
            )
            self._person = None
            self._answers = _Answers()

    def join(self, round_: OpenRound, bulletin: Bulletin) -> Contribution | None:
        """Charge for a round and return the contribution, or None if the phone has joined it or cannot afford to."""
        terms = round_.terms
        if terms.digest in self._joined:
            return None
        budget = self.budget(bulletin.now)
        if isinstance(round_.task, ResultsTask):
            contribution = self._take_results(terms, round_.task, budget, bulletin.check_in.abandoned_rounds)
        elif rho_at_bound(terms) <= budget.left(BudgetShare.LEARNING):
            contribution = learning_contribution(terms, round_.task, self._person_in(bulletin.schema))
        else:
            return None
        if contribution.rho:
            self._charges.append(budget.next_charge(TASKS[terms.task].share, contribution.rho))
        self._joined.add(terms.digest)
        return contribution

    def answer_offers(self, bulletin: Bulletin, wanted: frozenset[int]) -> tuple[int, ...]:
        """Show every offer that the phone chooses, and accept the wanted ones. Return the shown campaigns' ids."""
        if self._model_digest != bulletin.check_in.model_digest:
            self._model_digest = bulletin.check_in.model_digest
            self._answers = _Answers()
        judge = _CachingJudge(
            self._answers,
            lambda: viewer_for(
                bulletin.schema, bulletin.model, self._person_in(bulletin.schema), self._secret
            ),
        )
        ranked = rank_offers(bulletin.catalog, judge, self._histories, self._secret, bulletin.now)
        choice = take_offers(ranked, limits.MAX_CAMPAIGNS, self._arms, self._secret, bulletin.now)
        self._arms |= {entry.campaign_id: entry.arm for entry in choice.entries}
        shown = tuple(offer.listing.campaign_id for offer in choice.shown)
        for campaign_id in shown:
            history = self._histories.get(campaign_id, UNSEEN)
            kinds = [history.view_event()]
            history = replace(history, views=history.views + 1)
            if campaign_id in wanted:
                kinds += history.answer_events(EventKind.ACCEPTED)
                history = replace(history, accepted=True)
            self._histories[campaign_id] = history
            self._pending.update(Event(next(self._event_ids), campaign_id, kind) for kind in kinds)
        return shown

    def _person_in(self, schema: Schema) -> Person:
        if self._person is None:
            self._person = self._record.person(schema, self._today, self._enrolled_day)
        return self._person

    def _take_results(
        self, terms: Terms, task: ResultsTask, budget: PrivacyBudget, abandoned: Iterable[bytes]
    ) -> Contribution:
        """Return the phone's contribution to a round of results, and mark the events in it as sent."""
        for digest in abandoned:
            self._pending.update(self._sent.pop(digest, ()))
        if (
            not self._pending
        ):  # Most phones have no events, and the SDK would take longer to reach the same zeros.
            return Contribution(np.zeros(terms.length, np.int32))
        contribution = results_contribution(terms, task, budget, self._pending)
        self._sent[terms.digest] = contribution.events
        self._pending.difference_update(contribution.events)
        return contribution
