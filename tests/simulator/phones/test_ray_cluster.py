"""Phones on a real Ray cluster of two nodes, both on 127.0.0.1."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from horoball_simulator.populations.generated import generated_population
from horoball_simulator.populations.population import write_population
from horoball_simulator.rig import free_ports

pytestmark = pytest.mark.slow
HOROBALL = Path(sys.executable).with_name("horoball")
START_TRIES = 5
PATIENCE = {
    "RAY_agent_register_timeout_ms": 600_000,
    "RAY_gcs_rpc_server_connect_timeout_s": 600,
    "RAY_gcs_server_port_wait_time_s": 600,
    "RAY_health_check_failure_threshold": 100,
    "RAY_worker_register_timeout_seconds": 600,
}
"""Ray's settings that keep it from taking a process that is short of CPU for a dead one."""


@pytest.fixture(scope="module")
def scratch():
    """A short path, since Ray puts its sockets there."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("TMPDIR", folder)
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this keeps Ray on loopback.
        yield Path(folder)


def started_cluster():
    """Start a cluster of two nodes. Ray gives each a fixed 30 seconds, which a busy machine can miss, so try again."""
    from ray.cluster_utils import Cluster

    for tries_left in reversed(range(START_TRIES)):
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
            break
        except Exception:
            cluster.shutdown()
            if not tries_left:
                raise
    return cluster


@pytest.fixture(scope="module")
def address(scratch):
    with pytest.MonkeyPatch.context() as patch:
        # Even with the dashboard and statistics off, this process asks cloud metadata services where it is.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        for name, value in PATIENCE.items():
            patch.setenv(name, str(value))
        cluster = started_cluster()
        try:
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster.address
        finally:
            cluster.shutdown()


def horoball(*arguments):
    return subprocess.run([HOROBALL, *map(str, arguments)], capture_output=True, text=True, timeout=1_800)


def test_load_spreads_its_phones_over_both_nodes(address, scratch):
    options = "--phones 240 --rounds 2 --categories 60 --dimensions 4 --json"
    run = horoball("load", *options.split(), "--ray", address)
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    assert (found["processes"], found["accepted"]) == (2, 480)  # Each node has room for one process.
    assert not list(scratch.glob("horoball-*"))


def test_simulate_trains_a_deployment_with_phones_that_keep_their_files(address, scratch, tmp_path):
    write_population(generated_population(240, categories=30), tmp_path / "people")
    run = horoball("simulate", tmp_path / "people", "--out", tmp_path / "out", "--ray", address)
    assert run.returncode == 0, run.stderr
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["reports_accepted"] == 240 * len(summary["rounds"])
    assert 3 < summary["epsilon_spent"] <= 4
    assert not list(scratch.glob("horoball-*"))


def test_an_address_without_a_cluster_gets_one_message(scratch):
    run = horoball("load", "--ray", f"127.0.0.1:{free_ports(1)[0]}")
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "Cannot join a Ray cluster" in run.stderr
