"""The tables of what the person has told the app: their consents, interests, attributes and blocks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from horoball import limits
from horoball.confusables import look_alike
from horoball.errors import RefusedError
from horoball.tasks.registry import Purpose
from horoball_sdk.store.database import PhoneTable


@dataclass(frozen=True)
class ConsentReceipt:
    """The record that the person consented to one purpose.

    Attributes:
        purpose: What the person consented to.
        notice_version: The version of the app's notice that the person had read.
        given_at: When the person first agreed to that version, in Unix seconds.
    """

    purpose: Purpose
    notice_version: str
    given_at: float


class Consents(PhoneTable):
    """The table of the purposes that the person consents to. It starts empty."""

    def receipts(self) -> dict[Purpose, ConsentReceipt]:
        rows = self._database.rows("SELECT purpose, notice_version, given_at FROM consents")
        return {Purpose(name): ConsentReceipt(Purpose(name), version, at) for name, version, at in rows}

    def given(self, purpose: Purpose | None = None) -> bool:
        """Return whether the person consents to a purpose or, if none is named, to any."""
        return bool(self._database.rows("SELECT 1 FROM consents WHERE purpose = ifnull(?, purpose)", purpose))

    def require(self, purpose: Purpose | None = None) -> None:
        """Raise NO_CONSENT unless the person consents to a purpose or, if none is named, to any."""
        if not self.given(purpose):
            raise RefusedError("NO_CONSENT", f"The person has not consented to {purpose or 'anything'}.")

    def give(self, purposes: Iterable[Purpose], notice_version: str, now: float) -> None:
        """Store consent to some purposes. Agreeing again to the same notice keeps the first receipt."""
        self._database.run_many(
            """INSERT INTO consents (purpose, notice_version, given_at) VALUES (?1, ?2, ?3) ON CONFLICT (purpose) DO
               UPDATE SET notice_version = ?2, given_at = ?3 WHERE notice_version != ?2""",
            [(purpose, notice_version, now) for purpose in purposes],
        )

    def remove(self, purpose: Purpose) -> None:
        self._database.run("DELETE FROM consents WHERE purpose = ?", purpose)


class InterestRow(NamedTuple):
    """A stored like or dislike: what one source said of one category."""

    category: str
    """The category's id or, while no taxonomy has resolved the name, the text that the app gave."""
    resolved: bool
    source: str
    liked: bool
    recorded_at: float
    expires_at: float | None
    sensitive_path: bytes | None = None
    """The digest of the category's path, if the category was sensitive when the row was stored."""


_COLUMNS = ", ".join(InterestRow._fields)


class InterestRows(PhoneTable):
    """The table of the person's likes and dislikes, with a row for each category and source."""

    def all(self) -> list[InterestRow]:
        return list(map(InterestRow._make, self._database.rows(f"SELECT {_COLUMNS} FROM interests")))

    def in_force(self, now: float, last_source: str) -> list[tuple[str, bool, bool, bytes | None]]:
        """Return the resolved interests that have not expired, oldest first but with one source's after all others.

        Each is its category, whether that is liked, whether it comes from that source, and its sensitive path.
        """
        query = """SELECT category, liked, source = ?2, sensitive_path FROM interests
                   WHERE resolved AND (expires_at IS NULL OR expires_at > ?1) ORDER BY source = ?2, recorded_at"""
        return self._database.rows(query, now, last_source)

    def put(self, rows: Iterable[InterestRow]) -> None:
        """Store likes and dislikes. When a source repeats one, the later time and expiry stand. No expiry is latest."""
        statement = f"""INSERT INTO interests ({_COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                        ON CONFLICT (category, source) DO UPDATE SET resolved = ?2, liked = ?4,
                        recorded_at = CASE liked WHEN ?4 THEN max(recorded_at, ?5) ELSE ?5 END,
                        expires_at = CASE liked WHEN ?4 THEN max(expires_at, ?6) ELSE ?6 END, sensitive_path = ?7"""
        self._database.run_many(statement, rows)

    def remove(self, categories: Iterable[str], source: str | None) -> None:
        """Delete what one source said of some categories or, if the source is None, what every source said."""
        statement = "DELETE FROM interests WHERE category = ? AND source = ifnull(?, source)"
        self._database.run_many(statement, [(category, source) for category in categories])

    def remove_source(self, source: str) -> None:
        """Delete all that one source said."""
        self._database.run("DELETE FROM interests WHERE source = ?", source)

    def redate(self, source: str, times: Mapping[str, float], kept_seconds: float) -> None:
        """Give new times, by category, to what one source said, and have each expire some seconds after its time."""
        statement = """UPDATE interests SET recorded_at = ?3, expires_at = ?3 + ?4
                       WHERE category = ?1 AND source = ?2 AND expires_at != ?3 + ?4"""
        self._database.run_many(
            statement, [(category, source, at, kept_seconds) for category, at in times.items()]
        )

    def expire(self, now: float) -> None:
        self._database.run("DELETE FROM interests WHERE expires_at <= ?", now)

    def redate_future(self, now: float) -> None:
        statement = "UPDATE interests SET recorded_at = ?1 WHERE recorded_at > ?1 + ?2"
        self._database.run(statement, now, limits.CLOCK_SKEW_SECONDS)


class AttributeRows(PhoneTable):
    """The table of the person's attributes, such as their age group, with one value for each name."""

    def all(self) -> dict[str, str]:
        return dict(self._database.rows("SELECT name, value FROM attributes"))

    def add(self, name: str, value: str) -> None:
        self._database.run("INSERT INTO attributes (name, value) VALUES (?, ?)", name, value)

    def remove(self, name: str) -> None:
        self._database.run("DELETE FROM attributes WHERE name = ?", name)


class BlockKind(StrEnum):
    """The two things whose offers a person can block: a sponsor, or a topic."""

    SPONSOR = "sponsor"
    TOPIC = "topic"


class Blocks(PhoneTable):
    """The table of the sponsors and topics that the person has blocked."""

    def of(self, kind: BlockKind) -> list[str]:
        return [value for (value,) in self._database.rows("SELECT value FROM blocks WHERE kind = ?", kind)]

    def set(self, kind: BlockKind, value: str, *, blocked: bool) -> None:
        """Store or lift a block. Lifting a sponsor's also lifts those under names that look like it."""
        if blocked:
            self._database.run("INSERT OR IGNORE INTO blocks (kind, value) VALUES (?, ?)", kind, value)
            return
        for stored in self.of(kind):
            if stored == value or (kind is BlockKind.SPONSOR and look_alike(stored, value)):
                self._database.run("DELETE FROM blocks WHERE kind = ? AND value = ?", kind, stored)
