"""Campaigns as their readers see them: in words, and with what they have delivered and cost."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from horoball.errors import InvalidError
from horoball.offers.audience import Audience, Group, ResolvedAudience, resolve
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
    """Read back an audience that is stored by id, or say nothing of one that this schema no longer allows.

    Its categories were resolved when it was stored. Doing that again would be most of the cost of a long list.
    """
    taxonomy = schema.taxonomy

    def group(ids: Sequence[str]) -> Group:
        usable = sorted(at for one in ids if not taxonomy.sensitive[at := taxonomy.index[one]])
        return Group(np.array(usable, np.int64), frozenset(usable), covered=())

    try:
        groups, excluded = tuple(map(group, audience.all_of)), group(audience.none_of)
        filters = (
            resolve(Audience(attributes=audience.attributes), schema).filters if audience.attributes else ()
        )
    except (KeyError, InvalidError):
        return ""
    is_whole = all(one.members for one in groups) and len(excluded.members) == len(audience.none_of)
    return (
        ResolvedAudience(schema, groups, excluded, filters, dropped=(), offset=0).in_words if is_whole else ""
    )
