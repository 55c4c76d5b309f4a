"""Campaigns, their forecasts and their results as protobuf messages, and back."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
from google.protobuf.field_mask_pb2 import FieldMask

from horoball.errors import InvalidError, RefusedError
from horoball.offers.audience import Audience, Bought, Group, PurchaseCondition, ResolvedAudience, resolve
from horoball.offers.catalog import Listing
from horoball.schema import Schema
from horoball.tasks.outcomes import reserve_for
from horoball.text import listed
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import Creative, FrequencyCap
from horoball.v1.marketer_pb2 import GetResultsResponse
from horoball.wire.catalog import (
    audience_from_proto,
    audience_to_proto,
    cap_from_proto,
    creative_to_proto,
    experiment_to_proto,
    offered_from_proto,
    timestamp,
)
from horoball.wire.public import digest_of
from horoball_server.coordinator.rules import experiments, results
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, Review
from horoball_server.coordinator.rules.forecasts import Forecast
from horoball_server.coordinator.rules.results import ResultsBatch
from horoball_server.coordinator.rules.schema_changes import sensitive_paths
from horoball_server.coordinator.services.resources import Cursor, masked
from horoball_server.coordinator.store import bills, campaigns
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.coordinator import Coordinator

MOST_TIMES = 1_000
"""The most times of results that a forecast lists. Only rounds that come many times a day reach it."""
_CREATIVE_PATHS = tuple(f"creative.{name}" for name in Creative.DESCRIPTOR.fields_by_name)
UPDATABLE = (
    "sponsor",
    "creative",
    *_CREATIVE_PATHS,
    "audience",
    "size",
    "end_time",
    "budget_minor",
    "experiment",
)
"""The paths that the update mask of UpdateCampaign may name."""


def campaign_from_proto(message: pb.Campaign, marketer: str, now: float) -> Campaign:
    """Return the draft campaign that a marketer's message states. Without a start time, it starts now."""
    return _as_stated(message, marketer, now).aimed_at_goal()


def _as_stated(message: pb.Campaign, marketer: str, now: float) -> Campaign:
    creative, experiment = offered_from_proto(message)
    listing = Listing(
        campaign_id=0,
        sponsor=message.sponsor,
        creative=creative,
        audience=audience_from_proto(message.audience),
        starts_at=message.start_time.seconds if message.HasField("start_time") else int(now),
        ends_at=message.end_time.seconds,
        frequency_cap=cap_from_proto(message.frequency_cap),
        experiment=experiment,
        reserve=reserve_for(experiment),
    )
    return Campaign(
        listing=listing,
        marketer=marketer,
        size=message.size,
        price_minor=message.price_minor,
        budget_minor=message.budget_minor,
    )


def campaign_to_proto(campaign: Campaign, now: float) -> pb.Campaign:
    """Return a campaign's own fields as a message, without its results or its bill."""
    listing = campaign.listing
    state = campaign.state_at(now)
    message = pb.Campaign(
        name=campaign.name if campaign.id else "",
        sponsor=listing.sponsor,
        creative=creative_to_proto(listing.creative),
        audience=audience_to_proto(listing.audience),
        size=campaign.size,
        start_time=timestamp(listing.starts_at),
        end_time=timestamp(listing.ends_at),
        stop_time=timestamp(campaign.stopped_at) if campaign.stopped_at else None,
        frequency_cap=FrequencyCap(**vars(listing.frequency_cap)),
        price_minor=campaign.price_minor,
        budget_minor=campaign.budget_minor,
        state=pb.Campaign.State.Value(f"STATE_{state.name}"),
        state_note=_state_note(campaign, now),
        review=pb.Review(
            state=pb.Review.State.Value(f"STATE_{campaign.review.name}"),
            reason=campaign.review_reason,
            etag=campaign.review_etag,
            runs_once_approved=state in (CampaignState.IN_REVIEW, CampaignState.REJECTED),
        ),
        marketer=campaign.marketer,
        audience_fixed=campaign.was_listed,
        delivery_probability=listing.delivery_probability,
        experiment=experiment_to_proto(listing.experiment) if listing.experiment else None,
    )
    editable = pb.Campaign(**{name: getattr(message, name) for name in UPDATABLE if "." not in name})
    message.etag = digest_of(editable.SerializeToString(deterministic=True)).hex()[:32]
    return message


