"""What a marketer can do to a campaign: forecast, launch, edit, pause, resume and end it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from horoball.errors import ConflictError, InvalidError, RefusedError
from horoball.offers.audience import resolve
from horoball.offers.catalog import Listing
from horoball_server.coordinator.rules import campaign_states, forecasts, pacing, results
from horoball_server.coordinator.rules import marketers as terms
from horoball_server.coordinator.rules.bills import most_owed_minor
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, PauseReason, Review
from horoball_server.coordinator.rules.forecasts import Forecast
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.store import bills, campaigns, devices, marketers, publication
from horoball_server.coordinator.store.transactions import Connection, ExclusiveTransaction
from horoball_server.coordinator.workflows import billing, catalog
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.matching.presence import Presence


def forecast(coordinator: Coordinator, draft: Campaign, base_rates: Sequence[float]) -> Forecast:
    """Return what to expect of a draft campaign, by the model in memory and today's phones."""
    with coordinator.store.reading() as connection:
        able = able_phones(coordinator, connection, draft)
        unsettled = campaigns.unsettled(connection) if draft.listing.experiment else []
    schedule = coordinator.results_schedule
    return forecasts.forecast(
        draft, base_rates, coordinator.matcher, schedule, able_phones=able, unsettled=unsettled
    )


def made_earlier(
    connection: Connection, marketer: str, request_id: str, request_digest: bytes
) -> Campaign | None:
    """Return the campaign that this same request already made, even if it would not be allowed today."""
    found = campaigns.requested(connection, marketer, request_id)
    if found is None:
        return None
    campaign, digest = found
    if digest != request_digest:
        raise ConflictError(
            "REQUEST_ID_REUSED", "request_id was used for a different campaign.", field="request_id"
        )
    return campaign


def launch(
    coordinator: Coordinator, draft: Campaign, *, request_id: str, request_digest: bytes, validate_only: bool
) -> Campaign:
    """Create a campaign. A trusted marketer's is active at once, and any other waits for review."""
    with coordinator.store.exclusive("launch campaign") as transaction:
        if earlier := made_earlier(transaction, draft.marketer, request_id, request_digest):
            return earlier
        now = coordinator.clock.checked_now()
        marketer = marketers.get(transaction, draft.marketer)
        terms.check_campaign_count(
            marketer,
            unapproved=campaigns.count_unsettled(transaction, marketer=marketer.holder, was_approved=False),
            own=campaigns.count_unsettled(transaction, marketer=marketer.holder),
            everyones=campaigns.count_unsettled(transaction),
        )
        terms.check_price(draft.price_minor, marketers.least_price_minor(transaction))
        _check_credit(transaction, marketer, draft.budget_minor)
        check_sponsor(transaction, draft, claim=marketer.trusted and not validate_only)
        _check_ends_ahead(draft, now)
        campaign = campaign_states.approved(draft, now) if marketer.trusted else draft
        campaign = _fitted(coordinator, transaction, campaign, None, now)
        campaign = pacing.paced(campaign, results.Totals(), coordinator.phones, now)
        check_room(transaction, None, campaign, now)
        if not validate_only:
            campaign = campaign.with_listing(campaign_id=campaigns.random_id())
            campaigns.add(transaction, campaign, request_id=request_id, request_digest=request_digest)
            catalog.note_change(transaction, now)
        return campaign


def edit(
    coordinator: Coordinator, holder: str, campaign_id: int, change: Callable[[Campaign], Campaign]
) -> Campaign:
    """Apply a marketer's change to their running campaign, if their terms and what it has delivered allow that."""
    with coordinator.store.exclusive("edit campaign") as transaction:
        old = campaigns.get(transaction, holder, campaign_id)
        now = coordinator.clock.checked_now()
        campaign_states.check_running(old, now)
        new = change(old)
        _check_ends_ahead(new, now)
        marketer = marketers.get(transaction, holder)
        if new.budget_minor > old.budget_minor or new.listing.ends_at > old.listing.ends_at:
            terms.check_price(old.price_minor, marketers.least_price_minor(transaction))
        _check_credit(transaction, marketer, new.budget_minor - old.budget_minor)
        if new.etag != old.etag:
            stays_approved = marketer.trusted and old.review is Review.APPROVED
            check_sponsor(transaction, new, claim=stays_approved)
            new = new if stays_approved else campaign_states.resubmitted(new, now)
        batches = campaigns.batches(transaction, old)
        totals = results.totals_today(old, batches, able_phones(coordinator, transaction, old))
        _check_against_delivery(old, new, totals, catalog.last_expiry(coordinator, now))
        is_resized = new.listing.audience != old.listing.audience or new.size != old.size
        new = _fitted(coordinator, transaction, new, old.listing, now)
        if is_resized and now > old.listing.starts_at and min(new.most_reach, old.most_reach) > 0:
            widened = old.delivery.widened * new.most_reach / old.most_reach
            new = replace(new, delivery=replace(old.delivery, widened=widened))
        new = pacing.paced(new, results.add_up(batches), coordinator.phones, now)
        return save_and_publish(transaction, old, new, now)


def pause(coordinator: Coordinator, holder: str, campaign_id: int) -> Campaign:
    """Pause a marketer's campaign. This works even while the clock is in doubt."""
    with coordinator.store.exclusive("pause campaign") as transaction:
        old = campaigns.get(transaction, holder, campaign_id)
        now = coordinator.clock.now()
        return save_and_publish(transaction, old, campaign_states.paused(old, PauseReason.MARKETER, now), now)


