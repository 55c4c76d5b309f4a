"""What a marketer can do to a campaign: forecast, launch, edit, pause, resume and end it."""

from collections.abc import Callable, Sequence

from horoball.clock import DAY_SECONDS
from horoball.errors import ConflictError
from horoball.tasks.results import EventKind
from horoball_server.coordinator.rules import campaign_checks, campaign_states, forecasts, pacing, results
from horoball_server.coordinator.rules import marketers as terms
from horoball_server.coordinator.rules.bills import least_acceptances
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, PauseReason, Review
from horoball_server.coordinator.rules.forecasts import Forecast
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.store import bills, campaigns, marketers, track_records
from horoball_server.coordinator.store.transactions import Connection, ExclusiveTransaction
from horoball_server.coordinator.workflows import billing, catalog, pictures
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.fitting import Fitting


def forecast(coordinator: Coordinator, draft: Campaign, base_rates: Sequence[float]) -> Forecast:
    """Return what to expect of a draft campaign, by the model in memory and today's phones."""
    period_start = coordinator.clock.now() - coordinator.config.policy.period_seconds
    with coordinator.store.reading() as connection:
        listed = track_records.count_listed_since(connection, period_start, marketer=draft.marketer)
        market = forecasts.Market(
            marketer=marketers.get(connection, draft.marketer),
            own_listed=listed.total(),
            able_phones=coordinator.fleet.showing(draft.listing),
            dearer=campaigns.dearer_during(connection, draft, limit=forecasts.MOST_RIVALS),
            experiments=campaigns.experiments_during(connection, draft, limit=forecasts.MOST_EXPERIMENTS),
        )
    return forecasts.forecast(draft, base_rates, coordinator.matcher, coordinator.results_schedule, market)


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
    with coordinator.store.reading() as connection:
        fitting = Fitting(coordinator, connection, draft, None)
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
        check_credit(transaction, marketer, draft.budget_minor)
        check_sponsor(transaction, draft, claim=marketer.trusted and not validate_only)
        campaign_checks.check_end(draft.listing.ends_at, now)
        campaign_checks.check_start(draft.listing.starts_at, now)
        campaign_checks.check_new_links(draft)
        campaign = campaign_states.approved(draft, now) if marketer.trusted else draft
        campaign = fitting.apply(transaction, campaign, None, now)
        _check_least_budget(coordinator, campaign)
        campaign = pacing.paced(campaign, results.Totals(), coordinator.fleet, now)
        check_room(coordinator, transaction, None, campaign)
        if validate_only:
            return campaign
        campaign = campaign.with_listing(campaign_id=campaigns.random_id())
        campaigns.add(transaction, campaign, request_id=request_id, request_digest=request_digest)
        catalog.note_change(coordinator, transaction)
        return campaigns.get(transaction, None, campaign.id)  # Publishing may have listed it.


def edit(
    coordinator: Coordinator,
    holder: str,
    campaign_id: int,
    change: Callable[[Campaign], Campaign],
    *,
    validate_only: bool = False,
) -> Campaign:
    """Apply a marketer's change to their running campaign, if their terms and what it has delivered allow that."""
    with coordinator.store.reading() as connection:
        old = campaigns.get(connection, holder, campaign_id)
        campaign_states.check_running(old, coordinator.clock.checked_now())
        fitting = Fitting(coordinator, connection, change(old), old)
    with coordinator.store.exclusive("edit campaign") as transaction:
        old = campaigns.get(transaction, holder, campaign_id)
        now = coordinator.clock.checked_now()
        campaign_states.check_running(old, now)
        # Pacing goes on from where it stood, whatever listing the change has built.
        new = change(old).with_listing(delivery_probability=old.listing.delivery_probability)
        campaign_checks.check_end(new.listing.ends_at, now)
        campaign_checks.check_new_links(new, old)
        marketer = marketers.get(transaction, holder)
        is_longer = new.listing.ends_at > old.listing.ends_at
        if new.budget_minor > old.budget_minor or is_longer:
            terms.check_price(old.price_minor, marketers.least_price_minor(transaction))
        check_credit(transaction, marketer, new.budget_minor - old.budget_minor)
        new = fitting.apply(transaction, new, old, now)
        batches = campaigns.batches(transaction, old)
        so_far = results.totals_today(old, batches, coordinator.fleet.showing(old.listing))
        most_accepted = results.count(so_far.tally.accepted, so_far.tally.variance, so_far).high
        campaign_checks.check_edit(old, new, most_accepted=most_accepted)
        if new.budget_minor < old.budget_minor or new.measured_until > old.measured_until:
            _check_least_budget(coordinator, new)
        if is_longer and old.listing.ends_at < catalog.last_expiry(coordinator, now):
            # Phones that hold the old end stop showing it, so short extensions would hide it as a pause does.
            new = pacing.restarted(new, now)
        if new.etag != old.etag:
            stays_approved = marketer.trusted and old.review is Review.APPROVED
            check_sponsor(transaction, new, claim=stays_approved and not validate_only)
            new = new if stays_approved else campaign_states.resubmitted(new, now)
            # What phones accepted of the old creative supports no raise for the new one.
            new = pacing.restarted(new.with_listing(delivery_probability=0.0), now)
        new = pacing.paced(new, results.add_up(batches), coordinator.fleet, now)
        if validate_only:
            check_room(coordinator, transaction, old, new)
            return new
        return save_and_publish(coordinator, transaction, old, new)


