"""The private sum through both real servers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from horoball import limits
from horoball.private_sum import proof, protocol
from horoball.private_sum.sealing import SealedShare
from horoball.v1.helper_pb2 import GetKeyRequest
from horoball.v1.operator_pb2 import CreateEnrolmentCodesRequest, Round
from horoball.wire.private_sum import key_from_proto
from horoball_server.admin.rotation import rotate_key
from horoball_server.coordinator.store import reports
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.workflows import rounds
from horoball_server.coordinator.workflows.uploads import Upload, admit
from horoball_server.helper import aggregator
from horoball_server.helper.folder import HelperFolder
from horoball_simulator.load.faults import forged_report
from tests.harness import sign_up


@pytest.fixture
def no_noise(monkeypatch):
    for server in rounds, aggregator:
        monkeypatch.setattr(server, "discrete_gaussian", lambda count, scale: np.zeros(count, np.int64))


def forged(phone, kind):
    check_in = phone.check_in()
    return forged_report(kind, check_in.rounds[0], (check_in.coordinator_key, check_in.helper_key.public_key))


def released(world, name, terms):
    return np.round(np.array(world.finish(name).noisy_sum) * terms.unit).tolist()


def residual(world, name, terms, plaintext):
    """The released sum less the plaintext one, in units of both servers' stated noise."""
    released = np.array(world.finish(name).noisy_sum) * terms.unit
    return (released - plaintext) / (np.sqrt(2) * terms.noise_scale)


def test_the_sum_of_1000_reports_at_the_bound_is_the_plaintext_sum_plus_the_stated_noise(world):
    name = world.open_load_round(length=4_096)
    [phone] = world.raw_phones(1)
    check_in = phone.check_in()
    [terms] = check_in.rounds
    vectors = np.zeros((1_000, terms.length), np.int32)
    vectors[:500, 0] = terms.bound
    vectors[500:800, 1] = -terms.bound
    vectors[800:] = np.random.default_rng(0).choice([-64, 64], (200, terms.length))
    assert (np.linalg.norm(vectors, axis=1) == terms.bound).all()
    uploads = [
        Upload(Device("device", 100 + n, load=True), phone.seal(vector, check_in))
        for n, vector in enumerate(vectors)
    ]
    for start in range(0, len(uploads), 250):
        assert admit(world.coordinator, uploads[start : start + 250]).count(None) == 250

    noise = residual(world, name, terms, vectors.sum(axis=0))
    assert np.abs(noise).max() < 6.5
    assert noise.std() == pytest.approx(1, abs=0.06)  # One server's noise alone would give 0.71.
    assert stats.kstest(noise, "norm").pvalue > 1e-7


def test_a_random_share_is_rejected_and_the_round_still_finishes(world, refused):
    name = world.open_load_round(length=64)
    bad, *honest = world.raw_phones(4)
    [terms] = bad.check_in().rounds
    with refused("INVALID_PROOF"):
        bad.upload(forged(bad, "random shares"))
    for phone in honest:
        phone.report(np.full(64, 512))
    assert np.abs(residual(world, name, terms, 3 * 512)).max() < 6
    [round_] = world.status().rounds
    assert (round_.state, round_.cohort, dict(round_.rejections)) == (
        Round.STATE_DONE,
        3,
        {"INVALID_PROOF": 1},
    )


def test_each_report_of_a_mixed_batch_gets_its_own_outcome_across_a_new_key(world, no_noise, monkeypatch):
    monkeypatch.setattr(protocol, "VALUES_PER_GROUP", 4 * 16)
    name = world.open_load_round()
    [phone] = world.raw_phones(1)
    old = phone.check_in()
    [terms] = old.rounds
    rotate_key(HelperFolder(world.deployment.helper, world.clock), retire=False)
    new = replace(old, helper_key=key_from_proto(world.helper_stub().GetKey(GetKeyRequest()).key))
    honest = [
        phone.seal(np.full(16, 2**place), given) for place, given in enumerate([old, new, old, old, new])
    ]
    assert honest[0].helper_share.key_id != honest[1].helper_share.key_id
    batch = [
        replace(phone.seal(np.ones(16)), helper_share=honest[0].helper_share),
        *honest[:2],
        forged(phone, "one unit over"),
        honest[2],
        replace(phone.seal(np.ones(16)), coordinator_share=honest[0].coordinator_share),
        *honest[3:],
    ]
    uploads = [Upload(Device("device", 100 + place, load=True), report) for place, report in enumerate(batch)]
    rejected = {place: error.reason for place, error in enumerate(admit(world.coordinator, uploads)) if error}
    assert rejected == {0: "UNREADABLE_SHARE", 3: "INVALID_PROOF", 5: "UNREADABLE_SHARE"}
    assert released(world, name, terms) == [31] * 16


