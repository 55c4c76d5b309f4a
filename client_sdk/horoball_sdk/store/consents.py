"""Consent, purpose by purpose. All are off at first."""

from collections.abc import Iterable
from dataclasses import dataclass

from horoball.errors import RefusedError
from horoball.tasks.registry import Purpose
from horoball_sdk.store.database import Table


@dataclass(frozen=True)
class Receipt:
    purpose: Purpose
    notice_version: str
    """Which text the person agreed to."""
    given_at: float


class Consents(Table):
    def receipts(self) -> dict[Purpose, Receipt]:
        rows = self._database.rows("SELECT purpose, notice_version, given_at FROM consents")
        return {Purpose(purpose): Receipt(Purpose(purpose), version, at) for purpose, version, at in rows}

    def given(self, purpose: Purpose | None = None) -> bool:
        """Whether the person has consented to this purpose or, if none is named, to any."""
        return bool(self._database.rows("SELECT 1 FROM consents WHERE purpose = ifnull(?, purpose)", purpose))

    def require(self, purpose: Purpose | None = None) -> None:
        if not self.given(purpose):
            raise RefusedError("NO_CONSENT", f"The person has not consented to {purpose or 'anything'}.")

    def give(self, purposes: Iterable[Purpose], notice_version: str, now: float) -> None:
        """Agreeing again to the same notice keeps the first receipt."""
        self._database.run_many(
            """INSERT INTO consents (purpose, notice_version, given_at) VALUES (?1, ?2, ?3) ON CONFLICT (purpose) DO
               UPDATE SET notice_version = ?2, given_at = ?3 WHERE notice_version != ?2""",
            [(purpose, notice_version, now) for purpose in purposes],
        )

    def remove(self, purpose: Purpose) -> None:
        self._database.run("DELETE FROM consents WHERE purpose = ?", purpose)
