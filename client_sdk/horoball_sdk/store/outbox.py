"""Sealed reports that have been charged for, and that the coordinator has yet to answer."""

from typing import NamedTuple

from horoball.private_sum.terms import Terms
from horoball.tasks.registry import Purpose
from horoball_sdk.store.database import Table


class QueuedReport(NamedTuple):
    id: int
    task: str
    terms_digest: bytes
    closes_at: int
    report: bytes


class Outbox(Table):
    def add(self, terms: Terms, purpose: Purpose, report: bytes) -> None:
        statement = (
            "INSERT INTO outbox (task, purpose, terms_digest, closes_at, report) VALUES (?, ?, ?, ?, ?)"
        )
        self._database.run(statement, terms.task, purpose, terms.digest, terms.closes_at, report)

    def oldest(self) -> QueuedReport | None:
        rows = self._database.rows(
            "SELECT id, task, terms_digest, closes_at, report FROM outbox ORDER BY id LIMIT 1"
        )
        return QueuedReport(*rows[0]) if rows else None

    def tasks(self) -> list[str]:
        return [task for (task,) in self._database.rows("SELECT task FROM outbox")]

    def remove(self, queued: QueuedReport) -> None:
        self._database.run("DELETE FROM outbox WHERE id = ?", queued.id)

    def drop(self, purpose: Purpose) -> None:
        self._database.run("DELETE FROM outbox WHERE purpose = ?", purpose)