def resume(coordinator: Coordinator, holder: str, campaign_id: int) -> Campaign:
    """Resume a marketer's paused campaign. This is an edit, so the campaign is fitted to today's model again."""
    return edit(
        coordinator, holder, campaign_id, lambda old: campaign_states.resumed(old, coordinator.clock.now())
    )


def end(coordinator: Coordinator, holder: str, campaign_id: int) -> Campaign:
    """End a marketer's campaign for good. Ending it again changes nothing."""
    with coordinator.store.exclusive("end campaign") as transaction:
        old = campaigns.get(transaction, holder, campaign_id)
        now = coordinator.clock.checked_now()
        new = campaign_states.ended(old, now, catalogs_expire_at=catalog.last_expiry(coordinator, now))
        return save_and_publish(transaction, old, new, now)


def save(transaction: ExclusiveTransaction, old: Campaign, new: Campaign, now: float) -> None:
    """Store a change to a campaign. Every change goes through here, and the one that settles it makes its bill."""
    if new != old:
        campaigns.save(transaction, new)
    if new.state is CampaignState.SETTLED and old.state is not CampaignState.SETTLED:
        billing.bill(transaction, new, now)


def save_and_publish(transaction: ExclusiveTransaction, old: Campaign, new: Campaign, now: float) -> Campaign:
    """Store a change to a campaign if the catalog has room for it, and pass it on to phones. Return the campaign."""
    if new != old:
        check_room(transaction, old, new, now)
        save(transaction, old, new, now)
        catalog.note_change(transaction, now)
    return new


def check_room(transaction: ExclusiveTransaction, old: Campaign | None, new: Campaign, now: float) -> None:
    """Refuse a change to a campaign that needs more of the catalog than is free. One that needs no more passes.

    A campaign takes of its marketer's share until it ends, even while it is paused or waits for review. It takes of
    the whole catalog only once it has been approved.
    """
    before = campaigns.listing_bytes(old, now)
    after = campaigns.listing_bytes(new, now)
    if after > before:
        taken = campaigns.taken_bytes(transaction, now, marketer=new.marketer)
        terms.check_catalog_share(after, taken_bytes=taken - before)
    growth = after - before if old and old.was_approved else after
    if new.was_approved and growth > 0:
        terms.check_catalog_size(campaigns.taken_bytes(transaction, now, was_approved=True) + growth)


def check_sponsor(transaction: ExclusiveTransaction, campaign: Campaign, *, claim: bool) -> None:
    """Refuse a campaign whose sponsor's name its marketer may not use. With `claim`, the name becomes theirs."""
    name = campaign.listing.sponsor
    if marketers.sponsor_owners(transaction, name=name).get(name) != campaign.marketer:
        terms.check_new_sponsor(name, campaign.marketer, marketers.sponsor_owners(transaction))
        if claim:
            marketers.save_sponsor(transaction, name, campaign.marketer)


def able_phones(coordinator: Coordinator, connection: Connection, campaign: Campaign) -> Presence:
    """Return those of today's phones that can show a campaign. Phones on an older protocol see no experiment."""
    phones = coordinator.phones
    return devices.reporters(connection, phones.now) if campaign.listing.experiment else phones


def _fitted(
    coordinator: Coordinator,
    transaction: ExclusiveTransaction,
    campaign: Campaign,
    old: Listing | None,
    now: float,
) -> Campaign:
    """Fit a campaign to the published model. What differs from its `old` listing may name categories in words."""
    knowledge, matcher = coordinator.model.load(transaction, publication.read(transaction).model_version)
    audience = campaign.listing.audience
    experiment = campaign.listing.experiment
    if old is None or audience != old.audience:
        campaign = campaign.with_listing(audience=resolve(audience, knowledge.schema).by_id())
    if experiment and (old is None or experiment != old.experiment):
        campaign = campaign.with_listing(experiment=experiment.by_id(knowledge.schema))
    campaign = pacing.with_threshold(campaign, matcher.today(coordinator.phones))
    shown_by_older_catalogs = min(campaign.shown_until, catalog.last_expiry(coordinator, now))
    return replace(campaign, shown_until=max(campaign.listing.ends_at, shown_by_older_catalogs))


def _check_ends_ahead(campaign: Campaign, now: float) -> None:
    if campaign.listing.ends_at <= now:
        raise InvalidError("BAD_CAMPAIGN", "end_time must be in the future.", field="end_time")


def _check_credit(transaction: ExclusiveTransaction, marketer: Marketer, more_minor: int) -> None:
    """Refuse more budget than a marketer's limit leaves, after their unsettled budgets and their unpaid bills."""
    holder = marketer.holder
    if marketer.credit_limit_minor is not None and more_minor > 0:
        budgeted = campaigns.budgets(transaction, marketer=holder)[holder]
        unpaid = bills.billed(transaction, marketer=holder)[holder].unpaid_minor
        terms.check_credit(marketer.credit_limit_minor, used_minor=budgeted + unpaid, more_minor=more_minor)


def _check_against_delivery(
    old: Campaign, new: Campaign, totals: results.Totals, catalogs_expire_at: int
) -> None:
    """Refuse an edit that would undo what phones may already hold: an experiment's design, or the budget spent."""
    if new.listing.experiment != old.listing.experiment and old.may_be_shown(catalogs_expire_at):
        message = (
            "Arms, their creatives and goals cannot change once phones may hold them at the start. "
            "End the campaign, and launch another."
        )
        raise RefusedError("EXPERIMENT_STARTED", message, field="experiment")
    owed = most_owed_minor(old, totals, catalogs_expire_at)
    if new.budget_minor < owed:
        message = f"budget_minor cannot go below {owed:,}, which may be owed. End or pause the campaign."
        raise RefusedError("BUDGET_ALREADY_SPENT", message, field="budget_minor")
