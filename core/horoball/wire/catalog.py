"""Audiences, creatives, experiments and the catalog as protobuf messages."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from horoball import limits
from horoball.errors import InvalidError
from horoball.languages import canonical
from horoball.offers.audience import Audience, Bought
from horoball.offers.catalog import FrequencyCap, Listing, Need, Notice
from horoball.offers.creative import Creative, Translation, is_digest
from horoball.offers.experiment import DEFAULT_WINDOW_SECONDS, Experiment, Variant, even_percents
from horoball.offers.goals import Goal
from horoball.offers.selection import Threshold
from horoball.v1 import audience_pb2, campaign_pb2
from horoball.v1 import catalog_pb2 as pb
from horoball.wire.public import parse


def audience_to_proto(audience: Audience) -> audience_pb2.Audience:
    likely = audience.likely_to_buy
    return audience_pb2.Audience(
        all_of=[audience_pb2.AnyOf(any_of=group) for group in audience.all_of],
        none_of=audience.none_of,
        attributes={name: audience_pb2.AnyOf(any_of=values) for name, values in audience.attributes.items()},
        bought=map(_bought_to_proto, audience.bought),
        not_bought=map(_bought_to_proto, audience.not_bought),
        likely_to_buy=None if likely is None else audience_pb2.AnyOf(any_of=likely),
    )


def audience_from_proto(message: audience_pb2.Audience) -> Audience:
    return Audience(
        all_of=tuple(tuple(group.any_of) for group in message.all_of),
        none_of=tuple(message.none_of),
        attributes={name: tuple(message.attributes[name].any_of) for name in sorted(message.attributes)},
        bought=tuple(map(_bought_from_proto, message.bought)),
        not_bought=tuple(map(_bought_from_proto, message.not_bought)),
        likely_to_buy=tuple(message.likely_to_buy.any_of) if message.HasField("likely_to_buy") else None,
    )


def _bought_to_proto(condition: Bought) -> audience_pb2.Bought:
    return audience_pb2.Bought(
        any_of=condition.any_of,
        within_days=condition.within_days,
        times=None if condition.times == 1 else condition.times,
        spend_minor=condition.spend_minor,
    )


def _bought_from_proto(message: audience_pb2.Bought) -> Bought:
    times = message.times if message.HasField("times") else 1
    return Bought(tuple(message.any_of), message.within_days, times, message.spend_minor)


def threshold_to_proto(threshold: Threshold | None) -> audience_pb2.Threshold | None:
    """Convert a threshold to its message. None stays None, which leaves a message's field unset."""
    return None if threshold is None else audience_pb2.Threshold(score=threshold.score)


def timestamp(seconds: float) -> Timestamp:
    """Convert Unix seconds to a protobuf Timestamp, dropping any fraction."""
    return Timestamp(seconds=int(seconds))


def creative_from_proto(message: pb.Creative) -> Creative:
    translations = tuple(
        Translation(canonical(words.language), words.title, words.body, words.alt_text)
        for words in message.translations
    )
    return Creative(
        title=message.title,
        body=message.body,
        link=message.link,
        coupon_code=message.coupon_code,
        picture=message.picture,
        alt_text=message.alt_text,
        language=canonical(message.language),
        translations=translations,
    )


def creative_to_proto(creative: Creative) -> pb.Creative:
    fields: dict[str, Any] = vars(creative) | {"translations": list(map(vars, creative.translations))}
    return pb.Creative(**fields)


def cap_from_proto(message: pb.FrequencyCap) -> FrequencyCap:
    """Convert a frequency cap from its message, in which zero views means one."""
    return FrequencyCap(message.views or 1, message.daily)


def experiment_to_proto(experiment: Experiment) -> pb.Experiment:
    return pb.Experiment(
        variants=[pb.Experiment.Variant(**asdict(variant)) for variant in experiment.variants],
        holdout_percent=experiment.holdout_percent,
        goals=[pb.Experiment.Goal(**asdict(goal)) for goal in experiment.goals],
        window=Duration(seconds=experiment.window_seconds),
    )


def experiment_from_proto(message: pb.Experiment, creative: pb.Creative) -> Experiment:
    """Convert an experiment from its message, with defaults for what was left unset.

    `creative` becomes the one variant of an experiment that lists none.
    """
    stated = message.variants or [pb.Experiment.Variant()]
    percents = [variant.percent for variant in stated]
    if not any(percents):
        percents = even_percents(len(stated), 100 - message.holdout_percent)
    variants = []
    for place, variant in enumerate(stated):
        shown = (
            _variants_creative(variant.creative, place) if message.variants else creative_from_proto(creative)
        )
        variants.append(Variant(variant.name or chr(ord("A") + place % 26), shown, percents[place]))
    return Experiment(
        variants=tuple(variants),
        holdout_percent=message.holdout_percent,
        goals=tuple(map(_goal_from_proto, message.goals)),
        window_seconds=message.window.seconds if message.HasField("window") else DEFAULT_WINDOW_SECONDS,
    )


def _goal_from_proto(message: pb.Experiment.Goal) -> Goal:
    name = message.name or message.event or "purchase"
    return Goal(name, tuple(message.categories), message.event, message.revenue_cap_minor)


