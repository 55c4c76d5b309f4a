"""Fitting one campaign to the published model, without making other writes wait while its audience is sized."""

from dataclasses import dataclass, replace

from horoball.clock import HOUR_SECONDS
from horoball.offers.audience import Audience, resolve
from horoball.offers.catalog import Listing
from horoball.offers.experiment import Experiment
from horoball.sdk_levels import listing_level
from horoball_server.coordinator.rules import campaign_checks, pacing
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.store import publication
from horoball_server.coordinator.store.transactions import Connection, ExclusiveTransaction
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher

LONGEST_BACKDATING_SECONDS = HOUR_SECONDS
"""How long before phones can first hold a campaign it may start. Pacing takes it to have been shown from its start."""


@dataclass(frozen=True, kw_only=True)
class _SizingInputs:
    """All that a campaign's sizing depends on, but for the number of phones. New parts may name categories in words."""

    model_version: int
    audience: Audience
    experiment: Experiment | None
    size: int
    is_new_audience: bool
    is_new_experiment: bool

    @classmethod
    def of(cls, connection: Connection, campaign: Campaign, old: Campaign | None) -> "_SizingInputs":
        listing = campaign.listing
        return cls(
            model_version=publication.read(connection).model_version,
            audience=listing.audience,
            experiment=listing.experiment,
            size=campaign.size,
            is_new_audience=old is None or listing.audience != old.listing.audience,
            is_new_experiment=old is None or listing.experiment != old.listing.experiment,
        )


@dataclass(frozen=True)
class _Sizing:
    """A campaign's audience under one model."""

    matcher: Matcher
    listing: Listing
    """The campaign's listing, with its audience and its experiment naming categories by id."""
    target: Targeting


class Fitting:
    """The fitting of a new campaign, or of a changed one that was `old` before, to the published model.

    It sizes the audience with no lock held. Under the lock, it does so again only if the campaign or the model has
    changed meanwhile. `BulkChange` treats many stored campaigns in the same way.
    """

    def __init__(
        self, coordinator: Coordinator, connection: Connection, campaign: Campaign, old: Campaign | None
    ) -> None:
        self._coordinator = coordinator
        self._inputs = _SizingInputs.of(connection, campaign, old)
        self._prepared = self._sized(connection, campaign.listing, self._inputs)

    def apply(
        self, transaction: ExclusiveTransaction, campaign: Campaign, old: Campaign | None, now: float
    ) -> Campaign:
        """Return the campaign, as it stands under the lock, with its threshold. Refuse it if its reach is too small."""
        inputs = _SizingInputs.of(transaction, campaign, old)
        is_stale = inputs != self._inputs
        sizing = self._sized(transaction, campaign.listing, inputs) if is_stale else self._prepared
        campaign = campaign.with_listing(
            audience=sizing.listing.audience, experiment=sizing.listing.experiment
        )
        if not campaign.was_listed and campaign.listing.starts_at < now - LONGEST_BACKDATING_SECONDS:
            campaign = campaign.with_listing(starts_at=int(now))
        if old is not None and campaign.listing.audience != old.listing.audience:
            campaign = replace(campaign, lost_categories=())
        if old is not None and campaign.etag != old.etag:
            campaign = campaign.uncleared()
        least = self._coordinator.least_reach(listing_level(campaign.listing))
        campaign_checks.check_link_reach(campaign, sizing.matcher, sizing.target, least=least)
        shown_by_older_catalogs = min(campaign.shown_until, catalog.last_expiry(self._coordinator, now))
        campaign = replace(campaign, shown_until=max(campaign.listing.ends_at, shown_by_older_catalogs))
        return pacing.with_target(campaign, sizing.target, sizing.matcher.population)

    def _sized(self, connection: Connection, listing: Listing, inputs: _SizingInputs) -> _Sizing:
        _, matcher = self._coordinator.model.load(connection, inputs.model_version)
        matcher = matcher.today(self._coordinator.phones)
        if inputs.is_new_audience:
            listing = replace(listing, audience=resolve(listing.audience, matcher.schema).by_id())
        if listing.experiment and inputs.is_new_experiment:
            listing = replace(listing, experiment=listing.experiment.by_id(matcher.schema))
        return _Sizing(matcher, listing, matcher.target(listing.audience_in(matcher.schema), inputs.size))
