"""What the helper answers and refuses, when a coordinator calls it in any order and with any lists."""

import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from horoball import limits
from horoball.errors import HoroballError, UnavailableError
from horoball.private_sum import protocol, shares
from horoball.private_sum.sealing import Recipient, binding, seal
from horoball.v1 import helper_pb2 as pb
from horoball.v1.private_sum_pb2 import REJECTION_OUTDATED_KEY, REJECTION_REPORT_ID_TAKEN
from horoball.wire.private_sum import key_from_proto, share_from_proto, share_to_proto, terms_to_proto
from horoball_sdk.testing import FakeCoordinator
from horoball_server.admin.rotation import rotate_key
from horoball_server.helper import aggregator
from horoball_server.helper.folder import HelperFolder
from tests.harness import SCHEMA


class RawCoordinator:
    """A stand-in for the coordinator, which begins one round at the helper and makes each call by hand."""

    def __init__(self, world):
        self.world = world
        self.stub = world.helper_stub()
        terms = FakeCoordinator(SCHEMA, clock=world.clock).open_round()
        self.terms = replace(terms, least_cohort=3, length=2_000)
        self.helper_nonce = self.begin()
        self.key = key_from_proto(self.stub.GetKey(pb.GetKeyRequest()).key).verified(
            world.app.helper_key, now=0
        )

    def begin(self, **changes):
        request = pb.BeginRequest(terms=terms_to_proto(replace(self.terms, **changes)))
        return self.stub.Begin(request).helper_nonce

    def seed(self, seed=None, report_id=None):
        report_id = report_id or secrets.token_bytes(16)
        info = binding(Recipient.HELPER, report_id, self.terms.digest)
        sealed = seal(seed or secrets.token_bytes(16), self.key, info)
        return pb.VerifyRequest.Seed(report_id=report_id, share=share_to_proto(sealed))

    def verify(self, seeds):
        return list(self.stub.Verify(pb.VerifyRequest(terms_digest=self.terms.digest, seeds=seeds)).answers)

    def verified(self, count):
        """Return the ids of this many new reports, in order."""
        seeds = [self.seed() for _ in range(count)]
        self.verify(seeds)
        return sorted(seed.report_id for seed in seeds)

    def release(self, *parts, cohort=None):
        """Send each list of ids as one message."""
        stated = {"terms_digest": self.terms.digest, "cohort": cohort or sum(map(len, parts))}
        return self.stub.Release(pb.ReleaseRequest(report_ids=part, **stated) for part in parts).noisy_share

    def restart_helper(self, meanwhile=lambda: None):
        self.world.stop_helper()
        meanwhile()
        self.world.start_helper()
        self.stub = self.world.helper_stub()


@pytest.fixture
def caller(world):
    return RawCoordinator(world)


@pytest.fixture
def replica(world):
    """The helper's folder, opened beside the running helper."""
    return world.enter_context(HelperFolder(world.deployment.helper, world.clock))


@pytest.fixture
def no_noise(monkeypatch):
    monkeypatch.setattr(aggregator, "discrete_gaussian", lambda count, scale: np.zeros(count, np.int64))


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


def save_database(world):
    """Return a function that puts the helper's database, and nothing else, back to how it is now."""
    live = world.deployment.helper / "helper.db"
    copy = world.folder / "copy.db"
    copy_database(live, copy)
    return lambda: copy_database(copy, live)


def sum_of(seeds, terms):
    return sum(shares.helpers_words(seed, terms.length) for seed in seeds)


def test_a_short_cohort_is_refused_and_does_not_use_up_the_round(caller, refused):
    ids = caller.verified(3)
    with refused("SHORT_COHORT"):
        caller.release(ids[:2])
    assert caller.release(ids)


def test_a_release_holds_the_vectors_words_and_no_slack(caller):
    assert len(shares.words(caller.release(caller.verified(3)))) == caller.terms.length


def test_a_cohort_cannot_be_padded_with_repeats_or_unverified_ids(caller, refused, monkeypatch):
    monkeypatch.setattr(aggregator, "IDS_PER_QUERY", 2)
    ids = caller.verified(2)
    for repeat in ids:
        with refused("UNSORTED_LIST"):
            caller.release(ids, [repeat])
    with refused("UNKNOWN_REPORT"):
        caller.release([bytes(16), *ids])


