"""`horoball score`."""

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
    Deployment(deployment).app()
    people = read_population(population, warn)
    write_scores(Deployment(deployment), people, out)
    say(f"Wrote the scores of {len(people):,} people to {out}.")
