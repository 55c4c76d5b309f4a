"""The tables of what the person has done: offer events, accepted offers, experiments entered, and named events.

Beside them are what the phone must remember of the campaigns: their subjects, and which were taken down.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, replace
from datetime import date
from typing import ClassVar

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.offers.catalog import Listing
from horoball.offers.goals import Action, Goal
from horoball.offers.subject import Subject
from horoball.tasks.results import Event, EventKind
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_sdk.offers import ExperimentEntry, OfferHistory
from horoball_sdk.store.database import PhoneTable

OUTCOME_WAIT_SECONDS = 60 * DAY_SECONDS
"""How long an experiment's outcome waits for a round after its window has closed. Rounds come at least monthly."""
ENTRY_KEPT_SECONDS = (limits.MAX_CAMPAIGN_DAYS + 90) * DAY_SECONDS + OUTCOME_WAIT_SECONDS
"""How long a phone keeps its entry in an experiment: the longest campaign, window and wait for a round together."""
MOST_OUTCOMES = 16
"""The most waiting outcomes that a phone reads at once, so that a report fits its pad whatever a coordinator does."""
ACTION_KEPT_SECONDS = 180 * DAY_SECONDS
"""How long a phone keeps a named event: more than the longest window and wait for a round together."""
MOST_TAKEDOWNS = 10_000
"""How many takedowns a phone remembers, so that no coordinator can fill its storage with them."""


class CountedOnce(PhoneTable):
    """A table whose rows each go to one round of results, and to another only if the first did not count them."""

    table: ClassVar[str]
    """The name of the SQL table, which must have the columns `id`, `pending` and `sent_to`."""
    campaign_column: ClassVar[str]
    """The name of the table's column that holds a row's campaign id."""

    def mark_sent(self, ids: Iterable[int], terms_digest: bytes) -> None:
        statement = f"UPDATE {self.table} SET pending = 0, sent_to = ? WHERE id = ?"
        self._database.run_many(statement, [(terms_digest, id_) for id_ in ids])

    def send_again(self, terms_digests: Iterable[bytes]) -> None:
        """Make the rows that were sent to the given rounds pending again."""
        statement = f"UPDATE {self.table} SET pending = 1, sent_to = NULL WHERE sent_to = ?"
        self._database.run_many(statement, [(digest,) for digest in terms_digests])

    def rounds_sent_to(self) -> set[bytes]:
        """Return the terms digest of every round that a row is known to have been sent to."""
        rows = self._database.rows(f"SELECT sent_to FROM {self.table} WHERE length(sent_to)")
        return {digest for (digest,) in rows}

    def stop_reporting(self) -> None:
        """Make sure that no row so far is sent to a round, for the first time or again."""
        self._database.run(f"UPDATE {self.table} SET pending = 0, sent_to = NULL")

    def stop_reporting_campaigns(self, campaign_ids: Collection[int]) -> None:
        """Make sure that no row so far of these campaigns is sent to a round, for the first time or again."""
        statement = f"""UPDATE {self.table} SET pending = 0, sent_to = NULL WHERE (pending OR sent_to NOT NULL)
                        AND {self.campaign_column} IN (SELECT value FROM json_each(?))"""
        if campaign_ids:
            self._database.run(statement, json.dumps(list(campaign_ids)))


