"""Who opens the app each day, what they bring, and what they would accept."""

from collections.abc import Mapping, Sequence

import numpy as np

from horoball.arrays import Bools
from horoball_simulator.life.script import Script
from horoball_simulator.life.visits import Visit

_ONLINE, _ACCEPTING = range(2)
"""Streams of the seed, kept apart so that another campaign or a longer life changes no other draw."""


class Behaviour:
    def __init__(self, script: Script) -> None:
        self._script, stays = script, script.stays
        self._first_days = np.array([stay.first_day for stay in stays])
        self._last_days = np.array([stay.last_day for stay in stays])
        self._online = np.array([stay.online for stay in stays])
        self._unrecorded = [self._interests_of(person) for person in range(len(stays))]

    def newcomers(self, day: int) -> list[int]:
        return list(np.flatnonzero(self._first_days == day).tolist())

    def accepting(self, campaign: int) -> Bools:
        """Mark those who would accept the script's campaign with this index."""
        return self._draws(_ACCEPTING, campaign) < self._script.campaigns[campaign].accept_rate

    def visits(self, day: int, codes: Mapping[int, str], running: Mapping[int, Bools]) -> list[Visit]:
        """Call it once for each day, in order. `running` has `accepting` for each campaign's id."""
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
                *self._new_interests(person, day),
                frozenset(wanted[person]) if running else None,
                codes.get(person, ""),
                records[person].attributes if person in codes else None,
            )
            for person in np.flatnonzero(back | (self._first_days == day)).tolist()
        ]

    def _draws(self, stream: int, index: int) -> np.ndarray:
        return np.random.default_rng([self._script.seed, stream, index]).random(len(self._online))

    def _interests_of(self, person: int) -> list[tuple[int, bool, str]]:
        """Return (day, liked, category), the earliest last."""
        record = self._script.population.records[person]
        days = self._script.interest_days.get(record.id, {})
        stated: Sequence[tuple[bool, tuple[str, ...]]] = (True, record.likes), (False, record.dislikes)
        return sorted(
            ((days.get(one, 0), liked, one) for liked, some in stated for one in some), reverse=True
        )

    def _new_interests(self, person: int, day: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        waiting, likes, dislikes = self._unrecorded[person], list[str](), list[str]()
        while waiting and waiting[-1][0] <= day:
            _, liked, category = waiting.pop()
            (likes if liked else dislikes).append(category)
        return tuple(likes), tuple(dislikes)
