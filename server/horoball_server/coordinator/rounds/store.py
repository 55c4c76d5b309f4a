"""Rounds in the database. Each change of state names the state it leaves, so only one replica makes it."""

from collections.abc import Iterable
from dataclasses import fields
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.private_sum.terms import Terms
from horoball.wire.private_sum import decode_terms, encode_terms
from horoball_server.coordinator.rounds.round import Lane, Round, RoundState
from horoball_server.coordinator.tables import partial_sums, rounds, schedule

MOST_FULL_ROUNDS = 100
RECENT_ROUNDS, RECENT_LOAD_ROUNDS = 20, 3
_PLAIN = [field.name for field in fields(Round) if field.name not in ("terms", "lane", "state")]
_NEWEST_FIRST = sa.select(rounds).order_by(rounds.c.id.desc())


def next_id(connection: sa.Connection) -> int:
    return (connection.scalar(sa.select(sa.func.max(rounds.c.id))) or 0) + 1


def last_id(connection: sa.Connection, lane: Lane) -> int:
    return connection.scalar(sa.select(sa.func.max(rounds.c.id)).filter_by(lane=lane)) or 0


def add(connection: sa.Connection, round_: Round) -> None:
    terms = round_.terms
    row = {name: getattr(round_, name) for name in (*_PLAIN, "id", "lane", "state")}
    row |= {"digest": terms.digest, "terms": encode_terms(terms)}
    connection.execute(rounds.insert().values(**row, active_lane=round_.lane))


def get(connection: sa.Connection, *, lock: bool = False, **key: int | bytes) -> Round:
    """Return the round with this `id` or `digest`."""
    query = sa.select(rounds).filter_by(**key)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFoundError("UNKNOWN_ROUND", "There is no such round.")
    return _round(row)


def latest(connection: sa.Connection, *, limit: int | None = None, **where: Any) -> list[Round]:
    return [_round(row) for row in connection.execute(_NEWEST_FIRST.filter_by(**where).limit(limit))]


def recent(connection: sa.Connection) -> list[Round]:
    """Return the rounds that an operator is shown, newest first. Those of load tests push out no others."""
    real = connection.execute(_NEWEST_FIRST.where(rounds.c.lane != Lane.LOAD).limit(RECENT_ROUNDS))
    found = [*map(_round, real), *latest(connection, lane=Lane.LOAD, limit=RECENT_LOAD_ROUNDS)]
    return sorted(found, key=lambda round_: -round_.id)


def active(connection: sa.Connection, lane: Lane, *, lock: bool = False) -> Round | None:
    query = sa.select(rounds).filter_by(active_lane=lane)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return _round(row) if row else None


def open_terms(connection: sa.Connection, lanes: Iterable[Lane]) -> list[Terms]:
    found = (active(connection, lane) for lane in lanes)
    return [round_.terms for round_ in found if round_ and round_.state is RoundState.OPEN]


def closed_since(connection: sa.Connection, moment: float, **where: Any) -> list[Round]:
    """Return the rounds that took reports after a moment, newest first."""
    query = _NEWEST_FIRST.filter_by(**where).where(rounds.c.closed_at > moment)
    return [_round(row) for row in connection.execute(query)]


def grow(connection: sa.Connection, round_: Round, *, accepted: int, answered: int) -> None:
    counts = {"cohort": round_.cohort + accepted, "answered": round_.answered + answered}
    connection.execute(rounds.update().filter_by(id=round_.id).values(**counts))


def full_before(connection: sa.Connection, round_: Round) -> list[int]:
    """Return the unbroken run of rounds before this one in its lane that had no room for all phones."""
    earlier = latest(connection, lane=round_.lane, limit=MOST_FULL_ROUNDS)[1:]
    return [full.id for full in takewhile(lambda other: other.cohort == other.terms.greatest_cohort, earlier)]


def move(connection: sa.Connection, round_: Round, state: RoundState, **values: Any) -> bool:
    """Move a round on from the state it was read in. False if it has moved since."""
    if state in (RoundState.DONE, RoundState.ABANDONED):
        values["active_lane"] = None
    unmoved = rounds.update().filter_by(id=round_.id, state=round_.state)
    moved = connection.execute(unmoved.values(state=state, **values)).rowcount == 1
    if moved and state is not RoundState.CLOSED:
        connection.execute(partial_sums.delete().filter_by(round_id=round_.id))
    if moved and "active_lane" in values and values.get("population", round_.population) is not None:
        connection.execute(schedule.update().filter_by(id=round_.step).values(done=True))
    return moved


def _round(row: Any) -> Round:
    plain = {name: getattr(row, name) for name in _PLAIN}
    return Round(terms=decode_terms(row.terms), lane=Lane(row.lane), state=RoundState(row.state), **plain)
