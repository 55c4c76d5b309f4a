"""Enrolled phones in the database: who they are paid as, when each was last seen, and how many there were each day."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, hashed
from horoball_server.coordinator.rules.fleet import UNSTATED, Fleet, Sighting
from horoball_server.coordinator.rules.rounds import REAL_LANES, Lane, Round
from horoball_server.coordinator.store.decisions import DecisionLog
from horoball_server.coordinator.store.tables import (
    active_days,
    credit_totals,
    credits,
    devices,
    enrolment_codes,
    last_seen_counts,
    payout_lines,
    phone_counts,
    reports,
)
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction
from horoball_server.matching.presence import LONGEST_OUTAGE_DAYS, WEEKS
from horoball_server.runtime.gate import Caller

# Every phone runs these, and building a statement costs more than running it.
_BY_CREDENTIALS = sa.select(devices).where(devices.c.hash.in_(sa.bindparam("hashes", expanding=True)))
_BY_CODE = sa.select(enrolment_codes).filter_by(hash=sa.bindparam("hash"))
_LOCK_CODE = sa.select(enrolment_codes.c.device_id).filter_by(id=sa.bindparam("code_id")).with_for_update()
_SPEND_CODE = enrolment_codes.update().filter_by(id=sa.bindparam("code_id"))
_NOTE_SEEN = devices.update().filter_by(id=sa.bindparam("device_id"))
_ADD_DEVICE = devices.insert().returning(devices.c.id)
_SIGHTINGS = sa.select(
    last_seen_counts.c.last_seen_day,
    last_seen_counts.c.protocol_version,
    sa.func.sum(last_seen_counts.c.phones),
).group_by(last_seen_counts.c.last_seen_day, last_seen_counts.c.protocol_version)


@dataclass(frozen=True)
class Device(Caller):
    """A caller that is an enrolled phone, or that holds the code which will enrol one."""

    load: bool = False
    """True if the phone belongs to a load test."""
    sighting: Sighting | None = None

    @property
    def lanes(self) -> tuple[Lane, ...]:
        """The lanes whose rounds this phone is offered, and may report to."""
        return (Lane.LOAD,) if self.load else REAL_LANES


class PhoneCount(NamedTuple):
    """One day's totals of phones that were enrolled, thought to be present, and seen. It says nothing of any one."""

    day: int
    enrolled: int
    present: int
    seen: int


def identify(connection: sa.Connection, credentials: Sequence[str]) -> dict[str, Device]:
    """Return the enrolled phone that has each of these credentials, leaving out those that none has."""
    by_hash = {hashed(credential): credential for credential in credentials}
    rows = connection.execute(_BY_CREDENTIALS, {"hashes": list(by_hash)}) if by_hash else ()
    return {
        by_hash[row.hash]: Device(
            Role.DEVICE, row.id, row.payee, row.load, Sighting(row.last_seen_day, row.protocol_version)
        )
        for row in rows
    }


def identify_code(connection: sa.Connection, code: str, now: float) -> Device | None:
    """Return the caller who holds an enrolment code. A spent code outlasts its date, for a phone that must retry."""
    row = connection.execute(_BY_CODE, {"hash": hashed(code)}).first()
    if row is None or (row.device_id is None and row.expires_at <= now):
        return None
    return Device(Role.ENROLMENT, row.id, row.payee, row.load)


def lock_code(transaction: Transaction, code: Device) -> tuple[bool, int | None]:
    """Lock an enrolment code. Return whether it is still unspent, and the id of the phone that spent it, if any."""
    row = transaction.execute(_LOCK_CODE, {"code_id": code.id}).first()
    return (row.device_id is None, row.device_id) if row else (False, None)


