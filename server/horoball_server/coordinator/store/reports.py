"""The reports of each round in the database: whose they were, what became of them, and the sum of the accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from horoball.private_sum import shares
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball.wire.private_sum import decode_terms
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store.tables import partial_sums, reports, rounds
from horoball_server.coordinator.store.transactions import Transaction

IDS_AT_ONCE = 10_000
"""How many reports' ids are read, and sent to the helper, in one part of a release's list."""

# Every batch runs these, and building a statement costs more than running it.
_OF_ROUND = sa.select(reports).filter_by(round_id=sa.bindparam("round_id"))
_OF_DEVICES = _OF_ROUND.where(reports.c.device_id.in_(sa.bindparam("ids", expanding=True)))
_ACCEPTED = _OF_ROUND.filter_by(refusal=None).with_only_columns(reports.c.report_id)
_ACCEPTED_AMONG = _ACCEPTED.where(reports.c.report_id.in_(sa.bindparam("ids", expanding=True)))
_OF_REPLICA = {"round_id": sa.bindparam("of_round"), "replica": sa.bindparam("of_replica")}
_PARTIAL_SUM = sa.select(partial_sums.c.words).filter_by(**_OF_REPLICA)
_REPLACE_PARTIAL_SUM = partial_sums.update().filter_by(**_OF_REPLICA)


@dataclass(frozen=True)
class Attempt:
    """What became of a phone's one try at a round. A rejection is final, or a phone could try until it passed."""

    report_id: bytes
    rejection: Rejection | None


def attempts(connection: sa.Connection, round_id: int, device_ids: Sequence[int]) -> dict[int, Attempt]:
    """Return the attempt of each of these phones that has already reported to a round, by the phone's id."""
    rows = connection.execute(_OF_DEVICES, {"round_id": round_id, "ids": device_ids})
    return {row.device_id: Attempt(row.report_id, row.refusal and Rejection(row.refusal)) for row in rows}


def add_attempts(transaction: Transaction, round_id: int, by_device: Mapping[int, Attempt]) -> None:
    """Record phones' attempts at a round."""
    rows = [
        {
            "round_id": round_id,
            "device_id": device_id,
            "report_id": attempt.report_id,
            "refusal": attempt.rejection,
        }
        for device_id, attempt in by_device.items()
    ]
    transaction.execute(reports.insert(), rows)


def accepted_among(connection: sa.Connection, round_id: int, report_ids: Sequence[bytes]) -> set[bytes]:
    """Return those of these report ids that are already in a round's sum."""
    return set(connection.scalars(_ACCEPTED_AMONG, {"round_id": round_id, "ids": report_ids}))


def accepted_after(connection: sa.Connection, round_id: int, last_id: bytes) -> Sequence[bytes]:
    """Return the next part of a round's accepted ids. Random and sorted, they tell nothing of who reported when."""
    query = _ACCEPTED.where(reports.c.report_id > last_id).order_by(reports.c.report_id).limit(IDS_AT_ONCE)
    return connection.scalars(query, {"round_id": round_id}).all()


def heard_in(connection: sa.Connection, round_ids: Sequence[int], device_ids: Sequence[int]) -> set[int]:
    """Return the ids of those of these phones that have a report in the sum of any of these rounds."""
    among = reports.c.round_id.in_(round_ids), reports.c.device_id.in_(device_ids)
    # If the query left out the rejected, SQLite would choose the index by round, and read each round whole.
    rows = connection.execute(sa.select(reports.c.device_id, reports.c.refusal).where(*among))
    return {row.device_id for row in rows if row.refusal is None}


def add_to_sum(transaction: Transaction, round_id: int, replica: str, total: Words, cipher: AESSIV) -> None:
    """Add shares to one replica's partial sum of a round, which is stored encrypted under the round's key."""
    which = {"of_round": round_id, "of_replica": replica}
    stored = transaction.scalar(_PARTIAL_SUM, which)
    if stored is not None:
        total = total + shares.words(cipher.decrypt(stored, None))
    words = cipher.encrypt(total.tobytes(), None)
    if stored is None:
        transaction.execute(partial_sums.insert(), {"round_id": round_id, "replica": replica, "words": words})
    else:
        transaction.execute(_REPLACE_PARTIAL_SUM, {**which, "words": words})


def partial_sums_of(connection: sa.Connection, round_id: int, cipher: AESSIV) -> list[Words]:
    """Return each replica's partial sum of a round, decrypted."""
    stored = connection.scalars(sa.select(partial_sums.c.words).filter_by(round_id=round_id))
    return [shares.words(cipher.decrypt(words, None)) for words in stored]


def forget_after(transaction: Transaction, last_device_id: int) -> None:
    """Delete the reports of phones with later ids. After a restore those ids are given out again."""
    transaction.execute(reports.delete().where(reports.c.device_id > last_device_id))


def legacy_rounds(connection: sa.Connection, device_id: int) -> list[tuple[bytes, bool]]:
    """Return the encoded terms of each round of protocol version 1, and whether it counted this phone's results."""
    own = sa.select(reports.c.round_id).filter_by(device_id=device_id, refusal=None)
    counted = sa.and_(rounds.c.lane == Lane.RESULTS, rounds.c.total_digest.is_not(None), rounds.c.id.in_(own))
    query = sa.select(rounds.c.legacy_terms, counted).where(rounds.c.legacy_terms.is_not(None))
    return [(row[0], bool(row[1])) for row in connection.execute(query.where(rounds.c.lane != Lane.LOAD))]


def rejections(connection: sa.Connection, round_id: int) -> dict[str, int]:
    """Count a round's rejected reports, by reason."""
    refused = sa.select(reports.c.refusal, sa.func.count()).filter_by(round_id=round_id)
    rows = connection.execute(refused.where(reports.c.refusal.is_not(None)).group_by(reports.c.refusal))
    return {row[0]: row[1] for row in rows}


def participations(connection: sa.Connection, device_id: int) -> list[tuple[Terms, Attempt]]:
    """Return the terms of each round that one phone reported to, with its attempt, oldest first."""
    joined = reports.join(rounds, rounds.c.id == reports.c.round_id)
    query = sa.select(rounds.c.terms, reports).select_from(joined).where(reports.c.device_id == device_id)
    return [
        (decode_terms(row.terms), Attempt(row.report_id, row.refusal))
        for row in connection.execute(query.order_by(rounds.c.id))
    ]
