"""The parts of one phone, as its profile, sync and offers share them."""

from dataclasses import dataclass

from horoball.app_config import AppConfig
from horoball.clock import Clock
from horoball.errors import RefusedError
from horoball.item_model import ItemModel
from horoball.schema import Schema
from horoball_sdk import published
from horoball_sdk.interests import Interests
from horoball_sdk.key_store import KeyStore
from horoball_sdk.ledger import Ledger
from horoball_sdk.published import Shelf
from horoball_sdk.storage import Storage
from horoball_sdk.transport import Transport


@dataclass(frozen=True)
class Phone:
    """Its methods run inside a transaction."""

    config: AppConfig
    storage: Storage
    shelf: Shelf
    ledger: Ledger
    key_store: KeyStore
    transport: Transport
    clock: Clock

    def is_adult(self) -> bool:
        return bool(self.storage.get("adult"))

    def schema(self) -> Schema | None:
        download = self.shelf.current("schema")
        return published.own_schema(download, self.config.sensitive) if download else None

    def interests(self) -> Interests:
        return Interests(self.storage, self.schema(), self.clock.now())

    def knowledge(self) -> tuple[Schema, ItemModel]:
        schema, model = self.shelf.current("schema"), self.shelf.current("model")
        if schema is None or model is None:
            raise RefusedError("NOT_SYNCED", "The phone has no taxonomy or model yet. Sync first.")
        return published.own_schema(schema, self.config.sensitive), published.model_of(schema, model)
