"""Check that the servers' costs stay level from a few phones to ten times as many, and over many rounds."""

import argparse
import os
import statistics

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from horoball_simulator.load.run import run_load
from horoball_simulator.load.scenario import Scenario


def passed(scenario):
    """Run a load test, check that nothing in it failed, and return its result."""
    result = run_load(scenario)
    assert not list(result.failures()), list(result.failures())
    return result


def over_phones(few, many):
    """Print the CPU per report and the coordinator's peak memory, for a small load test and a large one."""
    figures = []
    for phones in (few, many):
        found = passed(Scenario(phones=phones)).as_json()
        figures.append((found["cpu_ms_per_report"], found["roles"]["coordinator"]["peak_memory_mib"]))
        costs = ", ".join(f"{role} {used['cpu_ms_per_report']:.2f}" for role, used in found["roles"].items())
        print(
            f"{phones:,} phones, {found['rate']['achieved']:.0f} a second: {figures[-1][0]:.2f} ms ({costs})"
        )
        print(f"  the coordinator's peak is {figures[-1][1]:.0f} MiB", flush=True)
    (few_ms, few_mib), (many_ms, many_mib) = figures
    print(f"CPU per report: {many_ms / few_ms - 1:+.0%}")
    print(f"Coordinator's memory: {many_mib - few_mib:+.0f} MiB")


def over_rounds(rounds, phones, categories, dimensions):
    """Print each process's median memory in each fifth of a load test of many rounds."""
    results = passed(
        Scenario(phones=phones, rounds=rounds, categories=categories, dimensions=dimensions)
    ).rounds
    print(f"{rounds} rounds of {phones} phones and {results[0].values:,} values. Median MiB by fifths:")
    fifths = [results[part * rounds // 5 : (part + 1) * rounds // 5] for part in range(5)]
    for role in results[0].memory_mib:
        medians = (statistics.median(result.memory_mib[role] for result in fifth) for fifth in fifths)
        print(f"  {role:12}", *(f"{median:7.1f}" for median in medians))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = parser.add_subparsers(required=True)
    for name, run, defaults in (
        ("phones", over_phones, {"few": 5_000, "many": 50_000}),
        ("rounds", over_rounds, {"rounds": 200, "phones": 20, "categories": 400, "dimensions": 8}),
    ):
        kind = kinds.add_parser(name)
        kind.set_defaults(run=run)
        for option, default in defaults.items():
            kind.add_argument(f"--{option}", type=int, default=default)
    options = vars(parser.parse_args())
    options.pop("run")(**options)
