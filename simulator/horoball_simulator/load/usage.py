"""The CPU time and memory that each role uses during a load test."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil

from horoball_simulator.rig import ProcessRig, Rig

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
    """Follows the CPU time and memory of the tester, the phones and, if this process started them, the servers."""

    def __init__(self, rig: Rig, phones: Usage) -> None:
        self._processes = {"tester": psutil.Process()}
        if isinstance(rig, ProcessRig):
            self._processes[COORDINATOR] = psutil.Process(rig.coordinator.process.pid)
            self._processes["helper"] = psutil.Process(rig.helper.process.pid)
        self.latest: dict[str, Usage] = {}
        self._peaks: dict[str, float] = {}
        self._first = dict(self.sample(phones))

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

    def spent(self) -> dict[str, Usage]:
        """Return each role's CPU time since the monitor was made, and the most memory that it was seen to hold."""
        return {
            role: Usage(usage.cpu_seconds - self._first.get(role, Usage()).cpu_seconds, self._peaks[role])
            for role, usage in self.latest.items()
        }