def test_a_list_in_several_messages_is_summed_whole(caller, no_noise, monkeypatch):
    monkeypatch.setattr(aggregator, "IDS_PER_QUERY", 3)
    seeds = [secrets.token_bytes(16) for _ in range(8)]
    sealed = [caller.seed(seed) for seed in seeds]
    caller.verify(sealed)
    ids = sorted(seed.report_id for seed in sealed)
    assert caller.release(ids[:2], [], ids[2:7], ids[7:]) == sum_of(seeds, caller.terms).tobytes()


@pytest.mark.parametrize("cores", [1, 5])
def test_any_number_of_cores_gives_each_report_its_own_answer_and_the_same_sum(
    caller, no_noise, monkeypatch, cores
):
    seeds = [secrets.token_bytes(16) for _ in range(30)]
    sealed = [caller.seed(seed) for seed in seeds]
    unreadable = caller.seed()
    unreadable.report_id = bytes(16)
    batch = [*sealed[:7], unreadable, *sealed[7:]]
    alone = [caller.verify([seed])[0] for seed in batch]
    monkeypatch.setattr("horoball_server.runtime.cores.cores", lambda: cores)
    monkeypatch.setattr(protocol, "VALUES_PER_GROUP", 2 * caller.terms.length)
    monkeypatch.setattr(aggregator, "IDS_PER_QUERY", 2)
    assert caller.verify(batch) == alone
    assert caller.release(sorted(seed.report_id for seed in sealed)) == sum_of(seeds, caller.terms).tobytes()


def test_a_round_that_is_released_while_a_batch_is_being_opened_takes_no_more_seeds(
    caller, replica, refused, monkeypatch
):
    ids = caller.verified(3)
    late = caller.seed()
    open_seed = protocol.open_as_helper
    monkeypatch.setattr(protocol, "open_as_helper", lambda *given: caller.release(ids) and open_seed(*given))
    with refused("ROUND_CLOSED"):
        aggregator.Aggregator(replica).verify(
            caller.terms.digest, [(late.report_id, share_from_proto(late.share))]
        )


@pytest.mark.parametrize(("sent", "stated"), [(4, 5), (5, 4), (0, 5)])
def test_a_list_of_another_length_than_it_says_releases_nothing(caller, refused, sent, stated):
    ids = caller.verified(5)
    with refused("WRONG_COHORT"):
        caller.release(ids[:sent], cohort=stated)
    assert caller.release(ids)


def test_a_stream_that_breaks_off_releases_nothing(caller):
    ids = caller.verified(5)

    def broken():
        yield pb.ReleaseRequest(terms_digest=caller.terms.digest, report_ids=ids[:4], cohort=5)
        raise OSError

    with pytest.raises(UnavailableError):
        caller.stub.Release(broken())
    assert caller.release(ids)


def test_a_second_release_gets_the_same_bytes_or_nothing(caller, refused):
    ids = caller.verified(4)
    first = caller.release(ids[:3])
    caller.restart_helper()
    assert caller.release(ids[:1], ids[1:3]) == first
    with refused("ALREADY_RELEASED"):
        caller.release(ids[1:])
    with refused("ROUND_CLOSED"):
        caller.verified(1)


def test_callers_who_release_at_once_get_one_answer_between_them(caller):
    ids = caller.verified(4)

    def release(listed):
        try:
            return caller.release(listed)
        except HoroballError as error:
            return error.reason

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(release, [ids[1:], ids] * 3))
    assert answers.count("ALREADY_RELEASED") == 3
    assert len(set(answers)) == 2


def test_a_retry_that_the_first_call_overtakes_is_not_refused_for_good(caller, replica, refused):
    ids = caller.verified(3)

    def overtaken():
        caller.release(ids)
        replica.prune()
        yield from ids

    with refused("CONCURRENT_CHANGE"):
        aggregator.Aggregator(replica).release(caller.terms.digest, overtaken(), cohort=3)


def test_the_helper_adds_its_full_noise(caller):
    seeds = [secrets.token_bytes(16) for _ in range(3)]
    sealed = [caller.seed(seed) for seed in seeds]
    caller.verify(sealed)
    released = shares.words(caller.release(sorted(seed.report_id for seed in sealed)))
    assert (released - sum_of(seeds, caller.terms)).std() == pytest.approx(caller.terms.noise_scale, rel=0.09)


def test_a_report_id_keeps_its_first_seed_within_a_batch_and_across_batches(caller, no_noise):
    seeds = [secrets.token_bytes(16) for _ in range(3)]
    ids = [bytes([number]) * 16 for number in range(3)]
    answers = caller.verify([*map(caller.seed, seeds, ids), caller.seed(report_id=ids[0])])
    answers += caller.verify([caller.seed(report_id=ids[1])])
    assert [answer.rejection for answer in answers] == [0] * 3 + [REJECTION_REPORT_ID_TAKEN] * 2
    assert caller.release(ids) == sum_of(seeds, caller.terms).tobytes()


