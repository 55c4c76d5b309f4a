"""Connections to PostgreSQL that survive a restart, work behind a pooler, and notice a link that drops packets.

No setting or prepared statement outlasts a transaction, so PgBouncer may give each transaction to another session.

Both ends use TCP keepalives and TCP's user timeout to notice a dead link. There is no deadline on statements, since
that would also end slow ones that are sound. TCP cannot notice a proxy that acknowledges packets and forwards none,
so a proxy in front of the database needs timeouts of its own.
"""

import secrets
from typing import Any

import sqlalchemy as sa

from horoball.errors import InvalidError

LOCK_SECONDS = 30
"""How long a statement waits for a lock before it fails."""
ABANDONED_SECONDS = 120
"""How long PostgreSQL keeps the locks of a replica that has frozen in the middle of a transaction."""
ACTIVE_SECONDS = 6
"""How recently a connection must have run a statement for its process to count as a user of the database.

An idle server queries its database every 2 seconds. Connections that a pooler keeps open after their server has
stopped run nothing, and so soon stop counting.
"""
_APPLICATION_PREFIX = "horoball-"
_ENCODINGS = ("UTF8", "SQL_ASCII")
"""The encodings of a database that can hold any name. SQL_ASCII keeps the UTF-8 that it is sent as it is."""
_CONNECTION_DEFAULTS = {
    "connect_timeout": "10",
    # A link that drops packets fails after 15 seconds, whether the connection is sending, waiting or idle.
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "2",
    "tcp_user_timeout": "15000",
}
"""The libpq parameters that a connection gets unless the database's URL gives other values."""
_TRANSACTION_SETTINGS = {
    "lock_timeout": f"'{LOCK_SECONDS}s'",
    "idle_in_transaction_session_timeout": f"'{ABANDONED_SECONDS}s'",
    # PostgreSQL frees the locks of a replica whose host has vanished after 20 seconds.
    "tcp_keepalives_idle": "'10'",
    "tcp_keepalives_interval": "'5'",
    "tcp_user_timeout": "'20s'",
    # A commit is on disk, at a synchronous standby too, before it is acknowledged. Only remote_apply is stricter.
    "synchronous_commit": (
        "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END"
    ),
}
"""The PostgreSQL settings that each transaction starts with, as SQL expressions."""
_APPLY_SETTINGS = "SELECT " + ", ".join(
    f"set_config('{name}', {value}, true)" for name, value in _TRANSACTION_SETTINGS.items()
)
_OTHER_USERS = sa.text(
    f"""SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(application_name, '{_APPLICATION_PREFIX}')
            AND application_name <> current_setting('application_name')
            AND (state <> 'idle' OR state_change > now() - interval '{ACTIVE_SECONDS} seconds')"""
)


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    """Return an engine for a PostgreSQL URL. It tests each pooled connection before use, and replaces a dead one."""
    application_name = _APPLICATION_PREFIX + secrets.token_hex(4)
    query = {**_CONNECTION_DEFAULTS, "application_name": application_name, **url.query}
    query["client_encoding"] = (
        "utf8"  # By default it is the database's, and in SQL_ASCII psycopg returns bytes.
    )
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=query),
        pool_pre_ping=True,
        # A statement that follows a lock must see what the lock's last holder committed, whatever the server's
        # default. psycopg states the level in each BEGIN, so it holds behind a pooler too.
        isolation_level="READ COMMITTED",
        connect_args={"prepare_threshold": None},  # A prepared statement would outlast its transaction.
        **options,
    )
    sa.event.listen(engine, "connect", _check_encoding, insert=True)
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(_APPLY_SETTINGS))
    return engine


def _check_encoding(connection: Any, _: object) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in _ENCODINGS:
        connection.close()
        message = (
            f"The database's encoding is {encoding}, which cannot hold every name. Make one with "
            "`createdb --encoding UTF8 --template template0`, and move any data there with pg_dump."
        )
        raise InvalidError("BAD_CONFIG", message, field="database")


def has_other_users(connection: sa.Connection) -> bool:
    """Return whether another Horoball process, on any host, is using this connection's database."""
    return connection.execute(_OTHER_USERS).first() is not None
