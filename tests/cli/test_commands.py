"""The command as a user runs it, with real server processes."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from horoball_simulator.populations.generated import generated_population
from horoball_simulator.populations.population import write_population

COMMAND = Path(sys.executable).with_name("horoball")


def run(*arguments, cwd=None):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def failure(*arguments):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stderr.count("\n"), done.stderr[:7]) == (1, 1, "Error: "), done.stderr
    return done.stderr


def wait_for(condition):
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline:
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "people"
    write_population(generated_population(60, 40), folder)
    return folder


@pytest.fixture(scope="module")
def trained(population):
    folder = population.with_name("trained")
    run("simulate", population, "--out", folder, "--epsilon", 50)
    return folder


@pytest.mark.slow
def test_simulate_leaves_a_deployment_that_scores_and_matches(population, trained, tmp_path):
    summary = json.loads((trained / "summary.json").read_text())
    assert summary["reports_accepted"] == summary["phones"] * len(summary["rounds"]) >= 180
    assert 40 < summary["epsilon_spent"] <= 50
    run("score", trained, population, "--out", tmp_path / "scores.npz")
    saved = np.load(tmp_path / "scores.npz")
    assert saved["scores"].shape == (len(saved["person_ids"]), len(saved["category_ids"])) == (60, 40)
    assert saved["next_purchase"].shape == saved["scores"].shape
    (tmp_path / "audiences.jsonl").write_text('{"all_of": []}\n')
    answer = json.loads(
        run("match", "--deployment", trained, "--audiences", tmp_path / "audiences.jsonl", "--json")
    )
    assert answer["reach"]["estimate"] == pytest.approx(60, abs=25)


@pytest.mark.slow
def test_a_bad_population_gets_one_message_and_leaves_nothing(population, tmp_path):
    bad = tmp_path / "bad"
    bad.mkdir()
    (bad / "taxonomy.csv").write_bytes((population / "taxonomy.csv").read_bytes())
    (bad / "interests.csv").write_text("person_id,category_id,value\n1,nowhere,1\n")
    assert "line 2" in failure("simulate", bad, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [bad]


def test_a_missing_deployment_gets_one_message(population, tmp_path):
    for arguments in (["match", "-d"], ["serve"], ["campaign", "list", "-d"]):
        assert "is not a deployment" in failure(*arguments, tmp_path / "none")


@pytest.mark.slow
def test_an_existing_deployment_is_never_overwritten(population, trained):
    assert "already exists" in failure("simulate", population, "--out", trained)


@pytest.mark.slow
def test_a_port_in_use_gets_one_message_and_stops_the_helper_too(trained):
    port = int(json.loads((trained / "app.json").read_text())["coordinator"]["address"].split(":")[1])
    with socket.create_server(("127.0.0.1", port)):
        assert f"127.0.0.1:{port}: the port is in use" in failure("serve", trained)
    assert not [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(trained / "helper") in (process.info["cmdline"] or ())
    ]


@pytest.mark.slow
def test_an_unreachable_server_gets_one_message(trained, tmp_path):
    for name in ("app.json", "marketer.key"):
        (tmp_path / name).write_bytes((trained / name).read_bytes())
    assert "Cannot reach the server at 127.0.0.1" in failure("campaign", "list", "-d", tmp_path)


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_no_folder(population, tmp_path):
    command = [COMMAND, "simulate", population, "--out", tmp_path / "out"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as simulate:

        def has_released():
            assert simulate.poll() is None, simulate.stderr.read()
            return any("Released" in log.read_text() for log in tmp_path.glob(".out*/servers.log"))

        wait_for(has_released)
        children = simulate.children(recursive=True)
        simulate.send_signal(signal.SIGINT)
        assert "Traceback" not in simulate.communicate(timeout=60)[1]
    assert (simulate.returncode, list(tmp_path.iterdir()), len(children) >= 4) == (130, [], True)
    wait_for(lambda: not any(map(_is_running, children)))


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