def test_a_report_gets_the_same_answer_after_a_repeat_a_restart_and_a_new_key(world, caller):
    seed = caller.seed()
    first, again = caller.verify([seed, seed])
    caller.restart_helper()
    restarted = caller.verify([seed])
    rotate_key(HelperFolder(world.deployment.helper, world.clock), retire=False)
    assert first.share.evaluations
    assert [again, *restarted, *caller.verify([seed])] == [first] * 3


def test_a_report_gets_the_same_answer_after_its_rounds_record_is_lost(world, caller, refused):
    seeds = [caller.seed()]
    first = caller.verify(seeds)
    with closing(sqlite3.connect(world.deployment.helper / "helper.db")) as database:
        database.executescript("DELETE FROM seeds; DELETE FROM rounds")
    with refused("UNKNOWN_ROUND"):
        caller.verify(seeds)
    assert caller.begin() != caller.helper_nonce
    assert caller.verify(seeds) == first


def test_a_helper_whose_database_alone_is_put_back_recovers_and_never_releases_twice(world, caller, refused):
    seeds = [caller.seed() for _ in range(3)]
    caller.verify(seeds)
    ids = sorted(seed.report_id for seed in seeds)
    put_back = save_database(world)
    caller.release(ids)
    caller.restart_helper(put_back)
    with refused("UNKNOWN_ROUND"):
        caller.release(ids)
    assert caller.begin() != caller.helper_nonce
    assert [answer.rejection for answer in caller.verify(seeds)] == [REJECTION_OUTDATED_KEY] * 3
    fresh = RawCoordinator(world)
    assert fresh.release(fresh.verified(3))


def test_a_database_put_back_under_a_running_helper_is_refused_until_it_recovers(
    world, caller, replica, refused
):
    ids = caller.verified(3)
    put_back = save_database(world)
    caller.release(ids)
    world.stop_helper()
    put_back()
    with refused("ROLLED_BACK"):
        aggregator.Aggregator(replica).release(caller.terms.digest, ids, cohort=3)
    replica.recover()
    with refused("UNKNOWN_ROUND"):
        aggregator.Aggregator(replica).release(caller.terms.digest, ids, cohort=3)


def test_a_stream_held_open_across_a_restore_gets_no_second_release(
    world, caller, replica, refused, monkeypatch
):
    monkeypatch.setattr(aggregator, "IDS_PER_QUERY", 3)
    ids = caller.verified(3)
    put_back = save_database(world)

    def held_open():
        yield from ids
        caller.release(ids)
        caller.restart_helper(put_back)
        caller.begin()

    with refused("UNKNOWN_ROUND"):
        aggregator.Aggregator(replica).release(caller.terms.digest, held_open(), cohort=3)


def test_the_seeds_of_a_round_that_was_never_released_are_deleted_a_few_at_a_time(
    world, caller, replica, query, monkeypatch
):
    monkeypatch.setattr("horoball_server.helper.folder.SEEDS_AT_ONCE", 2)
    caller.verified(3)
    world.stop_helper()
    world.clock.advance(days=40)
    rotate_key(HelperFolder(world.deployment.helper, world.clock), retire=True)
    count = "SELECT (SELECT count(*) FROM seeds), count(*) FROM rounds"
    assert [query(world, "helper", count)[0] for _ in iter(replica.prune, False)] == [(1, 1), (0, 1), (0, 0)]


def test_the_helper_holds_terms_to_its_own_floor_version_and_clock(world, caller, refused):
    with refused("WEAK_TERMS"):
        caller.begin(least_cohort=1)
    with refused("UNKNOWN_PROTOCOL"):
        caller.begin(protocol_version=0)
    with refused("WINDOW_AHEAD"):
        caller.begin(opens_at=caller.terms.opens_at + 3_600)
    world.clock.advance(days=2)
    with refused("WINDOW_OVER"):
        caller.verified(1)


def test_a_batch_over_the_limit_is_refused(caller, refused):
    with refused("BATCH_TOO_LARGE"):
        caller.verify([caller.seed()] * (limits.MAX_VERIFY_BATCH + 1))


def test_the_helper_begins_only_so_many_rounds_a_day(caller, refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROUNDS_PER_DAY", 2)
    caller.begin(round_id=2)
    with refused("TOO_MANY_ROUNDS"):
        caller.begin(round_id=3)
    assert caller.begin() == caller.helper_nonce
