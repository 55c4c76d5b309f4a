"""What a marketer can do to a campaign."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from horoball.errors import ConflictError, InvalidError, RefusedError
from horoball.offers.audience import resolve
from horoball.offers.catalog import Listing
from horoball_server.coordinator.campaigns import history, pacing, room, store
from horoball_server.coordinator.campaigns.campaign import ID_LIMIT, Campaign, CampaignState, Review
from horoball_server.coordinator.campaigns.catalog import able_phones, aimed, paced
from horoball_server.coordinator.campaigns.changes import CampaignChanges
from horoball_server.coordinator.campaigns.forecast import Forecast, forecast
from horoball_server.coordinator.marketers import sponsors, terms
from horoball_server.coordinator.published import catalogs, publication


class CampaignManager(CampaignChanges):
    def forecast(self, draft: Campaign, base_rates: Sequence[float]) -> Forecast:
        matcher = self._models.matcher
        with self._database.reading() as connection:
            able = able_phones(connection, draft, matcher.population)
            unsettled = store.unsettled(connection) if draft.listing.experiment else []
        return forecast(draft, base_rates, matcher, able, self._config, unsettled)

    def earlier(self, marketer: str, request_id: str, request_digest: bytes) -> Campaign | None:
        """Return the campaign that this same request already made, though it might not be allowed today."""
        with self._database.reading() as connection:
            return _earlier(connection, marketer, request_id, request_digest)

    def create(
        self, draft: Campaign, *, request_id: str, request_digest: bytes, validate_only: bool
    ) -> Campaign:
        with self._locked() as connection:
            if earlier := _earlier(connection, draft.marketer, request_id, request_digest):
                return earlier
            marketer = terms.get(connection, draft.marketer)
            room.check_count(connection, marketer)
            terms.check_price(connection, draft.price_minor)
            terms.check_credit(connection, marketer, draft.budget_minor)
            sponsors.check(connection, draft.listing.sponsor, marketer.holder)
            campaign = self._prepared(connection, draft, None)
            if marketer.trusted:
                campaign = replace(campaign, review=Review.APPROVED, was_approved=True)
            room.check_bytes(connection, None, campaign, self._clock.now())
            if not validate_only:
                campaign = campaign.listed(campaign_id=1 + secrets.randbelow(ID_LIMIT))
                if marketer.trusted:
                    sponsors.claim(connection, draft.listing.sponsor, marketer.holder)
                store.add(connection, campaign, request_id=request_id, request_digest=request_digest)
                catalogs.note_change(connection, self._clock.now())
            return campaign

    def update(self, marketer: str, campaign_id: int, edit: Callable[[Campaign], Campaign]) -> Campaign:
        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            now = self._clock.now()
            old.check_running(now)
            new, held = edit(old), terms.get(connection, marketer)
            if new.budget_minor > old.budget_minor or new.listing.ends_at > old.listing.ends_at:
                terms.check_price(connection, old.price_minor)
            terms.check_credit(connection, held, new.budget_minor - old.budget_minor)
            if new.etag != old.etag:
                new = _resubmitted(connection, old, new, held)
            if new.listing.experiment != old.listing.experiment:
                self._check_unseen(old)
            phones = able_phones(connection, old, self._models.population())
            so_far = history.so_far(old, store.releases(connection, old.id), phones)
            if new.budget_minor < (owed := pacing.most_owed_minor(old, *so_far, self._last_catalog_expiry())):
                message = (
                    f"budget_minor cannot go below {owed:,}, which may be owed. End or pause the campaign."
                )
                raise RefusedError("BUDGET_ALREADY_SPENT", message, field="budget_minor")
            is_restated = new.listing.audience != old.listing.audience
            new = self._prepared(connection, new, old.listing)
            is_resized = (is_restated or new.size != old.size) and min(new.most_reach, old.most_reach) > 0
            if is_resized and now > old.listing.starts_at:
                delivery = replace(
                    old.delivery, widened=old.delivery.widened * new.most_reach / old.most_reach
                )
                return paced(connection, replace(new, delivery=delivery), self._models.population(), now)
            return new

        return self._changed(marketer, campaign_id, change)

    def pause(self, marketer: str, campaign_id: int) -> Campaign:
        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            old.check_running(self._clock.now())
            return replace(old, state=CampaignState.PAUSED, note="")

        return self._changed(marketer, campaign_id, change)

    def resume(self, marketer: str, campaign_id: int) -> Campaign:
        return self.update(
            marketer, campaign_id, lambda old: replace(old, state=CampaignState.ACTIVE, note="")
        )

    def end(self, marketer: str, campaign_id: int) -> Campaign:
        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            # One that ended unapproved holds its budget against the credit limit until it is settled.
            is_over = (
                old.has_ended(self._clock.now()) if old.was_approved else old.state is CampaignState.SETTLED
            )
            return old if is_over else self._ended(connection, old)

        return self._changed(marketer, campaign_id, change)

    def _prepared(self, connection: sa.Connection, campaign: Campaign, old: Listing | None) -> Campaign:
        """Fit a campaign to the published model. What differs from its `old` listing may use names."""
        if campaign.listing.ends_at <= self._clock.now():
            raise InvalidError("BAD_CAMPAIGN", "end_time must be in the future.", field="end_time")
        knowledge, matcher = self._models.at(connection, publication.read(connection).model_version)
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
        if self._may_be_shown(campaign):
            message = (
                "Arms, their creatives and goals cannot change once phones may hold them at the start. "
                "End the campaign, and launch another."
            )
            raise RefusedError("EXPERIMENT_STARTED", message, field="experiment")


def _resubmitted(
    connection: sa.Connection, old: Campaign, new: Campaign, marketer: terms.Marketer
) -> Campaign:
    """A campaign that shows something new stays approved only if its marketer is trusted."""
    stays_approved = marketer.trusted and old.review is Review.APPROVED
    (sponsors.claim if stays_approved else sponsors.check)(connection, new.listing.sponsor, marketer.holder)
    return new if stays_approved else replace(new, review=Review.WAITING, review_reason="")


def _earlier(
    connection: sa.Connection, marketer: str, request_id: str, request_digest: bytes
) -> Campaign | None:
    campaign, digest = store.requested(connection, marketer, request_id) or (None, request_digest)
    if digest != request_digest:
        raise ConflictError(
            "REQUEST_ID_REUSED", "request_id was used for a different campaign.", field="request_id"
        )
    return campaign
