"""The gauges that show whether rounds are getting through. Every replica reads the same from the database."""

from itertools import takewhile

from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.rounds import store
from horoball_server.coordinator.rounds.round import Lane, RoundState
from horoball_server.runtime import metrics

MEASURE_SECONDS = 30
RECENT_ROUNDS = 20


def measure(environment: Environment) -> bool:
    now = environment.clock.now()
    with environment.database.reading() as connection:
        for lane in (Lane.LEARNING, Lane.RESULTS, Lane.SETTLEMENT):
            active = store.active(connection, lane)
            metrics.ROUND_OVERDUE_SECONDS.labels(lane).set(max(now - active.closed_at, 0) if active else 0)
            ended = store.latest(connection, lane=lane, active_lane=None, limit=RECENT_ROUNDS)
            abandoned = takewhile(lambda round_: round_.state is RoundState.ABANDONED, ended)
            metrics.ABANDONED_ROUNDS.labels(lane).set(len(list(abandoned)))
            done = store.latest(connection, lane=lane, state=RoundState.DONE, limit=1)
            metrics.SUM_AGE_SECONDS.labels(lane).set(now - done[0].closed_at if done else 0)
    return False
