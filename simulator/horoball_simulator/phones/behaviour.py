"""What simulated people do with their phones: signing up, syncing, answering offers and buying."""

import random
import secrets
import time
from collections.abc import Collection, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import UnavailableError
from horoball_sdk import Outcome, Profile, Purchase, Purpose, SyncResult
from horoball_simulator.phones.turns import giving_way
from horoball_simulator.populations.population import Record
from horoball_simulator.populations.purchases import PurchaseLog

SYNC_TRIES = 6
NOTICE_VERSION = "simulation"


class Response(NamedTuple):
    """A simulated person's answer to one campaign's offer."""

    campaign_id: int
    accepted: bool


def answer_offers(profile: Profile, wanted: Collection[int]) -> list[Response]:
    """Sync a phone and look at every offer once, accepting the campaigns in `wanted` and dismissing the rest."""
    synced(profile)
    with profile.batch():
        offers = profile.offers(limits.MAX_CAMPAIGNS)
        for offer in offers:
            profile.mark_shown(offer)
            answer = profile.accept if offer.id in wanted else profile.dismiss
            answer(offer)
    return [Response(offer.id, offer.id in wanted) for offer in offers]


class Conduct(NamedTuple):
    """The purchases and events of a simulated person, apart from their answers to offers."""

    purchases: Sequence[tuple[str, int]] = ()
    """The person's purchases, each as a category and an amount in minor units."""
    events: Sequence[str] = ()


def act(profile: Profile, conduct: Conduct, *, at: float | None = None) -> None:
    """Record a person's purchases and events on their phone, dated `at` or else now."""
    with profile.batch():
        for category, amount_minor in conduct.purchases:
            profile.record_purchase(category, amount_minor=amount_minor, id=secrets.token_hex(8), at=at)
        for name in conduct.events:
            profile.record_event(name, at=at)


def act_by_arm(profile: Profile, campaign_id: int, by_arm: Sequence[Conduct]) -> int | None:
    """Record what a person would do in their arm of an experiment, dated at their entry into it.

    Return the arm, or None if the phone has not entered the experiment.
    """
    for entry in profile.experiments():
        if entry.campaign_id == campaign_id:
            act(profile, by_arm[entry.arm], at=entry.entered_at)
            return entry.arm
    return None


class Participant(NamedTuple):
    """What a simulated person would do in one campaign's experiment."""

    campaign_id: int
    accepts: bool
    by_arm: Sequence[Conduct]


def take_part(profile: Profile, participant: Participant) -> tuple[list[Response], int | None]:
    """Answer a phone's offers, and act as the person would in their arm. Return the answers and the arm, if any."""
    responses = answer_offers(profile, [participant.campaign_id] if participant.accepts else [])
    return responses, act_by_arm(profile, participant.campaign_id, participant.by_arm)


def sign_up(profile: Profile, record: Record, code: str) -> None:
    """Do on a phone what a host app does for an adult who agrees to everything, and state the person's interests."""
    with profile.batch():
        _join(profile, code, *Purpose)
        _state_interests(profile, record)


def _join(profile: Profile, code: str, *purposes: Purpose) -> None:
    profile.consent(*purposes, notice_version=NOTICE_VERSION)
    profile.declare_adult()
    profile.enrol(code)


def _state_interests(profile: Profile, record: Record) -> None:
    profile.like(*record.likes)
    profile.dislike(*record.dislikes)
    for name, value in record.attributes.items():
        profile.set_attribute(name, value)


def record_purchases(profile: Profile, log: PurchaseLog, *, today: int, now: float) -> None:
    """Record purchases on a phone as a shop's app would, with a receipt for each day. `now` is a moment of `today`."""
    receipts = []
    for day, rows in groupby(zip(log.days, log.category_ids, log.amounts_minor, strict=True), itemgetter(0)):
        lines = [row[1:] for row in rows]
        at = now - (today - day) * DAY_SECONDS
        step = limits.MAX_RECEIPT_LINES
        receipts += [
            Purchase(f"{day}-{start}", lines[start : start + step], at)
            for start in range(0, len(lines), step)
        ]
    if receipts:
        profile.record_purchases(receipts)


def synced(profile: Profile) -> SyncResult:
    """Sync a phone, waiting out a few failures as a real phone would. Raise if every try fails."""
    result = profile.sync()
    for _ in range(SYNC_TRIES - 1):
        if result.outcome is Outcome.SYNCED:
            break
        with giving_way():
            time.sleep(min(result.next_sync_seconds, 60))
        result = profile.sync()
    if result.outcome is not Outcome.SYNCED:
        raise result.error or UnavailableError("NOT_SYNCED", f"A phone could not sync: {result.outcome}.")
    return result


def enrol(profile: Profile, newcomer: tuple[Record, str]) -> None:
    """Sign a person up with an enrolment code, and sync their phone for the first time."""
    sign_up(profile, *newcomer)
    synced(profile)


def enrol_with_purchases(profile: Profile, newcomer: tuple[Record, str, int]) -> None:
    """Enrol a phone with a code, and give it a person's interests and their purchases up to a day that is today.

    The phone fetches the schema first, so that it looks each category up only once. Until it has the person's data it
    lacks their consent to learning, so it cannot report to a round too early.
    """
    record, code, today = newcomer
    with profile.batch():
        _join(profile, code, Purpose.OFFERS)
    synced(profile)
    with profile.batch():
        profile.consent(*Purpose, notice_version=NOTICE_VERSION)
        _state_interests(profile, record)
        record_purchases(profile, record.purchases.kept_on(today), today=today, now=time.time())


def report(profile: Profile, _: None) -> float:
    """Sync a phone, so that it reports to the open rounds, and return the epsilon that its ledger then shows."""
    synced(profile)
    return profile.privacy().epsilon_spent


# The sandbox's crowd. The chances are made up, and large enough to show in a few hundred people.
OPENS_APP = 0.15
"""The chance that a person in the sandbox's crowd opens the app after a sync."""
ACCEPTS = 0.4
"""The chance that a person in the sandbox's crowd accepts an offer that is shown."""
DISMISSES = 0.2
"""The chance that a person in the sandbox's crowd dismisses an offer that is shown."""
BUYS_ANYWAY = 0.1
"""The chance that a person in the sandbox's crowd buys something that they like, each time they open the app."""
BUYS_AFTER_SEEING = 0.7
"""The chance that an offer that is shown leads to a purchase: the true effect that an experiment should find."""
WELCOME_SPONSORS = ("Sample Market", "Sample Bakery")
"""The sponsors of the sandbox's offers for everyone. These lead to no purchase, or every holdout would buy too."""
AMOUNTS_MINOR = range(200, 2_001)
VISIT = "visit"


def use_app(profile: Profile, record: Record) -> None:
    """Sync a phone of the sandbox's crowd, and now and then open the app to answer offers and perhaps buy."""
    profile.sync()
    if random.random() >= OPENS_APP:
        return
    offers = profile.offers()
    with profile.batch():
        wanted = [record.likes] if random.random() < BUYS_ANYWAY else []
        for offer in offers:
            profile.mark_shown(offer)
            lot = random.random()
            if lot < ACCEPTS:
                profile.accept(offer)
            elif lot < ACCEPTS + DISMISSES:
                profile.dismiss(offer)
            if offer.sponsor not in WELCOME_SPONSORS and random.random() < BUYS_AFTER_SEEING:
                wanted.append(tuple(topic.category_id for topic in offer.topics) or record.likes)
        for categories in filter(None, wanted):
            act(profile, Conduct([(random.choice(categories), random.choice(AMOUNTS_MINOR))], [VISIT]))