def edited(old: Campaign, changes: pb.Campaign, mask: FieldMask, etag: str = "") -> Campaign:
    """Return a campaign with the masked fields of a marketer's message applied to it (AIP-134).

    An `etag` that is out of date refuses the edit (AIP-154), unless it changes nothing, as when it is a retry.
    """
    mask = FieldMask(paths=masked(mask, UPDATABLE))
    merged = campaign_to_proto(old, now=0)
    mask.MergeMessage(changes, merged, replace_message_field=True, replace_repeated_field=True)
    if variants := merged.experiment.variants:  # The creative stands for the first of them.
        if "experiment" not in mask.paths:
            variants[0].creative.CopyFrom(merged.creative)
        elif not any(path.startswith("creative") for path in mask.paths):
            merged.ClearField("creative")
    new = _as_stated(merged, old.marketer, now=0).with_listing(campaign_id=old.id)
    new.check_new_text(old)
    if etag and merged.etag not in (etag, campaign_to_proto(new, now=0).etag):
        message = f"{old.name} has been edited since you read it. Look at it again."
        raise RefusedError("CAMPAIGN_CHANGED", message, field="etag")
    if not old.was_listed:  # After that its audience is fixed.
        new = new.aimed_at_goal()
    return replace(old, listing=new.listing, size=new.size, budget_minor=new.budget_minor)


def views(coordinator: Coordinator, connection: Connection, found: Sequence[Campaign]) -> list[pb.Campaign]:
    """Return campaigns as their readers see them: in words, with results and bills, in a fixed number of queries."""
    now = coordinator.clock.now()
    ids = [campaign.id for campaign in found]
    batches_by_id = campaigns.batches_of(connection, ids)
    bills_by_id = bills.bills_of(connection, ids)
    fleet = coordinator.fleet

    def view(campaign: Campaign) -> pb.Campaign:
        message = campaign_to_proto(campaign, now)
        message.audience_in_words = in_words(campaign.listing.audience, coordinator.model.knowledge.schema)
        if not (campaign.note or campaign.has_ended(now)):
            narrowing = _narrowing_note(campaign, coordinator.model.knowledge.schema)
            message.state_note = f"{message.state_note} {narrowing}".strip()
        batches = batches_by_id[campaign.id]
        if batches:
            totals = results.totals_today(campaign, batches, fleet.showing(campaign.listing))
            end = min(int(now), campaign.shown_until) if totals.coverage.heard else batches[-1].until
            figures = results.figures_of(totals, **_money(campaign))
            message.total.CopyFrom(_results_to_proto(figures, campaign.listing.starts_at, end))
        if campaign.id in bills_by_id:
            bill = bills_by_id[campaign.id]
            message.MergeFrom(pb.Campaign(billed_minor=bill.amount_minor, carried_minor=bill.carried_minor))
            if batches and bill.carried_minor is None:
                message.total.spend_minor.estimate = message.billed_minor
        return message

    return list(map(view, found))


def view(coordinator: Coordinator, campaign: Campaign) -> pb.Campaign:
    """Return one campaign as its readers see it."""
    with coordinator.store.reading() as connection:
        return views(coordinator, connection, [campaign])[0]


def page(coordinator: Coordinator, cursor: Cursor, **which: Any) -> tuple[list[pb.Campaign], str]:
    """Return a page of campaigns, and the next page's token. `which` is as for `campaigns.after`."""
    with coordinator.store.reading() as connection:
        found = campaigns.after(connection, cursor.after_id, limit=cursor.limit, **which)
        shown, token = cursor.page(found, lambda campaign: campaign.id)
        return views(coordinator, connection, shown), token


def full_results(coordinator: Coordinator, connection: Connection, campaign: Campaign) -> GetResultsResponse:
    """Return all of a campaign's results: in total, batch by batch, and for its experiment."""
    [message] = views(coordinator, connection, [campaign])
    response = GetResultsResponse(campaign=message, currency=coordinator.config.currency)
    batches = campaigns.batches(connection, campaign)
    totals = results.totals_today(campaign, batches, coordinator.fleet.showing(campaign.listing))
    coverage = totals.coverage
    times = [campaign.listing.starts_at, *(batch.until for batch in batches)]
    for batch, (start, end) in zip(batches, pairwise(times), strict=True):
        figures = results.figures_of_batch(batch, totals, **_money(campaign))
        response.periods.append(_results_to_proto(figures, start, end))
    if batches:
        response.total.CopyFrom(message.total)
        response.phones_ran_out = coverage.ran_out > 0
    if coverage.heard:
        response.share_heard = coverage.share_heard
    if campaign.listing.experiment:
        response.experiment.CopyFrom(_experiment_results_to_proto(campaign, batches))
    due_at = coordinator.results_schedule.next_round_at(campaign, batches[-1].until if batches else None)
    if (
        due_at is not None
        and (campaign.was_listed or campaign.state is CampaignState.ACTIVE)
        and campaign.state is not CampaignState.SETTLED
    ):
        response.next_results_time.CopyFrom(timestamp(due_at))
    return response


