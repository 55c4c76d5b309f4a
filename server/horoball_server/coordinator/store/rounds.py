"""Rounds in the database, and the schedule of the learning rounds that are planned."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.wire.private_sum import decode_terms, encode_terms
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState
from horoball_server.coordinator.store.tables import partial_sums, rounds, schedule
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction
from horoball_server.learning.plan import STEPS
from horoball_server.learning.step import Step

log = logging.getLogger(__name__)

MOST_FULL_ROUNDS = 100
"""How many earlier rounds are searched for a phone's last turn, where no one round can hold every phone."""
RECENT_ROUNDS = 20
"""How many of people's latest rounds an operator is shown."""
RECENT_LOAD_ROUNDS = 3
"""How many of the latest rounds of load tests an operator is shown."""
_COLUMNS = [field.name for field in fields(Round) if field.name != "terms"]
_NEWEST_FIRST = sa.select(rounds).order_by(rounds.c.id.desc())
# Every batch of uploads runs these, and building a statement costs more than running it.
_BY_KEY = {key: sa.select(rounds).filter_by(**{key: sa.bindparam(key)}) for key in ("id", "digest")}
_LOCK = _BY_KEY["id"].with_for_update()
_UPDATE_UNMOVED = rounds.update().filter_by(id=sa.bindparam("old_id"), state=sa.bindparam("old_state"))


@dataclass(frozen=True)
class ScheduledStep:
    """One learning round that is planned, with the number of phones that it was planned for."""

    id: int
    step: Step
    population: int


def add(transaction: ExclusiveTransaction, round_: Round) -> None:
    """Store a round that has just opened, as its lane's unfinished one."""
    row = {name: getattr(round_, name) for name in _COLUMNS}
    row |= {"id": round_.id, "digest": round_.terms.digest, "terms": encode_terms(round_.terms)}
    transaction.execute(rounds.insert().values(**row, active_lane=round_.lane))


def get(connection: sa.Connection, **key: int | bytes) -> Round:
    """Return the round with this `id` or `digest`."""
    [name] = key
    return _only(connection.execute(_BY_KEY[name], key).first())


def lock(transaction: Transaction, round_id: int) -> Round:
    """Return a round, and keep every other transaction from changing it or adding reports to it."""
    return _only(transaction.execute(_LOCK, {"id": round_id}).first())


def lock_unfinished(transaction: ExclusiveTransaction, lanes: Iterable[Lane] = Lane) -> list[Round]:
    """Return the unfinished round of each lane that has one, and keep other transactions from changing them."""
    query = sa.select(rounds).where(rounds.c.active_lane.in_(list(lanes))).order_by(rounds.c.id)
    return list(map(_round, transaction.execute(query.with_for_update())))


def unfinished(connection: sa.Connection, lane: Lane) -> Round | None:
    """Return the round of a lane that is neither done nor abandoned, if there is one."""
    row = connection.execute(sa.select(rounds).filter_by(active_lane=lane)).first()
    return _round(row) if row else None


def last_id(connection: sa.Connection, **where: Lane) -> int:
    """Return the id of the newest round, of one `lane` or of any, or zero."""
    return connection.scalar(sa.select(sa.func.max(rounds.c.id)).filter_by(**where)) or 0


def latest(connection: sa.Connection, *, limit: int | None = None, **where: Any) -> list[Round]:
    """Return the rounds whose columns have these values, newest first."""
    return list(map(_round, connection.execute(_NEWEST_FIRST.filter_by(**where).limit(limit))))


def recent(connection: sa.Connection) -> list[Round]:
    """Return the rounds that an operator is shown, newest first. Those of load tests push out no others."""
    real = connection.execute(_NEWEST_FIRST.where(rounds.c.lane != Lane.LOAD).limit(RECENT_ROUNDS))
    found = [*map(_round, real), *latest(connection, lane=Lane.LOAD, limit=RECENT_LOAD_ROUNDS)]
    return sorted(found, key=lambda round_: -round_.id)


def closed_since(connection: sa.Connection, moment: float, **where: Lane) -> list[Round]:
    """Return the rounds that took reports after a moment, newest first."""
    query = _NEWEST_FIRST.filter_by(**where).where(rounds.c.closed_at > moment)
    return list(map(_round, connection.execute(query)))


def charged_since(connection: sa.Connection, moment: float) -> list[Round]:
    """Return the learning rounds since a moment that a phone which joins them all has on its ledger, newest first.

    A round that missed its least cohort cost few phones, and is left out.
    """
    found = closed_since(connection, moment, lane=Lane.LEARNING)
    return [round_ for round_ in found if round_.population is not None or round_.state is RoundState.OPEN]


