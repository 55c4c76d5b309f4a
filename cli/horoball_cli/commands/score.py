"""`horoball score`: writing the score, and the chance of a purchase, that each person's phone gives each category."""

from pathlib import Path
from typing import Annotated

from typer import Option

from horoball.deployment import Deployment
from horoball.files import replacing
from horoball_cli import options
from horoball_cli.render.terminal import say, warn
from horoball_simulator.populations.population import read_population


def score(
    deployment: options.DeploymentArgument,
    population: options.PopulationArgument,
    out: Annotated[
        Path, Option(help="The .npz file to write: person_ids, category_ids, scores and next_purchase.")
    ],
) -> None:
    with replacing(out) as draft:  # A bad path is refused before any work.
        people = read_population(population, warn)
        from horoball_simulator.scoring import write_scores

        write_scores(Deployment(deployment), people, draft)
    say(f"Wrote the scores of {len(people):,} people to {out}.")
