"""Phones that send what no honest one would, and honest ones that must not be taken for them."""

import numpy as np
import pytest

from horoball import limits
from horoball.private_sum import plausibility
from horoball.tasks.census import CensusTask
from horoball.tasks.results import results_inputs
from horoball.v1.operator_pb2 import Round
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.workflows import rounds
from horoball_server.coordinator.workflows.uploads import Upload, admit
from horoball_server.helper import aggregator
from horoball_simulator.load.faults import KINDS, forged_report
from tests.harness import COFFEE


@pytest.fixture
def no_noise(monkeypatch):
    for server in rounds, aggregator:
        monkeypatch.setattr(server, "discrete_gaussian", lambda count, scale: np.zeros(count, np.int64))


def forge(phone, kind):
    check_in = phone.check_in()
    keys = check_in.coordinator_key, check_in.helper_key.public_key
    phone.upload(forged_report(kind, check_in.rounds[0], keys))


def is_accepted_as_zeros(fake, phone, task):
    """The fake coordinator checks each proof as the servers do."""
    return phone.sync().reported == [task] and [vector.any() for vector in fake.vectors.values()] == [False]


def test_a_training_round_rejects_each_forgery_unpaid_and_finishes(make_world, refused):
    world = make_world(start_cohort=2, training_only_rounds=4, dimensions=2)
    honest = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    modified = world.raw_phones(len(KINDS), load=False)
    for phone in honest:
        phone.sync()
    world.settle()
    for phone, kind in zip(modified, KINDS, strict=True):
        with refused("INVALID_PROOF"):
            forge(phone, kind)
    assert [phone.sync().reported for phone in honest] == [["training"]] * 2
    round_ = world.finish("rounds/1").round
    assert (round_.state, round_.cohort, round_.rejections) == (Round.STATE_DONE, 2, {"INVALID_PROOF": 5})
    assert [world.transport.statement(phone.call).earned_minor for phone in modified] == [0] * 5


def test_a_forgery_leaves_no_trace_in_the_sum(world, no_noise, refused):
    name = world.open_load_round()
    modified, *honest = world.raw_phones(3)
    with refused("INVALID_PROOF"):
        forge(modified, "one unit over")
    for phone in honest:
        phone.report(np.zeros(16))
    assert list(world.finish(name).noisy_sum) == [0] * 16


def test_a_minors_zeros_are_accepted(fake, phone):
    phone.declare_adult(False)
    fake.open_round()
    assert is_accepted_as_zeros(fake, phone, "census")


def test_the_zeros_that_stand_for_a_nan_are_accepted(fake, phone, monkeypatch):
    monkeypatch.setattr(CensusTask, "vector", lambda task, *_: np.full(task.length, np.nan))
    fake.open_round()
    assert is_accepted_as_zeros(fake, phone, "census")


def test_the_zeros_of_a_phone_that_cannot_afford_its_events_are_accepted(fake, phone):
    campaign = fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    phone.accept(phone.offers()[0])
    fake.open_round("results", results_inputs([campaign], [1], events=1), fraction=1_000)
    assert is_accepted_as_zeros(fake, phone, "results")


def test_honest_noise_is_never_cut():
    noise = np.random.default_rng(0).normal(scale=3, size=(1_000, 1_000))
    for truth in 0, 50:
        assert np.array_equal(plausibility.possible_counts(truth + noise, most=50, noise=3), truth + noise)
    noise[:, 0] += 50
    limit = plausibility.greatest_norm(cohort_norm=50, noise=3, length=1_000)
    assert 0.8 * limit < np.linalg.norm(noise, axis=1).max() < limit


def test_a_full_cohort_at_the_greatest_bound_sums_exactly_and_one_more_is_refused(
    world, no_noise, monkeypatch
):
    bound = limits.MAX_BOUND
    greatest = 20
    monkeypatch.setattr(rounds, "bound_for", lambda *_: bound)
    monkeypatch.setattr(limits, "MAX_COHORT", greatest)
    name = world.open_load_round(length=2, target_cohort=greatest)
    [phone] = world.raw_phones(1)
    check_in = phone.check_in()
    uploads = [
        Upload(Device("device", 100 + n, load=True), phone.seal([-bound, 0], check_in))
        for n in range(greatest + 1)
    ]
    assert [error.reason for error in admit(world.coordinator, uploads) if error] == ["ROUND_CLOSED"]
    total = np.array(world.finish(name).noisy_sum) * check_in.rounds[0].unit
    assert total.tolist() == pytest.approx([-greatest * bound, 0], abs=0.5)
