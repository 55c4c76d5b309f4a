import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import secrets
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest
import sqlalchemy as sa

from horoball.errors import HoroballError
from horoball_sdk.testing import FakeCoordinator
from tests.harness import SCHEMA, World, sign_up
from tests.stand_in_model import StandInModel


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """Coordinators log revocations there."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def make_world(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(tmp_path, **options))


@pytest.fixture
def exact_world(make_world, monkeypatch):
    """Makes worlds whose noise is far below one person, so that a few phones can stand for many."""
    monkeypatch.setattr("horoball.private_sum.policy.MAX_EPSILON", 10**6)
    return lambda **options: make_world(epsilon=10**6, **options)


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def fake():
    return FakeCoordinator(SCHEMA)


@pytest.fixture
def phone(fake, tmp_path):
    """A consenting adult who likes espresso, synced with the fake coordinator."""
    with fake.profile(tmp_path / "phone.db") as profile:
        sign_up(profile, fake.code(), "Espresso").sync()
        yield profile


@pytest.fixture
def refused():
    """`with refused("REASON", field="name"):` expects a HoroballError."""

    @contextmanager
    def expect(reason, **attributes):
        with pytest.raises(HoroballError) as caught:
            yield caught
        assert caught.value.reason == reason, caught.value
        assert {name: getattr(caught.value, name) for name in attributes} == attributes

    return expect


pytest.register_assert_rewrite("tests.operations.faults.checks")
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


@pytest.fixture
def query():
    """`query(world, "helper", sql)` reads a server's database from outside."""

    def rows(world, role, sql):
        with closing(sqlite3.connect(getattr(world.deployment, role) / f"{role}.db")) as database:
            return database.execute(sql).fetchall()

    return rows


@pytest.fixture
def horoball(capsys, monkeypatch):
    """Run a command in this process, and return what it printed. A refusal is raised."""
    from horoball_cli.main import app
    from horoball_cli.render.terminal import console

    monkeypatch.setattr(console, "width", 200)

    def run(*arguments):
        capsys.readouterr()
        app([str(argument) for argument in arguments], standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture
def learning(make_world):
    """A world whose plan of training rounds has opened its first, and the two phones that fill each."""
    world = make_world(start_cohort=2, target_cohort=2, training_only_rounds=4, dimensions=2)
    phones = [world.phone("Espresso", "Jazz", "Chess"), world.phone("Tea", "Opera", "Bread")]
    for phone in phones:
        phone.sync()
    world.settle()
    return world, phones


@pytest.fixture
def stand_in_model(monkeypatch):
    """Takes the place of any sentence model, in this process. Its `read` lists the texts that it was given."""
    model = StandInModel()
    monkeypatch.setattr("horoball_server.sentence_model.encode", model.encode)
    monkeypatch.setattr("horoball_server.coordinator.workflows.names.WorkerProcess", lambda *_, **__: model)
    return model