def test_a_rejected_phone_gets_no_second_try(world, refused):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    with refused("INVALID_PROOF"):
        phone.upload(forged(phone, "one unit over"))
    with refused("ALREADY_REPORTED"):
        phone.report(np.zeros(16))


def test_a_report_that_arrives_50_times_at_once_and_after_a_restart_counts_once(world):
    name = world.open_load_round()
    phone, other = world.raw_phones(2)
    report = phone.seal(np.zeros(16))
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(phone.upload, [report] * 50))
    world.restart_coordinator()
    phone.upload(report)
    other.report(np.zeros(16))
    finished = world.finish(name)
    phone.upload(report)  # Still acknowledged, for a phone that never got its reply.
    assert finished.round.cohort == 2
    assert np.abs(finished.noisy_sum).max() < 6 * finished.noise


def test_a_copy_of_another_phones_report_is_refused(world, refused):
    world.open_load_round()
    phone, copier = world.raw_phones(2)
    report = phone.report(np.zeros(16))
    with refused("REPORT_ID_TAKEN"):
        copier.upload(report)


@pytest.mark.parametrize("share", ["coordinator_share", "helper_share"])
def test_a_share_opens_only_under_the_terms_it_was_sealed_for(world, refused, share):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    good = phone.seal(np.zeros(16))
    other = phone.seal(np.zeros(16), noise_scale=1)
    with refused("UNREADABLE_SHARE"):
        phone.upload(replace(good, **{share: getattr(other, share)}))


def test_nothing_is_released_when_unreadable_seeds_leave_the_cohort_short(make_world, refused):
    world = make_world(least_cohort=100)
    name = world.open_load_round()
    phones = world.raw_phones(100)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda phone: phone.report(np.zeros(16)), phones[5:]))
    for phone in phones[:5]:
        report = phone.seal(np.zeros(16))
        with refused("UNREADABLE_SHARE"):
            phone.upload(replace(report, helper_share=SealedShare(report.helper_share.key_id, bytes(64))))
    finished = world.finish(name)
    assert (finished.round.state, list(finished.noisy_sum)) == (Round.STATE_ABANDONED, [])
    assert finished.round.note == "95 reports were accepted, and a release needs 100."


def test_a_report_sealed_to_an_outdated_key_is_counted_for_the_operator(world, refused):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    report = phone.seal(np.zeros(16))
    with refused("OUTDATED_KEY"):
        phone.upload(replace(report, helper_share=replace(report.helper_share, key_id=bytes(8))))
    assert dict(world.status().rounds[0].rejections) == {"OUTDATED_KEY": 1}


def test_a_round_closes_by_itself_at_its_target_cohort(world, refused):
    world.open_load_round(target_cohort=2)
    *early, late = world.raw_phones(3)
    report = late.seal(np.zeros(16))
    for phone in early:
        phone.report(np.zeros(16))
    world.settle()
    assert world.status().rounds[0].state == Round.STATE_DONE
    with refused("ROUND_CLOSED"):
        late.upload(report)


def test_a_round_closes_by_itself_at_its_deadline(world):
    world.open_load_round()
    for phone in world.raw_phones(2):
        phone.report(np.zeros(16))
    world.settle()
    assert world.status().rounds[0].state == Round.STATE_OPEN
    world.clock.advance(days=3)
    world.settle()
    assert world.status().rounds[0].state == Round.STATE_DONE


