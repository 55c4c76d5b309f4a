"""Campaigns and their results as protobuf messages."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from horoball.offers.catalog import Listing
from horoball.tasks.outcomes import reserve_for
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import Creative, FrequencyCap
from horoball.wire.audience import audience_from_proto, audience_to_proto
from horoball.wire.catalog import cap_from_proto, experiment_to_proto, offered_from_proto, timestamp
from horoball_server.coordinator.campaigns import figures, lift
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState, Review
from horoball_server.coordinator.campaigns.figures import Coverage, Tally
from horoball_server.coordinator.campaigns.forecast import Forecast
from horoball_server.coordinator.campaigns.history import Release
from horoball_server.coordinator.marketers import creatives
from horoball_server.coordinator.services.resources import masked

_CREATIVE = tuple(f"creative.{name}" for name in ("title", "body", "link", "coupon_code"))
UPDATABLE = ("sponsor", "creative", *_CREATIVE, "audience", "size", "end_time", "budget_minor", "experiment")


def campaign_from_proto(message: pb.Campaign, marketer: str, now: float) -> Campaign:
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
    """One that is not approved reads as paused, which is what a client that knows of no review must take it for."""
    listing, state = campaign.listing, campaign.state_at(now)
    is_held = state is CampaignState.ACTIVE and campaign.review is not Review.APPROVED
    return pb.Campaign(
        name=campaign.name if campaign.id else "",
        sponsor=listing.sponsor,
        creative=Creative(**vars(listing.creative)),
        audience=audience_to_proto(listing.audience),
        size=campaign.size,
        start_time=timestamp(listing.starts_at),
        end_time=timestamp(listing.ends_at),
        frequency_cap=FrequencyCap(**vars(listing.frequency_cap)),
        price_minor=campaign.price_minor,
        budget_minor=campaign.budget_minor,
        state=pb.Campaign.State.Value(
            ("STATE_REJECTED" if campaign.review is Review.REJECTED else "STATE_IN_REVIEW")
            if is_held
            else f"STATE_{state.name}"
        ),
        state_note=_note(campaign, now),
        review=pb.Review(
            state=pb.Review.State.Value(f"STATE_{campaign.review.name}"),
            reason=campaign.review_reason,
            etag=campaign.etag,
            runs_once_approved=is_held,
        ),
        marketer=campaign.marketer,
        delivery_probability=listing.delivery_probability,
        experiment=experiment_to_proto(listing.experiment) if listing.experiment else None,
    )


def _note(campaign: Campaign, now: float) -> str:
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


def edited(old: Campaign, changes: pb.Campaign, mask: FieldMask) -> Campaign:
    """Apply the masked fields of `changes` (AIP-134)."""
    mask, merged = FieldMask(paths=masked(mask, UPDATABLE)), campaign_to_proto(old, now=0)
    mask.MergeMessage(changes, merged, replace_message_field=True)
    if variants := merged.experiment.variants:  # The creative stands for the first of them.
        if "experiment" not in mask.paths:
            variants[0].creative.CopyFrom(merged.creative)
        elif not any(path.startswith("creative") for path in mask.paths):
            merged.ClearField("creative")
    new = campaign_from_proto(merged, old.marketer, now=0).listed(campaign_id=old.id)
    creatives.check_new(new.listing, old.listing)
    return replace(old, listing=new.listing, size=new.size, budget_minor=new.budget_minor)


def forecast_to_proto(forecast: Forecast) -> pb.Forecast:
    taxonomy = forecast.audience.schema.taxonomy
    return pb.Forecast(
        audience_in_words=forecast.audience.in_words,
        dropped_categories=[taxonomy.path(taxonomy.index[one]) for one in forecast.audience.dropped],
        reach=pb.Figure(**asdict(forecast.reach)) if forecast.reach else None,
        delivery=pb.Figure(**asdict(forecast.delivery)) if forecast.delivery else None,
        releases=len(forecast.release_times),
        release_times=map(timestamp, forecast.release_times),
        view_margin=forecast.view_margin,
        margin=forecast.margin,
        experiment=pb.ExperimentForecast(**asdict(forecast.experiment)) if forecast.experiment else None,
    )


def results_to_proto(
    campaign: Campaign, tally: Tally, start: int, end: int, coverage: Coverage = Coverage()
) -> pb.Results:
    results = figures.results(
        tally, coverage, price_minor=campaign.price_minor, budget_minor=campaign.budget_minor
    )
    shown: dict[str, Any] = {name: vars(figure) for name, figure in vars(results).items()}
    return pb.Results(start_time=timestamp(start), end_time=timestamp(end), **shown)


def experiment_results_to_proto(campaign: Campaign, found: Sequence[Release]) -> pb.ExperimentResults:
    assert campaign.listing.experiment is not None
    tallies = [release.outcomes for release in found if release.outcomes]
    shown = lift.lift(
        campaign.listing.experiment,
        tallies,
        price_minor=campaign.price_minor,
        is_final=campaign.state is CampaignState.SETTLED,
    )
    return pb.ExperimentResults(
        **asdict(shown, dict_factory=_with_verdicts_named),
        releases=len(tallies),
        close_time=timestamp(campaign.measured_until),
    )


def _with_verdicts_named(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: f"VERDICT_{value.name}" if isinstance(value, lift.Verdict) else value for name, value in fields
    }