def _variants_creative(message: pb.Creative, place: int) -> Creative:
    try:
        return creative_from_proto(message)
    except InvalidError as error:
        prefix = f"experiment.variants[{place}]."
        raise InvalidError(error.reason, f"{prefix}{error}", field=prefix + error.field) from error


def offered_from_proto(
    message: pb.Catalog.Listing | campaign_pb2.Campaign,
) -> tuple[Creative, Experiment | None]:
    """Return a listing's or a campaign's creative, and its experiment if it has one."""
    if not message.HasField("experiment"):
        return creative_from_proto(message.creative), None
    experiment = experiment_from_proto(message.experiment, message.creative)
    first = experiment.variants[0].creative
    if message.creative.ByteSize() and creative_from_proto(message.creative) != first:
        problem = "With variants, leave creative unset or make it the first of them."
        raise InvalidError("BAD_EXPERIMENT", problem, field="creative")
    return first, experiment


def listing_to_proto(listing: Listing) -> pb.Catalog.Listing:
    return pb.Catalog.Listing(
        campaign_id=listing.campaign_id,
        sponsor=listing.sponsor,
        creative=None if listing.experiment else creative_to_proto(listing.creative),
        audience=audience_to_proto(listing.audience),
        threshold=threshold_to_proto(listing.threshold),
        start_time=timestamp(listing.starts_at),
        end_time=timestamp(listing.ends_at),
        frequency_cap=pb.FrequencyCap(**asdict(listing.frequency_cap)),
        delivery_probability=listing.delivery_probability,
        experiment=experiment_to_proto(listing.experiment) if listing.experiment else None,
        reserve=listing.reserve,
        bid=listing.bid,
        owner=listing.owner,
        needs=listing.needs,
    )


def listing_from_proto(message: pb.Catalog.Listing) -> Listing:
    creative, experiment = offered_from_proto(message)
    return Listing(
        campaign_id=message.campaign_id,
        sponsor=message.sponsor,
        creative=creative,
        audience=audience_from_proto(message.audience),
        threshold=Threshold(message.threshold.score) if message.HasField("threshold") else None,
        starts_at=message.start_time.seconds,
        ends_at=message.end_time.seconds,
        frequency_cap=cap_from_proto(message.frequency_cap),
        delivery_probability=message.delivery_probability,
        experiment=experiment,
        reserve=message.reserve,
        bid=message.bid,
        owner=message.owner,
    )


def encode_catalog(listings: Iterable[Listing], notices: Iterable[Notice] = ()) -> bytes:
    """Serialise a catalog. Equal catalogs get equal bytes, so that phones do not download one twice."""
    catalog = pb.Catalog()
    for listing in listings:
        if listing.needs:
            catalog.listings_with_needs.append(listing_to_proto(listing))
        elif listing.experiment:
            catalog.experiments.append(listing_to_proto(listing))
        else:
            catalog.listings.append(listing_to_proto(listing))
    for notice in notices:
        catalog.notices.add(
            campaign_id=notice.campaign_id, end_time=timestamp(notice.ends_at), taken_down=notice.taken_down
        )
    return catalog.SerializeToString(deterministic=True)


def listings_of(catalog: pb.Catalog) -> list[pb.Catalog.Listing]:
    """Return the listings in all the sections of a catalog's message."""
    return [*catalog.listings, *catalog.experiments, *catalog.listings_with_needs]


def pictures_of(catalog: pb.Catalog) -> list[str]:
    """Return the digests of the pictures that phones download for a catalog: the first that it names, up to a limit."""
    named = (
        offered.creative.picture
        for listing in listings_of(catalog)
        for offered in listing.experiment.variants or [listing]
    )
    return list(filter(is_digest, dict.fromkeys(named)))[: limits.MAX_PICTURES]


def decode_catalog(content: bytes) -> tuple[Listing, ...]:
    """Parse a downloaded catalog into the listings whose needs are known, or raise InvalidError if any is invalid."""
    known = frozenset(Need)
    messages = listings_of(parse(pb.Catalog, content))
    return tuple(listing_from_proto(message) for message in messages if known.issuperset(message.needs))


def decode_needs(content: bytes) -> frozenset[str]:
    """Parse a downloaded catalog into all that its listings need, known or not."""
    return frozenset(need for listing in listings_of(parse(pb.Catalog, content)) for need in listing.needs)


def decode_pictures(content: bytes) -> list[str]:
    """Parse a downloaded catalog into the digests of the pictures that phones download for it."""
    return pictures_of(parse(pb.Catalog, content))


def decode_notices(content: bytes) -> tuple[Notice, ...]:
    """Parse a downloaded catalog into its notices, or raise InvalidError if it is no catalog."""
    notices = parse(pb.Catalog, content).notices
    return tuple(Notice(notice.campaign_id, notice.end_time.seconds, notice.taken_down) for notice in notices)


def decode_end_dates(content: bytes) -> dict[int, int]:
    """Parse a downloaded catalog into the end date of each listing, by campaign id, without checking the listings."""
    listings = listings_of(parse(pb.Catalog, content))
    return {listing.campaign_id: listing.end_time.seconds for listing in listings}
