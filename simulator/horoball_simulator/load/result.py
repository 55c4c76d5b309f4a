"""What a load test found, and whether it passed."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from horoball_simulator.load.marketers import MATCH
from horoball_simulator.load.scenario import Scenario
from horoball_simulator.load.stats import START_DELAY, SYNC, Histogram, Stats
from horoball_simulator.load.sums import SumCheck
from horoball_simulator.load.usage import Usage

PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
LATE_MS = 250
"""A load test warns that its generator fell behind if 1% of the phones start later than this."""
BUSY_MACHINE = 0.9
"""A load test warns that phones and servers competed for cores if this share of the machine was busy."""


@dataclass(frozen=True)
class Moment:
    """The rates, latencies and memory of a load test between two polls, as a point of its timeline."""

    seconds: float
    round: int
    offered_per_second: float
    accepted_per_second: float
    p50_ms: float | None
    p99_ms: float | None
    memory_mib: dict[str, float]


@dataclass(frozen=True)
class RoundResult:
    """The cost of one round of a load test, and whether its released sum was right."""

    name: str
    task: str
    values: int
    acknowledged: int
    cohort: int
    """The number of reports that the coordinator says are in the round's sum."""
    seconds: float
    """The time from the first phone's start to the last phone's end."""
    cpu_seconds: dict[str, float]
    """Each role's CPU time for the round, up to the release and use of its sum."""
    memory_mib: dict[str, float]
    check: SumCheck | None
    problem: str
    """What is wrong with the round's sum. Empty if the sum is right and holds every acknowledged report."""


