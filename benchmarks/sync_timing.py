"""Measure whether the times of a sync's calls tell a lying coordinator anything about the person.

The coordinator serves the largest inputs that a phone accepts, to two phones. One has likes, so it has accepted a huge
listing, entered experiments with huge goals, and bought all that a phone keeps. The other has nothing. Each syncs
several times from a copy of its file, and the coordinator notes every gap between a reply and the next call or hang-up.

Work takes its real CPU time, times a factor that stands for a slow host. Only sleeps are skipped. The gaps
vary from run to run with the rehearsal, so a permutation test asks whether they vary by the person too. The sharper
figure is the part of its pad that work on personal data used: below 100%, that work cannot move any gap.
"""

import argparse
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from horoball import limits
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.tasks.outcomes import outcome_inputs
from horoball.tasks.results import results_inputs
from horoball_sdk import Host, Profile, Purchase, Purpose, decoding
from horoball_sdk.store.history import MOST_OUTCOMES
from horoball_sdk.sync import rehearsal
from horoball_sdk.sync.timing_slots import TimingSlots
from horoball_sdk.testing import Audience, FakeCoordinator, Goal

LONG_IDS = limits.MAX_GROUP_CATEGORIES
ID_CHARACTERS = 165
"""With ids of this length, three goals of the most categories fill a catalog."""
EXPERIMENTS = 8
LIKES = 5_000
PURCHASES = limits.MAX_STORED_LINES
PEOPLE = "with", "without"


class HurriedClock:
    """A clock that runs some times faster than real time while the phone works, and that jumps over sleeps."""

    def __init__(self, clock, slowdown, timer):
        self._timer = timer
        self.today = clock.today
        self._slowdown = slowdown
        self._offset = clock.now() - slowdown * self._timer()

    def now(self):
        return self._offset + self._slowdown * self._timer()

    def sleep(self, seconds):
        self._offset += seconds


class Stopwatch:
    """A coordinator that times one sync. It is the phone's transport, and the network that the phone hangs up."""

    def __init__(self, coordinator, clock):
        self.gaps = []
        self._clock = clock
        self._coordinator = coordinator
        self._answer = coordinator.check_in(None)
        self._replied_at = None

    def check_in(self, call):
        return self._reply(self._answer)

    def download(self, call, digest):
        return self._reply(self._coordinator.download(None, digest))

    def upload(self, call, report):
        self._reply(None)

    def hang_up(self):
        self._reply(None)

    def _reply(self, reply):
        now = self._clock.now()
        if self._replied_at is not None:
            self.gaps.append(now - self._replied_at)
        self._replied_at = now
        return reply


def largest_schema():
    """Return the most categories, in chains of the greatest depth. The first have long ids."""
    count = limits.MAX_CATEGORIES
    ids = tuple(f"{n:0{ID_CHARACTERS if n < LONG_IDS else 5}}" for n in range(count))
    parents = np.where(np.arange(count) % limits.MAX_DEPTH, np.arange(count) - 1, NO_PARENT)
    return Schema(Taxonomy(ids, tuple(f"n{n}" for n in range(count)), parents, np.zeros(count, bool)))


def live(coordinator, folder):
    """Take both phones through catalogs that each hold one huge experiment, and return those experiments."""
    ids = coordinator.schema.taxonomy.ids
    phones = [coordinator.profile(folder / f"{person}.db") for person in PEOPLE]
    for phone in phones:
        phone.consent(*Purpose, notice_version="1")
        phone.declare_adult()
        phone.enrol(coordinator.code())
        phone.sync()
    phones[0].like(ids[:LIKES])
    phones[0].dislike(ids[-LIKES:])
    phones[0].like([f"new{n}" for n in range(LIKES)])
    goals = [Goal(name, ids[:LONG_IDS], revenue_cap_minor=100) for name in "abc"]
    coordinator.add_experiment(["A", "B"], Audience(all_of=((ids[0],),)), *goals, window_days=1, reserve=0.0)
    [listing] = coordinator.listings
    for campaign_id in range(1, EXPERIMENTS + 1):
        coordinator.listings[:] = [replace(listing, campaign_id=campaign_id)]
        for phone in phones:
            phone.sync()
            for offer in phone.offers():
                phone.mark_shown(offer)
                phone.accept(offer)
    coordinator.listings.clear()
    coordinator.add_campaign("Huge", Audience(all_of=(ids[:LONG_IDS], ids[1:LONG_IDS])))
    coordinator.listings[0] = replace(coordinator.listings[0], campaign_id=EXPERIMENTS + 1)
    for phone in phones:
        phone.sync()
        for offer in phone.offers():
            phone.accept(offer)
    bought = cycle(ids[: limits.MAX_BOUGHT_CATEGORIES])
    phones[0].record_purchases(Purchase(str(number), [(next(bought), 100)]) for number in range(PURCHASES))
    for person, phone in zip(PEOPLE, phones, strict=True):
        held = f"{len(phone.interests()):,} interests, {len(phone.wallet())} accepted offers"
        print(f"The phone {person}: {held}, {len(phone.experiments())} experiments.")
        phone.close()
    coordinator.clock.advance(days=2)
    return dict.fromkeys(range(1, EXPERIMENTS + 1), listing.experiment)


def send_outcomes(coordinator, path, rounds):
    """Give a phone the most outcomes that it could have sent to these rounds, as copies of its first entry."""
    with coordinator.profile(path) as phone, phone.batch():
        entries = phone._store.entries
        for entry in entries.all()[:1]:
            for number, terms in enumerate(rounds * MOST_OUTCOMES, 100):
                entries.add(replace(entry, campaign_id=number), pending=True)
                entries.mark_sent([number], terms.digest)


