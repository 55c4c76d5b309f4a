"""CPU per report and peak memory of a whole `horoball simulate`, start-up, enrolment and learning included.

python benchmarks/simulation_cpu.py POPULATION --out DEPLOYMENT
"""

import json
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

if __name__ == "__main__":
    began, peak_bytes = time.monotonic(), 0
    run = psutil.Popen([Path(sys.executable).with_name("horoball"), "simulate", *sys.argv[1:]])
    while run.poll() is None:
        with suppress(psutil.Error):
            peak_bytes = max(
                peak_bytes, sum(one.memory_info().rss for one in [run, *run.children(recursive=True)])
            )
        time.sleep(1)
    if run.returncode:
        sys.exit(run.returncode)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    out = Path(sys.argv[sys.argv.index("--out") + 1])
    reports = json.loads((out / "summary.json").read_text())["reports_accepted"]
    print(
        f"{reports:,} reports in {time.monotonic() - began:.0f} s, with at most {peak_bytes / 2**20:,.0f} MiB"
    )
    print(f"CPU per report: {1e3 * (used.ru_utime + used.ru_stime) / reports:.2f} ms (goal 10)")
