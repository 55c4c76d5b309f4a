"""A phone in an environment of its own, against real servers. `.ci/plain-install` builds that environment."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from horoball.v1.operator_pb2 import Round
from tests.sdk.test_example import EXAMPLE

VARIABLE = "HOROBALL_TEST_PLAIN_INSTALL"
pytestmark = pytest.mark.skipif(VARIABLE not in os.environ, reason="`.ci/plain-install` runs these")

SYNC = """
import sys
from datetime import UTC, datetime
from horoball_sdk import AppConfig, Profile
from horoball_sdk.testing import FakeClock
clock = FakeClock(datetime.fromtimestamp(float(sys.argv[1]), UTC))
with Profile("phone/profile.db", AppConfig.load("phone/app.json"), clock=clock) as profile:
    result = profile.sync()
    print(result.outcome, *result.reported, *result.refusals)
"""


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments, typed=""):
        command = [Path(os.environ[VARIABLE], "bin", program), *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PYTHONWARNINGS"] = os.environ.get("HOROBALL_TEST_WARNINGS", "")
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, input=typed, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_it_has_no_torch(run):
    assert run("python", "-c", "from importlib.util import find_spec; print(find_spec('torch'))") == "None\n"


def test_its_phone_joins_every_kind_of_round_and_takes_an_offer(make_world, run):
    world = make_world(start_cohort=2, target_cohort=2, plans_per_period=1)
    other = world.phone("Tea")
    reported = set()

    def sync():
        other.sync()
        outcome, *tasks = run("python", "-c", SYNC, world.clock.now()).split()
        assert outcome == "synced"
        reported.update(tasks)
        world.settle()

    run("horoball", "phone", "join", world.deployment.app_file, "--code", world.codes(1)[0], "--yes")
    run("horoball", "phone", "like", "Espresso")
    offer = world.launch().removeprefix("campaigns/")
    sync()
    for _ in range(30):
        if world.status().rounds[0].state == Round.STATE_OPEN:
            sync()
    assert "Free cup" in run("horoball", "phone", "offers")
    assert "CUP" in run("horoball", "phone", "accept", offer)
    world.open_results()
    sync()
    assert reported == {"census", "training", "critic", "segments", "results"}
    assert "Earned" in run("horoball", "phone", "earnings")
    assert run("horoball", "phone", "erase", "--yes") == "Erased.\n"


def test_the_example_app_runs_on_it(world, run, tmp_path):
    world.launch()
    (tmp_path / "join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    printed = run("python", EXAMPLE, "join.json", typed="join\ny\ny\ny\ny\nlike Espresso\noffers\nquit\n")
    assert "Roastery: Free cup" in printed
