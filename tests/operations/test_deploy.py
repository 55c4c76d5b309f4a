"""The files in deploy/, checked by systemd, Prometheus and nginx, and against running servers."""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from horoball import limits
from horoball.credentials import Role
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball_cli.commands.http import DEFAULT_LISTEN
from horoball_console.config import DEFAULT_PORT, ConsoleConfig
from horoball_console.server import serving
from horoball_server.coordinator.jobs import lanes
from horoball_server.runtime.http_server import IDLE_SECONDS
from horoball_server.runtime.launcher import STOP_SECONDS
from horoball_simulator.rig import free_ports
from tests.harness import DAY
from tests.http_client import call, fetch
from tests.programs import program
from tests.server.runtime.test_metrics_and_logs import scrape

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = (DEPLOY / "alerts.yml").read_text()
INSTALLED = "/opt/horoball/bin/horoball"
HOROBALL = str(Path(sys.executable).with_name("horoball"))


def unit(role):
    return (DEPLOY / f"horoball-{role}.service").read_text().replace(INSTALLED, HOROBALL)


def settings(role, name):
    return re.findall(rf"(?m)^{name}=(.*)", unit(role))


def run(name, *arguments):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(("role", "servers"), [("coordinator", 2), ("helper", 1), ("console", 0)])
def test_a_unit_is_sound_and_hardened_and_waits_for_its_servers(role, servers, tmp_path):
    path = tmp_path / f"horoball-{role}.service"
    path.write_text(unit(role))
    # An unknown setting brings only a warning, which names the file.
    assert path.name not in run("systemd-analyze", "verify", path)
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", path)
    assert int(*settings(role, "TimeoutStopSec")) > servers * STOP_SECONDS
    [user] = settings(role, "User")
    [state] = settings(role, "StateDirectory")
    assert re.search(rf"(?m)^u {user} .* /var/lib/{state}$", (DEPLOY / "horoball.sysusers").read_text())


def test_prometheus_accepts_the_configuration_and_the_rules():
    run("promtool", "check", "config", DEPLOY / "prometheus.yml")
    run("promtool", "check", "rules", "--lint-fatal", DEPLOY / "alerts.yml")


@contextmanager
def nginx(name, upstream, world):
    """Run one of the proxies' sites with the world's certificate and another upstream, and yield its port."""
    [port] = free_ports(1)
    site = re.sub(r"127\.0\.0\.1:\d+", upstream, (DEPLOY / name).read_text())
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    site = re.sub(r"/etc/ssl/\S+pem", str(world.deployment.coordinator / "tls.pem"), site)
    scratch = world.folder
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    folders = "".join(f"{kind}_temp_path {scratch / kind};" for kind in kinds)
    path = scratch / "nginx.conf"
    settings = f"daemon off; pid {scratch}/pid; user {scratch.owner()} {scratch.group()};"
    path.write_text(f"{settings} events {{}} http {{ access_log off; {folders}\n{site} }}")
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([program("nginx"), "-e", "stderr", "-c", path]))
        stack.callback(process.terminate)
        for _ in range(300):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port


def test_nginx_passes_calls_origins_and_refusals_through_and_nothing_else(make_world):
    world = make_world(http_port=0, origins=["https://app.example.com"])
    site = (DEPLOY / "nginx.conf").read_text()
    assert int(re.search(r"keepalive_timeout (\d+)s", site)[1]) < IDLE_SECONDS
    assert DEFAULT_LISTEN in site
    tls = ssl.create_default_context(cadata=world.app.coordinator.ca)
    key = world.deployment.key(Role.MARKETER)
    most_bytes, _ = limits.CALL_LIMITS["MarketerService"]
    with nginx("nginx.conf", world.config.http.listen, world) as port:
        url = f"https://127.0.0.1:{port}"

        def list_campaigns(body, **headers):
            return call(url, "MarketerService.ListCampaigns", key, body, headers=headers, tls=tls)

        reply = list_campaigns(b"{}".ljust(most_bytes), origin="https://app.example.com")
        assert (reply.json, reply.headers["access-control-allow-origin"]) == ({}, "https://app.example.com")
        assert list_campaigns(b"{}".ljust(most_bytes + 1)).error.reason == "REQUEST_TOO_LARGE"
        assert fetch(url, tls=tls).status == 404


def test_an_operator_signs_in_to_the_console_through_nginx(world):
    assert f"127.0.0.1:{DEFAULT_PORT}" in (DEPLOY / "nginx-console.conf").read_text()
    [console_port] = free_ports(1)
    config = ConsoleConfig(port=console_port, hosts=("localhost",), behind_proxy=True)
    trusting = HTTPSHandler(context=ssl.create_default_context(cadata=world.app.coordinator.ca))
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(), trusting)
    with serving(world.deployment, config), nginx("nginx-console.conf", config.address, world) as port:
        url = f"https://localhost:{port}/sign-in"
        with browser.open(url) as page:
            token = re.search(r'name="csrf_token" value="([^"]+)"', page.read().decode())[1]
        form = urlencode({"csrf_token": token, "key": world.deployment.key(Role.OPERATOR)})
        with browser.open(url, form.encode()) as page:
            assert page.url == f"https://localhost:{port}/operator"


def failing(task):
    return f'horoball_job_failing{{task="{task}",'


def succeeded(task):
    return f'horoball_job_last_success_timestamp_seconds{{task="{task}",'


def calls(outcome):
    return f'horoball_calls_total{{outcome="{outcome}",'


