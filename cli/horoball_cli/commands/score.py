"""`horoball score`: writing the score that each person's phone would give each category."""

from pathlib import Path
from typing import Annotated

from typer import Option

from horoball.deployment import Deployment
from horoball_cli import options
from horoball_cli.render.terminal import say, warn
from horoball_simulator.populations.population import read_population
from horoball_simulator.scoring import write_scores


def score(
    deployment: options.DeploymentArgument,
    population: options.PopulationArgument,
    out: Annotated[Path, Option(help="The .npz file to write: person_ids, category_ids and scores.")],
) -> None:
    files = Deployment(deployment)
    files.app()  # Refuses a folder that is not a deployment, before the population is read.
    people = read_population(population, warn)
    write_scores(files, people, out)
    say(f"Wrote the scores of {len(people):,} people to {out}.")
