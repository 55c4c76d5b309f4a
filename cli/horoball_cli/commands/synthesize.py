"""`horoball synthesize`: writing synthetic people, from a deployment or from a consented panel."""

from pathlib import Path
from typing import Annotated

from typer import Option

from horoball import limits
from horoball.errors import InvalidError
from horoball.files import new_folder
from horoball_cli import options
from horoball_cli.render.terminal import progress, say, warn
from horoball_simulator.populations import synthesis
from horoball_simulator.populations.population import read_population


def synthesize(
    out: Annotated[Path, Option(help="The population folder to make.")],
    deployment: Annotated[
        Path | None, Option("--deployment", "-d", help="Write this deployment's private synthetic people.")
    ] = None,
    panel: Annotated[
        Path | None, Option(help="Or train the paper's GAN on this consented population. NOT private.")
    ] = None,
    people: Annotated[
        int | None,
        Option(min=1, max=limits.MAX_SYNTHESIZED, help="By default, as many as there are real ones."),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the panel. The paper made 50.")] = None,
) -> None:
    with new_folder(out) as draft:  # Refuses a folder in use before any training, and not after.
        if deployment and not panel:
            options.check_file(deployment)
            from horoball_server.coordinator.workflows.folder import latest_knowledge

            made = synthesis.from_deployment(latest_knowledge(deployment), people)
            label = synthesis.FROM_DEPLOYMENT
        elif panel and not deployment:
            members = read_population(panel, warn)
            with progress("Training the GAN", None):
                made = synthesis.from_panel(members, people, epochs=epochs)
            label = synthesis.FROM_PANEL
        else:
            raise InvalidError("BAD_OPTION", "Give either --deployment or --panel.")
        synthesis.write_labelled(made, label, draft)
    say(f"Wrote {len(made):,} people to {out}.")
    say(label.notice, "" if label.differentially_private else "bold yellow")
