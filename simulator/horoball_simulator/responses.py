"""Simulated people answering offers."""

from collections.abc import Collection
from typing import NamedTuple

from horoball import limits
from horoball_sdk import Profile
from horoball_simulator.fleet import synced


class Response(NamedTuple):
    campaign_id: int
    accepted: bool


def answer_offers(profile: Profile, wanted: Collection[int]) -> list[Response]:
    """Fetch the catalog and look at every offer once. Accept the campaigns in `wanted`, and dismiss the rest."""
    synced(profile)
    with profile.batch():
        offers = profile.offers(limits.MAX_CAMPAIGNS)
        for offer in offers:
            profile.mark_shown(offer)
            (profile.accept if offer.id in wanted else profile.dismiss)(offer)
    return [Response(offer.id, offer.id in wanted) for offer in offers]
