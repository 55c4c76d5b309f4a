"""The decision log: a file, kept apart from the database, of all that a restore from a backup must not undo.

It has three kinds of line. Each starts with its line break and ends with a full stop, so that one which a crash cut
short spoils no other.

    HASH TIME.          a credential that was erased or revoked, as its hash, and when
    decision N JSON.    what exclusive transaction number N decided: the rows that it wrote, and any flags or rollback
    committed N.        the decisions up to N were committed

A decision is written before its transaction commits, so none that was acknowledged can be missing. The database holds
the number of the last decision that it has. A restored one therefore knows which it lacks.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from horoball.errors import UnavailableError
from horoball.files import append_secret
from horoball_server.coordinator.store import tables
from horoball_server.coordinator.store.tables import api_keys, devices, enrolment_codes, publication
from horoball_server.runtime.server_clock import ServerClock

# Anything may follow the full stop: a power cut can leave zeros in place of the next line.
_REVOCATION = re.compile(r"^([0-9a-f]{64}) (\d+)\.", re.MULTILINE)
_DECISION = re.compile(r"^decision (\d+) (\{.*\})\.\0*$", re.MULTILINE)
_COMMITTED = re.compile(r"^committed (\d+)\.", re.MULTILINE)


@dataclass
class Decision:
    """What one exclusive transaction decided that a restore must not undo."""

    rows: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """The rows that the transaction wrote, each as a table's name and the values of the columns that select them."""
    flags: list[str] | None = None
    """All that is sensitive after a change of schema, if the transaction made one."""
    rollback: int | None = None
    """The model version that the transaction went back to, if it did."""


def decision_of(transaction: sa.Connection) -> Decision:
    """Return the decision of an open exclusive transaction, to add to. It is logged just before the commit."""
    decision: Decision = transaction.info[Decision]
    return decision


def keep(transaction: sa.Connection, table: sa.Table, **where: int | str) -> None:
    """Have a table's rows with these values logged, as they stand when the exclusive transaction commits."""
    decision_of(transaction).rows.append((table.name, where))


@dataclass(frozen=True)
class DecisionLog:
    """The file that lists revoked credentials and the operator's decisions, so that they outlive a restore."""

    path: Path
    clock: ServerClock

    def revoke(self, transaction: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]) -> int:
        """Delete credentials from a table, and log them before the transaction can commit. Return their number."""
        hashes = transaction.scalars(table.delete().where(*which).returning(table.c.hash)).all()
        now = int(self.clock.now())
        if hashes:
            self._append(f"{digest.hex()} {now}" for digest in hashes)
        return len(hashes)

    def record(self, transaction: sa.Connection, decision: Decision) -> int:
        """Log a decision whose transaction is about to commit, and return its number."""
        counted = publication.update().values(decisions=publication.c.decisions + 1)
        number: int = transaction.execute(counted.returning(publication.c.decisions)).scalar_one()
        writes = [_read_rows(transaction, name, where) for name, where in decision.rows]
        content = json.dumps({"writes": writes, "flags": decision.flags, "rollback": decision.rollback})
        self._append([f"decision {number} {content}"])
        return number

    def confirm(self, number: int) -> None:
        """Note that the decisions up to a number were committed. If this fails, the next start makes up for it."""
        with suppress(UnavailableError):
            self._append([f"committed {number}"])

    def replay(self, transaction: sa.Connection) -> list[Decision]:
        """Revoke every logged credential, and write the rows of each decision that the database lacks.

        Return those decisions, oldest first, for their flags and rollbacks.
        """
        text = self.path.read_text(encoding="ascii", errors="replace") if self.path.exists() else ""
        _replay_revocations(transaction, text)
        # A transaction that failed to commit left its number to the next, so the last line of each number counts.
        logged = {int(number): content for number, content in _DECISION.findall(text)}
        committed = max([*map(int, _COMMITTED.findall(text)), max(logged, default=1) - 1])
        held: int = transaction.execute(sa.select(publication.c.decisions)).scalar_one()
        if committed < held and held in logged:
            self.confirm(held)
        missing = [json.loads(logged[number]) for number in sorted(logged) if held < number <= committed]
        for entry in missing:
            for write in entry["writes"]:
                _write_rows(transaction, **write)
        if missing:
            transaction.execute(publication.update().values(decisions=committed))
        return [Decision(flags=entry["flags"], rollback=entry["rollback"]) for entry in missing]

    def _append(self, lines: Iterable[str]) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            append_secret(self.path, "".join(f"\n{line}." for line in lines).encode())
        except OSError as error:
            message = f"The server cannot write its `revocation_log`: {error.strerror}."
            raise UnavailableError("STORAGE_FAILED", message) from None


def _replay_revocations(transaction: sa.Connection, text: str) -> None:
    rows = [
        {"logged": bytes.fromhex(digest), "ended_at": int(time)} for digest, time in _REVOCATION.findall(text)
    ]
    if not rows:
        return
    for table in api_keys, devices, enrolment_codes:
        ended = table.delete().filter_by(hash=sa.bindparam("logged"))
        if table is devices:  # A phone may have enrolled again since, under the same credential.
            ended = ended.where(devices.c.enrolled_at <= sa.bindparam("ended_at"))
        transaction.execute(ended, rows)


def _read_rows(transaction: sa.Connection, name: str, where: dict[str, Any]) -> dict[str, Any]:
    """Return a table's rows with these values in a form that JSON can hold."""
    table = tables.metadata.tables[name]
    rows = [
        [value.hex() if isinstance(value, bytes) else value for value in row]
        for row in transaction.execute(table.select().filter_by(**where))
    ]
    return {"name": name, "where": where, "columns": table.columns.keys(), "rows": rows}


def _write_rows(
    transaction: sa.Connection, name: str, where: dict[str, Any], columns: list[str], rows: list[list[Any]]
) -> None:
    """Put logged rows in the place of a table's rows with these values. Rows of the accounts are never replaced."""
    table = tables.metadata.tables[name]
    if table not in tables.APPEND_ONLY:
        transaction.execute(table.delete().filter_by(**where))
    elif transaction.execute(table.select().filter_by(**where).limit(1)).first():
        return
    stated = [dict(zip(columns, row, strict=True)) for row in rows]
    for values in stated:
        for column in table.columns:
            if isinstance(column.type, sa.LargeBinary):
                values[column.name] = bytes.fromhex(values[column.name])
    if stated:
        transaction.execute(table.insert(), stated)
