"""Time every call and job at two sizes, ten times apart, and measure the CPU that servers use when nobody calls.

python -m benchmarks.growth [--database URL] [--phones N] [--only calls|idle]

The database is filled by bulk SQL. Times are this process's CPU, client included, and the least of several tries. With
PostgreSQL, whose URL must name an empty database, they are wall times.
"""

import argparse
import logging
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from horoball import limits
from horoball.private_sum.policy import Policy
from horoball_simulator import sandbox
from horoball_simulator.rig import in_processes, new_deployment
from tests.harness import World
from tests.operations.growth import Growing

RUNNING = limits.MAX_CAMPAIGNS // 10
SETTLED = 1_000
TRIES = 2
IDLE_SECONDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database")
    parser.add_argument("--phones", type=int, default=20_000, help="at the smaller size")
    parser.add_argument("--only", choices=["calls", "idle"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        if arguments.only != "idle":
            time_calls(Path(scratch), arguments.phones, arguments.database)
        if arguments.only != "calls":
            measure_idling(Path(scratch, "idle"))


def time_calls(folder: Path, phones: int, database: str | None) -> None:
    """Print each use's time at both sizes, their ratio, and the longest that it kept other writes waiting."""
    logging.disable(logging.WARNING)
    # A full platform must still take the campaigns that the calls create.
    for limit in "MAX_CAMPAIGNS", "MAX_CAMPAIGNS_PER_MARKETER", "MAX_CATALOG_BYTES_PER_MARKETER":
        setattr(limits, limit, 4 * getattr(limits, limit))
    clock = time.perf_counter if database else time.process_time
    with World(folder, **{"database": database} if database else {}) as world:
        stopwatch = Stopwatch(world, clock)
        growing = Growing(world, stopwatch.measure)
        found = []
        for times in 1, 9:
            growing.add_phones(times * phones)
            growing.add_campaigns(times * RUNNING)
            growing.add_campaigns(times * SETTLED, settled=True)
            for _ in range(TRIES):
                growing.use_everything()
            found.append(stopwatch.take())
    small, large = found
    print(f"From {phones:,} phones, {RUNNING} running and {SETTLED:,} settled campaigns to ten times as many")
    print(f"{'':50}{'ms':>8}{'then':>9}{'ratio':>7}{'locked':>8}")
    for name in sorted(small, key=lambda name: small[name][0] / large[name][0]):
        before, _ = small[name]
        after, locked = large[name]
        print(f"{name:50}{1e3 * before:8.1f}{1e3 * after:9.1f}{after / before:7.1f}{1e3 * locked:8.0f}")


class Stopwatch:
    """Times each use, and its longest transaction."""

    def __init__(self, world: World, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._tries: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._longest = 0.0
        writing = world.database.writing

        @contextmanager
        def timed() -> Iterator[object]:
            start = clock()
            with writing() as connection:
                yield connection
            self._longest = max(self._longest, clock() - start)

        world.database.writing = timed

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        self._longest = 0.0
        start = self._clock()
        yield
        self._tries[name].append((self._clock() - start, self._longest))

    def take(self) -> dict[str, tuple[float, float]]:
        """Return each use's best try, and start afresh."""
        best = {name: min(tries) for name, tries in self._tries.items()}
        self._tries.clear()
        return best


def measure_idling(folder: Path) -> None:
    folder.mkdir()
    with in_processes(new_deployment(folder, sandbox.sample_schema(), Policy())) as rig:
        time.sleep(3)
        share = share_of_a_core(lambda: [psutil.Process(rig.coordinator.process.pid)], IDLE_SECONDS)
        print(f"An idle coordinator: {share:.2%} of a core")
    sandbox.ATTENTION_SECONDS = 0  # The crowd then rests as soon as the first plan is done.
    with sandbox.sandbox(sandbox.sample_schema(), port=0) as box:
        while not box.is_resting:
            box.tick()
            time.sleep(sandbox.TICK_SECONDS)
        this = psutil.Process()
        share = share_of_a_core(
            lambda: [this, *this.children(recursive=True)], sandbox.RESTING_SECONDS, box.tick
        )
        print(f"An idle sandbox of `horoball dev`, all processes: {share:.1%} of a core")


def share_of_a_core(
    processes: Callable[[], list[psutil.Process]], seconds: float, tick: Callable[[], None] = lambda: None
) -> float:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes())

    before = used()
    start = time.monotonic()
    while time.monotonic() < start + seconds + sandbox.TICK_SECONDS:
        tick()
        time.sleep(sandbox.TICK_SECONDS)
    return (used() - before) / (time.monotonic() - start)


if __name__ == "__main__":
    main()
