"""Measure the time, CPU and peak memory of `horoball simulate` or `horoball demo`, over all of its processes.

Usage: python benchmarks/simulation_cost.py simulate POPULATION --out DEPLOYMENT
"""

import json
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.5


def main() -> None:
    started = time.monotonic()
    peak_bytes = 0
    sampled = {}
    command = psutil.Popen([Path(sys.executable).with_name("horoball"), *sys.argv[1:]])
    while command.poll() is None:
        with suppress(psutil.Error):
            family = [command, *command.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in family))
            sampled |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
        time.sleep(SAMPLE_SECONDS)
    if command.returncode:
        sys.exit(command.returncode)
    # The kernel's total is exact for processes that were waited for. Samples catch any that were not.
    cpu_seconds = max(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), sum(sampled.values()))
    summary = json.loads((Path(sys.argv[sys.argv.index("--out") + 1]) / "summary.json").read_text())
    print(
        f"{time.monotonic() - started:.0f} s, {cpu_seconds:.0f} CPU s, peak {peak_bytes / 2**30:.2f} GiB resident"
    )
    print(f"{1000 * cpu_seconds / summary['reports_accepted']:.1f} ms of CPU a report, everything counted")


if __name__ == "__main__":
    main()
