"""Taking vectors into a round in the clear."""

import secrets
from collections.abc import Sequence

from horoball_server.coordinator.rounds.intake import Intake

from horoball.private_sum.protocol import REPORT_ID_BYTES, Report
from horoball.private_sum.sealing import SealedShare
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.workflows.uploads import Upload

_NO_SHARE = SealedShare(b"", b"")


class ClearIntake(Intake):
    def take(self, terms: Terms, vectors: Sequence[tuple[Device, Words]]) -> None:
        """Add, record and pay for each vector, as for a report that has been verified."""
        with self._database.reading() as connection:
            keyring = self._environment.vault.read(connection)
        uploads = [
            Upload(device, Report(secrets.token_bytes(REPORT_ID_BYTES), terms.digest, _NO_SHARE, _NO_SHARE))
            for device, _ in vectors
        ]
        self._commit(terms.round_id, uploads, [vector for _, vector in vectors], keyring)
