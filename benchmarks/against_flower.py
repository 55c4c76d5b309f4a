"""Compare Horoball's CPU per report with Flower's SecAgg+, for the protocol alone and in a load test.

python -m venv flower && flower/bin/pip install flwr==1.42.0
python benchmarks/against_flower.py flower/bin/python

The protocol alone is what Flower's figure counts: no task, network, TLS or storage. Neither of Horoball's figures
counts what a round costs once, such as its noise. The peer and the protocol run before and after the load tests.
"""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from horoball.limits import MAX_COHORT
from horoball.private_sum import clipping, protocol, shares
from horoball.private_sum.sealing import by_id
from horoball.private_sum.terms import BOUND, DIGEST_BYTES, Terms
from horoball_simulator.load.run import run_load
from horoball_simulator.load.scenario import Scenario

PROTOCOL_REPORTS = 500


def peer_ms(python, script):
    """Run the peer's script, and return the CPU milliseconds per update that it prints last."""
    output = subprocess.run([python, script], stdout=subprocess.PIPE, check=True, timeout=600).stdout
    return float(output.split()[-1])


def enrolled_round(phones, *, store_downloads):
    """Return the second round of a load test, in which no phone enrols."""
    result = run_load(Scenario(phones=phones, rounds=2, store_downloads=store_downloads))
    assert not list(result.failures()), list(result.failures())
    return result.rounds[-1]


def protocol_ms(length):
    """Return the mean CPU milliseconds of a report, from the phone's rounding to both servers' sums."""
    terms = Terms(
        deployment="benchmark",
        round_id=1,
        opens_at=0,
        closes_at=1,
        task="load",
        length=length,
        bound=BOUND,
        noise_scale=1,
        least_cohort=1,
        greatest_cohort=MAX_COHORT,
        schema_digest=bytes(DIGEST_BYTES),
        inputs_digest=bytes(DIGEST_BYTES),
    )
    key = X25519PrivateKey.generate()
    random = np.random.default_rng()
    keys = by_id([key])
    public_key = key.public_key().public_bytes_raw()
    point = protocol.verification_point(key.private_bytes_raw(), terms)
    vector = random.normal(size=length).astype(np.float32)
    sent = np.zeros(length, int)
    sealed_seeds = []

    def coordinators_words():
        for _ in range(PROTOCOL_REPORTS):
            rounded = clipping.quantise(vector, clipping.draw_uniforms(random, length), bound=BOUND)
            np.add(sent, rounded, out=sent)
            report = protocol.shard(rounded, terms, coordinator_key=public_key, helper_key=public_key)
            sealed_seeds.append((report.id, report.helper_share))
            seed = protocol.open_as_helper(*sealed_seeds[-1], terms, keys)
            answer = protocol.verify(protocol.helpers_share(seed, terms), terms, point)
            share = protocol.open_as_coordinator(report, terms, keys)
            assert protocol.decide(protocol.verify(share, terms, point), answer, terms)
            yield share.words

    began = time.process_time()
    coordinators = protocol.aggregate(coordinators_words(), terms)
    seeds = (protocol.open_as_helper(*sealed, terms, keys) for sealed in sealed_seeds)
    helpers = protocol.aggregate((shares.helpers_words(seed, length) for seed in seeds), terms)
    seconds = time.process_time() - began
    np.testing.assert_array_equal(protocol.unshard(coordinators, helpers), sent)
    return 1e3 * seconds / PROTOCOL_REPORTS


def main(options):
    small = enrolled_round(options.few, store_downloads=options.store_downloads)
    before = peer_ms(options.python, options.peer), protocol_ms(small.values)
    large = enrolled_round(options.phones, store_downloads=options.store_downloads)
    after = peer_ms(options.python, options.peer), protocol_ms(small.values)
    peer, alone = map(statistics.mean, zip(before, after, strict=True))
    costs = {
        role: 1e3 * (seconds - small.cpu_seconds[role]) / (large.cohort - small.cohort)
        for role, seconds in large.cpu_seconds.items()
    }
    marginal = sum(costs.values())
    print(f"{options.peer.name}: {peer:.1f} ms an update ({before[0]:.1f} before, {after[0]:.1f} after)")
    print(f"The protocol alone, {large.values:,} values: {alone:.2f} ms, 1/{peer / alone:.1f} of that")
    print(f"  {before[1]:.2f} before, {after[1]:.2f} after")
    print(f"One more report, all processes: {marginal:.2f} ms, 1/{peer / marginal:.1f} of that")
    print("  " + ", ".join(f"{role} {cost:.2f}" for role, cost in costs.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="an interpreter that has Flower")
    parser.add_argument(
        "--peer",
        type=Path,
        default=Path(__file__).with_name("flower_peer.py"),
        help="a script whose output ends with its CPU milliseconds per update",
    )
    parser.add_argument("--few", type=int, default=300, help="phones in the smaller load test")
    parser.add_argument("--phones", type=int, default=5_000, help="phones in the larger one")
    parser.add_argument("--store-downloads", action="store_true", help="as in `horoball load`")
    options = parser.parse_args()
    if options.few >= options.phones:
        parser.error("--phones must be more than --few")
    main(options)
