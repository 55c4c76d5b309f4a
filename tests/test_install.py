"""What an install brings: every package that the code imports, and no more of torch than it needs."""

import ast
import itertools
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FROM_THE_BROWSER = {"js", "pyodide", "pyodide_js"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.slow
def test_every_package_that_the_code_imports_is_declared():
    extras = PROJECT["project"]["optional-dependencies"]
    stated = [*PROJECT["project"]["dependencies"]]
    stated += [line for name, lines in extras.items() if name != "dev" for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in stated}
    folders = [ROOT / name for name in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
    sources = [
        path for folder in folders for path in folder.rglob("*.py") if "node_modules" not in path.parts
    ]
    names = {name for path in sources for name in imported(path)}
    names -= {*sys.stdlib_module_names, *FROM_THE_BROWSER, *(folder.name for folder in folders)}
    providers = packages_distributions() | {
        "protobuf": ["protobuf-py"]
    }  # That installs its files through another.
    assert [
        name for name in sorted(names) if declared.isdisjoint(map(canonicalize_name, providers.get(name, ())))
    ] == []


@pytest.fixture
def install(tmp_path):
    """Runs deploy/install with stand-ins for Python, pip and uname. Returns its error and what pip was asked."""

    def run(extras, *options, system="Linux x86_64", python_status=0, cpu_status=0):
        programs = tmp_path / "bin"
        programs.mkdir()
        scripts = {
            "python3": f"exit {python_status}",
            "uname": f"echo {system}",
            "pip": f'echo "$@"; case "$*" in *+cpu*) exit {cpu_status};; esac',
        }
        for name, script in scripts.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        environment = {"PATH": f"{programs}:{os.environ['PATH']}"}
        done = subprocess.run(
            [ROOT / "deploy/install", tmp_path, extras, *options],
            env=environment,
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == bool(done.stderr)
        return done.stderr, done.stdout.splitlines()

    return run


def test_a_server_gets_the_cpu_build_of_torch_and_the_tested_versions(install):
    _, (torch, horoball) = install("postgres,server")
    assert re.search(r"torch==[\d.]+\+cpu$", torch)
    assert horoball.endswith(f"--constraint {ROOT}/constraints.txt {ROOT}[postgres,server]")


def test_pips_options_reach_torch_too_but_only_the_checkout_is_editable(install):
    _, (torch, horoball) = install("server", "--find-links", "wheels", "--editable")
    assert "--find-links wheels --no-deps torch" in torch
    assert horoball.endswith(f"--find-links wheels --editable {ROOT}[server]")


@pytest.mark.parametrize("extras", ["sever", "console, server", "Server", "dependencies"])
def test_an_extra_that_pip_would_skip_or_bring_cuda_for_is_refused(install, extras):
    error, asked = install(extras)
    assert ("has no extra" in error, asked) == (True, [])


def test_the_constraints_pin_each_requirement_to_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().split()
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    stated = itertools.chain(
        PROJECT["project"]["dependencies"], *PROJECT["project"]["optional-dependencies"].values()
    )
    for requirement in map(Requirement, stated):
        if requirement.name != "horoball":
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_a_helper_needs_no_torch_and_so_installs_anywhere(install):
    error, [horoball] = install("helper", system="Darwin x86_64")
    assert (error, horoball.endswith("[helper]")) == ("", True)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ({"python_status": 1}, "Python 3.11 or later"),
        ({"system": "Darwin x86_64"}, "Apple silicon"),
        ({"cpu_status": 1}, "The CPU build"),
    ],
)
def test_an_install_that_cannot_work_says_why_and_brings_nothing_else(install, trouble, said):
    error, asked = install("simulator", **trouble)
    assert said in error
    assert not any("[simulator]" in line for line in asked)
