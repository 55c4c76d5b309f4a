"""Measure the time, CPU and peak memory of `horoball simulate` or `horoball demo`, over all of its processes.

python benchmarks/simulation_cost.py simulate POPULATION
python benchmarks/simulation_cost.py --against CHECKOUT --people 5000 simulate POPULATION
python benchmarks/simulation_cost.py --against CHECKOUT demo

Unless the command has an --out, its deployment is deleted.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from horoball_simulator.populations.population import read_population, write_population

SAMPLE_SECONDS = 0.25
THIS_CHECKOUT = Path(__file__).resolve().parents[1]
HOROBALL = (sys.executable, "-P", "-c", "from horoball_cli.main import main; main()")


def environment_of(checkout):
    """Return the environment in which Python imports Horoball from a checkout, whichever one is installed."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    folders = (str((checkout / package).resolve().parent) for package in packages)
    return os.environ | {"PYTHONPATH": os.pathsep.join(folders)}


def role_of(process, command):
    """Name the part that a process plays in a running command."""
    if process == command:
        return "command"
    for server in ("coordinator", "helper"):
        if f"horoball_server.{server}" in process.cmdline():
            return server
    return "phones" if process.parent() == command else "learning"


def waited_for_seconds():
    """Return the CPU time of all the descendants that have ended and been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(checkout, arguments, out):
    """Run a command of a checkout, print what it cost, and return its CPU seconds."""
    started = time.monotonic()
    before = waited_for_seconds()
    peak_bytes = 0
    sampled = {}
    command = psutil.Popen(
        [*HOROBALL, *arguments, "--out", out], env=environment_of(checkout), stdout=subprocess.DEVNULL
    )
    while command.poll() is None:
        with suppress(psutil.Error):
            family = [command, *command.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in family))
            for process in family:
                if process.status() != psutil.STATUS_ZOMBIE:
                    sampled[process.pid] = (role_of(process, command), sum(process.cpu_times()[:2]))
        time.sleep(SAMPLE_SECONDS)
    if command.returncode:
        sys.exit(f"The command failed in {checkout}.")
    roles = Counter()
    for role, seconds in sampled.values():
        roles[role] += seconds
    # The kernel's total is exact for processes that were waited for. Samples catch any that were not.
    cpu_seconds = max(waited_for_seconds() - before, roles.total())
    reports = json.loads((out / "summary.json").read_text())["reports_accepted"]
    print(f"{checkout}: {time.monotonic() - started:.0f} s, peak {peak_bytes / 2**30:.2f} GiB resident")
    print(f"  {cpu_seconds:.1f} CPU s: " + ", ".join(f"{role} {spent:.1f}" for role, spent in roles.items()))
    print(f"  {reports:,} reports, at {1000 * cpu_seconds / reports:.1f} ms of CPU each", flush=True)
    return cpu_seconds


def write_sample(folder, size, out):
    """Write a population of `size` people from the one in a folder. They are the same people in every run."""
    population = read_population(folder)
    records = random.Random(0).sample(population.records, size)
    write_population(replace(population, records=tuple(records)), out)


def main(options, scratch):
    arguments = options.command
    out = scratch / "this"
    if "--out" in arguments:
        place = arguments.index("--out")
        out = Path(arguments[place + 1])
        del arguments[place : place + 2]
    if options.people:
        write_sample(Path(arguments[1]), options.people, scratch / "people")
        arguments[1] = scratch / "people"
    cpu_seconds = measure(THIS_CHECKOUT, arguments, out)
    if options.against:
        theirs = measure(options.against, arguments, scratch / "other")
        print(f"This checkout takes {cpu_seconds / theirs:.2f} of the other's CPU.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="run the command there too")
    parser.add_argument("--people", type=int, help="take only this many of the population")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="simulate or demo, with its arguments")
    options = parser.parse_args()
    if options.command[:1] not in (["simulate"], ["demo"]):
        parser.error("the command must be simulate or demo")
    if options.people and (options.command[0] != "simulate" or len(options.command) < 2):
        parser.error("--people needs simulate POPULATION")
    with tempfile.TemporaryDirectory(prefix="horoball-cost-") as folder:
        main(options, Path(folder))
