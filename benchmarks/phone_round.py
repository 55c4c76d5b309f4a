"""Measure what one training round costs a phone: its CPU, and its upload against the raw vector.

One real, durable profile syncs through rounds, each with a model that it has not seen. It checks, stores and
decodes the model, rehearses, computes, seals and queues its report, and hands it over. The coordinator is in memory,
and its time is left out, so gRPC and TLS are not counted here. against_flower.py counts them.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from horoball_sdk.store.store import Store
from horoball_sdk.testing import FakeCoordinator
from horoball_simulator.phones.behaviour import sign_up
from horoball_simulator.phones.fleet import SimulatedStore
from horoball_simulator.populations.generated import PAPER_CATEGORIES, generated_record, generated_schema


class Prepared(FakeCoordinator):
    """A fake coordinator that works out its answers before the timing of the phone starts."""

    def prepare(self, dimensions, fraction):
        self._blobs.clear()  # Otherwise the heap would grow, and the phone would pay for its fresh pages.
        shape = len(self.model["points"]), dimensions
        points = np.random.default_rng().uniform(-0.5, 0.5, shape) / dimensions**0.5
        self.model = {**self.model, "points": points.astype(np.float32)}
        self.rounds[:] = [self.open_round("training", self.model, fraction=fraction)]
        self.answer = super().check_in(None)

    def check_in(self, call):
        return self.answer

    def upload(self, call, report):
        pass


def measure(*, dimensions=32, rounds=200, store=Store):
    """Return the median CPU milliseconds of a round, and the upload's size over the raw vector's."""
    coordinator = Prepared(generated_schema())
    costs = []
    with (
        tempfile.TemporaryDirectory() as folder,
        coordinator.profile(store(Path(folder) / "phone.db")) as profile,
    ):
        sign_up(profile, generated_record(coordinator.schema, 0), coordinator.code())
        for _ in range(rounds):
            coordinator.prepare(dimensions, 0.99 / rounds)
            began = time.process_time()
            result = profile.sync()
            costs.append(time.process_time() - began)
            assert result.reported == ["training"], result
    return 1e3 * statistics.median(costs), result.uploaded_bytes / (4 * coordinator.rounds[0].length)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    milliseconds, ratio = measure(**vars(options))
    print(
        f"{PAPER_CATEGORIES:,} categories x {options.dimensions} dimensions, median of {options.rounds} rounds"
    )
    print(f"CPU a round: {milliseconds:.2f} ms")
    print(f"Without fsync: {measure(**vars(options), store=SimulatedStore)[0]:.2f} ms")
    print(f"Upload: {ratio:.4f} times the vector as float32")
