"""The CPU time and memory that each role uses during a load test."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil

PHONES = "phones"
COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Usage:
    """The CPU time and the memory of one process, or of several added together."""

    cpu_seconds: float = 0.0
    """The user and system CPU time of all threads."""
    memory_mib: float = 0.0
    """The resident memory, in MiB."""


def usage_of(process: psutil.Process) -> Usage:
    with process.oneshot():
        times = process.cpu_times()
        return Usage(times.user + times.system, process.memory_info().rss / 2**20)


def total(usages: Iterable[Usage]) -> Usage:
    usages = list(usages)
    return Usage(sum(usage.cpu_seconds for usage in usages), sum(usage.memory_mib for usage in usages))


class UsageMonitor:
    """Follows the CPU time and memory of the tester, the phones and any servers whose process ids it is given."""

    def __init__(self, server_pids: Mapping[str, int], phones: Usage) -> None:
        self._processes = {"tester": psutil.Process()}
        self._processes |= {role: psutil.Process(pid) for role, pid in server_pids.items()}
        self.latest: dict[str, Usage] = {}
        self._peaks: dict[str, float] = {}
        self._counted_from = {role: usage.cpu_seconds for role, usage in self.sample(phones).items()}

    def sample(self, phones: Usage | None = None) -> Mapping[str, Usage]:
        """Measure each role's processes now, and return the usage by role. The phones report their own usage."""
        if phones:
            self.latest[PHONES] = phones
        with suppress(psutil.Error):  # A server that has died keeps its last figures.
            for role, process in self._processes.items():
                self.latest[role] = usage_of(process)
            if COORDINATOR in self._processes:
                self.latest["learning"] = total(map(usage_of, self._processes[COORDINATOR].children()))
        self._peaks = {
            role: max(usage.memory_mib, self._peaks.get(role, 0)) for role, usage in self.latest.items()
        }
        return self.latest

    def leave_out(self, phones: Usage) -> None:
        """Measure each role's processes now, and count none of the CPU time that they used since the last sample."""
        before = dict(self.latest)
        for role, usage in self.sample(phones).items():
            skipped = usage.cpu_seconds - before.get(role, Usage()).cpu_seconds
            self._counted_from[role] = self._counted_from.get(role, 0) + skipped

    def spent(self) -> dict[str, Usage]:
        """Return each role's CPU time since the monitor was made, and the most memory that it was seen to hold."""
        return {
            role: Usage(usage.cpu_seconds - self._counted_from.get(role, 0), self._peaks[role])
            for role, usage in self.latest.items()
        }
