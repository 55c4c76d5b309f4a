"""The experiments that the phone has entered."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.offers.goals import Goal
from horoball_sdk.store.counted_once import CountedOnce

WAIT_SECONDS = 60 * DAY_SECONDS
"""How long after its window an outcome waits for a round, and holds its reserve. Rounds come at least monthly."""
KEPT_SECONDS = (limits.MAX_CAMPAIGN_DAYS + 90) * DAY_SECONDS + WAIT_SECONDS
"""By then the longest campaign and the longest window are over."""


@dataclass(frozen=True)
class Entry:
    """The person's place in one experiment."""

    campaign_id: int
    arm: int = field(repr=False)
    """Zero for the holdout, or the number of a variant, from 1."""
    entered_at: float
    closes_at: float
    """What the person does from `entered_at` until this counts toward the goals."""
    goals: tuple[Goal, ...]
    reserve: float
    """The part of the results share that is set aside for the outcome."""


class Entries(CountedOnce):
    table = "entries"

    def add(self, entry: Entry, *, pending: bool) -> None:
        """The first entry stands."""
        statement = """INSERT OR IGNORE INTO entries (id, arm, at, closes_at, goals, reserve, pending)
                       VALUES (?, ?, ?, ?, ?, ?, ?)"""
        goals = json.dumps(list(map(astuple, entry.goals)))
        row = entry.campaign_id, entry.arm, entry.entered_at, entry.closes_at, goals, entry.reserve, pending
        self._database.run(statement, *row)

    def arms(self) -> dict[int, int]:
        return dict(self._database.rows("SELECT id, arm FROM entries"))

    def all(self) -> list[Entry]:
        return self._where("1")

    def pending(self, now: float) -> list[Entry]:
        """Return those whose outcome is yet to be counted, oldest first."""
        return self._where("pending AND closes_at > ?", now - WAIT_SECONDS)

    def mark_sent(self, ids: Iterable[int], terms_digest: bytes) -> None:
        """Their reserves are spent. One that has to be sent again may use only what no other entry holds."""
        ids = list(ids)
        super().mark_sent(ids, terms_digest)
        self._database.run_many("UPDATE entries SET reserve = 0 WHERE id = ?", [(id_,) for id_ in ids])

    def expire(self, now: float) -> None:
        self._database.run("DELETE FROM entries WHERE at <= ?", now - KEPT_SECONDS)

    def bring_back(self, now: float) -> None:
        statement = "UPDATE entries SET at = ?1, closes_at = ?1 + closes_at - at WHERE at > ?1 + ?2"
        self._database.run(statement, now, limits.CLOCK_SKEW_SECONDS)

    def _where(self, condition: str, *parameters: float) -> list[Entry]:
        query = (
            f"SELECT id, arm, at, closes_at, goals, reserve FROM entries WHERE {condition} ORDER BY at, id"
        )
        return [
            Entry(id_, arm, at, closes_at, _goals(goals), reserve)
            for id_, arm, at, closes_at, goals, reserve in self._database.rows(query, *parameters)
        ]


def _goals(stored: str) -> tuple[Goal, ...]:
    return tuple(Goal(name, tuple(ids), event, cap) for name, ids, event, cap in json.loads(stored))
