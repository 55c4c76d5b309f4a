"""The decision log: a file, kept apart from the database, of all that a restore from a backup must not undo.

It has three kinds of line. Each starts with its line break and ends with a full stop, so that one which a crash cut
short spoils no other.

    HASH TIME.                     a credential that was erased or revoked, as its hash, and when
    decision ID after ID JSON.     what an exclusive transaction decided: its rows, and any flags or rollback
    committed ID.                  that decision's transaction was committed

A decision is written before its transaction commits. It has a random id and names the one before it, and the database
lists the ids of those that it has. So a restored database knows which decisions it lacks, and whether they follow from
its last one. The order of the lines means nothing, so replicas' logs can be joined.
"""

import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from horoball.errors import RefusedError, UnavailableError
from horoball.files import append_secret
from horoball_server.coordinator.store import tables
from horoball_server.coordinator.store.tables import (
    api_keys,
    campaigns,
    decisions,
    devices,
    enrolment_codes,
    publication,
)
from horoball_server.runtime.server_clock import ServerClock

# Anything may follow the full stop: a power cut can leave zeros in place of the next line.
_REVOCATION = re.compile(rb"([0-9a-f]{64}) (\d+)\.")
_DECISION = re.compile(rb"decision (\d+) after (\d+) (\{.*\})\.")
_COMMITTED = re.compile(rb"^committed (\d+)\.", re.MULTILINE)
_NO_DECISION = 0
"""What the first decision names as the one before it."""
_TAIL_BYTES = 4_096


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
        """Log a decision whose transaction is about to commit, and return its id."""
        if self.is_ahead_of(transaction):
            message = (
                "The database lacks decisions that are in the log. Nothing is decided until it has them."
            )
            raise UnavailableError("ROLLED_BACK", message)
        decision_id = 1 + secrets.randbelow(2**62)
        writes = [_read_rows(transaction, name, where) for name, where in decision.rows]
        content = json.dumps({"writes": writes, "flags": decision.flags, "rollback": decision.rollback})
        self._append([f"decision {decision_id} after {_last_held(transaction)} {content}"])
        _hold(transaction, decision_id)
        return decision_id

    def confirm(self, decision_id: int) -> None:
        """Note that a decision was committed. If this fails, the next decision or the next start makes up for it."""
        with suppress(UnavailableError):
            self._append([f"committed {decision_id}"])

    def is_ahead_of(self, connection: sa.Connection) -> bool:
        """Return True if the database lacks the committed decision that is last in the log. This is quick."""
        if not self._exists():
            return False
        with _log_errors("read"):
            status = self.path.stat()
            last = _last_committed(self.path, status.st_size, status.st_mtime_ns)
        return last is not None and connection.scalar(sa.select(decisions).filter_by(id=last)) is None

    def replay_revocations(self, transaction: sa.Connection) -> None:
        """Delete every credential that the log lists as erased or revoked."""
        found = filter(None, map(_REVOCATION.match, self._lines()))
        rows = [{"logged": bytes.fromhex(match[1].decode()), "ended_at": int(match[2])} for match in found]
        if not rows:
            return
        for table in api_keys, devices, enrolment_codes:
            ended = table.delete().filter_by(hash=sa.bindparam("logged"))
            if table is devices:  # A phone may have enrolled again since, under the same credential.
                ended = ended.where(devices.c.enrolled_at <= sa.bindparam("ended_at"))
            transaction.execute(ended, rows)

    def replay(self, transaction: sa.Connection) -> list[Decision]:
        """Revoke every logged credential, and write the rows of each decision that the database lacks.

        Return those decisions, oldest first, for their flags and rollbacks.
        """
        missing = self._missing_from(transaction)
        self.replay_revocations(transaction)
        replayed = []
        for decision_id, content in missing.items():
            entry = json.loads(content)
            for write in entry["writes"]:
                _write_rows(transaction, **write)
            _hold(transaction, decision_id)
            replayed.append(Decision(flags=entry["flags"], rollback=entry["rollback"]))
        return replayed

    def _missing_from(self, transaction: sa.Connection) -> dict[int, bytes]:
        """Return the JSON of each committed decision that the database lacks, by its id, oldest first.

        Refuse unless they form one unbroken line from the database's last decision.
        """
        held = {_NO_DECISION, *transaction.scalars(sa.select(decisions))}
        earlier_by_id = {}
        content_by_id = {}
        committed = set()
        for line in self._lines():
            if match := _COMMITTED.match(line):
                committed.add(int(match[1]))
            elif match := _DECISION.match(line):
                earlier_by_id[int(match[1])] = int(match[2])
                if int(match[1]) not in held:
                    content_by_id[int(match[1])] = match[3]
        committed.update(earlier_by_id.values())  # A decision can only have followed one that was committed.
        last = _last_held(transaction)
        if last in earlier_by_id and last not in committed:
            self.confirm(last)
        lacking = committed - held
        later_by_id = {earlier_by_id[id_]: id_ for id_ in lacking if id_ in earlier_by_id}
        missing = {}
        while last in later_by_id:
            last = later_by_id[last]
            missing[last] = content_by_id[last]
        if len(missing) < len(lacking):
            message = (
                f"{self.path} has decisions that the database lacks, and they do not all follow from its last one. "
                "If each replica has a log of its own, join them all. If the server ran before its old log was "
                "copied in, restore the backup again with the old log alone. To go on without those decisions, "
                "delete the log's lines that start with `decision` or `committed`, and make a new backup."
            )
            raise RefusedError("LOG_DOES_NOT_FIT", message)
        return missing

    def _exists(self) -> bool:
        return os.access(self.path, os.F_OK) and self.path.is_file()  # The second raises in a closed folder.

    def _lines(self) -> Iterator[bytes]:
        if self._exists():
            with _log_errors("read"), self.path.open("rb") as file:
                yield from file

    def _append(self, lines: Iterable[str]) -> None:
        with _log_errors("write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            append_secret(self.path, "".join(f"\n{line}." for line in lines).encode())


@contextmanager
def _log_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The server cannot {verb} its `revocation_log`: {error.strerror}."
        raise UnavailableError("STORAGE_FAILED", message) from None


@lru_cache(maxsize=1)
def _last_committed(path: Path, size: int, _modified_at: int) -> int | None:
    """Return the id in a log's last `committed` line, reading back from its end. The file's date keys the cache."""
    length = _TAIL_BYTES
    with path.open("rb") as file:
        while True:
            file.seek(max(size - length, 0))
            if found := _COMMITTED.findall(file.read(length).partition(b"\n")[2]):
                return int(found[-1])
            if length >= size:
                return None
            length *= 8


def _last_held(transaction: sa.Connection) -> int:
    decision_id: int = transaction.execute(sa.select(publication.c.decisions)).scalar_one()
    return decision_id


def _hold(transaction: sa.Connection, decision_id: int) -> None:
    transaction.execute(decisions.insert().values(id=decision_id))
    transaction.execute(publication.update().values(decisions=decision_id))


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
    """Put logged rows in the place of a table's rows with these values. Rows of the accounts are only added.

    A column that a migration has dropped since is left out, and one that it has added takes its default.
    """
    table = tables.metadata.tables[name]
    if table not in tables.APPEND_ONLY:
        transaction.execute(table.delete().filter_by(**where))
    stated = [
        {
            column: _stored_value(table.c[column], value)
            for column, value in zip(columns, row, strict=True)
            if column in table.c
        }
        for row in rows
    ]
    if table is campaigns:
        for values in stated:
            _make_unique(transaction, values)
    if stated:
        transaction.execute(table.insert(), stated)


def _stored_value(column: sa.Column[Any], logged: Any) -> Any:
    return bytes.fromhex(logged) if isinstance(column.type, sa.LargeBinary) and logged is not None else logged


def _make_unique(transaction: sa.Connection, campaign: dict[str, Any]) -> None:
    """Change a logged campaign's number, and drop its request's id, where one made since a restore has the same."""
    others = sa.select(campaigns.c.id)
    if transaction.scalar(others.filter_by(number=campaign["number"])):
        campaign["number"] = transaction.scalar(sa.select(sa.func.max(campaigns.c.number) + 1))
    if transaction.scalar(others.filter_by(marketer=campaign["marketer"], request_id=campaign["request_id"])):
        campaign["request_id"] = None
