"""The purchases and named events that the app has recorded."""

import json

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.offers.goals import Action
from horoball_sdk.store.database import Table

KEPT_SECONDS = 180 * DAY_SECONDS
"""Longer than the longest window and the wait for its outcome together."""


class Actions(Table):
    def add(self, id_: str, action: Action, *, countable: bool, kept_until: float) -> bool:
        """False if there already is one of this kind and id."""
        statement = """INSERT OR IGNORE INTO actions (event, id, at, categories, amount_minor, countable, kept_until)
                       VALUES (?, ?, ?, ?, ?, ?, ?)"""
        categories = json.dumps(action.categories, ensure_ascii=False)
        row = action.event, id_, action.at, categories, action.amount_minor, countable, kept_until
        return bool(self._database.run(statement, *row))

    def all(self) -> list[tuple[str, Action]]:
        """Oldest first, each beside its id."""
        return self._where("1")

    def countable(self, start: float, end: float) -> list[Action]:
        return [action for _, action in self._where("countable AND at >= ? AND at < ?", start, end)]

    def expire(self, now: float) -> None:
        self._database.run("DELETE FROM actions WHERE kept_until <= ?", now)

    def keep_from(self, now: float) -> None:
        """Keep all for the usual time from now, since the clock that dated them may have been behind."""
        self._database.run("UPDATE actions SET kept_until = max(kept_until, ?)", now + KEPT_SECONDS)

    def bring_back(self, now: float) -> None:
        self._database.run(
            "UPDATE actions SET at = ?1, kept_until = ?1 + ?3 WHERE at > ?1 + ?2",
            now,
            limits.CLOCK_SKEW_SECONDS,
            KEPT_SECONDS,
        )

    def _where(self, condition: str, *parameters: float) -> list[tuple[str, Action]]:
        query = f"SELECT id, at, event, categories, amount_minor FROM actions WHERE {condition} ORDER BY at"
        return [
            (id_, Action(at, event, tuple(json.loads(categories)), amount_minor))
            for id_, at, event, categories, amount_minor in self._database.rows(query, *parameters)
        ]