def add(transaction: Transaction, code: Device, credential: str, now: float) -> None:
    """Enrol a phone under a credential, and mark its code as spent."""
    row = {"hash": hashed(credential), "payee": code.holder, "load": code.load, "enrolled_at": int(now)}
    row |= _columns(Sighting(int(now // DAY_SECONDS), UNSTATED))
    device_id = transaction.scalar(_ADD_DEVICE, row)
    transaction.execute(_SPEND_CODE, {"code_id": code.id, "device_id": device_id})


def delete(transaction: Transaction, device_id: int, log: DecisionLog) -> None:
    """Delete a phone. Its reports stay in their rounds' lists, under a number that no longer names anyone."""
    log.revoke(transaction, enrolment_codes, enrolment_codes.c.device_id == device_id)
    log.revoke(transaction, devices, devices.c.id == device_id)


def delete_of_payees(transaction: Transaction, payees: Sequence[str], log: DecisionLog) -> int:
    """Delete these payees' phones and enrolment codes. Return the number of phones."""
    log.revoke(transaction, enrolment_codes, enrolment_codes.c.payee.in_(payees))
    return log.revoke(transaction, devices, devices.c.payee.in_(payees))


def known_payees(connection: sa.Connection, payees: Sequence[str]) -> set[str]:
    """Return those of these payees that have a code, a phone or earnings, paid or not."""
    columns = (table.c.payee for table in (enrolment_codes, devices, credits, credit_totals, payout_lines))
    queries = (sa.select(column).where(column.in_(payees)).distinct() for column in columns)
    return {payee for query in queries for payee in connection.scalars(query)}


def has_phone(connection: sa.Connection, payee: str) -> bool:
    """Return True if a payee has an enrolled phone."""
    return bool(connection.scalar(sa.select(sa.exists().where(devices.c.payee == payee))))


def dates(connection: sa.Connection, device_id: int) -> tuple[int, int]:
    """Return when a phone enrolled, and the start of the day on which it was last seen."""
    row = connection.execute(sa.select(devices).filter_by(id=device_id)).first()
    return (row.enrolled_at, row.last_seen_day * DAY_SECONDS) if row else (0, 0)


def last_id(connection: sa.Connection) -> int:
    """Return the id of the newest enrolled phone, or zero."""
    return connection.scalar(sa.select(sa.func.max(devices.c.id))) or 0


def count_by_level(connection: sa.Connection) -> Counter[int]:
    """Count people's phones by the SDK level that each last stated. Those of load tests are left out."""
    totals: Counter[int] = Counter()
    for sighting, phones in _counts(connection, _SIGHTINGS).items():
        totals[sighting.sdk_level] += phones
    return totals


def save_sightings(transaction: ExclusiveTransaction, sightings: Mapping[int, Sighting]) -> None:
    """Store when these phones, by id, were last seen, and that those days had a check-in."""
    rows = [{"device_id": device_id, **_columns(sighting)} for device_id, sighting in sightings.items()]
    transaction.execute(_NOTE_SEEN, rows)
    for day in {sighting.last_seen_day for sighting in sightings.values()}:
        if transaction.scalar(sa.select(active_days.c.day).filter_by(day=day)) is None:
            transaction.execute(active_days.insert().values(day=day))
    merge_counts(transaction)


def merge_counts(transaction: ExclusiveTransaction) -> None:
    """Add up the rows that triggers have written to the counts of phones, leaving one for each day and level."""
    totals: Counter[Sighting] = Counter()
    for row in transaction.execute(last_seen_counts.delete().returning(last_seen_counts)).all():
        totals[Sighting(row.last_seen_day, row.protocol_version)] += row.phones
    if rows := [{**_columns(sighting), "phones": phones} for sighting, phones in totals.items() if phones]:
        transaction.execute(last_seen_counts.insert(), rows)


def fleet(connection: sa.Connection, now: float) -> Fleet:
    """Return people's phones by the day on which each was last seen and by SDK level."""
    return _fleet(connection, now, _SIGHTINGS)


def unheard(connection: sa.Connection, now: float, round_: Round) -> Fleet:
    """Return the phones that were enrolled when a round opened, and have no report in its sum.

    This reads every phone, so it is done once for a round, and with no lock held.
    """
    is_heard = sa.exists().where(
        reports.c.device_id == devices.c.id, reports.c.round_id == round_.id, reports.c.refusal.is_(None)
    )
    sighting = devices.c.last_seen_day, devices.c.protocol_version
    query = sa.select(*sighting, sa.func.count()).group_by(*sighting)
    return _fleet(
        connection, now, query.where(~devices.c.load, devices.c.id <= round_.last_device_id, ~is_heard)
    )


def count_today(connection: sa.Connection, now: float) -> PhoneCount:
    """Work out today's totals of phones, as of now."""
    phones = fleet(connection, now).everyone
    return PhoneCount(
        int(now // DAY_SECONDS), phones.seen_since(0), round(phones.phones), phones.seen_since(now)
    )


def stored_counts(connection: sa.Connection, first_day: int, last_day: int) -> list[PhoneCount]:
    """Return the stored totals of phones for a range of days, oldest first."""
    query = sa.select(phone_counts).where(phone_counts.c.day.between(first_day, last_day))
    return [PhoneCount(*row) for row in connection.execute(query.order_by(phone_counts.c.day))]


def save_count(transaction: ExclusiveTransaction, count: PhoneCount) -> None:
    """Store one day's totals of phones, in place of any earlier ones for that day."""
    transaction.execute(phone_counts.delete().filter_by(day=count.day))
    transaction.execute(phone_counts.insert().values(**count._asdict()))


def _columns(sighting: Sighting) -> dict[str, int]:
    """Return a sighting as it is stored. The column is named for the protocol version, which the first levels equal."""
    return {"last_seen_day": sighting.last_seen_day, "protocol_version": sighting.sdk_level}


def _counts(connection: sa.Connection, query: sa.Executable) -> dict[Sighting, int]:
    """Return the numbers of phones from a query whose rows are a day, a level and a count."""
    return {Sighting(day, level): int(phones) for day, level, phones in connection.execute(query) if phones}


def _fleet(connection: sa.Connection, now: float, query: sa.Executable) -> Fleet:
    is_recent = active_days.c.day > now // DAY_SECONDS - 7 * WEEKS - LONGEST_OUTAGE_DAYS
    days = connection.scalars(sa.select(active_days.c.day).where(is_recent)).all()
    return Fleet(_counts(connection, query), now, days)
