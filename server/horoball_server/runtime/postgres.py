"""Connections to PostgreSQL that outlast a restart, a pooler, and a link that goes silent.

Nothing is kept in a session, so PgBouncer may give each transaction to another. A proxy can go on acknowledging
packets that it no longer forwards, which no TCP setting shows, and a deadline would also end slow statements that are
sound. So a connection that has waited long asks, over a new one, whether the server is still at work for it.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import psycopg
import sqlalchemy as sa
from psycopg.abc import RV, PQGen

CONNECT_SECONDS = 10
QUIET_SECONDS = 5.0
"""A connection asks after this long without a byte, and gives up after as long again if the answer is no."""
LOCK_SECONDS = 30
ABANDONED_SECONDS = 120
"""How long PostgreSQL keeps the locks of a replica that has frozen."""
_NAME_PREFIX = "horoball-"
_FOR_EACH_TRANSACTION = {
    "lock_timeout": f"'{LOCK_SECONDS}s'",
    "idle_in_transaction_session_timeout": f"'{ABANDONED_SECONDS}s'",
    # The locks of a replica whose host has vanished go after 20 seconds.
    "tcp_keepalives_idle": "'10'",
    "tcp_keepalives_interval": "'5'",
    "tcp_user_timeout": "'20s'",
    # Acknowledged means committed, whatever the server's default. A stricter setting stays.
    "synchronous_commit": "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')",
}
_BEGIN = "SELECT pg_backend_pid(), now(), " + ", ".join(
    f"set_config('{name}', {value}, true)" for name, value in _FOR_EACH_TRANSACTION.items()
)
_OF_TRANSACTION = "FROM pg_stat_activity WHERE pid = %s AND xact_start = %s"
_IS_AT_WORK = f"SELECT 1 {_OF_TRANSACTION} AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'"
_END = f"SELECT pg_terminate_backend(pid) {_OF_TRANSACTION}"
# Servers ask something several times a second. What a pooler keeps open after they have stopped is idle.
_OTHER_USERS = sa.text(
    f"""SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(application_name, '{_NAME_PREFIX}')
            AND application_name <> current_setting('application_name')
            AND (state <> 'idle' OR state_change > now() - interval '3 seconds')"""
)


class _Transaction(NamedTuple):
    """As the server knows it. Behind a pooler, the process alone may soon be another client's."""

    pid: int
    began_at: datetime


class _WatchedConnection(psycopg.Connection[Any]):
    latest: _Transaction | None = None
    redial: Callable[[], "_WatchedConnection"]
    lost: set[_Transaction]
    """Shared by an engine's connections: the transactions whose link went silent, and which may hold locks."""

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[RV]) -> PQGen[RV]:
        """psycopg resumes this ten times a second, with whatever the socket is ready for."""
        since, has_hope = time.monotonic(), True
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    since, has_hope = time.monotonic(), True
                elif time.monotonic() - since > QUIET_SECONDS:
                    if not has_hope:
                        self._give_up()
                    # One more wait follows a no, since the answer may have been sent just before it.
                    has_hope, since = self._is_at_work(), time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    def _is_at_work(self) -> bool:
        if self.latest is not None:
            with suppress(psycopg.Error), closing(self.redial()) as other:
                other.autocommit = True
                return other.execute(_IS_AT_WORK, self.latest).fetchone() is not None
        return False

    def _give_up(self) -> None:
        if self.latest is not None:
            self.lost.add(self.latest)
        self.close()
        raise psycopg.OperationalError("the connection went silent")


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    defaults = {
        "connect_timeout": str(CONNECT_SECONDS),
        "application_name": _NAME_PREFIX + secrets.token_hex(4),
    }
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    # A prepared statement belongs to a session.
    engine = sa.create_engine(url, pool_pre_ping=True, connect_args={"prepare_threshold": None}, **options)
    lost: set[_Transaction] = set()

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, arguments: Any, parameters: Any) -> _WatchedConnection:
        dial = partial(_WatchedConnection.connect, *arguments, **parameters)
        connection = dial()
        connection.redial, connection.lost = dial, lost
        return connection

    sa.event.listen(engine, "begin", _begin)
    return engine


def _begin(connection: sa.Connection) -> None:
    driver = connection.connection.driver_connection
    assert isinstance(driver, _WatchedConnection)
    driver.latest = _Transaction(*connection.exec_driver_sql(_BEGIN).one()[:2])
    for transaction in driver.lost.copy():
        connection.exec_driver_sql(_END, tuple(transaction))
        driver.lost.discard(transaction)


def has_other_users(connection: sa.Connection) -> bool:
    """Whether another Horoball process, on any host, is at work in this database."""
    return connection.execute(_OTHER_USERS).first() is not None
