"""What a port's driver does, as the join file tells it.

Every round is open from the start. The person's consents decide when the phone joins each, so the server need not
know which step the driver is at.
"""

from collections.abc import Sequence
from typing import Any

from horoball_simulator.conformance import campaigns
from horoball_simulator.conformance.campaigns import BEST, DISMISSED, SPENT_MINOR, Case
from horoball_simulator.conformance.person import DISLIKES, LIKES, VALUES

Step = dict[str, Any]
ALL_OFFERS = 100


def script(cases: Sequence[Case]) -> list[Step]:
    variants = [case.title for case in cases if case.outcome and case.events]
    return [
        {"do": "set_secret", "secret": campaigns.SECRET.hex()},
        {"do": "consent", "purpose": "offers"},
        {"do": "declare_adult"},
        {"do": "enrol"},
        {"do": "sync"},
        {"do": "like", "categories": list(LIKES)},
        {"do": "dislike", "categories": list(DISLIKES)},
        *({"do": "set_attribute", "name": name, "value": value} for name, value in VALUES),
        {"do": "consent", "purpose": "training"},
        {"do": "sync"},
        {"do": "consent", "purpose": "measurement"},
        {"do": "block_sponsor", "sponsor": campaigns.BLOCKED_SPONSOR},
        _offers(1, accept=[BEST]),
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
        {"do": "erase"},
        {"do": "sync"},
    ]


def _offers(limit: int, *, accept: Sequence[str] = (), dismiss: Sequence[str] = ()) -> Step:
    return {"do": "offers", "limit": limit, "accept": list(accept), "dismiss": list(dismiss)}


def _purchase(id_: str, amount_minor: int, *categories: str) -> Step:
    return {"do": "purchase", "id": id_, "categories": list(categories), "amount_minor": amount_minor}