@dataclass
class LoadResult:
    """The figures of a load test, which are filled in while the test runs."""

    scenario: Scenario
    deployment: str
    processes: int
    stats: Stats = field(default_factory=Stats)
    rounds: list[RoundResult] = field(default_factory=list)
    timeline: list[Moment] = field(default_factory=list)
    roles: dict[str, Usage] = field(default_factory=dict)
    offered_seconds: float = 0.0
    preparing_seconds: float = 0.0
    prepared: int | None = None
    """While reports are being prepared for a round, how many are ready."""
    busy_share: float = 0.0
    """The share of this machine's cores that was busy while phones arrived, if the servers ran here too."""
    match_unready: bool = False
    unfinished_seconds: float = 0.0
    """How long phones have been arriving at a round that is not yet among the finished `rounds`."""
    stopped_by: str = ""
    """Why the load test ended before it was done. Empty if it ran to its end."""

    def latency_ms(self, name: str) -> dict[str, Any]:
        """Return a named latency under "p50", "p95", "p99" and "max". They are None without samples."""
        histogram = self.stats.latencies.get(name, Histogram())
        return {key: histogram.percentile_ms(percent) for key, percent in PERCENTILES.items()}

    @property
    def duration_seconds(self) -> float:
        """The time in which phones were arriving, over all rounds. Every rate but the offered one is over this time."""
        return sum(round_.seconds for round_ in self.rounds) + self.unfinished_seconds

    @property
    def achieved_rate(self) -> float:
        """The number of reports accepted for each second in which phones were arriving."""
        return self._per_second(self.stats.accepted)

    def _per_second(self, count: int) -> float:
        return count / (self.duration_seconds or 1)

    def failures(self) -> Iterator[str]:
        """Yield a sentence for each reason why the load test did not pass."""
        stats = self.stats
        bounds = self.scenario.thresholds
        rounds = self.scenario.rounds
        attempted = stats.accepted + stats.failed
        yield from (f"{round_.name}: {round_.problem}" for round_ in self.rounds if round_.problem)
        if self.stopped_by:
            yield f"The test stopped early, and these are its figures so far. {self.stopped_by}"
        elif len(self.rounds) < rounds:
            yield f"Only {len(self.rounds)} of {rounds} rounds fitted in {self.scenario.max_seconds:g} seconds."
        if stats.forged_accepted:
            yield f"{stats.forged_accepted:,} of {stats.forged_sent:,} forged reports were accepted."
        if stats.failed > bounds.max_failed * attempted:
            yield f"{stats.failed:,} of {attempted:,} reports failed, and at most {bounds.max_failed:.1%} may."
        for name, most in ((SYNC, bounds.max_p99_ms), (MATCH, bounds.max_match_p99_ms)):
            p99 = self.latency_ms(name)["p99"]
            if most is not None and (p99 is None or p99 > most):
                found = "could not be measured" if p99 is None else f"is {p99:,.0f} ms"
                yield f"{name}'s p99 {found}, and the limit is {most:g} ms."
        refused = sum(count for (rpc, *_), count in stats.errors.items() if rpc == MATCH)
        answered = stats.latencies.get(MATCH, Histogram()).count
        if bounds.max_match_p99_ms is not None and refused * 99 > answered:
            yield f"{refused:,} calls to Match failed, which is more than the 1% that a p99 leaves out."
        if bounds.min_rate is not None and self.achieved_rate < bounds.min_rate:
            yield f"{self.achieved_rate:,.1f} reports a second were accepted, and {bounds.min_rate:g} are needed."

    def warnings(self) -> Iterator[str]:
        """Yield a warning for each way in which the figures describe the load test more than the deployment."""
        if self.stats.generator_seconds > self.stats.call_seconds:
            cure = "Give them more cores, with --ray."
            if not self.scenario.prepared:
                cure = f"{cure} Or find the servers' own limit, with --prepared."
            yield (
                "The load generator is the bottleneck: phones spent longer on their own work, and in waiting for "
                f"a core, than in waiting for the coordinator. {cure}"
            )
        late_ms = self.latency_ms(START_DELAY)["p99"] or 0
        if late_ms > LATE_MS:
            yield (
                f"The load generator fell behind: 1% of phones started {late_ms:,.0f} ms late or more, which counts "
                "in their latency. Raise --concurrency or add cores, unless the calls themselves were slow."
            )
        if self.busy_share > BUSY_MACHINE:
            yield (
                f"This machine's cores were {self.busy_share:.0%} busy, and phones and servers shared them. "
                "Servers with cores of their own would carry more."
            )
        if self.match_unready:
            yield "Match had no trained model to answer from, so its latency says little. Name a trained deployment."

    def as_json(self) -> dict[str, Any]:
        """Return the result as the JSON object that `horoball load --json` prints."""
        stats = self.stats
        failures = list(self.failures())
        cpu_ms = 1e3 * sum(usage.cpu_seconds for usage in self.roles.values())
        return {
            "passed": not failures,
            "failures": failures,
            "warnings": list(self.warnings()),
            "deployment": self.deployment,
            **{name: getattr(stats, name) for name in ("accepted", "failed", "dropped", "retries")},
            "forged": {"sent": stats.forged_sent, "accepted": stats.forged_accepted},
            "duration_seconds": self.duration_seconds,
            "preparing_seconds": self.preparing_seconds,
            "calls_made": {"count": stats.calls, "per_second": self._per_second(stats.calls)},
            "latency_ms": self.latency_ms(SYNC),
            "rate": {"offered": stats.started / (self.offered_seconds or 1), "achieved": self.achieved_rate},
            "calls": {
                name: {
                    "count": histogram.count,
                    "per_second": self._per_second(histogram.count),
                    **self.latency_ms(name),
                }
                for name, histogram in sorted(stats.latencies.items())
            },
            "errors": [
                {"rpc": rpc, "code": code, "reason": reason, "count": count}
                for (rpc, code, reason), count in stats.errors.most_common()
            ],
            "bytes_per_phone_round": {
                "up": round(stats.sent_bytes / (stats.started or 1)),
                "down": round(stats.received_bytes / (stats.started or 1)),
            },
            "cpu_ms_per_report": cpu_ms / stats.accepted if stats.accepted else None,
            "roles": {
                role: {
                    "cpu_seconds": usage.cpu_seconds,
                    "cpu_ms_per_report": 1e3 * usage.cpu_seconds / stats.accepted if stats.accepted else None,
                    "peak_memory_mib": usage.memory_mib,
                }
                for role, usage in self.roles.items()
            },
            "processes": self.processes,
            "plan": asdict(self.scenario),
            "rounds": list(map(asdict, self.rounds)),
            "timeline": list(map(asdict, self.timeline)),
        }


def figure(value: float | None, digits: int = 0) -> str:
    """Format a number with thousands separators, or a missing one as "n/a"."""
    return "n/a" if value is None else f"{value:,.{digits}f}"