class Events(CountedOnce):
    """The table of offer events: each view, acceptance and dismissal, and whether it has yet to be counted."""

    table = "events"
    campaign_column = "campaign_id"

    def add(self, campaign_id: int, kind: EventKind, *, at: float, day: date, pending: bool) -> None:
        statement = "INSERT INTO events (campaign_id, kind, at, day, pending) VALUES (?, ?, ?, ?, ?)"
        self._database.run(statement, campaign_id, kind, at, day.toordinal(), pending)

    def all(self) -> list[tuple[int, EventKind, float, date]]:
        """Return each offer event's campaign id, kind, time and day."""
        rows = self._database.rows("SELECT campaign_id, kind, at, day FROM events")
        return [
            (campaign_id, EventKind(kind), at, date.fromordinal(day)) for campaign_id, kind, at, day in rows
        ]

    def histories(self, today: date) -> dict[int, OfferHistory]:
        """Return what the person has done with each offer, by campaign id.

        Views dated tomorrow count as today's, so that flying west lifts no daily cap. Later dates are a wrong clock's.
        """
        kinds = EventKind.FIRST_VIEW, EventKind.REPEAT_VIEW, EventKind.ACCEPTED, EventKind.DISMISSED
        query = """SELECT campaign_id, sum(kind IN (?2, ?3)), sum(kind IN (?2, ?3) AND day - ?1 IN (0, 1)),
                          max(kind = ?4), max(kind = ?5) FROM events GROUP BY campaign_id"""
        rows = self._database.rows(query, today.toordinal(), *kinds)
        return {
            campaign_id: OfferHistory(views, views_today, bool(accepted), bool(dismissed))
            for campaign_id, views, views_today, accepted, dismissed in rows
        }

    def pending(self) -> list[Event]:
        """Return the offer events that have yet to be counted in a round of results."""
        rows = self._database.rows("SELECT id, campaign_id, kind FROM events WHERE pending")
        return [Event(id_, campaign_id, EventKind(kind)) for id_, campaign_id, kind in rows]

    def kinds_before(self, campaign_id: int, until: float) -> set[EventKind]:
        """Return the kinds of event that a campaign's offer had before a moment."""
        query = "SELECT DISTINCT kind FROM events WHERE campaign_id = ? AND at < ?"
        return {EventKind(kind) for (kind,) in self._database.rows(query, campaign_id, until)}

    def redate_future(self, now: float, today: date) -> None:
        statement = """UPDATE events SET at = min(at, ?1), day = min(day, ?2)
                       WHERE at > ?1 + ?3 OR day > ?2 + 1"""
        self._database.run(statement, now, today.toordinal(), limits.CLOCK_SKEW_SECONDS)


class Wallet(PhoneTable):
    """The table of accepted offers, which are kept apart from the catalog so that a coupon outlasts the catalog."""

    def put(self, listing: Listing) -> None:
        """Store an accepted listing with the creative that the person saw, and without its experiment's others."""
        statement = """INSERT INTO wallet (campaign_id, listing, picture_digest) VALUES (?1, ?2, ?3)
                       ON CONFLICT (campaign_id) DO UPDATE SET listing = ?2 WHERE listing != ?2"""
        content = encode_catalog([replace(listing, experiment=None)])
        self._database.run(statement, listing.campaign_id, content, listing.creative.picture)

    def copy_pictures(self) -> None:
        """Give each accepted offer a copy of its picture, if it lacks one and the catalog's has arrived."""
        self._database.run(
            """UPDATE wallet SET picture = (SELECT content FROM pictures WHERE digest = picture_digest)
               WHERE picture_digest IN (SELECT digest FROM pictures) AND picture IS NULL"""
        )

    def all(self) -> dict[int, Listing]:
        rows = self._database.rows("SELECT campaign_id, listing FROM wallet")
        return {campaign_id: decode_catalog(content)[0] for campaign_id, content in rows}

    def remove(self, campaign_id: int) -> None:
        self._database.run("DELETE FROM wallet WHERE campaign_id = ?", campaign_id)


class Takedowns(PhoneTable):
    """The table of the campaigns that were taken down. It is the same on every phone that synced at the same times."""

    def add(self, campaign_ids: Iterable[int]) -> None:
        """Store takedowns, and forget the oldest if there are too many."""
        statement = "INSERT OR IGNORE INTO takedowns (campaign_id) VALUES (?)"
        self._database.run_many(statement, [(campaign_id,) for campaign_id in campaign_ids])
        self._database.run(
            "DELETE FROM takedowns WHERE id <= (SELECT max(id) FROM takedowns) - ?", MOST_TAKEDOWNS
        )

    def all(self) -> frozenset[int]:
        return frozenset(
            campaign_id for (campaign_id,) in self._database.rows("SELECT campaign_id FROM takedowns")
        )


