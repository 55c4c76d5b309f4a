"""Rows that go to one round of results, and to another only if that one did not count them."""

from collections.abc import Iterable
from typing import ClassVar

from horoball_sdk.store.database import Table


class CountedOnce(Table):
    table: ClassVar[str]
    """It has the columns `id`, `at`, `pending` and `sent_to`."""

    def mark_sent(self, ids: Iterable[int], terms_digest: bytes) -> None:
        statement = f"UPDATE {self.table} SET pending = 0, sent_to = ? WHERE id = ?"
        self._database.run_many(statement, [(terms_digest, id_) for id_ in ids])

    def send_again(self, terms_digests: Iterable[bytes], *, since: float = 0) -> None:
        """Take back the rows that went to rounds which did not count them."""
        statement = f"UPDATE {self.table} SET pending = 1, sent_to = NULL WHERE sent_to = ? AND at >= ?"
        self._database.run_many(statement, [(digest, since) for digest in terms_digests])

    def rounds_sent_to(self) -> set[bytes]:
        rows = self._database.rows(f"SELECT sent_to FROM {self.table} WHERE length(sent_to)")
        return {digest for (digest,) in rows}

    def stop_reporting(self) -> None:
        self._database.run(f"UPDATE {self.table} SET pending = 0, sent_to = NULL")
