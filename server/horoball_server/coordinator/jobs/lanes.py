"""The jobs that move each lane's rounds along, and the gauges that show whether rounds are getting through."""

from collections.abc import Callable
from itertools import takewhile

from horoball_server.coordinator.rules.rounds import (
    MOST_RESTS,
    REAL_LANES,
    Lane,
    Round,
    RoundState,
    is_resting,
)
from horoball_server.coordinator.store import rounds
from horoball_server.coordinator.workflows import learning, results
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import close_round, finish_round, release_round
from horoball_server.runtime import metrics

_OPEN_NEXT: dict[Lane, Callable[[Coordinator, Lane, int], bool]] = {
    Lane.LEARNING: learning.open_due_round,
    Lane.RESULTS: results.open_due_round,
    Lane.SETTLEMENT: results.open_due_round,
}
"""For each lane, the workflow that opens its next round if one is due. Only an operator opens a load test's."""
_USE_SUM: dict[Lane, Callable[[Coordinator, Round], None]] = {
    Lane.LEARNING: learning.learn_from_round,
    Lane.RESULTS: results.count_round,
    Lane.SETTLEMENT: results.count_round,
    Lane.LOAD: finish_round,
}
"""For each lane, the workflow that uses the sum of a released round and marks the round as done."""


def advance(coordinator: Coordinator, lane: Lane) -> bool:
    """Take a lane's next step, if one is due: open a round, close it, release it, or use its sum. True if it took one.

    The step is read from the database each time, so the job can be interrupted anywhere and replicas need no leader.
    """
    now = coordinator.clock.now()
    with coordinator.store.reading() as connection:
        recent = rounds.latest(connection, lane=lane, limit=MOST_RESTS + 1)
    if not recent or recent[0].is_over:
        if lane not in _OPEN_NEXT or is_resting(recent, now, round_seconds=coordinator.config.round_seconds):
            return False
        return _OPEN_NEXT[lane](coordinator, lane, recent[0].id if recent else 0)
    round_ = recent[0]
    if round_.state is RoundState.RELEASED:
        _USE_SUM[lane](coordinator, round_)
    elif round_.state is RoundState.CLOSED:
        release_round(coordinator, round_)
    elif round_.is_due(now):
        close_round(coordinator, round_.id)
    else:
        return False
    return True


def measure(coordinator: Coordinator) -> None:
    """Set the gauges of overdue, abandoned and finished rounds. Every replica reads the same from the database."""
    now = coordinator.clock.now()
    with coordinator.store.reading() as connection:
        for lane in REAL_LANES:
            unfinished = rounds.unfinished(connection, lane)
            metrics.ROUND_OVERDUE_SECONDS.labels(lane).set(
                max(now - unfinished.closed_at, 0) if unfinished else 0
            )
            finished = rounds.latest(connection, lane=lane, active_lane=None, limit=rounds.RECENT_ROUNDS)
            abandoned = list(takewhile(lambda round_: round_.state is RoundState.ABANDONED, finished))
            metrics.ABANDONED_ROUNDS.labels(lane).set(len(abandoned))
            done = rounds.latest(connection, lane=lane, state=RoundState.DONE, limit=1)
            metrics.SUM_AGE_SECONDS.labels(lane).set(now - done[0].closed_at if done else 0)
