"""Measure how fast the helper verifies reports and releases their sum, on one core and on all.

python benchmarks/helper_cores.py

The helper is a real process on SQLite, called over TLS with one full batch at a time, as by one coordinator. A round's
noise costs the same for any cohort, so a release is timed less that of the least cohort. It needs Linux.
"""

import argparse
import os
import secrets
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from horoball.clock import HOUR_SECONDS
from horoball.limits import MAX_COHORT
from horoball.private_sum.protocol import REPORT_ID_BYTES, Report, VerifierShare
from horoball.private_sum.sealing import Recipient, SealedShare, binding, seal
from horoball.private_sum.shares import SEED_BYTES
from horoball.private_sum.terms import BOUND, DIGEST_BYTES, Terms
from horoball.v1.private_sum_pb2 import SignedKey
from horoball_server.coordinator.store.reports import IDS_AT_ONCE
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.config import create_helper
from horoball_server.runtime.batching import BATCH_SIZE
from horoball_server.runtime.launcher import started
from horoball_simulator.rig import free_ports

LEAST_COHORT = 100


@contextmanager
def helper_on(cores):
    """Run a new helper that may use only these cores, and yield a client of it and its process."""
    own_cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log, ExitStack() as stack:
        card = create_helper(Path(folder), port=free_ports(1)[0])
        os.sched_setaffinity(0, cores)  # The child inherits it.
        server = stack.enter_context(started("helper", Path(folder), log=log))
        os.sched_setaffinity(0, own_cores)
        yield stack.enter_context(closing(HelperClient(card))), psutil.Process(server.process.pid)


def new_round(helper, length, cohort):
    """Begin a round, and return its terms and reports that hold only the helper's share."""
    now = int(time.time())
    terms = Terms(
        deployment="benchmark",
        round_id=secrets.randbits(32),
        opens_at=now,
        closes_at=now + HOUR_SECONDS,
        task="load",
        length=length,
        bound=BOUND,
        noise_scale=BOUND,
        least_cohort=LEAST_COHORT,
        greatest_cohort=MAX_COHORT,
        schema_digest=bytes(DIGEST_BYTES),
        inputs_digest=bytes(DIGEST_BYTES),
    )
    helper.begin(terms)
    key = SignedKey.FromString(helper.signed_key()).public_key
    reports = []
    for _ in range(cohort):
        report_id = secrets.token_bytes(REPORT_ID_BYTES)
        share = seal(secrets.token_bytes(SEED_BYTES), key, binding(Recipient.HELPER, report_id, terms.digest))
        reports.append(Report(report_id, terms.digest, SealedShare(b"", b""), share))
    return terms, reports


def parts(items, size):
    return (items[start : start + size] for start in range(0, len(items), size))


def time_round(helper, process, length, cohort):
    """Return the wall seconds and the helper's CPU seconds of verifying a round's reports, and of releasing it."""
    terms, reports = new_round(helper, length, cohort)
    report_ids = sorted(report.id for report in reports)

    def verify():
        for batch in parts(reports, BATCH_SIZE):
            assert all(isinstance(answer, VerifierShare) for answer in helper.verify(terms, batch))

    def release():
        helper.release(terms, parts(report_ids, IDS_AT_ONCE), cohort=cohort)

    timings = {}
    for step in verify, release:
        cpu_before = sum(process.cpu_times()[:2])
        began = time.monotonic()
        step()
        timings[step.__name__] = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu_before
    return timings


def costs_on(cores, length, cohort):
    """Return the wall and CPU milliseconds that one more report adds to each step, on these cores."""
    with helper_on(cores) as (helper, process):
        time_round(helper, process, 16, LEAST_COHORT)  # The first round loads what all later ones use.
        least = time_round(helper, process, length, LEAST_COHORT)
        full = time_round(helper, process, length, LEAST_COHORT + cohort)
        print(f"  on {len(cores)}: {process.memory_info().rss / 2**20:.0f} MiB afterwards")
    return {
        step: [1e3 * (more - less) / cohort for more, less in zip(full[step], least[step], strict=True)]
        for step in full
    }


def main(options):
    every_core = os.sched_getaffinity(0)
    for length in options.values:
        print(f"{options.reports:,} reports of {length:,} values, on 1 core and on {len(every_core)}")
        single = costs_on({min(every_core)}, length, options.reports)
        every = costs_on(every_core, length, options.reports)
        for step, (wall_ms, cpu_ms) in every.items():
            single_wall_ms, single_cpu_ms = single[step]
            print(
                f"  {step}: {1e3 / single_wall_ms:,.0f} and {1e3 / wall_ms:,.0f} a second, "
                f"a speed-up of {single_wall_ms / wall_ms:.2f}; {single_cpu_ms:.3f} and {cpu_ms:.3f} ms of CPU each; "
                f"{MAX_COHORT:,} in {MAX_COHORT * wall_ms / 60e3:.1f} minutes on all"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reports", type=int, default=20_000)
    parser.add_argument("--values", type=int, nargs="+", default=[58_014, 10_000, 500], help="in each report")
    main(parser.parse_args())
