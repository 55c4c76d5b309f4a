"""The arithmetic of a load test."""

import asyncio
import threading

import numpy as np
import pytest

from horoball import limits
from horoball.errors import ExhaustedError, RefusedError
from horoball.tasks.load import pattern
from horoball_server.runtime.batching import BATCH_SIZE, AnswerCache, Batcher
from horoball_simulator.load.prepared import Spool, Upload
from horoball_simulator.load.result import LoadResult, RoundResult
from horoball_simulator.load.scenario import Fault, Scenario, Thresholds
from horoball_simulator.load.stats import START_DELAY, SYNC, Stats
from horoball_simulator.load.sums import check_sum
from horoball_simulator.load.usage import Usage, UsageMonitor


def test_arrivals_climb_evenly_to_their_rate():
    starts, _ = Scenario(phones=30_000, rate=1_000, ramp_seconds=20).arrivals(0)
    rates = np.histogram(starts, np.arange(0, 31, 5))[0] / 5
    assert rates == pytest.approx([125, 375, 625, 875, 1_000, 1_000], rel=0.12)


def test_each_mishap_gets_its_share_of_phones_and_others_in_each_round():
    plan = Scenario(phones=200, dropout=0.3, retry=0.1, slow=0.05, forged=0.02)
    first, second = (plan.arrivals(number)[1] for number in range(2))
    assert sorted(np.count_nonzero(first == fault) for fault in Fault) == [0, 4, 10, 20, 60, 106]
    assert plan.reporters == 136
    assert (first != second).any()


@pytest.mark.parametrize(
    ("field", "stated"),
    [
        ("phones", {"phones": 0}),
        ("rate", {"rate": float("nan")}),
        ("connections", {"phones": 10, "connections": 11}),
        ("dropout", {"dropout": 0.6, "retry": 0.6}),
        ("dropout", {"dropout": 0.5, "forged": 0.5}),
        ("connections", {"http": True, "connections": 2}),
        ("store_downloads", {"prepared": True, "store_downloads": True}),
        ("ramp_seconds", {"ramp_seconds": 5}),
        ("max_seconds", {"phones": 10_000, "rate": 1}),
        ("max_match_p99_ms", {"thresholds": Thresholds(max_match_p99_ms=250)}),
    ],
)
def test_a_plan_that_cannot_be_run_is_refused(field, stated, refused):
    with refused("BAD_LOAD_PLAN", field=field):
        Scenario(**stated)


def test_merged_tallies_give_the_percentiles_of_all_their_samples():
    samples = np.random.default_rng(0).lognormal([[-4], [-4], [0]], 1, (3, 2_000))
    merged = Stats()
    for row in samples:
        part = Stats(accepted=len(row))
        for seconds in row:
            part.latencies[SYNC].record(seconds)
        merged.add(part)
    assert merged.accepted == samples.size
    for percent in (50, 95, 99):
        exact = 1e3 * np.percentile(samples, percent, method="inverted_cdf")
        assert 1 <= merged.latencies[SYNC].percentile_ms(percent) / exact <= 1.0101
    assert merged.latencies[SYNC].percentile_ms(100) == round(1e3 * samples.max(), 3)


def test_a_spool_gives_each_phone_its_own_upload_in_each_round(tmp_path):
    spool = Spool(tmp_path, phones=2)
    for uploads in (
        [Upload("ann", b"long one"), Upload("bob", b"b")],
        [Upload("ann", b"a"), Upload("bob", b"")],
    ):
        spool.clear()
        for phone, upload in enumerate(uploads):
            spool.add(phone, upload)
        assert [spool.get(1), spool.get(0)] == uploads[::-1]


def test_uploads_that_would_fill_the_disk_are_refused_at_the_first(tmp_path, refused):
    with refused("NO_ROOM"):
        Spool(tmp_path, phones=10**15).add(0, Upload("ann", bytes(1_000)))


def test_time_that_is_left_out_counts_for_no_role():
    monitor = UsageMonitor({}, Usage(cpu_seconds=1))
    monitor.sample(Usage(cpu_seconds=3))
    monitor.leave_out(Usage(cpu_seconds=10))
    monitor.sample(Usage(cpu_seconds=14))
    assert monitor.spent()["phones"].cpu_seconds == 6


