"""Enrolment codes, and the phones that spent them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, hashed, new_credential, role_of
from horoball.errors import ConflictError, HoroballError, InvalidError, UnauthenticatedError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.text import check_stored_text, check_text, text_problem
from horoball_server.coordinator.access.revocations import RevocationLog
from horoball_server.coordinator.rounds.round import Lane
from horoball_server.coordinator.tables import (
    active_days,
    credits,
    devices,
    enrolment_codes,
    payout_lines,
    reports,
)
from horoball_server.matching.presence import LONGEST_OUTAGE_DAYS, WEEKS, Presence
from horoball_server.runtime.gate import Caller

PAYEES_PER_QUERY = 10_000

# Every phone runs these, and building a statement costs more than running it.
_BY_CREDENTIAL = sa.select(devices).filter_by(hash=sa.bindparam("hash"))
_BY_CODE = sa.select(enrolment_codes).filter_by(hash=sa.bindparam("hash"))
_LOCK_CODE = sa.select(enrolment_codes).filter_by(id=sa.bindparam("code_id")).with_for_update()
_SPEND_CODE = enrolment_codes.update().filter_by(id=sa.bindparam("code_id"))
_NOTE_SEEN = devices.update().filter_by(id=sa.bindparam("device_id"))
_ADD_DEVICE = devices.insert().returning(devices.c.id)


class Sighting(NamedTuple):
    """All that is kept of a phone's check-ins."""

    last_seen_day: int
    protocol_version: int


@dataclass(frozen=True)
class Device(Caller):
    """A phone, or the code that will enrol one."""

    load: bool = False
    """It belongs to a load test."""
    sighting: Sighting | None = None

    @property
    def lanes(self) -> tuple[Lane, ...]:
        """Those whose rounds it is offered, and may report to."""
        return (Lane.LOAD,) if self.load else (Lane.LEARNING, Lane.RESULTS, Lane.SETTLEMENT)


def issue_codes(
    connection: sa.Connection, payees: Sequence[str], *, load: bool, expires_at: int
) -> list[str]:
    _check_payees(payees)
    for place, payee in enumerate(payees):
        # A payee from before the rule for text keeps their name, and with it their earnings.
        if text_problem(payee, limit=limits.MAX_TITLE_CHARACTERS) and not _on_record(connection, [payee]):
            check_text(payee, field=f"payees[{place}]", limit=limits.MAX_TITLE_CHARACTERS)
    codes = [new_credential(Role.ENROLMENT) for _ in payees]
    rows = [{"hash": hashed(code), "payee": payee} for code, payee in zip(codes, payees, strict=True)]
    connection.execute(enrolment_codes.insert().values(load=load, expires_at=expires_at), rows)
    return codes


def identify_code(connection: sa.Connection, code: str, now: float) -> Device | None:
    row = connection.execute(_BY_CODE, {"hash": hashed(code)}).first()
    # A spent code outlasts its date, for the phone whose reply was lost. It enrols no other.
    if row is None or (row.device_id is None and row.expires_at <= now):
        return None
    return Device(Role.ENROLMENT, row.id, row.payee, row.load)


def identify(connection: sa.Connection, credential: str) -> Device | None:
    row = connection.execute(_BY_CREDENTIAL, {"hash": hashed(credential)}).first()
    if row is None:
        return None
    return Device(Role.DEVICE, row.id, row.payee, row.load, Sighting(row.last_seen_day, row.protocol_version))


