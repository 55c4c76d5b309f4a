"""A coordinator that asks a phone for as much as the test likes, and a record of the reports that reach it."""

from horoball.private_sum.policy import BudgetShare
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store import publication, rounds
from horoball_server.coordinator.workflows import uploads
from horoball_server.coordinator.workflows.rounds import open_round


def open_costly_round(world, fraction, task="census", inputs=None):
    """Open a round that costs a fraction of the learning budget, for the phones that have a load test's code."""
    with world.store.reading() as connection:
        after = rounds.last_id(connection, lane=Lane.LOAD)
        schema = publication.schema(connection)
    rho = fraction * world.app.policy.budget(BudgetShare.LEARNING)
    return open_round(world.coordinator, Lane.LOAD, task, schema, inputs or {}, rho=rho, after=after)


def watch_uploads(monkeypatch):
    """Return a list that gains each upload as it arrives, whether or not it is then accepted."""
    arrived = []
    begin = uploads.Upload.__init__

    def note(upload, *given, **named):
        begin(upload, *given, **named)
        arrived.append(upload)

    monkeypatch.setattr(uploads.Upload, "__init__", note)
    return arrived