def as_if_upgraded(path):
    """Leave a phone's entries as an upgrade finds those of 0.2.0, which kept no bound on their goals."""
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("DELETE FROM state WHERE name = 'widest_goals'")
        file.execute("INSERT INTO state VALUES ('has_unbounded_goals', 1)")


def scenes(coordinator, experiments, paths):
    """Yield the name of each scene, with its rounds open."""
    yield "no round"
    campaigns = list(range(1, limits.MAX_CAMPAIGNS + 1))
    results = {**results_inputs(campaigns, [1] * len(campaigns), events=12), **outcome_inputs(experiments)}
    rows = len(coordinator.model["points"])
    dimensions = limits.MAX_VECTOR_LENGTH // rows - 5
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (rows, dimensions)) / dimensions**0.5
    model = {**coordinator.model, "points": points.astype(np.float32)}
    for task, inputs in ("results", results), ("census", {}), ("training", model):
        coordinator.rounds[:] = [coordinator.open_round(task, inputs, fraction=0.9)]
        yield task
    abandoned = [coordinator.open_round("results", results) for _ in range(limits.MAX_ABANDONED_ROUNDS)]
    for terms in abandoned:
        coordinator.abandon(terms)
    for path in paths:
        send_outcomes(coordinator, path, abandoned)
    coordinator.rounds[:] = [coordinator.open_round("results", results, fraction=0.9)]
    yield "results, after four abandoned rounds"
    for path in paths:
        as_if_upgraded(path)
        coordinator.profile(path).close()
    yield "results, with experiments from 0.2.0"
    taxonomy = coordinator.schema.taxonomy
    coordinator.schema = Schema(replace(taxonomy, names=tuple(f"new{n}" for n in range(len(taxonomy)))))
    coordinator.rounds[:] = [coordinator.open_round("census")]
    yield "census, with kept names to look up"


@contextmanager
def watching_pads(clock):
    """Yield a list that gains the part of each pad that its work used."""
    padded = TimingSlots.padded
    used = []

    @contextmanager
    def watched(slots, seconds):
        with padded(slots, seconds):
            started = clock.now()
            yield
            used.append((clock.now() - started) / seconds)

    TimingSlots.padded = watched
    try:
        yield used
    finally:
        TimingSlots.padded = padded


def timed_sync(coordinator, path, slowdown, timer):
    """Sync a copy of a phone, and return the gaps that the coordinator saw and the most of a pad that was used."""
    decoding.task_of.cache_clear()
    rehearsal.forget()
    clock = HurriedClock(coordinator.clock, slowdown, timer)
    stopwatch = Stopwatch(coordinator, clock)
    copy = shutil.copy(path, path.with_name("copy.db"))
    options = {"host": Host(network=stopwatch), "transport": stopwatch, "clock": clock}
    with Profile(copy, coordinator.config, **options) as phone, watching_pads(clock) as used:
        result = phone.sync()
        gaps = list(stopwatch.gaps)
    if result.error or len(result.reported) != len(coordinator.rounds):
        sys.exit(f"The sync did not go through: {result.error or result.refusals}")
    return gaps, max(used, default=0.0)


def p_value(first, second):
    """Return the chance that shuffling the runs parts the mean of some gap as far as the person does."""
    runs = np.round(np.array([*first, *second]), 1)
    runs /= runs.std(axis=0) + 1e-9

    def distance(rows):
        return np.abs(rows[: len(first)].mean(axis=0) - rows[len(first) :].mean(axis=0)).max()

    random = np.random.default_rng(0)
    return np.mean([distance(random.permutation(runs)) >= distance(runs) - 1e-6 for _ in range(2_000)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8, help="syncs of each phone in each scene")
    parser.add_argument("--slowdowns", type=float, nargs="+", default=[1, 8], help="how slow the hosts are")
    parser.add_argument(
        "--wall", action="store_true", help="count waits for the disk too; needs a quiet machine"
    )
    parser.add_argument("--only", default="", help="run only the scenes whose names have this text")
    options = parser.parse_args()
    timer = time.perf_counter if options.wall else time.process_time
    coordinator = FakeCoordinator(largest_schema())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        experiments = live(coordinator, folder)
        print(
            "\n| Scene | Host | Phone | Median gaps (s), the last before the hang-up | Pad used, at most | p |"
        )
        print("|---|---|---|---|---|---|")
        for scene in scenes(coordinator, experiments, [folder / f"{person}.db" for person in PEOPLE]):
            if options.only not in scene:
                continue
            timed_sync(
                coordinator, folder / "without.db", 1, timer
            )  # Whoever came first would decode for both.
            for slowdown in options.slowdowns:
                gaps = {person: [] for person in PEOPLE}
                used = dict.fromkeys(PEOPLE, 0.0)
                for person in PEOPLE * options.runs:
                    seen, part = timed_sync(coordinator, folder / f"{person}.db", slowdown, timer)
                    gaps[person].append(seen)
                    used[person] = max(used[person], part)
                p = p_value(*gaps.values())
                for person in PEOPLE:
                    medians = ", ".join(f"{gap:.1f}" for gap in np.median(gaps[person], axis=0))
                    row = f"{scene} | {slowdown:g}x slower | {person} | {medians} | {used[person]:.0%} | {p:.2f}"
                    print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