def forecast_to_proto(forecast: Forecast) -> pb.Forecast:
    """Return a campaign's forecast as a message."""
    taxonomy = forecast.audience.schema.taxonomy
    return pb.Forecast(
        audience_in_words=forecast.audience.in_words,
        dropped_categories=[taxonomy.path(taxonomy.index[id_]) for id_ in forecast.audience.dropped],
        reach=pb.Figure(**asdict(forecast.reach)) if forecast.reach else None,
        delivery=pb.Figure(**asdict(forecast.delivery)) if forecast.delivery else None,
        releases=len(forecast.arrival_times),
        release_times=map(
            timestamp, [*forecast.arrival_times[:-1][: MOST_TIMES - 1], forecast.arrival_times[-1]]
        ),
        view_margin=forecast.view_margin,
        margin=forecast.margin,
        warnings=forecast.warnings,
        experiment=pb.ExperimentForecast(**asdict(forecast.experiment)) if forecast.experiment else None,
    )


def in_words(audience: Audience, schema: Schema) -> str:
    """Read back an audience that is stored by id, or say nothing of one that this schema no longer allows.

    Its categories were resolved when it was stored. Doing that again would be most of the cost of a long list.
    """
    taxonomy = schema.taxonomy

    def group(ids: Sequence[str]) -> Group:
        indices = [taxonomy.index[id_] for id_ in ids]
        usable = sorted(index for index in indices if not taxonomy.sensitive[index])
        return Group(np.array(usable, np.int64), frozenset(usable), covered=())

    def condition(stored: Bought) -> PurchaseCondition:
        return PurchaseCondition(group(stored.any_of), stored.within_days, stored.times, stored.spend_minor)

    try:
        resolved = ResolvedAudience(
            schema,
            groups=tuple(map(group, audience.all_of)),
            excluded=group(audience.none_of),
            filters=resolve(Audience(attributes=audience.attributes), schema).filters
            if audience.attributes
            else (),
            dropped=(),
            offset=0,
            bought=tuple(map(condition, audience.bought)),
            not_bought=tuple(map(condition, audience.not_bought)),
            likely_to_buy=group(audience.likely_to_buy) if audience.likely_to_buy else None,
        )
    except (KeyError, InvalidError):
        return ""
    exclusions = chain(audience.none_of, *(unwanted.any_of for unwanted in audience.not_bought))
    if any(taxonomy.sensitive[taxonomy.index[id_]] for id_ in exclusions):
        return ""
    return resolved.in_words if all(wanted.members for wanted in resolved.wanted) else ""


def _state_note(campaign: Campaign, now: float) -> str:
    match campaign.review:
        case Review.WAITING if campaign.has_ended(now):
            return "It ended before the operator approved it."
        case Review.WAITING:
            return f"It waits for the operator's approval. {campaign.note}".strip()
        case Review.REJECTED:
            return f"The operator rejected it: {campaign.review_reason}"
        case Review.TAKEN_DOWN:
            return f"The operator took it down: {campaign.review_reason}"
    return campaign.note


def _narrowing_note(campaign: Campaign, schema: Schema) -> str:
    """Tell a marketer which of a campaign's categories have been flagged since its launch, if any."""
    paths = [f'"{path}"' for path in sensitive_paths(schema.taxonomy, campaign.lost_categories)]
    if not paths:
        return ""
    return f"The operator has flagged {listed(paths, 'and')} as sensitive, so that is no longer part of its audience."


def _money(campaign: Campaign) -> dict[str, int]:
    return {"price_minor": campaign.price_minor, "budget_minor": campaign.budget_minor}


def _results_to_proto(figures: results.Results, start: int, end: int) -> pb.Results:
    fields: dict[str, Any] = {name: vars(figure) for name, figure in vars(figures).items()}
    return pb.Results(start_time=timestamp(start), end_time=timestamp(end), **fields)


def _experiment_results_to_proto(campaign: Campaign, batches: Sequence[ResultsBatch]) -> pb.ExperimentResults:
    assert campaign.listing.experiment is not None
    tallies = [batch.outcomes for batch in batches if batch.outcomes]
    is_final = campaign.state is CampaignState.SETTLED
    shown = experiments.analyse(
        campaign.listing.experiment, tallies, price_minor=campaign.price_minor, is_final=is_final
    )
    return pb.ExperimentResults(
        **asdict(shown, dict_factory=_with_verdicts_named),
        releases=len(tallies),
        close_time=timestamp(campaign.measured_until),
    )


def _with_verdicts_named(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: f"VERDICT_{value.name}" if isinstance(value, experiments.Verdict) else value
        for name, value in fields
    }