# An hour of series, a sample a minute, and the alerts that are firing at its end.
HOURS = [
    ({"up{": "1x50 0x10"}, ["Down"]),
    ({"up{": "1x58 0x1"}, []),
    ({"process_start_time_seconds{": "1x40 2x4 3x4 4x10"}, ["Restarting"]),
    ({"process_start_time_seconds{": "1x40 2x20"}, []),
    ({failing("clock"): "1x60", failing("pruning"): "1x60"}, ["ClockUntrusted"]),
    ({failing("helper"): "1x60", failing("learning"): "1x60"}, ["HelperUnreachable"]),
    ({failing("helper"): "0x60", failing("certificate"): "1x60"}, ["JobFailing"]),
    ({failing("helper"): "0x57 1x2", failing("keys"): "0x55 1x4"}, []),
    ({succeeded("learning"): "-9000x60", failing("learning"): "0x60"}, ["JobStuck"]),
    ({succeeded("pruning"): "0x60", succeeded("learning"): "0+60x60"}, []),
    ({succeeded("learning"): "-9000x60", failing("learning"): "1x60"}, ["JobFailing"]),
    ({succeeded("learning"): "-9000x60", failing("clock"): "1x60"}, ["ClockUntrusted"]),
    (
        {calls("OK"): "0+90x60", calls("INTERNAL"): "0+10x60", calls("WRONG_ROLE"): "0+900x60"},
        ["CallsFailing"],
    ),
    ({calls("OK"): "0+99x60", calls("INTERNAL"): "0+1x60", calls("NO_CREDENTIAL"): "0+900x60"}, []),
    ({"horoball_free_disk_bytes{": "1e9x60"}, ["DiskFilling"]),
    ({"horoball_free_disk_bytes{": "1e11-1e8x60"}, ["DiskFilling"]),
    ({"horoball_free_disk_bytes{": "1e11-1e6x60"}, []),
    ({'horoball_round_overdue_seconds{lane="results",': "9000+60x60"}, ["RoundStuck"]),
    ({'horoball_round_overdue_seconds{lane="results",': "0+60x60"}, []),
    ({'horoball_abandoned_rounds{lane="learning",': "2x60"}, ["RoundsAbandoned"]),
    ({'horoball_abandoned_rounds{lane="learning",': "1x60"}, []),
    ({'horoball_sum_age_seconds{lane="learning",': f"{31 * DAY}x60"}, ["LearningStalled"]),
    ({'horoball_sum_age_seconds{lane="results",': f"{31 * DAY}x60"}, []),
]


def test_each_alert_fires_for_its_trouble_and_no_other(tmp_path):
    assert {name for _, names in HOURS for name in names} == set(re.findall(r"alert: Horoball(\w+)", ALERTS))
    target = 'job="horoball-coordinator",instance="a"}'
    cases = [
        {
            "interval": "1m",
            "input_series": [
                {"series": start + target, "values": values} for start, values in series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "60m",
                    "exp_samples": [
                        {"labels": f'{{alertname="Horoball{name}"}}', "value": 1} for name in names
                    ],
                }
            ],
        }
        for series, names in HOURS
    ]
    path = tmp_path / "cases.yml"
    path.write_text(json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": cases}))
    run("promtool", "test", "rules", path)


def test_the_gauges_follow_the_rounds(learning):
    world, phones = learning

    def gauges():
        lanes.measure(world.coordinator)
        names = "round_overdue_seconds", "abandoned_rounds", "sum_age_seconds"
        return [REGISTRY.get_sample_value(f"horoball_{name}", {"lane": "learning"}) for name in names]

    assert gauges() == [0, 0, 0]
    world.clock.advance(days=4)
    assert gauges() == [DAY, 0, 0]
    world.settle()
    assert gauges() == [0, 1, 0]
    for phone in phones:
        phone.sync()
    world.settle()
    world.clock.advance(days=1)
    assert gauges() == [0, 0, pytest.approx(DAY, abs=2)]


@pytest.mark.slow
def test_the_units_commands_export_all_that_the_alerts_name_and_stop_cleanly(world):
    world.stop_coordinator()
    world.stop_helper()
    folders = {
        "helper": world.deployment.helper.rename(world.folder / "helper"),
        "coordinator": world.deployment.folder,
    }
    ports = dict(zip(folders, free_ports(2), strict=True))
    processes = []
    named = set(re.findall(r"\b(?:horoball|process)_\w+", ALERTS))
    named |= {f"task={task}" for task in re.findall(r'task="(\w+)"', ALERTS)}
    of_rounds = {name for name in named if re.search("round|sum|task=helper", name)}
    with ExitStack() as stack:
        for role, folder in folders.items():
            [line] = settings(role, "ExecStart")
            assert re.search(r"--metrics (\S+)", line)[1] in (DEPLOY / "prometheus.yml").read_text()
            line = re.sub(r"/var/lib/\S+", shlex.quote(str(folder)), line)
            line = re.sub(r":\d+$", f":{ports[role]}", line)
            environment = os.environ | dict(pair.split("=") for pair in settings(role, "Environment"))
            process = stack.enter_context(
                subprocess.Popen(shlex.split(line), env=environment, stdout=subprocess.PIPE)
            )
            stack.callback(process.terminate)
            assert b"is listening" in process.stdout.readline()
            processes.append(process)
        OperatorServiceStub(world.channel(world.deployment.key(Role.OPERATOR))).GetStatus(
            pb.GetStatusRequest()
        )
        for _ in range(100):  # Each job must have had its first turn.
            helper, coordinator = map(exported, ports.values())
            if named <= coordinator and named - of_rounds <= helper:
                break
            time.sleep(0.2)
    assert named - coordinator == set()
    assert named - of_rounds - helper == set()
    assert [process.returncode for process in processes] == [0, 0]


def exported(port):
    samples = [sample for family in text_string_to_metric_families(scrape(port)) for sample in family.samples]
    return {sample.name for sample in samples} | {f"task={sample.labels.get('task')}" for sample in samples}
