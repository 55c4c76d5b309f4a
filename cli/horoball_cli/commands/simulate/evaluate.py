"""`horoball evaluate`."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Option

from horoball.files import new_folder
from horoball.private_sum.policy import Policy
from horoball_cli import options
from horoball_cli.render.terminal import errors, plain, say, table, warn
from horoball_simulator.evaluation import report, study
from horoball_simulator.populations.population import read_population

DEFAULT_OUT = Path("evaluation")


def evaluate(
    population: options.PopulationArgument,
    out: Annotated[Path, Option(help="The folder to make, for report.html and report.json.")] = DEFAULT_OUT,
    epsilon: options.Epsilon = 4.0,
    seed: Annotated[int, Option(min=0, help="Fixes the split and the noise.")] = 0,
    quick: Annotated[bool, Option("--quick", help="Only the default model and the baselines.")] = False,
) -> None:
    policy, people = Policy(epsilon=epsilon), read_population(population, warn)
    with new_folder(out) as draft, errors.status("Loading") as status:
        findings = study.evaluate(
            people.schema,
            people.people,
            policy=policy,
            seed=seed,
            quick=quick,
            announce=lambda part: status.update(plain(f"Measuring {part}")),
        )
        (draft / "report.json").write_text(json.dumps(asdict(findings), indent=2) + "\n", "utf-8")
        (draft / "report.html").write_text(report.render(findings, title=population.resolve().name), "utf-8")
    shown = len(report.MEASURES)
    table(
        ["Method", *(f">{label}" for label in report.MEASURES.values())],
        [[name, *map(report.figure, astuple(row)[:shown])] for name, row in findings.quality.items()],
    )
    say(f"\nThe plots and the paper's tables are in {out / 'report.html'}, and the figures in report.json.")
