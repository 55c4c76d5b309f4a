"""`horoball round`."""

from typing import Annotated

from typer import Argument, Typer

from horoball.clock import in_words
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.terminal import say
from horoball_wording.figures import state_of

app = Typer()


@app.command("results")
def open_results(deployment: options.Deployment, key: options.Key = None) -> None:
    """Open a round of campaign results now. Each extra release adds noise to the campaigns' totals."""
    with connection.operator(deployment, key, start=False) as stub:
        opened = stub.OpenRound(pb.OpenRoundRequest(results=pb.OpenRoundRequest.Results())).round
    deadline = in_words(opened.deadline.seconds)
    say(
        f"Opened {opened.name}. It closes when all phones have reported or a day has passed, and by {deadline}."
    )


@app.command("close")
def close(
    name: Annotated[str, Argument(help="Such as rounds/7.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Close a round with the reports that it has. Below its least cohort, it releases nothing."""
    with connection.operator(deployment, key, start=False) as stub:
        closed = stub.CloseRound(pb.CloseRoundRequest(name=name)).round
    say(f"{closed.name} is {state_of(closed)}, with a cohort of {closed.cohort:,}. {closed.note}".strip())