def full_before(connection: sa.Connection, round_: Round) -> list[int]:
    """Return the ids of the unbroken run of rounds before this one in its lane that had no room for all phones."""
    earlier = latest(connection, lane=round_.lane, limit=MOST_FULL_ROUNDS)[1:]
    return [full.id for full in takewhile(lambda other: other.cohort == other.terms.greatest_cohort, earlier)]


def save(transaction: Transaction, old: Round, new: Round) -> bool:
    """Store what has changed in a round. Return False, and store nothing, if its state has moved since it was read.

    So of several replicas that try the same move, only one makes it.
    """
    changes = {name: getattr(new, name) for name in _COLUMNS if getattr(new, name) != getattr(old, name)}
    if new.is_over:
        changes["active_lane"] = None
    unmoved = {"old_id": old.id, "old_state": old.state}
    if not changes or not transaction.execute(_UPDATE_UNMOVED.values(changes), unmoved).rowcount:
        return False
    if new.state not in (RoundState.OPEN, RoundState.CLOSED):
        transaction.execute(partial_sums.delete().filter_by(round_id=new.id))
    # A step is done once phones have paid for it, even if nothing came of it: they could not afford it again.
    if new.is_over and new.population is not None:
        finish_step(transaction, new.step)
    if new.state is RoundState.ABANDONED:
        log.warning("Abandoned round %d. %s", new.id, new.note)
    return True


def finish_step(transaction: Transaction, step_id: int | None) -> None:
    """Mark a step of the schedule as done. A round of another lane than learning has none."""
    transaction.execute(schedule.update().filter_by(id=step_id).values(done=True))


def add_plan(
    transaction: Transaction, steps: Sequence[Step], *, population: int, after: int, now: float
) -> None:
    """Append a plan to the schedule. `after` is the last step's id, so of two replicas' plans only one is stored."""
    _add_steps(transaction, steps, after, plan=after + 1, population=population, planned_at=int(now))


def replace_later_steps(transaction: Transaction, done: ScheduledStep, steps: Sequence[Step]) -> None:
    """Put other steps in place of all that follow the step that has just been done, in its plan."""
    row = transaction.execute(sa.select(schedule).filter_by(id=done.id)).one()
    transaction.execute(schedule.delete().where(schedule.c.id > done.id))
    _add_steps(
        transaction, steps, done.id, plan=row.plan, population=row.population, planned_at=row.planned_at
    )


def _add_steps(transaction: Transaction, steps: Sequence[Step], after: int, **shared: int) -> None:
    rows = [
        {"id": id_, "task": step.task, "settings": asdict(step)} for id_, step in enumerate(steps, after + 1)
    ]
    transaction.execute(schedule.insert().values(**shared, done=False), rows)


def last_step_id(connection: sa.Connection) -> int:
    """Return the id of the last step in the schedule, or zero."""
    return connection.scalar(sa.select(sa.func.max(schedule.c.id))) or 0


def last_planned_at(connection: sa.Connection, task: str) -> int | None:
    """Return when a step of this task was last planned, if one ever was."""
    query = sa.select(sa.func.max(schedule.c.planned_at)).filter_by(task=task)
    planned_at: int | None = connection.scalar(query)
    return planned_at


def first_step(connection: sa.Connection, **where: object) -> ScheduledStep | None:
    """Return the earliest step of the schedule whose columns have these values."""
    row = connection.execute(sa.select(schedule).filter_by(**where).order_by(schedule.c.id).limit(1)).first()
    return ScheduledStep(row.id, STEPS[row.task](**row.settings), row.population) if row else None


def plan_progress(connection: sa.Connection) -> tuple[int, int]:
    """Return the numbers of steps that are done and planned in the latest plan."""
    latest_plan = sa.select(sa.func.max(schedule.c.plan)).scalar_subquery()
    done = connection.scalars(sa.select(schedule.c.done).where(schedule.c.plan == latest_plan)).all()
    return done.count(True), len(done)


def _only(row: Any) -> Round:
    if row is None:
        raise NotFoundError("UNKNOWN_ROUND", "There is no such round.")
    return _round(row)


def _round(row: Any) -> Round:
    values = {name: getattr(row, name) for name in _COLUMNS}
    values |= {"terms": decode_terms(row.terms), "lane": Lane(row.lane), "state": RoundState(row.state)}
    return Round(**values)
