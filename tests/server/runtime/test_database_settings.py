"""The servers' databases are durable and hold any name, however they were set up."""

import secrets
from contextlib import closing

import pytest
import sqlalchemy as sa

from horoball_server.runtime.database import Database

NAME = "Café 茶"


def administer(url, *statements):
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def made_again(new_postgres, options):
    """Return the URL of an empty database that was created with these options."""
    url = new_postgres()
    name = sa.make_url(url).database
    administer(
        new_postgres(), f"DROP DATABASE {name}", f"CREATE DATABASE {name} TEMPLATE template0 {options}"
    )
    return url


def test_sqlite_flushes_fully_and_overwrites_what_is_deleted(tmp_path):
    with closing(Database("sqlite:///a.db", tmp_path)) as database, database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
        assert connection.exec_driver_sql("PRAGMA secure_delete").scalar() == 1


@pytest.mark.parametrize(
    ("default", "used"),
    [("off", "on"), ("local", "on"), ("remote_write", "on"), ("remote_apply", "remote_apply")],
)
def test_a_commit_waits_for_a_standby_whatever_the_default(new_postgres, tmp_path, default, used):
    url = new_postgres()
    administer(url, f"ALTER DATABASE {sa.make_url(url).database} SET synchronous_commit = {default}")
    with closing(Database(url, tmp_path)) as database, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == used


@pytest.mark.slow
def test_a_coordinator_keeps_any_name_in_sql_ascii(new_postgres, make_world):
    world = make_world(database=made_again(new_postgres, "ENCODING 'SQL_ASCII' LOCALE 'C'"))
    world.new_marketer(NAME)
    assert world.set_terms(NAME, trusted=True).holder == NAME


def test_an_encoding_that_cannot_hold_every_name_is_refused(new_postgres, tmp_path, refused):
    url = made_again(new_postgres, "ENCODING 'LATIN1' LOCALE 'C'")
    with closing(Database(url, tmp_path)) as database, refused("BAD_CONFIG") as caught, database.reading():
        pass
    assert "LATIN1" in str(caught.value)


@pytest.mark.slow
def test_a_slow_statement_finishes_with_no_connection_to_spare(new_postgres, tmp_path):
    url = new_postgres()
    role = f"test_{secrets.token_hex(6)}"
    administer(url, f"CREATE ROLE {role} LOGIN PASSWORD 'test' CONNECTION LIMIT 1")
    limited = sa.make_url(url).set(username=role, password="test").render_as_string(hide_password=False)
    try:
        with closing(Database(limited, tmp_path)) as database, database.reading() as connection:
            assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(17)").scalar() == 7
    finally:
        administer(url, f"DROP ROLE {role}")
