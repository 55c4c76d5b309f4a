"""Background jobs sleep until they are due or are told of a change."""

import queue

from horoball.errors import UnavailableError
from horoball_sdk.testing import FakeClock
from horoball_server.runtime.jobs import Job, JobRunner
from horoball_server.runtime.server_clock import ServerClock

HOUR = 3_600
PATIENCE_SECONDS = 60


def test_a_change_wakes_only_the_jobs_that_follow_changes():
    runs = queue.Queue()
    jobs = {
        "follower": Job(lambda: runs.put("follower"), HOUR, follows_changes=True),
        "sleeper": Job(lambda: runs.put("sleeper"), HOUR),
    }
    runner = JobRunner(jobs, ServerClock(FakeClock()))
    with runner.running():
        assert {runs.get(timeout=PATIENCE_SECONDS) for _ in jobs} == set(jobs)
        runner.note_change()
        assert runs.get(timeout=PATIENCE_SECONDS) == "follower"
    assert runs.empty()


def test_a_failing_job_is_reported_and_tried_again_long_before_its_period():
    seen = queue.Queue()
    failures = [UnavailableError("DOWN", "It is down.")]

    def step():
        if failures:
            raise failures.pop()
        seen.put(dict(runner.problems))

    runner = JobRunner({"job": Job(step, HOUR)}, ServerClock(FakeClock()))
    with runner.running():
        assert seen.get(timeout=PATIENCE_SECONDS) == {"job": "It is down."}
    assert runner.problems == {}


def test_on_a_simulated_clock_a_job_runs_once_a_period_even_if_the_clock_goes_back():
    clock = FakeClock()
    runs = []
    runner = JobRunner({"job": Job(lambda: runs.append(clock.now()), HOUR)}, ServerClock(clock))
    start = clock.now()
    for seconds in 0, HOUR - 1, 1, -2 * HOUR:
        clock.advance(seconds=seconds)
        runner.settle()
    assert runs == [start, start + HOUR, start - HOUR]


def test_a_commit_wakes_the_coordinators_jobs(world):
    woken = []
    assert world.database.after_commit == world.server.jobs.note_change
    world.database.after_commit = lambda: woken.append(True)
    world.launch()
    assert woken
