"""The parts of one phone, as its profile, sync and offers share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from horoball.app_config import AppConfig
from horoball.clock import Clock
from horoball.errors import RefusedError
from horoball.model.item_model import ItemModel
from horoball.schema import Schema
from horoball_sdk import decoding
from horoball_sdk.enrolment import Enrolment
from horoball_sdk.interests import Interests
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.store.store import Store
from horoball_sdk.sync.transport import Transport
from horoball_sdk.timekeeping import Time

PAD_SECONDS = 0.5
PAD_SECONDS_PER_VALUE = 2e-6


@dataclass(frozen=True)
class Phone:
    """What its methods read, they read inside a transaction."""

    config: AppConfig
    store: Store
    ledger: Ledger
    enrolment: Enrolment
    transport: Transport
    clock: Clock

    @contextmanager
    def padded_transaction(self, public_size: int) -> Iterator[None]:
        """Wrap a transaction that reads personal data between two calls, and hide how long it took.

        The wait follows from the size of the public inputs alone, and is far longer than anyone's work on them.
        It is a whole number of slots, so it cannot be chosen to end just before a call's slot.
        """
        started = self.clock.now()
        span = PAD_SECONDS * (1 + round(PAD_SECONDS_PER_VALUE * public_size / PAD_SECONDS))
        try:
            with self.store.transaction():
                yield
        finally:
            self.clock.sleep(span - (self.clock.now() - started) % span)

    def time(self) -> Time:
        return Time(self.clock.now(), self.store.state.coordinator_time, self.store.state.checked_in_at)

    def schema(self) -> Schema | None:
        download = self.store.downloads.find(self.store.state.schema)
        return decoding.own_schema(download, self.config.sensitive) if download else None

    def interests(self) -> Interests:
        return Interests(self.store, self.schema(), self.config.sensitive, self.time())

    def required_schema(self) -> Schema:
        if (schema := self.schema()) is None:
            raise RefusedError("NOT_SYNCED", "The phone has no taxonomy yet. Sync first.")
        return schema

    def model(self) -> ItemModel | None:
        schema, model = map(self.store.downloads.find, (self.store.state.schema, self.store.state.model))
        return decoding.model_of(schema, model) if schema and model else None

    def required_model(self) -> ItemModel:
        if (model := self.model()) is None:
            raise RefusedError("NOT_SYNCED", "The phone has no model that it can use. Sync first.")
        return model

    def catalog(self) -> decoding.Catalog:
        schema, catalog = map(self.store.downloads.find, (self.store.state.schema, self.store.state.catalog))
        return decoding.catalog_of(schema, self.config.sensitive, catalog) if schema and catalog else ()
