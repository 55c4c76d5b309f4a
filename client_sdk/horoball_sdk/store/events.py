"""What the person did with each offer, and which of that is yet to be counted in a campaign's results."""

from dataclasses import dataclass
from datetime import date

from horoball import limits
from horoball.tasks.results import Event, EventKind
from horoball_sdk.store.counted_once import CountedOnce


@dataclass(frozen=True)
class History:
    """One campaign's, on this phone."""

    views: int = 0
    views_today: int = 0
    accepted: bool = False
    dismissed: bool = False


class Events(CountedOnce):
    table = "events"

    def add(self, campaign_id: int, kind: EventKind, *, at: float, day: date, pending: bool) -> None:
        statement = "INSERT INTO events (campaign_id, kind, at, day, pending) VALUES (?, ?, ?, ?, ?)"
        self._database.run(statement, campaign_id, kind, at, day.toordinal(), pending)

    def all(self) -> list[tuple[int, EventKind, float, date]]:
        rows = self._database.rows("SELECT campaign_id, kind, at, day FROM events")
        return [
            (campaign_id, EventKind(kind), at, date.fromordinal(day)) for campaign_id, kind, at, day in rows
        ]

    def histories(self, today: date) -> dict[int, History]:
        """Views dated tomorrow count as today's, so flying west frees none. Later ones are from a wrong clock."""
        kinds = EventKind.FIRST_VIEW, EventKind.REPEAT_VIEW, EventKind.ACCEPTED, EventKind.DISMISSED
        query = """SELECT campaign_id, sum(kind IN (?2, ?3)), sum(kind IN (?2, ?3) AND day - ?1 IN (0, 1)),
                          max(kind = ?4), max(kind = ?5) FROM events GROUP BY campaign_id"""
        rows = self._database.rows(query, today.toordinal(), *kinds)
        return {row[0]: History(row[1], row[2], bool(row[3]), bool(row[4])) for row in rows}

    def accepted(self) -> set[int]:
        """Return the campaigns that were accepted, and never dismissed."""
        query = "SELECT campaign_id FROM events WHERE kind = ? EXCEPT SELECT campaign_id FROM events WHERE kind = ?"
        return {id_ for (id_,) in self._database.rows(query, EventKind.ACCEPTED, EventKind.DISMISSED)}

    def bring_back(self, now: float, today: date) -> None:
        statement = (
            "UPDATE events SET at = min(at, ?1), day = min(day, ?2) WHERE at > ?1 + ?3 OR day > ?2 + 1"
        )
        self._database.run(statement, now, today.toordinal(), limits.CLOCK_SKEW_SECONDS)

    def pending(self) -> list[Event]:
        rows = self._database.rows("SELECT id, campaign_id, kind FROM events WHERE pending")
        return [Event(id_, campaign_id, EventKind(kind)) for id_, campaign_id, kind in rows]

    def kinds_before(self, campaign_id: int, until: float) -> set[EventKind]:
        """Return the kinds of event that a campaign had before a moment."""
        query = "SELECT DISTINCT kind FROM events WHERE campaign_id = ? AND at < ?"
        return {EventKind(kind) for (kind,) in self._database.rows(query, campaign_id, until)}
