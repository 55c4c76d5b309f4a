"""Campaigns as their readers see them: in words, and with what they have delivered and cost."""

from collections.abc import Sequence
from itertools import chain

import sqlalchemy as sa

from horoball.errors import InvalidError
from horoball.offers.audience import Audience, resolve
from horoball.schema import Schema
from horoball.v1 import campaign_pb2 as pb
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.campaigns import history, store
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.services import campaign_messages as messages


def views(
    connection: sa.Connection, campaigns: Sequence[Campaign], models: ModelCache, now: float
) -> list[pb.Campaign]:
    """The number of queries does not grow with the number of campaigns."""
    ids = [campaign.id for campaign in campaigns]
    releases, bills = store.releases_of(connection, ids), store.bills_of(connection, ids)
    schema, phones = models.knowledge.schema, models.population()
    has_experiment = any(campaign.listing.experiment for campaign in campaigns)
    reporters = devices.reporters(connection, phones.now) if has_experiment else phones

    def view(campaign: Campaign) -> pb.Campaign:
        message, listing = messages.campaign_to_proto(campaign, now), campaign.listing
        message.audience_in_words = in_words(listing.audience, schema)
        if found := releases[campaign.id]:
            tally, coverage = history.so_far(campaign, found, reporters if listing.experiment else phones)
            end = min(int(now), campaign.shown_until) if coverage.heard else found[-1].until
            message.total.CopyFrom(
                messages.results_to_proto(campaign, tally, listing.starts_at, end, coverage)
            )
        if campaign.id in bills:
            message.billed_minor = bills[campaign.id]
            if found:
                message.total.spend_minor.estimate = message.billed_minor
        return message

    return list(map(view, campaigns))


def in_words(audience: Audience, schema: Schema) -> str:
    """Read back an audience that is stored by id, or say nothing of one that this schema no longer allows."""
    if not all(one in schema.taxonomy.index for one in chain(audience.none_of, *audience.all_of)):
        return ""
    try:
        return resolve(audience, schema).in_words
    except InvalidError:
        return ""
