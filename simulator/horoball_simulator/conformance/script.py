"""The steps that a port's driver follows in the conformance check.

No step takes a consent or adulthood back, so the phone enrols twice: as an adult without consent to offers, and
after an erasure as someone who consents to offers before being declared an adult. Each sync that checks in meets
the next of the plan's stages.
"""

from collections.abc import Sequence
from typing import Any

from horoball_simulator.conformance import campaigns
from horoball_simulator.conformance.campaigns import (
    BEST,
    CROWDING,
    DISMISSED,
    SECOND,
    SPENT_MINOR,
    UNMEASURED,
    CampaignCase,
)
from horoball_simulator.conformance.inputs import (
    BOUGHT,
    DISLIKES,
    EARLY_SPENT_MINOR,
    ERASED_LIKE,
    LIKES,
    VALUES,
)

Step = dict[str, Any]
ALL_OFFERS = 100
ENROLMENTS = 2
_ERASURE: list[Step] = [{"do": "erase"}, {"do": "sync"}]


def script(cases: Sequence[CampaignCase]) -> list[Step]:
    """Return the steps that a port's driver follows in the conformance check, as the join file lists them."""
    return [*_without_offers(), *_ERASURE, *_before_adulthood(), *_as_an_adult(cases), *_ERASURE]


def _without_offers() -> list[Step]:
    return [
        {"do": "consent", "purpose": "training"},
        {"do": "declare_adult"},
        {"do": "enrol"},
        {"do": "like", "categories": [ERASED_LIKE]},
        {"do": "sync"},
    ]


def _before_adulthood() -> list[Step]:
    bought = [category for category, probe in LIKES.items() if probe.rule == BOUGHT]
    return [
        {"do": "set_secret", "secret": campaigns.SECRET.hex()},
        {"do": "consent", "purpose": "offers"},
        {"do": "enrol"},
        {"do": "sync"},
        {"do": "like", "categories": [category for category in LIKES if category not in bought]},
        {"do": "dislike", "categories": list(DISLIKES)},
        *({"do": "set_attribute", "name": name, "value": value} for name, value in VALUES),
        _purchase("early", EARLY_SPENT_MINOR, *bought),
        _purchase("hidden", 900, "Shop > Insulin"),
        _purchase("refunded", 900, "Sport > Chess"),
        {"do": "refund", "id": "refunded"},
        {"do": "event", "name": campaigns.EARLY_EVENT},
        {"do": "consent", "purpose": "training"},
        {"do": "sync"},
        _offers(ALL_OFFERS),
    ]


def _as_an_adult(cases: Sequence[CampaignCase]) -> list[Step]:
    variants = [case.title for case in cases if case.outcome and case.events]
    return [
        {"do": "declare_adult"},
        {"do": "sync"},
        _offers(1, accept=[UNMEASURED]),
        {"do": "wait", "seconds": 1},  # So that what came before is dated earlier, even in whole seconds.
        {"do": "consent", "purpose": "measurement"},
        {"do": "block_sponsor", "sponsor": campaigns.BLOCKED_SPONSOR},
        _offers(2, accept=[BEST, SECOND, CROWDING]),
        _offers(ALL_OFFERS, accept=variants, dismiss=[DISMISSED]),
        _offers(ALL_OFFERS),
        _offers(ALL_OFFERS),
        _purchase("counts", SPENT_MINOR, "Food > Tea"),
        _purchase("sensitive", 200, "Food > Tea", "Shop > Insulin"),
        _purchase("elsewhere", 100, "Sport > Cycling"),
        {"do": "event", "name": campaigns.GOAL_EVENT},
        {"do": "wait", "seconds": campaigns.WINDOW_SECONDS + 1},
        _purchase("late", 50, "Food > Tea"),
        {"do": "sync"},
    ]


def _offers(limit: int, *, accept: Sequence[str] = (), dismiss: Sequence[str] = ()) -> Step:
    return {"do": "offers", "limit": limit, "accept": list(accept), "dismiss": list(dismiss)}


def _purchase(id_: str, amount_minor: int, *categories: str) -> Step:
    return {"do": "purchase", "id": id_, "categories": list(categories), "amount_minor": amount_minor}
