"""The steps that marketers' and operators' changes to campaigns share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy as sa

from horoball_server.coordinator.billing.bills import settle
from horoball_server.coordinator.campaigns import room, store
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState, Delivery, Review
from horoball_server.coordinator.campaigns.catalog import paced
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.marketers import sponsors
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.published import catalogs, publication


class CampaignChanges(Component):
    """Each change is one transaction, under the publication's lock."""

    def __init__(self, environment: Environment, model_cache: ModelCache) -> None:
        super().__init__(environment)
        self._models = model_cache

    def _changed(
        self,
        marketer: str | None,
        campaign_id: int,
        change: Callable[[sa.Connection, Campaign], Campaign],
        *,
        publish: Callable[[sa.Connection, float], None] = catalogs.note_change,
    ) -> Campaign:
        with self._locked() as connection:
            old, now = store.get(connection, marketer, campaign_id), self._clock.now()
            if (new := change(connection, old)) != old:
                room.check_bytes(connection, old, new, now)
                store.save(connection, new)
                publish(connection, now)
            return new

    @contextmanager
    def _locked(self) -> Iterator[sa.Connection]:
        with self._database.writing() as connection:
            publication.lock(connection)
            yield connection

    def _approved(self, connection: sa.Connection, campaign: Campaign) -> Campaign:
        """Give the marketer the sponsor's name. A campaign that has waited past its start starts now."""
        sponsors.claim(connection, campaign.listing.sponsor, campaign.marketer)
        now, approved = self._clock.now(), replace(campaign, review=Review.APPROVED, review_reason="")
        if campaign.was_approved:
            return approved
        approved = approved.listed(starts_at=max(campaign.listing.starts_at, int(now)))
        fresh = replace(
            approved, was_approved=True, delivery=Delivery(), shown_until=campaign.listing.ends_at
        )
        return paced(connection, fresh, self._models.population(), now)

    def _ended(self, connection: sa.Connection, campaign: Campaign) -> Campaign:
        if not self._may_be_shown(campaign):
            return settle(connection, campaign, self._clock.now())
        shown_until = min(campaign.shown_until, self._last_catalog_expiry())
        return replace(campaign, state=CampaignState.ENDED, shown_until=shown_until)

    def _may_be_shown(self, campaign: Campaign) -> bool:
        """Whether a phone, even one that is offline, may hold a catalog that shows the campaign as it stands."""
        return campaign.was_approved and campaign.listing.starts_at <= self._last_catalog_expiry()

    def _last_catalog_expiry(self) -> int:
        return math.ceil(self._clock.certain()) + catalogs.BATCH_SECONDS + self._config.catalog_seconds
