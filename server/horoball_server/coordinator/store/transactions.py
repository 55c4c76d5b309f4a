"""The coordinator's kinds of transaction.

Each kind has a type of its own. A function that needs the exclusive lock asks for an `ExclusiveTransaction`, and only
this module makes one. So the type checker proves that the lock is held, and no function has to trust its caller.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NewType, TypeAlias

import sqlalchemy as sa
from prometheus_client import Histogram

from horoball_server.coordinator.store.decisions import Decision, DecisionLog
from horoball_server.coordinator.store.tables import publication
from horoball_server.keys.keyring import Keyring
from horoball_server.keys.vault import Vault
from horoball_server.runtime.database import Database

SECONDS = Histogram("horoball_transaction_seconds", "From asking for a transaction to its commit.", ["name"])

Connection: TypeAlias = sa.Connection
"""A database connection that is used only for reading."""
Transaction = NewType("Transaction", sa.Connection)
"""A durable transaction that runs beside others, and locks only the rows that it reads for update."""
ExclusiveTransaction = NewType("ExclusiveTransaction", Transaction)
"""A durable transaction that no other exclusive one overlaps, on any replica."""


class CoordinatorStore:
    """Opens the coordinator's database for reading, or for one named transaction. The name labels its metrics."""

    def __init__(self, database: Database, vault: Vault, log: DecisionLog) -> None:
        self._database = database
        self._vault = vault
        self.log = log
        self.reading = database.reading
        self.snapshot = database.snapshot
        self.keyring = vault.read

    @contextmanager
    def transaction(self, name: str) -> Iterator[Transaction]:
        """Open a transaction for work that must not wait for other replicas, such as taking phones' reports."""
        with SECONDS.labels(name).time(), self._database.writing() as connection:
            yield Transaction(connection)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[ExclusiveTransaction]:
        """Open an exclusive transaction. Campaigns, money, models and what is published change only in these.

        What it decides that a restore must not undo is written to the decision log before it commits.
        """
        with self.transaction(name) as transaction:
            decision = transaction.info[Decision] = Decision()
            try:
                yield make_exclusive(transaction)
            finally:
                del transaction.info[Decision]
            number = self.log.record(transaction, decision) if decision != Decision() else None
        if number:
            self.log.confirm(number)

    @contextmanager
    def changing_keys(self, name: str) -> Iterator[tuple[ExclusiveTransaction, Keyring]]:
        """Open an exclusive transaction that may change the keyring. A dropped key is destroyed when it ends."""
        with SECONDS.labels(name).time(), self._vault.changing() as (connection, keyring):
            yield make_exclusive(connection), keyring


def make_exclusive(connection: sa.Connection) -> ExclusiveTransaction:
    """Take the exclusive lock in an open transaction. Locks are taken in order: the vault's, this, then a round's."""
    connection.execute(sa.select(publication.c.id).with_for_update())
    return ExclusiveTransaction(Transaction(connection))