@pytest.mark.parametrize(
    ("reports", "noise", "unheard", "right"),
    [
        (1_000, 2, 0, True),
        (980, 2, 0, False),
        (1_020, 2, 20, True),
        (1_000, 1.8, 0, False),
        (1_000, 2.2, 0, False),
    ],
)
def test_a_sum_is_right_only_with_its_reports_and_its_noise(reports, noise, unheard, right):
    released = reports * pattern(10_000) + np.random.default_rng(0).normal(0, noise, 10_000)
    assert check_sum(released, 1_000 * pattern(10_000), noise=2, unheard=unheard).right == right


def findings_of(problem="", **bounds):
    findings = LoadResult(
        Scenario(match_rate=1, thresholds=Thresholds(**bounds)), "own", 1, Stats(accepted=98, failed=2)
    )
    findings.stats.latencies[SYNC].record(0.5)
    findings.stats.latencies["Match"].record(0.3)
    findings.rounds.append(RoundResult("rounds/1", "load", 8, 98, 98, 2.0, {}, {}, None, problem))
    return findings


@pytest.mark.parametrize(
    ("name", "met", "missed"),
    [
        ("max_failed", 0.02, 0.01),
        ("max_p99_ms", 510, 490),
        ("max_match_p99_ms", 310, 290),
        ("min_rate", 49, 50),
    ],
)
def test_each_threshold_decides_whether_a_run_passes(name, met, missed):
    verdicts = [findings_of(**{"max_failed": 1, name: bound}).as_json()["passed"] for bound in (met, missed)]
    assert verdicts == [True, False]


def test_calls_a_second_are_over_the_duration():
    findings = findings_of()
    findings.stats.calls = 7
    found = findings.as_json()
    assert (found["duration_seconds"], found["calls_made"]) == (2, {"count": 7, "per_second": 3.5})
    assert (found["calls"]["Match"]["per_second"], found["calls"]["Match"]["max"]) == (0.5, 300)


def test_a_wrong_sum_fails_a_run_whatever_the_thresholds():
    assert list(findings_of("Wrong.", max_failed=1).failures()) == ["rounds/1: Wrong."]


def test_a_generator_that_holds_phones_up_is_named():
    findings = findings_of()
    findings.stats.generator_seconds = 1
    findings.stats.call_seconds = 2
    assert list(findings.warnings()) == []
    findings.stats.generator_seconds = 3
    findings.stats.latencies[START_DELAY].record(1)
    assert [text.split(":")[0] for text in findings.warnings()] == [
        "The load generator is the bottleneck",
        "The load generator fell behind",
    ]


def test_a_crowd_is_served_in_full_batches_of_one_group_with_an_answer_each():
    batches = []

    def process(items):
        batches.append(items)
        return [RefusedError("ODD", "Odd.") if item == 7 else -item for item in items]

    async def crowd():
        batcher = Batcher("test", process, linger_seconds=0.01)
        calls = (batcher.submit(item, group=item % 2) for item in range(4 * BATCH_SIZE))
        return await asyncio.gather(*calls, return_exceptions=True)

    answers = asyncio.run(crowd())
    assert answers.pop(7).reason == "ODD"
    assert answers == [-item for item in range(4 * BATCH_SIZE) if item != 7]
    assert [(len(batch), len({item % 2 for item in batch})) for batch in batches] == [(BATCH_SIZE, 1)] * 4


def test_a_full_queue_turns_calls_away_with_a_delay_and_takes_them_again_later():
    async def flood():
        batcher = Batcher("test", lambda items: items, linger_seconds=0.01)
        calls = (batcher.submit(n, size_bytes=limits.MAX_WAITING_UPLOAD_BYTES // 4) for n in range(9))
        return await asyncio.gather(*calls, return_exceptions=True), await batcher.submit(9)

    answers, later = asyncio.run(flood())
    assert (answers[:4], later) == ([0, 1, 2, 3], 9)
    assert all(isinstance(answer, ExhaustedError) and answer.retry_seconds > 0 for answer in answers[4:])


def test_callers_who_ask_together_share_one_answer_even_if_the_first_leaves():
    computed = []
    release = threading.Event()

    def compute():
        release.wait(30)
        computed.append(1)
        return "answer"

    async def ask():
        answers = AnswerCache(most=1, seconds=60)
        first, *others = (asyncio.create_task(answers.get("key", compute)) for _ in range(5))
        await asyncio.sleep(0)
        first.cancel()
        release.set()
        return await asyncio.gather(*others)

    assert (asyncio.run(ask()), computed) == (["answer"] * 4, [1])
