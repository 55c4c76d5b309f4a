"""What a marketer can do to a campaign. Each change and its catalog are one transaction."""

import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, InvalidError, RefusedError
from horoball.offers.audience import resolve
from horoball.offers.catalog import Listing
from horoball_server.coordinator.billing import accounts
from horoball_server.coordinator.campaigns import history, pacing, store
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState
from horoball_server.coordinator.campaigns.catalog import (
    able_phones,
    aimed,
    check_catalog_size,
    paced,
    publish_catalog,
)
from horoball_server.coordinator.campaigns.forecast import Forecast, forecast
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.published import publication

ID_LIMIT = 10**12
"""Ids are random, so that they say nothing of other marketers, and a restored backup reuses none."""


class CampaignManager(Component):
    def __init__(self, environment: Environment, model_cache: ModelCache) -> None:
        super().__init__(environment)
        self._models = model_cache

    def forecast(self, draft: Campaign, base_rates: Sequence[float]) -> Forecast:
        matcher = self._models.matcher
        with self._database.reading() as connection:
            able = able_phones(connection, draft, matcher.population)
        return forecast(draft, base_rates, matcher, able, self._config)

    def earlier(self, marketer: str, request_id: str, request_digest: bytes) -> Campaign | None:
        """Return the campaign that this same request already made, though it might not be allowed today."""
        with self._database.reading() as connection:
            return _earlier(connection, marketer, request_id, request_digest)

    def create(
        self, draft: Campaign, *, request_id: str, request_digest: bytes, validate_only: bool
    ) -> Campaign:
        with self._database.writing() as connection:
            version = publication.lock(connection).model_version
            if earlier := _earlier(connection, draft.marketer, request_id, request_digest):
                return earlier
            _check_room(connection, draft.marketer)
            campaign_id = 0 if validate_only else 1 + secrets.randbelow(ID_LIMIT)
            campaign = self._prepared(connection, draft.listed(campaign_id=campaign_id), version, None)
            if not validate_only:
                store.add(connection, campaign, request_id=request_id, request_digest=request_digest)
                self._publish(connection)
            return campaign

    def update(self, marketer: str, campaign_id: int, edit: Callable[[Campaign], Campaign]) -> Campaign:
        def change(connection: sa.Connection, old: Campaign, version: int) -> Campaign:
            now = self._clock.now()
            new = edit(_running(old, now))
            if new.listing.experiment != old.listing.experiment:
                self._check_unseen(old)
            phones = able_phones(connection, old, self._models.population())
            so_far = history.so_far(old, store.releases(connection, old.id), phones)
            if new.budget_minor < (owed := pacing.most_owed_minor(old, *so_far, now)):
                message = (
                    f"budget_minor cannot go below {owed:,}, which may be owed. End or pause the campaign."
                )
                raise RefusedError("BUDGET_ALREADY_SPENT", message, field="budget_minor")
            is_restated = new.listing.audience != old.listing.audience
            new = self._prepared(connection, new, version, old.listing)
            is_resized = (is_restated or new.size != old.size) and min(new.most_reach, old.most_reach) > 0
            if is_resized and now > old.listing.starts_at:
                delivery = replace(
                    old.delivery, widened=old.delivery.widened * new.most_reach / old.most_reach
                )
                return paced(connection, replace(new, delivery=delivery), self._models.population(), now)
            return new

        return self._changed(marketer, campaign_id, change)

    def pause(self, marketer: str, campaign_id: int) -> Campaign:
        def change(connection: sa.Connection, old: Campaign, version: int) -> Campaign:
            return replace(_running(old, self._clock.now()), state=CampaignState.PAUSED, note="")

        return self._changed(marketer, campaign_id, change)

    def resume(self, marketer: str, campaign_id: int) -> Campaign:
        return self.update(
            marketer, campaign_id, lambda old: replace(old, state=CampaignState.ACTIVE, note="")
        )

    def end(self, marketer: str, campaign_id: int) -> Campaign:
        def change(connection: sa.Connection, old: Campaign, version: int) -> Campaign:
            now = self._clock.now()
            if old.state_at(now) in (CampaignState.ENDED, CampaignState.SETTLED):
                return old
            if old.listing.starts_at > self._last_catalog_expiry():  # No phone can ever show it.
                accounts.bill(connection, old.id, marketer, amount_minor=0, now=now)
                return replace(old, state=CampaignState.SETTLED)
            return replace(
                old, state=CampaignState.ENDED, shown_until=min(old.shown_until, self._last_catalog_expiry())
            )

        return self._changed(marketer, campaign_id, change)

    def _changed(
        self, marketer: str, campaign_id: int, change: Callable[[sa.Connection, Campaign, int], Campaign]
    ) -> Campaign:
        with self._database.writing() as connection:
            version = publication.lock(connection).model_version
            campaign = change(connection, store.get(connection, marketer, campaign_id), version)
            store.save(connection, campaign)
            self._publish(connection)
            return campaign

    def _prepared(
        self, connection: sa.Connection, campaign: Campaign, version: int, old: Listing | None
    ) -> Campaign:
        """Fit a campaign to the published model. What differs from its `old` listing may use names."""
        if campaign.listing.ends_at <= self._clock.now():
            raise InvalidError("BAD_CAMPAIGN", "end_time must be in the future.", field="end_time")
        knowledge, matcher = self._models.at(connection, version)
        audience, experiment = campaign.listing.audience, campaign.listing.experiment
        if old is None or audience != old.audience:
            campaign = campaign.listed(audience=resolve(audience, knowledge.schema).by_id())
        if experiment and (old is None or experiment != old.experiment):
            campaign = campaign.listed(experiment=experiment.by_id(knowledge.schema))
        campaign = aimed(campaign, matcher)
        shown_until = max(campaign.listing.ends_at, min(campaign.shown_until, self._last_catalog_expiry()))
        return paced(
            connection, replace(campaign, shown_until=shown_until), matcher.population, self._clock.now()
        )

    def _check_unseen(self, campaign: Campaign) -> None:
        """Refuse to change an experiment that a phone, even one that is offline, may enter as it stands."""
        if campaign.listing.starts_at <= self._last_catalog_expiry():
            message = (
                "Arms, their creatives and goals cannot change once phones may hold them at the start. "
                "End the campaign, and launch another."
            )
            raise RefusedError("EXPERIMENT_STARTED", message, field="experiment")

    def _last_catalog_expiry(self) -> int:
        return math.ceil(self._clock.now()) + self._config.catalog_seconds

    def _publish(self, connection: sa.Connection) -> None:
        check_catalog_size(connection, self._clock.now())
        publish_catalog(connection, self._clock.now())


def _running(campaign: Campaign, now: float) -> Campaign:
    if campaign.state_at(now) in (CampaignState.ENDED, CampaignState.SETTLED):
        raise RefusedError("CAMPAIGN_ENDED", f"{campaign.name} has ended, and can no longer be changed.")
    return campaign


def _earlier(
    connection: sa.Connection, marketer: str, request_id: str, request_digest: bytes
) -> Campaign | None:
    campaign, digest = store.requested(connection, marketer, request_id) or (None, request_digest)
    if digest != request_digest:
        raise ConflictError(
            "REQUEST_ID_REUSED", "request_id was used for a different campaign.", field="request_id"
        )
    return campaign


def _check_room(connection: sa.Connection, marketer: str) -> None:
    for whose, count, most in (
        ("You have", store.count_unsettled(connection, marketer=marketer), limits.MAX_CAMPAIGNS_PER_MARKETER),
        ("The platform has", store.count_unsettled(connection), limits.MAX_CAMPAIGNS),
    ):
        if count >= most:
            raise ExhaustedError(
                "TOO_MANY_CAMPAIGNS", f"{whose} {most:,} unsettled campaigns, which is the limit."
            )