def pause(coordinator: Coordinator, holder: str, campaign_id: int) -> Campaign:
    """Pause a marketer's campaign. This works even while the clock is in doubt."""
    with coordinator.store.exclusive("pause campaign") as transaction:
        old = campaigns.get(transaction, holder, campaign_id)
        now = coordinator.clock.now()
        return save_and_publish(
            coordinator, transaction, old, campaign_states.paused(old, PauseReason.MARKETER, now)
        )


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
        return save_and_publish(coordinator, transaction, old, new)


def save(transaction: ExclusiveTransaction, old: Campaign, new: Campaign, now: float) -> None:
    """Store a change to a campaign. Every change goes through here, and the one that settles it makes its bill."""
    if new != old:
        campaigns.save(transaction, new)
        if new.without_pacing() != old.without_pacing():
            campaigns.keep_whole(transaction, new)
    if new.state is CampaignState.SETTLED and old.state is not CampaignState.SETTLED:
        billing.bill(transaction, new, now)


def save_and_publish(
    coordinator: Coordinator, transaction: ExclusiveTransaction, old: Campaign, new: Campaign
) -> Campaign:
    """Store a change to a campaign if the catalog has room for it, and pass it on to phones. Return the campaign."""
    if new == old:
        return old
    check_room(coordinator, transaction, old, new)
    save(transaction, old, new, coordinator.clock.now())
    catalog.note_change(coordinator, transaction)
    return campaigns.get(transaction, None, new.id)  # Publishing may have listed it.


def check_room(
    coordinator: Coordinator, transaction: ExclusiveTransaction, old: Campaign | None, new: Campaign
) -> None:
    """Refuse a change to a campaign that needs more of the catalog than is free. One that needs no more passes.

    A campaign takes of its marketer's share until it ends, even while it is paused or waits for review. It takes of
    the whole catalog only once it has been approved, and only for the time in which it can be listed.
    """
    now = coordinator.clock.now()
    pictures.check_room(coordinator, transaction, old, new)
    before = campaigns.listing_bytes(old, now)
    after = campaigns.listing_bytes(new, now)
    if after > before:
        taken = campaigns.taken_bytes(transaction, now, marketer=new.marketer).total()
        terms.check_catalog_share(after, taken_bytes=taken - before)
    growth = after - before if old and old.was_approved else after
    is_longer = old is not None and new.listing.ends_at > old.listing.ends_at
    if new.was_approved and (growth > 0 or is_longer):
        lead_seconds = coordinator.config.catalog_seconds
        start = max(new.listing.starts_at - lead_seconds, now)
        beside = campaigns.taken_bytes(transaction, start, new.shown_until + lead_seconds, was_approved=True)
        terms.check_catalog_size(beside.total() + growth, own_bytes=beside[new.marketer] + growth)


def least_budget_acceptances(coordinator: Coordinator, measured_seconds: int = 0) -> int:
    """Return the fewest acceptances that a budget must pay for, if its campaign is measured for this long.

    Fewer would be swamped by the noise on its results, counting at most one round a day.
    """
    schedule = coordinator.results_schedule
    rounds = measured_seconds / max(schedule.usual_gap_seconds, DAY_SECONDS)
    return least_acceptances(schedule.count_noise(EventKind.ACCEPTED), rounds=rounds)


def check_sponsor(transaction: ExclusiveTransaction, campaign: Campaign, *, claim: bool) -> None:
    """Refuse a campaign whose sponsor's name its marketer may not use. With `claim`, the name becomes theirs."""
    name = campaign.listing.sponsor
    if marketers.sponsor_owners(transaction, name=name).get(name) != campaign.marketer:
        terms.check_new_sponsor(name, campaign.marketer, marketers.sponsor_owners(transaction))
        if claim:
            marketers.save_sponsor(transaction, name, campaign.marketer)


def _check_least_budget(coordinator: Coordinator, campaign: Campaign) -> None:
    least = least_budget_acceptances(coordinator, campaign.measured_until - campaign.listing.starts_at)
    campaign_checks.check_least_budget(campaign.budget_minor, campaign.price_minor, least)


def check_credit(connection: Connection, marketer: Marketer, more_minor: int) -> None:
    """Refuse more budget than a marketer's limit leaves, after their budgets, unpaid bills and carried sum."""
    holder = marketer.holder
    if marketer.credit_limit_minor is not None and more_minor > 0:
        budgeted = campaigns.budgets(connection, marketer=holder)[holder]
        unpaid = bills.billed(connection, marketer=holder)[holder].unpaid_minor
        carried = max(bills.carries(connection, marketer=holder)[holder].amount_minor, 0)
        terms.check_credit(
            marketer.credit_limit_minor, used_minor=budgeted + unpaid + carried, more_minor=more_minor
        )
