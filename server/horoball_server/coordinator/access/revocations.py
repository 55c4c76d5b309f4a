"""A log of every credential that has been erased or revoked, kept apart from the database.

A database that is restored from a backup has forgotten them, and would let them in again. The log holds only
hashes of credentials, one to a line, each with the time at which it ended.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from horoball.clock import Clock
from horoball.errors import UnavailableError
from horoball.files import append_secret
from horoball_server.coordinator.tables import api_keys, devices, enrolment_codes


class RevocationLog:
    def __init__(self, path: Path, clock: Clock) -> None:
        self.path, self._clock = path, clock

    def delete(self, connection: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]) -> int:
        """Delete credentials, and log them before the caller's transaction can commit. Return their number."""
        hashes = connection.scalars(table.delete().where(*which).returning(table.c.hash)).all()
        if hashes:
            self._append(hashes)
        return len(hashes)

    def replay(self, connection: sa.Connection) -> None:
        text = self.path.read_text(encoding="ascii", errors="replace") if self.path.exists() else ""
        # Anything may follow the full stop: a power cut can leave zeros in place of the next line.
        lines = re.findall(r"^([0-9a-f]{64}) (\d+)\.", text, re.MULTILINE)
        if rows := [{"logged": bytes.fromhex(hashed), "ended_at": int(time)} for hashed, time in lines]:
            for table in api_keys, devices, enrolment_codes:
                ended = table.delete().filter_by(hash=sa.bindparam("logged"))
                if table is devices:  # A phone of version 0.1.0 enrols again under the same credential.
                    ended = ended.where(devices.c.enrolled_at <= sa.bindparam("ended_at"))
                connection.execute(ended, rows)

    def _append(self, hashes: Iterable[bytes]) -> None:
        now = int(self._clock.now())
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A line starts with its break, so one that a crash cut short spoils no other.
            append_secret(self.path, "".join(f"\n{hashed.hex()} {now}." for hashed in hashes).encode())
        except OSError as error:
            message = f"The server cannot write its `revocation_log`: {error.strerror}."
            raise UnavailableError("STORAGE_FAILED", message) from None
