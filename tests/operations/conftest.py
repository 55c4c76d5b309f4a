import sqlite3
from contextlib import closing

import pytest

from tests.load.conftest import new_database, new_postgres  # noqa: F401 (fixtures)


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
    from horoball_cli.display import console
    from horoball_cli.main import app

    monkeypatch.setattr(console, "width", 200)

    def run(*arguments):
        capsys.readouterr()
        app([str(one) for one in arguments], standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture
def learning(make_world):
    """A world whose plan of training rounds has opened its first, and the two phones that fill each."""
    world = make_world(start_cohort=2, target_cohort=2, training_only_rounds=4, dimensions=2)
    phones = [world.phone("Espresso", "Jazz", "Chess"), world.phone("Tea", "Opera", "Bread")]
    world.settle()
    return world, phones
