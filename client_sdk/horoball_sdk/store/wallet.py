"""The offers that the person has accepted, kept apart from the catalog so that a coupon outlasts it."""

from dataclasses import replace

from horoball.offers.catalog import Listing
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_sdk.store.database import Table


class Wallet(Table):
    def put(self, listing: Listing) -> None:
        """Keep the creative that the person saw, and not the other variants."""
        statement = """INSERT INTO wallet (campaign_id, listing) VALUES (?1, ?2)
                       ON CONFLICT (campaign_id) DO UPDATE SET listing = ?2 WHERE listing != ?2"""
        content = encode_catalog([replace(listing, experiment=None)])
        self._database.run(statement, listing.campaign_id, content)

    def find(self, campaign_id: int) -> Listing | None:
        rows = self._database.rows("SELECT listing FROM wallet WHERE campaign_id = ?", campaign_id)
        return decode_catalog(rows[0][0])[0] if rows else None

    def all(self) -> dict[int, Listing]:
        rows = self._database.rows("SELECT campaign_id, listing FROM wallet")
        return {campaign_id: decode_catalog(content)[0] for campaign_id, content in rows}

    def remove(self, campaign_id: int) -> None:
        self._database.run("DELETE FROM wallet WHERE campaign_id = ?", campaign_id)
