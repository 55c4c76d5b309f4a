"""Simulated people answering offers, and buying."""

import random
import secrets
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from horoball import limits
from horoball.errors import UnavailableError
from horoball_sdk import Outcome, Profile, Purpose, SyncResult
from horoball_simulator.phones.turns import giving_way
from horoball_simulator.populations.population import Record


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


class Conduct(NamedTuple):
    """What a person does, apart from answering offers."""

    purchases: Sequence[tuple[str, int]] = ()
    """Each is a category and an amount in minor units."""
    events: Sequence[str] = ()


def act(profile: Profile, conduct: Conduct, *, at: float | None = None) -> None:
    with profile.batch():
        for category, amount_minor in conduct.purchases:
            profile.record_purchase(category, amount_minor=amount_minor, id=secrets.token_hex(8), at=at)
        for name in conduct.events:
            profile.record_event(name, at=at)


def act_by_arm(profile: Profile, campaign_id: int, by_arm: Sequence[Conduct]) -> int | None:
    """Do what the person would in their arm of an experiment, as they enter it. Return the arm, if they have one."""
    for entry in profile.experiments():
        if entry.campaign_id == campaign_id:
            act(profile, by_arm[entry.arm], at=entry.entered_at)
            return entry.arm
    return None


SYNC_TRIES = 6


def sign_up(profile: Profile, record: Record, code: str) -> None:
    """Do what a host app does for an adult who agrees to everything."""
    with profile.batch():
        profile.consent(*Purpose, notice_version="simulation")
        profile.declare_adult()
        profile.enrol(code)
        profile.like(*record.likes)
        profile.dislike(*record.dislikes)
        for name, value in record.attributes.items():
            profile.set_attribute(name, value)


def synced(profile: Profile) -> SyncResult:
    """Sync, waiting out a few failures as a real phone would."""
    for _ in range(SYNC_TRIES - 1):
        if (result := profile.sync()).outcome is Outcome.SYNCED:
            return result
        with giving_way():
            time.sleep(min(result.next_sync_seconds, 60))
    if (result := profile.sync()).outcome is not Outcome.SYNCED:
        raise result.error or UnavailableError("NOT_SYNCED", f"A phone could not sync: {result.outcome}.")
    return result


def enrol(profile: Profile, newcomer: tuple[Record, str]) -> None:
    sign_up(profile, *newcomer)
    synced(profile)


def report(profile: Profile, _: None) -> float:
    """Return the epsilon that the phone's ledger shows afterwards."""
    synced(profile)
    return profile.privacy().epsilon_spent


# The sandbox's crowd. The chances are made up, and large enough to show in a few hundred people.
OPENS_APP = 0.15
"""At each sync."""
ACCEPTS, DISMISSES = 0.4, 0.2
"""Of each offer that is shown."""
BUYS_ANYWAY = 0.1
"""Each time that the app is opened."""
BUYS_AFTER_SEEING = 0.7
"""For each offer that is shown. It is the true effect that an experiment should find."""
AMOUNTS_MINOR = range(200, 2_001)
VISIT = "visit"


def use_app(profile: Profile, record: Record) -> None:
    """Sync, and now and then open the app: answer its offers, and perhaps go to a shop and buy."""
    profile.sync()
    if random.random() >= OPENS_APP:
        return
    offers = profile.offers()
    with profile.batch():
        wanted = [record.likes] if random.random() < BUYS_ANYWAY else []
        for offer in offers:
            profile.mark_shown(offer)
            if (lot := random.random()) < ACCEPTS + DISMISSES:
                (profile.accept if lot < ACCEPTS else profile.dismiss)(offer)
            if random.random() < BUYS_AFTER_SEEING:
                wanted.append(tuple(topic.category_id for topic in offer.topics) or record.likes)
        for categories in filter(None, wanted):
            act(profile, Conduct([(random.choice(categories), random.choice(AMOUNTS_MINOR))], [VISIT]))
