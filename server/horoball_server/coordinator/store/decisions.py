"""The decision log: a file, kept apart from the database, of all that a restore from a backup must not undo.

It has four kinds of line.

    HASH TIME.                     a credential that was erased or revoked, as its hash, and when
    decision ID after ID JSON.     what an exclusive transaction decided: its rows, and any flags or rollback
    committed ID.                  that decision's transaction was committed
    compacted SIZE.                the log's size in bytes after it was last compacted

A decision is written before its transaction commits. It names the one before it, and its id is greater by a random
step. The database lists the ids of those that it has. So a restored database knows which decisions it lacks, and
whether they follow from its last one. The order of the lines means nothing, so replicas' logs can be joined.
"""

import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from horoball.errors import RefusedError, UnavailableError
from horoball_server.coordinator.store import tables
from horoball_server.coordinator.store.log_file import LogFile
from horoball_server.coordinator.store.tables import (
    api_keys,
    decisions,
    devices,
    enrolment_codes,
    publication,
)
from horoball_server.runtime.server_clock import ServerClock

LEAST_COMPACTED_BYTES = 2**20
"""The size below which a log is not worth compacting."""
HASHES_PER_QUERY = 10_000
"""The most revoked credentials that one SQL statement looks for."""
_REVOCATION = re.compile(rb"([0-9a-f]{64}) (\d+)\.")
_DECISION = re.compile(rb"decision (\d+) after (\d+) (\{.*\})\.")
_COMMITTED = re.compile(rb"committed (\d+)\.")
_COMPACTED = re.compile(rb"compacted (\d+)\.")
_NO_DECISION = 0
"""What the first decision names as the one before it."""
_LONGEST_STEP = 2**32
"""The most by which a decision's id exceeds the last. Ids then last for billions of decisions, and seldom collide."""


@dataclass
class Decision:
    """What one exclusive transaction decided that a restore must not undo."""

    rows: set[str] = field(default_factory=set)
    """The rows that the transaction wrote, each as the JSON of a table's name and of the values that select them."""
    flags: list[str] | None = None
    """All that is sensitive after a change of schema, if the transaction made one."""
    rollback: int | None = None
    """The model version that the transaction went back to, if it did."""


def decision_of(transaction: sa.Connection) -> Decision:
    """Return the decision of an open exclusive transaction, to add to. It is logged just before the commit."""
    decision: Decision = transaction.info[Decision]
    return decision


def keep(transaction: sa.Connection, table: sa.Table, **where: int | str) -> None:
    """Have a table's rows with these values logged, as they stand when the exclusive transaction commits.

    Always select a table's rows by the same columns, so that compaction can tell which logged rows are outdated.
    """
    decision_of(transaction).rows.add(_selection(table.name, where))


@dataclass(frozen=True)
class DecisionLog:
    """The list of revoked credentials and of decisions, in a file that outlives a restore."""

    file: LogFile
    clock: ServerClock

    def revoke(self, transaction: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]) -> int:
        """Delete credentials from a table, and log them before the transaction can commit. Return their number."""
        hashes = transaction.scalars(table.delete().where(*which).returning(table.c.hash)).all()
        now = int(self.clock.now())
        if hashes:
            self.file.append(f"{digest.hex()} {now}" for digest in hashes)
        return len(hashes)

    def record(self, transaction: sa.Connection, decision: Decision) -> int:
        """Log a decision whose transaction is about to commit, and return its id."""
        if self.is_ahead_of(transaction):
            message = (
                "The database lacks decisions that are in the log. Nothing is decided until it has them."
            )
            raise UnavailableError("ROLLED_BACK", message)
        last = _last_held(transaction)
        decision_id = last + 1 + secrets.randbelow(_LONGEST_STEP)
        writes = [_read_rows(transaction, *json.loads(selection)) for selection in sorted(decision.rows)]
        content = _encoded({"writes": writes, "flags": decision.flags, "rollback": decision.rollback})
        self.file.append([f"decision {decision_id} after {last} {content}"])
        _hold(transaction, decision_id)
        return decision_id

    def confirm(self, decision_id: int) -> None:
        """Note that a decision was committed. If this fails, the next decision or the next start makes up for it."""
        with suppress(UnavailableError):
            self.file.append([f"committed {decision_id}"])

    def is_ahead_of(self, connection: sa.Connection) -> bool:
        """Return True if the database lacks the committed decision that is last in the log. This is quick."""
        last = _last_committed(self.file, self.file.size_and_date())
        return last is not None and connection.scalar(sa.select(decisions).filter_by(id=last)) is None

    def replay(self, transaction: sa.Connection) -> list[Decision]:
        """Revoke every logged credential, and write the rows of each decision that the database lacks.

        Return those decisions, oldest first, for their flags and rollbacks. The log is read once.
        """
        held = _all_held(transaction)
        ended_at_by_hash: dict[bytes, int] = {}
        earlier_by_id = {}
        content_by_id = {}
        committed = set()
        for line in self.file.lines():
            if match := _COMMITTED.match(line):
                committed.add(int(match[1]))
            elif match := _DECISION.match(line):
                earlier_by_id[int(match[1])] = int(match[2])
                if int(match[1]) not in held:
                    content_by_id[int(match[1])] = match[3]
            elif match := _REVOCATION.match(line):
                digest = bytes.fromhex(match[1].decode())
                ended_at_by_hash[digest] = max(int(match[2]), ended_at_by_hash.get(digest, 0))
        committed.update(earlier_by_id.values())  # A decision can only have followed one that was committed.
        last = _last_held(transaction)
        missing = self._in_line(committed - held, earlier_by_id, after=last)
        if last in earlier_by_id and last not in committed:
            self.confirm(last)
        _revoke_again(transaction, ended_at_by_hash)
        return [_apply(transaction, id_, json.loads(content_by_id[id_])) for id_ in missing]

    def compact(self, connection: sa.Connection) -> None:
        """Drop the logged rows that later decisions have replaced, if the log has doubled since that was last done.

        Every revocation and every decision's id stays, so a backup of any age can still be restored.
        """
        size, _ = self.file.size_and_date()
        heading = _COMPACTED.match(next(filter(bytes.strip, self.file.lines()), b""))
        compacted_size = int(heading[1]) if heading else 0
        if size > max(LEAST_COMPACTED_BYTES, 2 * compacted_size):
            held = _all_held(connection)
            self.file.rewrite(lambda: _compacted(self.file, held))

    def _in_line(self, lacking: set[int], earlier_by_id: Mapping[int, int], *, after: int) -> list[int]:
        """Return these decisions' ids in order, and refuse unless they form one unbroken line from another."""
        ordered = sorted(lacking)
        if any(earlier_by_id.get(later) != earlier for earlier, later in pairwise([after, *ordered])):
            message = (
                f"{self.file.path} has decisions that the database lacks, and they do not all follow from its last "
                "one. If each replica has a log of its own, join them all. If the server ran before its old log was "
                "copied in, restore the backup again with the old log alone. To go on without those decisions, "
                "delete the log's lines that start with `decision` or `committed`, and make a new backup."
            )
            raise RefusedError("LOG_DOES_NOT_FIT", message)
        return ordered


