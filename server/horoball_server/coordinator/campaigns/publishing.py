"""Publishing a model together with a catalog whose thresholds fit it."""

from dataclasses import replace

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ExhaustedError, InvalidError, RefusedError
from horoball.schema import Schema
from horoball_server.coordinator import blobs, devices, models, publication
from horoball_server.coordinator.campaigns import pacing, store
from horoball_server.coordinator.campaigns.campaign import Campaign, State
from horoball_server.coordinator.config import Environment
from horoball_server.coordinator.schema_change import SchemaChange
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher


def aimed(campaign: Campaign, schema: Schema, matcher: Matcher, *, phones: int) -> Campaign:
    """Set the threshold and the reach that this model gives a campaign."""
    target = matcher.target(campaign.listing.audience_in(schema), campaign.size)
    # With a model, no reach means too few people to need pacing. Without one, it could be everybody.
    most_reach = target.reach.high if target.reach else 0 if matcher.synthetic else phones
    return replace(campaign.listed(threshold=target.threshold), most_reach=most_reach)


def paced(connection: sa.Connection, campaign: Campaign) -> Campaign:
    so_far = store.total(connection, campaign.id)
    return campaign.listed(delivery_probability=pacing.delivery_probability(campaign, so_far))


def publish_catalog(connection: sa.Connection, now: float) -> None:
    publication.change(connection, catalog_digest=blobs.put(connection, store.catalog(connection, now), now))


def check_catalog_size(connection: sa.Connection, now: float) -> None:
    if len(store.catalog(connection, now)) > limits.MAX_CATALOG_BYTES:
        message = (
            f"The catalog would pass {limits.MAX_CATALOG_BYTES:,} bytes. Name fewer, broader categories."
        )
        raise ExhaustedError("CATALOG_FULL", message, field="audience")


class Publisher:
    def __init__(self, environment: Environment, served: models.Served) -> None:
        self._database, self._clock = environment.database, environment.clock
        self._served = served

    def advance(self) -> bool:
        """Load the latest model, and publish it unless another replica has. True if this one did."""
        with self._database.reading() as connection:
            version = models.latest_version(connection)
            knowledge, matcher = self._served.at(connection, version)
            if publication.read(connection).model_version == version:
                return False
            phones, before = devices.count(connection), store.unsettled(connection)
            shown = publication.read(connection).model_version
            change = SchemaChange(models.schema(connection, shown or version), knowledge.schema)

        def reaimed(campaign: Campaign) -> Campaign:
            if campaign.state_at(self._clock.now()) is not State.ACTIVE:
                return campaign  # Resuming aims it afresh.
            try:
                change.check_audience(campaign.listing)
                return aimed(campaign, knowledge.schema, matcher, phones=phones)
            except (InvalidError, RefusedError) as error:
                return replace(campaign, state=State.PAUSED, note=str(error))

        # Aiming is slow, so it is done before the lock, and again only for what changed meanwhile.
        ready = {campaign.id: (campaign, reaimed(campaign)) for campaign in before}
        with self._database.writing() as connection:
            if publication.lock(connection).model_version >= version:
                return False
            for campaign in store.unsettled(connection):
                old, new = ready.get(campaign.id, (None, campaign))
                store.save(connection, paced(connection, new if old == campaign else reaimed(campaign)))
            publish_catalog(connection, self._clock.now())
            publication.change(
                connection,
                model_version=version,
                schema_digest=models.schema_digest(connection, version),
                model_digest=models.artefact_digests(connection, version)[ITEM_MODEL],
            )
        return True