class Subjects(PhoneTable):
    """The table of what each campaign with an event or an entry is about, which outlasts its place in the catalog."""

    def add(self, campaign_id: int, subject: Subject) -> None:
        """Store a campaign's subject, together with whatever the campaign was about before."""
        known = self.of(campaign_id)
        whole = known | subject
        if whole != known:
            parts = [sorted(whole.categories), sorted(whole.attributes), sorted(whole.events)]
            statement = "INSERT OR REPLACE INTO subjects (campaign_id, subject) VALUES (?, ?)"
            self._database.run(statement, campaign_id, json.dumps(parts).encode())

    def of(self, campaign_id: int) -> Subject:
        """Return a campaign's subject, which is empty if none was stored."""
        rows = self._database.rows("SELECT subject FROM subjects WHERE campaign_id = ?", campaign_id)
        return Subject(*map(frozenset, json.loads(rows[0][0]))) if rows else Subject()

    def unvetted(self, flags_digest: bytes) -> dict[int, int]:
        """Return, by campaign id, the bytes of each subject that has something waiting and is yet to be vetted."""
        query = """SELECT campaign_id, length(subject) FROM subjects WHERE vetted_under IS NOT ? AND campaign_id IN
                   (SELECT campaign_id FROM events WHERE pending UNION SELECT id FROM entries WHERE pending)"""
        return dict(self._database.rows(query, flags_digest))

    def mark_vetted(self, campaign_ids: Iterable[int], flags_digest: bytes) -> None:
        statement = "UPDATE subjects SET vetted_under = ?1 WHERE campaign_id = ?2 AND vetted_under IS NOT ?1"
        self._database.run_many(statement, [(flags_digest, campaign_id) for campaign_id in campaign_ids])


