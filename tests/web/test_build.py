"""The web build: what it writes, what it refuses, and what it pins."""

import gzip
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from horoball.credentials import Role, new_credential
from horoball.wire.endpoint import Endpoint
from horoball_web import toolchain
from horoball_web.build import build_app, build_host, content_policy
from tests.programs import program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def config(fake):
    coordinator = Endpoint("example.com:7443", http_url="https://example.com:7480/horoball")
    return replace(fake.config, coordinator=coordinator, enrolment_code=new_credential(Role.ENROLMENT))


@pytest.fixture
def app_json(config, tmp_path):
    (tmp_path / "app.json").write_text(config.to_json())
    return tmp_path / "app.json"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_app_is_small_has_no_code_and_is_the_same_when_built_again(horoball, app_json, config, tmp_path):
    program("npm")
    out = tmp_path / "site"
    assert "connect-src 'self' https://example.com:7480;" in horoball("app", "build", app_json, "--out", out)
    built = contents(out)
    assert sum(len(gzip.compress(content, 6)) for content in built.values()) <= 15_000_000
    assert not any(config.enrolment_code.encode() in content for content in built.values())
    assert b"horoball/numpy.zip" in built[Path("service-worker.js")]
    assert contents(build_app(app_json, out)) == built


@pytest.mark.slow
def test_the_host_alone_leaves_the_page_beside_it(horoball, app_json, tmp_path):
    program("npm")
    (tmp_path / "index.html").write_text("mine")
    for _ in range(2):
        horoball("app", "build", app_json, "--out", tmp_path, "--host-only")
    assert (tmp_path / "index.html").read_text() == "mine"
    assert "openProfile" in (tmp_path / "horoball/index.d.ts").read_text()


def test_a_folder_with_other_files_is_left_alone(app_json, tmp_path, refused):
    with refused("FOLDER_IN_USE"):
        build_app(app_json, tmp_path)
    with refused("FOLDER_IN_USE"):
        build_app(app_json, app_json)
    assert list(tmp_path.iterdir()) == [app_json]


def test_a_deployment_without_http(fake, tmp_path, refused):
    (tmp_path / "app.json").write_text(fake.config.to_json())
    with refused("NO_HTTP_URL"):
        build_host(tmp_path / "app.json", tmp_path)


@pytest.mark.parametrize(
    ("scripts", "reason", "words"),
    [
        ({}, "NO_NODE", "`node` is not on PATH"),
        ({"node": "echo v18.1.0"}, "NO_NODE", "found v18.1.0"),
        (
            {"node": "echo v20.1.0", "npm": "echo ENOTFOUND >&2; exit 1"},
            "DOWNLOAD_FAILED",
            "network.*\nENOTFOUND",
        ),
    ],
)
def test_a_missing_tool_or_network_is_named(app_json, tmp_path, monkeypatch, refused, scripts, reason, words):
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    monkeypatch.setitem(os.environ, "XDG_CACHE_HOME", str(tmp_path / "cache"))
    with refused(reason) as caught:
        build_host(app_json, tmp_path / "site")
    assert re.search(words, str(caught.value))
    assert list(tmp_path.glob("cache/horoball/*")) == []


def test_the_policy_names_only_the_coordinators_origin(config):
    assert re.findall(r"\w+://[^;]+", content_policy(config)) == ["https://example.com:7480"]


def test_every_package_is_pinned_by_hash_and_names_no_registry():
    lock = json.loads((toolchain.SOURCE / "package-lock.json").read_text())
    del lock["packages"][""]
    assert all("integrity" in package and "resolved" not in package for package in lock["packages"].values())


def test_a_browser_runs_the_pure_libraries_that_the_tests_run():
    tested = (ROOT / "constraints.txt").read_text().lower().replace("_", "-").split()
    for name in ("libraries", "readers"):
        pins = re.findall(
            r"(?m)^(\S+) --hash=sha256:", (toolchain.SOURCE / f"runtime/{name}.txt").read_text()
        )
        assert pins
        assert set(pins) <= set(tested)
