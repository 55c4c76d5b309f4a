"""What the person has said about themselves: interests, attributes, and what they have blocked."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from horoball import limits
from horoball_sdk.store.database import Table


class InterestRow(NamedTuple):
    category: str
    """An id or, until it is `resolved`, whatever the app wrote."""
    resolved: bool
    source: str
    liked: bool
    recorded_at: float
    expires_at: float | None

    def is_live(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


_COLUMNS = ", ".join(InterestRow._fields)


class InterestRows(Table):
    def all(self) -> list[InterestRow]:
        return list(map(InterestRow._make, self._database.rows(f"SELECT {_COLUMNS} FROM interests")))

    def put(self, rows: Iterable[InterestRow]) -> None:
        """When a source says the same again, the later expiry stands, and no expiry is the latest."""
        statement = f"""INSERT INTO interests ({_COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                        ON CONFLICT (category, source) DO UPDATE SET resolved = ?2, liked = ?4, recorded_at = ?5,
                        expires_at = CASE liked WHEN ?4 THEN max(expires_at, ?6) ELSE ?6 END"""
        self._database.run_many(statement, rows)

    def remove(self, categories: Iterable[str], source: str | None) -> None:
        """Remove what one source said of these categories or, with None, what all did."""
        statement = "DELETE FROM interests WHERE category = ? AND source = ifnull(?, source)"
        self._database.run_many(statement, [(category, source) for category in categories])

    def bring_back(self, now: float) -> None:
        statement = "UPDATE interests SET recorded_at = ?1 WHERE recorded_at > ?1 + ?2"
        self._database.run(statement, now, limits.CLOCK_SKEW_SECONDS)

    def expire(self, now: float) -> None:
        self._database.run("DELETE FROM interests WHERE expires_at <= ?", now)


class Attributes(Table):
    def all(self) -> dict[str, str]:
        return dict(self._database.rows("SELECT name, value FROM attributes"))

    def add(self, name: str, value: str) -> None:
        self._database.run("INSERT INTO attributes (name, value) VALUES (?, ?)", name, value)

    def remove(self, name: str) -> None:
        self._database.run("DELETE FROM attributes WHERE name = ?", name)


class BlockKind(StrEnum):
    SPONSOR = "sponsor"
    TOPIC = "topic"


class Blocked(NamedTuple):
    sponsors: list[str]
    """Folded, as they are compared."""
    topics: list[str]
    """Category ids."""


class Blocks(Table):
    def of(self, kind: BlockKind) -> list[str]:
        return [value for (value,) in self._database.rows("SELECT value FROM blocks WHERE kind = ?", kind)]

    def set(self, kind: BlockKind, value: str, *, blocked: bool) -> None:
        if blocked:
            self._database.run("INSERT OR IGNORE INTO blocks (kind, value) VALUES (?, ?)", kind, value)
        else:
            self._database.run("DELETE FROM blocks WHERE kind = ? AND value = ?", kind, value)