@lru_cache(maxsize=1)
def _last_committed(file: LogFile, _size_and_date: tuple[int, int]) -> int | None:
    """Return the id in a log's last `committed` line. The file's size and date key the cache."""
    matches = filter(None, map(_COMMITTED.match, file.lines_backwards()))
    return next((int(match[1]) for match in matches), None)


def _compacted(file: LogFile, held: set[int]) -> list[bytes]:
    """Return a log's lines without the rows that a later decision wrote again. Only `held` decisions are touched."""
    latest_by_selection: dict[str, int] = {}
    committed = set()
    followed = set()
    for line in file.lines():
        if match := _COMMITTED.match(line):
            committed.add(int(match[1]))
        elif (match := _DECISION.match(line)) and (decision_id := int(match[1])) in held:
            committed.add(decision_id)
            followed.add(int(match[2]))
            for write in json.loads(match[3]).get("writes", ()):
                selection = _selection(write["name"], write["where"])
                latest_by_selection[selection] = max(decision_id, latest_by_selection.get(selection, 0))
    lines = []
    for line in file.lines():
        if match := _REVOCATION.match(line):
            lines.append(match[0])
        elif match := _DECISION.match(line):
            lines.append(_without_outdated(match, latest_by_selection) if int(match[1]) in held else match[0])
    lines += [b"committed %d." % decision_id for decision_id in sorted(committed - followed)]
    return [b"compacted %d." % sum(map(len, lines)), *lines]


def _without_outdated(match: re.Match[bytes], latest_by_selection: Mapping[str, int]) -> bytes:
    """Return a decision's line with only those rows of which it holds the latest state."""
    entry = json.loads(match[3])
    entry["writes"] = [
        write
        for write in entry.get("writes", ())
        if latest_by_selection[_selection(write["name"], write["where"])] == int(match[1])
    ]
    return b"decision %s after %s %s." % (match[1], match[2], _encoded(entry).encode())


def _selection(name: str, where: Mapping[str, int | str]) -> str:
    return json.dumps([name, where], sort_keys=True)


def _encoded(entry: Mapping[str, Any]) -> str:
    """Return a decision's JSON, without the parts that are empty."""
    return json.dumps({name: part for name, part in entry.items() if part}, separators=(",", ":"))


def _all_held(connection: sa.Connection) -> set[int]:
    return {_NO_DECISION, *connection.scalars(sa.select(decisions))}


def _last_held(transaction: sa.Connection) -> int:
    decision_id: int = transaction.execute(sa.select(publication.c.last_decision_id)).scalar_one()
    return decision_id


def _hold(transaction: sa.Connection, decision_id: int) -> None:
    transaction.execute(decisions.insert().values(id=decision_id))
    transaction.execute(publication.update().values(last_decision_id=decision_id))


def _apply(transaction: sa.Connection, decision_id: int, entry: Mapping[str, Any]) -> Decision:
    """Write a logged decision's rows into the database, and return the rest of the decision."""
    for write in entry.get("writes", ()):
        _write_rows(transaction, **write)
    _hold(transaction, decision_id)
    return Decision(flags=entry.get("flags"), rollback=entry.get("rollback"))


def _revoke_again(transaction: sa.Connection, ended_at_by_hash: Mapping[bytes, int]) -> None:
    """Delete those of these erased or revoked credentials that the database has."""
    hashes = list(ended_at_by_hash)
    for table in api_keys, devices, enrolment_codes:
        present = sa.select(table.c.hash).where(table.c.hash.in_(sa.bindparam("some", expanding=True)))
        ended = table.delete().filter_by(hash=sa.bindparam("logged"))
        if table is devices:  # A phone may have enrolled again since, under the same credential.
            ended = ended.where(devices.c.enrolled_at <= sa.bindparam("ended_at"))
        for start in range(0, len(hashes), HASHES_PER_QUERY):
            found = transaction.scalars(present, {"some": hashes[start : start + HASHES_PER_QUERY]})
            if rows := [{"logged": digest, "ended_at": ended_at_by_hash[digest]} for digest in found]:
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
    if stated:
        transaction.execute(table.insert(), stated)


def _stored_value(column: sa.Column[Any], logged: Any) -> Any:
    return bytes.fromhex(logged) if isinstance(column.type, sa.LargeBinary) and logged is not None else logged
