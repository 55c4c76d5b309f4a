"""The people of a simulated life: who opens the app each day, what they bring, and which audiences they are in."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from horoball import limits
from horoball.arrays import Bools
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import admitted
from horoball.schema.people import Pairs, People
from horoball.schema.purchases import PurchaseHistories
from horoball_server.matching.crowd import SyntheticCrowd, bits_of
from horoball_simulator.life.script import NEVER, Script
from horoball_simulator.life.visits import Visit
from horoball_simulator.populations.purchases import PurchaseLog

_ONLINE, _ACCEPTING = range(2)
"""The seed's two streams of draws, kept apart so that another campaign or a longer life changes no other draw."""


class Behaviour:
    """Draws who opens the app on each day of a script, and who would accept each campaign's offer."""

    def __init__(self, script: Script) -> None:
        self._script = script
        stays = script.stays
        self._first_days = np.array([stay.first_day for stay in stays])
        self._last_days = np.array([stay.last_day for stay in stays])
        self._online = np.array([stay.online for stay in stays])
        self._unrecorded = [self._interests_of(person) for person in range(len(stays))]
        self._last_visits = [-1] * len(stays)

    def newcomers(self, day: int) -> list[int]:
        """Return the numbers of the people who enrol on a day."""
        return list(np.flatnonzero(self._first_days == day).tolist())

    def accepting(self, campaign: int) -> Bools:
        """Return, for each person, whether they would accept the script's campaign with this index."""
        return self._draws(_ACCEPTING, campaign) < self._script.campaigns[campaign].accept_rate

    def visits(self, day: int, codes: Mapping[int, str], running: Mapping[int, Bools]) -> list[Visit]:
        """Return a day's visits. It must be called once for each day, in order.

        `codes` has each newcomer's enrolment code, and `running` marks who would accept each campaign, by its id.
        """
        back = (
            (self._first_days < day) & (day <= self._last_days) & (self._draws(_ONLINE, day) < self._online)
        )
        wanted: list[list[int]] = [[] for _ in back]
        for campaign_id, accepting in running.items():
            for person in np.flatnonzero(accepting).tolist():
                wanted[person].append(campaign_id)
        records = self._script.population.records
        return [
            Visit(
                person,
                day,
                *self._new_interests(person, day),
                self._new_purchases(person, day),
                frozenset(wanted[person]) if running else None,
                codes.get(person, ""),
                records[person].attributes if person in codes else None,
            )
            for person in np.flatnonzero(back | (self._first_days == day)).tolist()
        ]

    def _draws(self, stream: int, index: int) -> np.ndarray:
        return np.random.default_rng([self._script.seed, stream, index]).random(len(self._online))

    def _interests_of(self, person: int) -> list[tuple[int, bool, str]]:
        """Return each of a person's interests as (first day, whether liked, category), the earliest last."""
        record = self._script.population.records[person]
        days = self._script.interest_days.get(record.id, {})
        stated: Sequence[tuple[bool, tuple[str, ...]]] = (True, record.likes), (False, record.dislikes)
        return sorted(
            (
                (days.get(category, 0), liked, category)
                for liked, categories in stated
                for category in categories
            ),
            reverse=True,
        )

    def _new_interests(self, person: int, day: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        waiting = self._unrecorded[person]
        likes: list[str] = []
        dislikes: list[str] = []
        while waiting and waiting[-1][0] <= day:
            _, liked, category = waiting.pop()
            (likes if liked else dislikes).append(category)
        return tuple(likes), tuple(dislikes)

    def _new_purchases(self, person: int, day: int) -> PurchaseLog:
        first_day = self._last_visits[person] + 1
        self._last_visits[person] = day
        return self._script.population.records[person].purchases.between(first_day, day)


class Truth:
    """Counts the true size of audiences on each day, which only the simulator knows.

    A person counts from their first day to their last, online or not, with their interests and purchases by then.
    """

    def __init__(self, script: Script, audiences: Sequence[Audience]) -> None:
        self._schema = schema = script.schema
        self._audiences = [resolve(audience, schema) for audience in audiences]
        self._stays = np.array([(stay.first_day, stay.last_day) for stay in script.stays]).T
        records = script.population.records
        self._attributes = np.array(
            [schema.person(attributes=record.attributes).attributes for record in records]
        )
        self._likes = np.fromiter(_likes(script), np.dtype((np.int64, 4))).T
        self._purchases = np.fromiter(_purchases(script), np.dtype((np.int64, 4))).T

    def sizes(self, day: int) -> list[int]:
        """Return the true size of each audience on a day."""
        owners, categories, starts, ends = self._likes
        standing = (starts <= day) & (day < ends)
        likes = Pairs(owners[standing], categories[standing])
        people = People(likes, Pairs.of([]), self._attributes, self._histories(day))
        crowd = SyntheticCrowd(self._schema, people)
        present = bits_of((self._stays[0] <= day) & (day <= self._stays[1]))
        return [(admitted(audience, crowd) & present).bit_count() for audience in self._audiences]

    def _histories(self, day: int) -> PurchaseHistories:
        owners, categories, days, amounts_minor = self._purchases
        recorded_days = np.full(len(self._attributes), min(day + 1, limits.MAX_PURCHASE_DAYS))
        histories = PurchaseHistories(owners, categories, day - days, amounts_minor, recorded_days)
        return histories.only((days <= day) & (day - days < limits.MAX_PURCHASE_DAYS))


def _purchases(script: Script) -> Iterator[tuple[int, int, int, int]]:
    """Yield the person, category, day and amount of each purchase that is not sensitive."""
    taxonomy = script.schema.taxonomy
    is_sensitive = taxonomy.sensitive.tolist()
    for number, record in enumerate(script.population.records):
        log = record.purchases
        for category_id, day, amount_minor in zip(log.category_ids, log.days, log.amounts_minor, strict=True):
            category = taxonomy.index[category_id]
            if not is_sensitive[category]:
                yield number, category, day, amount_minor


def _liked_spans(log: PurchaseLog) -> dict[str, list[list[int]]]:
    """Return, for each category bought, the spans of days in which a phone holds a purchase of it, and so a like."""
    spans: dict[str, list[list[int]]] = {}
    for category_id, day in zip(log.category_ids, log.days, strict=True):
        own = spans.setdefault(category_id, [])
        if not own or own[-1][1] < day:
            own.append([day, day])
        own[-1][1] = day + limits.MAX_PURCHASE_DAYS
    return spans


def _likes(script: Script) -> Iterator[tuple[int, int, int, int]]:
    """Yield each like's person and category, its first day, and the day on which it ends or is overruled."""
    taxonomy = script.schema.taxonomy
    for number, record in enumerate(script.population.records):
        days = script.interest_days.get(record.id, {})
        spans = _liked_spans(record.purchases)
        for category_id in record.likes:
            spans.setdefault(category_id, []).append([days.get(category_id, 0), NEVER])
        person = script.schema.person(spans, record.dislikes)
        disliked = {dislike: days.get(taxonomy.ids[dislike], 0) for dislike in person.dislikes.tolist()}
        for like in person.likes.tolist():
            above = taxonomy.lineage[like].tolist() if disliked else ()
            overruled = min((disliked.get(category, NEVER) for category in above), default=NEVER)
            for start, end in spans[taxonomy.ids[like]]:
                yield number, like, start, min(end, overruled)
