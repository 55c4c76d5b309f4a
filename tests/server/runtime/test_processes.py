"""Servers and workers as child processes: the environment that they start in, and how they end."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from unittest.mock import patch

import psutil
import pytest

from horoball_server.helper.config import create_helper
from horoball_server.runtime import launcher
from horoball_server.runtime.workers import WorkerProcess
from horoball_simulator.rig import free_ports


def test_a_server_that_does_not_stop_is_killed_with_a_message(tmp_path, monkeypatch, caplog):
    create_helper(tmp_path, port=free_ports(1)[0])
    monkeypatch.setattr(launcher, "STOP_SECONDS", 0.2)
    with launcher.started("helper", tmp_path) as server:
        server.process.send_signal(signal.SIGSTOP)
    assert server.process.returncode == -signal.SIGKILL
    assert "The helper did not stop within 0.2 seconds, and was killed." in caplog.text


@pytest.mark.parametrize(("stated", "arenas"), [({}, "1"), ({"MALLOC_ARENA_MAX": "4"}, "4")])
def test_servers_and_workers_get_one_heap_unless_the_environment_says_otherwise(
    tmp_path, monkeypatch, stated, arenas
):
    create_helper(tmp_path, port=free_ports(1)[0])
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    with patch.dict(os.environ, stated), launcher.started("helper", tmp_path) as server:
        assert psutil.Process(server.process.pid).environ()["MALLOC_ARENA_MAX"] == arenas
        with closing(WorkerProcess()) as worker:
            assert worker.run(os.getenv, "MALLOC_ARENA_MAX") == arenas


def test_a_worker_passes_on_errors_and_is_replaced_when_it_dies(refused):
    worker = WorkerProcess()
    try:
        first = worker.run(os.getpid)
        with pytest.raises(ValueError, match="invalid literal"):
            worker.run(int, "many")
        assert worker.run(os.getpid) == first
        with refused("WORKER_STOPPED"):
            worker.run(os._exit, 1)
        assert worker.run(os.getpid) not in (first, os.getpid())
    finally:
        worker.close()


@pytest.mark.parametrize("ending", ["worker.close()", "pass", "os.kill(os.getpid(), 9)"])
def test_however_a_workers_parent_ends_nothing_is_leaked_or_left_running(ending):
    script = f"""
import os
from horoball_server.runtime.workers import WorkerProcess
worker = WorkerProcess()
print(worker.run(abs, -7), flush=True)
{ending}
"""
    # This returns once every process that holds the pipes has gone.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("7\n", "")
