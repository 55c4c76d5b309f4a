"""The pictures of the catalog in use, kept by digest."""

import json
from collections.abc import Mapping, Sequence

from horoball_sdk.store.database import PhoneTable


class PictureStore(PhoneTable):
    """The table of the catalog's pictures. It is the same on every phone that synced at the same times.

    What it lacks is what a sync asks for, so nothing that the person does may add to it or take from it. The wallet
    therefore keeps copies of its own.
    """

    def digests(self) -> set[str]:
        return {digest for (digest,) in self._database.rows("SELECT digest FROM pictures")}

    def add(self, contents: Mapping[str, bytes]) -> None:
        """Store pictures under their digests."""
        self._database.run_many(
            "INSERT OR IGNORE INTO pictures (digest, content) VALUES (?, ?)", contents.items()
        )

    def read(self, digest: str, most_bytes: int) -> bytes | None:
        """Return the first bytes of a picture, from the catalog's or else the wallet's, or None if neither has it."""
        query = """SELECT substr(content, 1, ?2) FROM pictures WHERE digest = ?1
                   UNION ALL SELECT substr(picture, 1, ?2) FROM wallet WHERE picture_digest = ?1 AND length(picture)
                   LIMIT 1"""
        rows = self._database.rows(query, digest, most_bytes)
        return bytes(rows[0][0]) if rows else None

    def keep_only(self, digests: Sequence[str]) -> None:
        """Delete every picture but these. Never do this between two calls, as with the other downloads."""
        statement = "DELETE FROM pictures WHERE digest NOT IN (SELECT value FROM json_each(?))"
        self._database.run(statement, json.dumps(digests))
