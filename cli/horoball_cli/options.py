"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DeploymentArgument = Annotated[Path, Argument(metavar="DEPLOYMENT", help="The deployment's folder.")]
DeploymentOption = Annotated[
    Path,
    Option(
        "--deployment",
        "-d",
        envvar="HOROBALL_DEPLOYMENT",
        help="The deployment's folder, or any folder with its app.json and your key file.",
    ),
]
PopulationArgument = Annotated[
    Path,
    Argument(metavar="POPULATION", help="A folder with taxonomy.csv, interests.csv and maybe people.csv."),
]
NewDeploymentOption = Annotated[Path, Option("--out", help="The folder to make the deployment in.")]
EpsilonOption = Annotated[float, Option(help="The privacy budget of one phone for one period.")]
HostsOption = Annotated[
    list[str] | None,
    Option(
        "--host", help="A name or address that clients reach the server at. Without one it stays on loopback."
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
RayOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the phones on this Ray cluster, not in local processes.")
]