def enrol(connection: sa.Connection, code: Device, credential: str, now: float) -> HoroballError | None:
    """Spend a code. The refusal is returned, not raised, since other phones share the transaction."""
    if role_of(credential) is not Role.DEVICE:
        message = "credential must be 'device_' and 32 random bytes in unpadded URL-safe base64."
        return InvalidError("BAD_CREDENTIAL", message, field="credential")
    stored, known = (
        connection.execute(_LOCK_CODE, {"code_id": code.id}).first(),
        identify(connection, credential),
    )
    if stored is not None and known is not None and stored.device_id == known.id:
        return None
    if stored is None or stored.device_id is not None:
        return UnauthenticatedError("CODE_SPENT", "Another phone has used this enrolment code.")
    if known is not None:
        return ConflictError("ALREADY_ENROLLED", "This credential is already enrolled.", field="credential")
    row = {"hash": hashed(credential), "payee": code.holder, "load": code.load, "enrolled_at": int(now)}
    row |= Sighting(int(now // DAY_SECONDS), 0)._asdict()
    connection.execute(_SPEND_CODE, {"code_id": code.id, "device_id": connection.scalar(_ADD_DEVICE, row)})
    return None


def dates(connection: sa.Connection, device_id: int) -> tuple[int, int]:
    """Return when a phone enrolled, and the start of the day on which it was last seen."""
    row = connection.execute(sa.select(devices).filter_by(id=device_id)).first()
    return (row.enrolled_at, row.last_seen_day * DAY_SECONDS) if row else (0, 0)


def note_seen(connection: sa.Connection, sightings: Mapping[int, Sighting]) -> None:
    """The caller holds the publication's lock."""
    rows = [{"device_id": device_id, **sighting._asdict()} for device_id, sighting in sightings.items()]
    connection.execute(_NOTE_SEEN, rows)
    for day in {sighting.last_seen_day for sighting in sightings.values()}:
        if connection.scalar(sa.select(active_days.c.day).filter_by(day=day)) is None:
            connection.execute(active_days.insert().values(day=day))


def forget(connection: sa.Connection, device_id: int, log: RevocationLog) -> None:
    """Delete a phone. Its reports stay in their rounds' lists, under a number that no longer names anyone."""
    log.delete(connection, enrolment_codes, enrolment_codes.c.device_id == device_id)
    log.delete(connection, devices, devices.c.id == device_id)


def forget_silent(connection: sa.Connection, now: float) -> None:
    silent = devices.c.last_seen_day < now // DAY_SECONDS - limits.MAX_SILENT_DAYS
    ids = sa.select(devices.c.id).where(silent)
    connection.execute(enrolment_codes.delete().where(enrolment_codes.c.device_id.in_(ids)))
    connection.execute(devices.delete().where(silent))


def revoke(connection: sa.Connection, payees: Sequence[str], log: RevocationLog) -> tuple[int, list[str]]:
    """Delete these payees' phones and codes. Return the number of phones, and the payees not on record."""
    _check_payees(payees)
    revoked, known = 0, set[str]()
    for start in range(0, len(payees), PAYEES_PER_QUERY):
        some = payees[start : start + PAYEES_PER_QUERY]
        known |= _on_record(connection, some)
        log.delete(connection, enrolment_codes, enrolment_codes.c.payee.in_(some))
        revoked += log.delete(connection, devices, devices.c.payee.in_(some))
    return revoked, [payee for payee in dict.fromkeys(payees) if payee not in known]


def count_by_version(connection: sa.Connection) -> dict[int, int]:
    query = sa.select(devices.c.protocol_version, sa.func.count()).where(~devices.c.load)
    return {row[0]: row[1] for row in connection.execute(query.group_by(devices.c.protocol_version))}


def count(connection: sa.Connection) -> int:
    """Count real phones: those of load tests are left out."""
    return connection.execute(sa.select(sa.func.count()).where(~devices.c.load)).scalar_one()


def population(connection: sa.Connection, now: float, *which: sa.ColumnElement[bool]) -> Presence:
    query = sa.select(devices.c.last_seen_day, sa.func.count()).where(~devices.c.load, *which)
    last_seen = {row[0]: row[1] for row in connection.execute(query.group_by(devices.c.last_seen_day))}
    lately = active_days.c.day > now // DAY_SECONDS - 7 * WEEKS - LONGEST_OUTAGE_DAYS
    return Presence(last_seen, now, connection.scalars(sa.select(active_days.c.day).where(lately)).all())


def reporters(connection: sa.Connection, now: float) -> Presence:
    """Return the phones that could join a round: those that are not known to speak only an older protocol."""
    return population(connection, now, ~devices.c.protocol_version.between(1, PROTOCOL_VERSION - 1))


def unheard(connection: sa.Connection, now: float, round_id: int, *, last_id: int) -> Presence:
    """Return the phones up to an id that have no report in a round's sum."""
    heard = sa.exists().where(reports.c.device_id == devices.c.id, reports.c.round_id == round_id)
    return population(connection, now, devices.c.id <= last_id, ~heard.where(reports.c.refusal.is_(None)))


def last_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(devices.c.id))) or 0


def _on_record(connection: sa.Connection, payees: Sequence[str]) -> set[str]:
    """Return those of these payees that have a code, a phone or earnings, paid or not."""
    columns = (table.c.payee for table in (enrolment_codes, devices, credits, payout_lines))
    queries = (sa.select(column).where(column.in_(payees)).distinct() for column in columns)
    return {payee for query in queries for payee in connection.scalars(query)}


def _check_payees(payees: Sequence[str]) -> None:
    if not 0 < len(payees) <= limits.MAX_CODES_PER_CALL:
        message = f"payees must have 1 to {limits.MAX_CODES_PER_CALL:,} entries, not {len(payees):,}."
        raise InvalidError("BAD_PAYEES", message, field="payees")
    for place, payee in enumerate(payees):
        check_stored_text(payee, field=f"payees[{place}]", limit=limits.MAX_TITLE_CHARACTERS)
