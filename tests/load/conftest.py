import os
import secrets
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

POSTGRES = "HOROBALL_TEST_POSTGRES_URL"


@pytest.fixture
def new_postgres():
    """Makes empty PostgreSQL databases, and returns their URLs."""
    if POSTGRES not in os.environ:
        pytest.skip(f"PostgreSQL is tested only where {POSTGRES} is set; `source .ci/postgres` sets it")
    url = sa.make_url(os.environ[POSTGRES])
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as admin, ExitStack() as stack:

        def make():
            name = f"test_{secrets.token_hex(6)}"
            admin.exec_driver_sql(f"CREATE DATABASE {name}")
            stack.callback(admin.exec_driver_sql, f"DROP DATABASE {name} WITH (FORCE)")
            return url.set(database=name).render_as_string(hide_password=False)

        yield make


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """The same for each kind of store."""
    if request.param == "postgresql":
        return request.getfixturevalue("new_postgres")
    return lambda: f"sqlite:///{secrets.token_hex(6)}.db"
