"""The parts of one phone that its profile, its sync and its offers all work with."""

from dataclasses import dataclass, field, replace

from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS, Clock, utc_offset_of
from horoball.errors import RefusedError
from horoball.model.item_model import ItemModel
from horoball.phrases import Phrases
from horoball.private_sum.primitives import Primitives
from horoball.schema import Purchases, Schema
from horoball_sdk import decoding
from horoball_sdk.budget import PrivacyBudget
from horoball_sdk.enrolment import Enrolment
from horoball_sdk.interests import Interests
from horoball_sdk.judging import Judges
from horoball_sdk.offers import Blocked, CatalogItem
from horoball_sdk.purchases import PurchaseLog
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.store.preferences import BlockKind
from horoball_sdk.store.store import Store
from horoball_sdk.sync.transport import Transport
from horoball_sdk.timekeeping import StoppedClock, Time


@dataclass(frozen=True)
class Phone:
    """A phone's configuration, file, network and clock. The methods that read the file need a transaction."""

    config: AppConfig
    store: Store
    ledger: Ledger
    enrolment: Enrolment
    transport: Transport
    clock: Clock
    primitives: Primitives
    languages: tuple[str, ...] = field(default=(), repr=False)
    """The person's languages, best first. They are neither stored nor sent."""
    judges: Judges = field(default_factory=Judges, repr=False)

    def at_this_moment(self) -> "Phone":
        """Return the phone with its clock stopped, for work whose steps must all agree on the time."""
        return replace(
            self, clock=StoppedClock(self.clock.now(), self.clock.today(), utc_offset_of(self.clock))
        )

    def time(self) -> Time:
        return Time(self.clock.now(), self.store.state.coordinator_time, self.store.state.checked_in_at)

    def phrases(self) -> Phrases:
        """Return what writes reasons and notices in the person's language."""
        return Phrases.for_person(self.languages, self.config.currency)

    def budget(self) -> PrivacyBudget:
        """Return the phone's privacy budget now. A charge lapses only once both clocks say that it has."""
        return self.ledger.budget(self.time().earliest)

    def interests(self) -> Interests:
        return Interests(self.store, self.schema(), self.config.sensitive, self.time())

    def history_days(self) -> int:
        """Return how many days the phone keeps a purchase: what the app states, unless the person agreed to fewer."""
        return min(self.config.history_days, self.store.state.history_days or self.config.history_days)

    def agree_to_history_days(self) -> None:
        """Keep purchases from now on for the days that the app states, which the person has just agreed to."""
        state = self.store.state
        if state.recording_since:  # What has already expired does not come back.
            state.recording_since = max(
                state.recording_since, self.time().best - self.history_days() * DAY_SECONDS
            )
        state.history_days = self.config.history_days
        if state.purchase_lines:
            self.purchase_log().renew_likes()

    def purchase_log(self) -> PurchaseLog:
        return PurchaseLog(self.store, self.schema(), self.interests(), self.time(), self.history_days())

    def purchases(self) -> Purchases:
        """Return the person's purchases as tasks and audiences see them."""
        return self.purchase_log().purchases(utc_offset_of(self.clock))

    def resolve_interests(self) -> None:
        """Look up the unresolved names in interests and purchases, if a schema has arrived since the last lookup."""
        if self.store.state.resolving:
            self.interests().resolve_pending()
            self.purchase_log().resolve_pending()
            self.store.state.resolving = False

    def blocked(self) -> Blocked:
        return Blocked(self.store.blocks.of(BlockKind.SPONSOR), self.store.blocks.of(BlockKind.TOPIC))

    def schema(self) -> Schema | None:
        """Return the schema in use, flagged by the phone's own rules on what is sensitive, or None before a sync."""
        download = self.store.downloads.find(self.store.state.schema)
        return decoding.own_schema(download, self.config.sensitive) if download else None

    def required_schema(self) -> Schema:
        if (schema := self.schema()) is None:
            raise RefusedError("NOT_SYNCED", "The phone has no taxonomy yet. Sync first.")
        return schema

    def model(self) -> ItemModel | None:
        """Return the last item model that the phone could use with its schema, or None if there was none."""
        schema = self.store.downloads.find(self.store.state.schema)
        model = self.store.downloads.find(self.store.state.model)
        return decoding.model_of(schema, model) if schema and model else None

    def required_model(self) -> ItemModel:
        if (model := self.model()) is None:
            raise RefusedError("NOT_SYNCED", "The phone has no model that it can use. Sync first.")
        return model

    def catalog(self) -> tuple[CatalogItem, ...]:
        """Return the items of the last catalog adopted that the phone may consider, even if it has expired."""
        schema = self.store.downloads.find(self.store.state.schema)
        catalog = self.store.downloads.find(self.store.state.catalog)
        return decoding.catalog_of(schema, self.config.sensitive, catalog) if schema and catalog else ()

    def catalog_pictures(self) -> list[str]:
        """Return the digests of all the pictures of the last catalog adopted."""
        catalog = self.store.downloads.find(self.store.state.catalog)
        return decoding.pictures_of(catalog) if catalog else []
