"""Measure the CPU that the SDK takes to read a catalog of 1,000 campaigns, and to choose among them.

Usage: python benchmarks/sdk.py
"""

import random
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from horoball_sdk import Purchase, Purpose
from horoball_sdk.testing import Audience, Bought, FakeCoordinator, schema_of

REPEATS = 15
CAMPAIGNS = 1_000
PURCHASES = 10_000
LEAVES = [
    f"Top {a} > Middle {a}.{b} > Leaf {a}.{b}.{c}" for a in range(12) for b in range(10) for c in range(12)
]
SCHEMA = schema_of(LEAVES, {"age": ["young", "old"]})


def some_categories(choose: random.Random) -> tuple[str, ...]:
    return tuple(choose.sample(SCHEMA.taxonomy.ids, choose.choice([1, 5, 50])))


def by_likes(choose: random.Random) -> Audience:
    return Audience(tuple(some_categories(choose) for _ in range(choose.randint(1, 2))))


def by_purchases(choose: random.Random) -> Audience:
    """Return an audience of recent, lapsed, frequent or heavy buyers, or one for cross-selling."""
    wanted = some_categories(choose)
    return choose.choice(
        [
            Audience(bought=(Bought(wanted, 30),)),
            Audience(bought=(Bought(wanted, 365),), not_bought=(Bought(wanted, 45),)),
            Audience(bought=(Bought(wanted, 90, times=3),)),
            Audience(bought=(Bought(wanted, 180, spend_minor=2_000),)),
            Audience(bought=(Bought(wanted, 90),), not_bought=(Bought(some_categories(choose), 30),)),
        ]
    )


def measure(path: Path, draw_audience, purchases: int) -> str:
    """Return a row of the table: the campaigns that match, and the CPU of `offers()` and of the first sync."""
    choose = random.Random(0)
    coordinator = FakeCoordinator(SCHEMA)
    for number in range(CAMPAIGNS):
        audience = replace(draw_audience(choose), attributes={"age": ("young",)} if number % 4 == 0 else {})
        coordinator.add_campaign(f"Offer {number}", audience, delivery_probability=choose.choice([1, 0.5]))
    now = coordinator.clock.now()
    earlier = [
        Purchase(str(number), [(choose.choice(LEAVES), 300)], now - choose.uniform(0, 365 * 86_400))
        for number in range(purchases)
    ]
    with coordinator.profile(path) as profile:
        profile.consent(*Purpose, notice_version="1")
        profile.declare_adult()
        profile.enrol(coordinator.code())
        profile.like(*choose.sample(LEAVES, 50))
        profile.set_attribute("age", "young")
        first_sync = milliseconds(profile.sync)
        recording = milliseconds(lambda: profile.record_purchases(earlier))
        offers = statistics.median(milliseconds(profile.offers) for _ in range(REPEATS))
        after_buying = []
        for number in range(REPEATS):
            profile.record_purchase(choose.choice(LEAVES), amount_minor=300, id=f"new {number}")
            after_buying.append(milliseconds(profile.offers))
        afresh = statistics.median(after_buying)
        matching = len(profile.offers(CAMPAIGNS))
    return f"{matching} | {offers:.1f} ms | {afresh:.1f} ms | {first_sync:.0f} ms | {recording:.0f} ms"


def milliseconds(work) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) * 1_000


def main() -> None:
    print(f"Among {CAMPAIGNS:,} campaigns:\n")
    print(
        "| Aimed by | Purchases | Matching | offers() | Just after a purchase | First sync | Recording them |"
    )
    print("|---|---|---|---|---|---|---|")
    cases = ("likes", by_likes, 0), ("likes", by_likes, PURCHASES), ("purchases", by_purchases, PURCHASES)
    for name, draw_audience, purchases in cases:
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"| {name} | {purchases:,} | {measure(Path(folder) / 'profile.db', draw_audience, purchases)} |"
            )


if __name__ == "__main__":
    main()
