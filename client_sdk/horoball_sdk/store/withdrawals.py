"""Withdrawals that were made inside a batch, noted beside the database until the batch ends.

The process may be killed before then, and the withdrawal has already returned.
"""

from collections.abc import Iterable
from pathlib import Path

from horoball.files import flush_to_disk, owner_only
from horoball_sdk.store.errors import typed_errors


class Withdrawals:
    def __init__(self, database: Path) -> None:
        self._path = Path(f"{database.resolve()}-withdrawn")

    def note(self, names: Iterable[str]) -> None:
        with typed_errors(self._path), open(self._path, "a", encoding="ascii", opener=owner_only) as file:
            file.write("".join(f" {name} " for name in names))
            file.flush()
            flush_to_disk(file.fileno())

    def noted(self) -> list[str]:
        with typed_errors(self._path):
            try:
                return self._path.read_text(encoding="ascii", errors="replace").split()
            except FileNotFoundError:
                return []

    def clear(self) -> None:
        with typed_errors(self._path):
            self._path.unlink(missing_ok=True)
