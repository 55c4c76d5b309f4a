"""Measure the CPU that the SDK takes to read a catalog of 1,000 campaigns, and to choose among them.

Usage: python benchmarks/sdk.py
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from horoball_sdk import Purpose
from horoball_sdk.testing import Audience, FakeCoordinator, schema_of

REPEATS = 31
CAMPAIGNS = 1_000


def choosing_seconds(folder: Path) -> tuple[float, float, int]:
    """Return the CPU seconds of the first sync, the median of `offers()`, and how many campaigns match."""
    choose = random.Random(0)
    leaves = [
        f"Top {a} > Middle {a}.{b} > Leaf {a}.{b}.{c}"
        for a in range(12)
        for b in range(10)
        for c in range(12)
    ]
    schema = schema_of(leaves, {"age": ["young", "old"]})
    coordinator = FakeCoordinator(schema)
    ids = schema.taxonomy.ids
    for number in range(CAMPAIGNS):
        groups = tuple(
            tuple(choose.sample(ids, choose.choice([1, 5, 50]))) for _ in range(choose.randint(1, 2))
        )
        attributes = {"age": ("young",)} if number % 4 == 0 else {}
        coordinator.add_campaign(
            f"Offer {number}", Audience(groups, (), attributes), delivery_probability=choose.choice([1, 0.5])
        )
    with coordinator.profile(folder / "profile.db") as profile:
        profile.consent(*Purpose, notice_version="1")
        profile.declare_adult()
        profile.enrol(coordinator.code())
        profile.like(*choose.sample(leaves, 50))
        profile.set_attribute("age", "young")
        started = time.process_time()
        profile.sync()
        first = time.process_time() - started
        times = []
        for _ in range(REPEATS):
            started = time.process_time()
            profile.offers()
            times.append(time.process_time() - started)
        return first, statistics.median(times), len(profile.offers(CAMPAIGNS))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        first, median, matched = choosing_seconds(Path(folder))
    print(f"offers() among {CAMPAIGNS:,} campaigns, {matched} of them matching: {median * 1000:.1f} ms")
    print(f"the sync that first reads that catalog: {first * 1000:.0f} ms")


if __name__ == "__main__":
    main()
