"""Publishing a model together with a catalog whose thresholds fit it."""

from dataclasses import replace

from horoball.errors import InvalidError, RefusedError
from horoball_server.coordinator.campaigns import store
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState
from horoball_server.coordinator.campaigns.catalog import aimed, paced
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.models.schema_change import SchemaChange
from horoball_server.coordinator.published import catalogs, publication
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import CANNOT_SIZE

REAIM_CHANGE = 0.04
"""Thresholds and pacing follow once the number of phones has changed by this much. Each time costs a download."""


class Publisher(Component):
    def __init__(self, environment: Environment, model_cache: versions.ModelCache) -> None:
        super().__init__(environment)
        self._models = model_cache
        self._aimed_for = 0.0

    def publish_batch(self, *, at_once: bool = False) -> bool:
        """Publish the changes to campaigns that have waited, once their turn has come."""
        with self._database.reading() as connection:
            waits = publication.read(connection).catalog_waits
            if not (waits and (at_once or catalogs.is_due(connection, self._clock.now()))):
                return False
        with self._database.writing() as connection:
            if publication.lock(connection).catalog_waits:
                catalogs.publish(connection, self._clock.now())
        return False

    def advance(self) -> bool:
        """Publish the latest model unless another replica has, and aim campaigns again as the phones change.

        True if this replica changed something.
        """
        with self._database.reading() as connection:
            version, shown = versions.latest_version(connection), publication.read(connection).model_version
            knowledge, matcher = self._models.at(connection, version)
            phones = matcher.population
            if shown == version and abs(phones.phones - self._aimed_for) <= REAIM_CHANGE * self._aimed_for:
                return False
            before = store.unsettled(connection)
            change = SchemaChange(versions.schema(connection, shown or version), knowledge.schema)
        if shown == version and not before:
            self._aimed_for = phones.phones
            return False

        def reaimed(campaign: Campaign) -> Campaign:
            if campaign.state is CampaignState.PAUSED and campaign.note == CANNOT_SIZE:
                campaign = replace(campaign, state=CampaignState.ACTIVE, note="")
            if campaign.state_at(self._clock.now()) is not CampaignState.ACTIVE:
                return campaign  # Resuming aims it afresh.
            try:
                change.check_audience(campaign.listing)
                return aimed(campaign, matcher)
            except (InvalidError, RefusedError) as error:
                return replace(campaign, state=CampaignState.PAUSED, note=str(error))

        # Aiming is slow, so it is done before the lock, and again only for what changed meanwhile.
        ready = {campaign.id: (campaign, reaimed(campaign)) for campaign in before}
        with self._database.writing() as connection:
            if publication.lock(connection).model_version != shown:
                return False
            for campaign in store.unsettled(connection):
                old, new = ready.get(campaign.id, (None, campaign))
                store.save(
                    connection,
                    paced(
                        connection, new if old == campaign else reaimed(campaign), phones, self._clock.now()
                    ),
                )
            catalogs.publish(connection, self._clock.now())
            publication.change(
                connection,
                model_version=version,
                schema_digest=versions.schema_digest(connection, version),
                model_digest=versions.artefact_digests(connection, version)[ITEM_MODEL],
            )
        self._aimed_for = phones.phones
        return True