class ExperimentEntries(CountedOnce):
    """The tables of the experiments that the phone has entered, and of their goals. A row's id is its campaign's."""

    table = "entries"
    campaign_column = "id"
    _IS_WAITING = f"""id IN (SELECT id FROM entries WHERE pending AND closes_at > ? - {OUTCOME_WAIT_SECONDS}
                             ORDER BY reserve DESC, closes_at DESC LIMIT {MOST_OUTCOMES})"""

    def add(self, entry: ExperimentEntry, *, pending: bool) -> None:
        """Store an entry in an experiment, unless the phone has entered that experiment before."""
        statement = """INSERT OR IGNORE INTO entries (id, arm, at, closes_at, reserve, owner, pending)
                       VALUES (?, ?, ?, ?, ?, ?, ?)"""
        row = entry.campaign_id, entry.arm, entry.entered_at, entry.closes_at, entry.reserve, entry.owner
        if self._database.run(statement, *row, pending):
            goals = json.dumps(list(map(astuple, entry.goals)))
            self._database.run("INSERT INTO goals (id, goals) VALUES (?, ?)", entry.campaign_id, goals)

    def arms(self) -> dict[int, int]:
        """Return the phone's arm in each experiment that it has entered, by campaign id."""
        return dict(self._database.rows("SELECT id, arm FROM entries"))

    def all(self) -> list[ExperimentEntry]:
        return self._where("1")

    def pending(self, now: float) -> list[ExperimentEntry]:
        """Return the entries whose outcomes have yet to be counted, oldest first.

        Those that hold a reserve are few, and are all returned. Outcomes that were taken back fill the other places.
        """
        return self._where(self._IS_WAITING, now)

    def reserves(self, now: float) -> list[tuple[str, float]]:
        """Return the owner and the reserve of each entry that `pending` returns, without decoding any goals."""
        return self._database.rows(f"SELECT owner, reserve FROM entries WHERE {self._IS_WAITING}", now)

    def mark_sent(self, ids: Iterable[int], terms_digest: bytes) -> None:
        """Note that these experiments' outcomes went to a round, which spends the budget reserved for them.

        An outcome that has to be sent again may then use only budget that no other entry has reserved.
        """
        super().mark_sent(ids, terms_digest)
        self._database.run("UPDATE entries SET reserve = 0 WHERE sent_to = ?", terms_digest)

    def add_cost(self, campaign_id: int, cost: float, now: float) -> None:
        """Note the part of the results share that sending an experiment's outcome has just cost."""
        statement = "UPDATE entries SET spent = spent + ?, spent_at = ? WHERE id = ?"
        self._database.run(statement, cost, now, campaign_id)

    def spent_by(self, owner: str, *, since: float) -> float:
        """Return the part of the results share that one owner's outcomes have cost from a moment on."""
        query = "SELECT total(spent) FROM entries WHERE owner = ? AND spent_at >= ?"
        return float(self._database.rows(query, owner, since)[0][0])

    def expire(self, now: float) -> None:
        if self._database.run("DELETE FROM entries WHERE at <= ?", now - ENTRY_KEPT_SECONDS):
            self._database.run("DELETE FROM goals WHERE id NOT IN (SELECT id FROM entries)")

    def redate_future(self, now: float) -> None:
        statement = "UPDATE entries SET at = ?1, closes_at = ?1 + closes_at - at WHERE at > ?1 + ?2"
        self._database.run(statement, now, limits.CLOCK_SKEW_SECONDS)

    def _where(self, condition: str, *parameters: float) -> list[ExperimentEntry]:
        query = f"""SELECT id, arm, at, closes_at, goals, reserve, owner FROM entries JOIN goals USING (id)
                    WHERE {condition} ORDER BY at, id"""
        return [
            ExperimentEntry(id_, arm, at, closes_at, _goals(goals), reserve, owner)
            for id_, arm, at, closes_at, goals, reserve, owner in self._database.rows(query, *parameters)
        ]


class Actions(PhoneTable):
    """The table of the named events that the app has recorded."""

    def add(self, id_: str, action: Action, *, countable: bool, kept_until: float) -> bool:
        """Store a named event. Return False if one of the same name and id is already there."""
        statement = (
            "INSERT OR IGNORE INTO actions (event, id, at, countable, kept_until) VALUES (?, ?, ?, ?, ?)"
        )
        return bool(self._database.run(statement, action.event, id_, action.at, countable, kept_until))

    def all(self) -> list[tuple[str, Action]]:
        """Return every named event beside its id, oldest first."""
        rows = self._database.rows("SELECT id, at, event FROM actions ORDER BY at")
        return [(id_, Action(at, event)) for id_, at, event in rows]

    def has_countable(self, event: str, start: float, end: float) -> bool:
        """Return whether a span of time has an event of this name that may count toward an experiment's goal."""
        query = "SELECT 1 FROM actions WHERE event = ? AND countable AND at >= ? AND at < ? LIMIT 1"
        return bool(self._database.rows(query, event, start, end))

    def expire(self, now: float) -> None:
        self._database.run("DELETE FROM actions WHERE kept_until <= ?", now)

    def keep_from(self, now: float) -> None:
        """Keep every named event for the usual time from now, since the clock that dated it may have been behind."""
        self._database.run("UPDATE actions SET kept_until = max(kept_until, ?)", now + ACTION_KEPT_SECONDS)

    def redate_future(self, now: float) -> None:
        statement = "UPDATE actions SET at = ?1, kept_until = ?1 + ?3 WHERE at > ?1 + ?2"
        self._database.run(statement, now, limits.CLOCK_SKEW_SECONDS, ACTION_KEPT_SECONDS)


def _goals(stored: str) -> tuple[Goal, ...]:
    return tuple(Goal(name, tuple(ids), event, cap) for name, ids, event, cap in json.loads(stored))