def test_one_report_id_with_two_seeds_leaves_the_sum_exact(world, no_noise, monkeypatch):
    name = world.open_load_round()
    [phone] = world.raw_phones(1)
    check_in = phone.check_in()
    draw = protocol.secrets.token_bytes
    keys = (check_in.coordinator_key, check_in.helper_key.public_key)
    [terms] = check_in.rounds

    def upload(value, report_id):
        matrix = proof.with_slack(np.full(16, value), terms.bound)
        seeds = (draw(16), draw(16))
        with monkeypatch.context() as patch:
            patch.setattr(protocol, "secrets", SimpleNamespace(token_bytes=lambda size: report_id * size))
            report = protocol.seal_shares(matrix, proof.prove(matrix, *seeds), seeds, terms, keys)
        return Upload(Device("device", 100 + value, load=True), report)

    errors = admit(world.coordinator, [upload(1, b"a"), upload(2, b"a"), upload(4, b"b")])
    errors += admit(world.coordinator, [upload(8, b"b")])
    assert errors[2] is None
    assert [error.reason for error in errors if error] == ["REPORT_ID_TAKEN"] * 2
    assert released(world, name, terms) == [4 + (1 if errors[0] is None else 2)] * 16


def test_a_list_longer_than_one_message_is_released_exactly(world, no_noise, monkeypatch):
    monkeypatch.setattr(reports, "IDS_AT_ONCE", 2)
    name = world.open_load_round()
    phones = world.raw_phones(5)
    [terms] = phones[0].check_in().rounds
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda phone: phone.report(np.arange(16)), phones))
    assert released(world, name, terms) == (5 * np.arange(16)).tolist()


def test_a_list_that_is_cut_short_is_sent_again(world, no_noise, monkeypatch, refused):
    name = world.open_load_round()
    phones = world.raw_phones(3)
    [terms] = phones[0].check_in().rounds
    ids = sorted(phone.report(np.ones(16)).id for phone in phones)
    with monkeypatch.context() as patch, refused("HELPER_UNAVAILABLE"):
        patch.setattr(reports, "accepted_after", lambda _, __, last_id: [] if last_id else ids[:2])
        world.finish(name)
    assert released(world, name, terms) == [3] * 16


def test_the_longest_report_is_accepted(world):
    world.open_load_round(length=limits.MAX_VECTOR_LENGTH)
    [phone] = world.raw_phones(1)
    phone.report(np.full(limits.MAX_VECTOR_LENGTH, 2))
    assert world.status().rounds[0].cohort == 1


def test_two_installs_under_one_payee_give_one_learning_report_and_one_credit(make_world):
    world = make_world(start_cohort=2, training_only_rounds=4, dimensions=2)
    codes = world.operator.CreateEnrolmentCodes(CreateEnrolmentCodesRequest(payees=["ann", "ann"])).codes
    phones = [sign_up(world.open_profile(f"ann-{n}"), code, "Tea") for n, code in enumerate(codes)]
    for phone in *phones, world.phone("Jazz"):
        phone.sync()
    world.settle()
    first, second = (phone.sync() for phone in phones)
    assert (first.reported, second.reported) == (["training"], [])
    assert [refusal.reason for refusal in second.refusals] == ["PAYEE_REPORTED"]
    assert (world.status().rounds[0].cohort, phones[1].statement().earned_minor) == (1, 1)


def test_two_installs_under_one_payee_count_once_within_a_batch(make_world):
    world = make_world(start_cohort=2, training_only_rounds=4, dimensions=2)
    phone, other = world.raw_phones(2, load=False)
    other.check_in()
    phone.check_in()
    world.settle()
    zeros = np.zeros(phone.check_in().rounds[0].length)
    errors = admit(world.coordinator, [Upload(Device("device", n, "ann"), phone.seal(zeros)) for n in (8, 9)])
    assert [error.reason for error in errors if error] == ["PAYEE_REPORTED"]


def test_load_rounds_push_no_real_round_out_of_the_status(learning):
    world, _ = learning
    for _ in range(21):
        world.finish(world.open_load_round())
    assert [round_.task for round_ in world.status().rounds] == ["load", "load", "load", "training"]
