"""Ending a purpose, or the person's adulthood, so that no batch takes it back.

A withdrawal inside a batch returns before the batch commits, and the batch may yet fail or be killed. So it is also
noted in a file beside the database. Whoever writes next makes the noted ones that the database does not have.
"""

import secrets
from collections.abc import Callable, Collection
from pathlib import Path

from horoball.files import append_secret
from horoball_sdk.store.state import State


class WithdrawalLog:
    """Each line has a random id and what was withdrawn. The database stores the id of the last one that it has."""

    def __init__(self, database: Path, state: State, end: Callable[[Collection[str]], None]) -> None:
        self._path, self._state, self._end = Path(f"{database.resolve()}-withdrawn"), state, end

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def append(self, names: Collection[str]) -> None:
        append_secret(self._path, ("\n" + " ".join([secrets.token_hex(8), *names])).encode())

    def replay(self) -> bool:
        # A power cut can leave zeros in place of a later line, and of the break that it starts with.
        text = self._path.read_text("ascii", "replace").replace("\0", "\n")
        lines = [line.split() for line in text.splitlines() if line.strip()]
        ids, last = [line[0] for line in lines], self._state.last_withdrawal
        missing = lines[ids.index(last) + 1 :] if last in ids else lines
        for id_, *names in missing:
            self._end(names)
            self._state.last_withdrawal = id_
        return bool(missing)

    def clear(self) -> None:
        self._path.unlink()
