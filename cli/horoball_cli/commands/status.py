"""`horoball status`, `round` and `model`: watching and steering a deployment's rounds and what they have learned."""

from typing import Annotated

from typer import Argument, Typer

from horoball.clock import in_words
from horoball.deployment import Deployment
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.flags import flag_warnings
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_wording.figures import state_of
from horoball_wording.operating import model_origin, overview, rejections, round_purpose

round_app = Typer()
model_app = Typer()


def status(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.operator(deployment, key, start=False) as stub:
        found = stub.GetStatus(pb.GetStatusRequest())
        found.warnings.extend(flag_warnings(stub, Deployment(deployment).app().sensitive))
    show(found, as_json, _print_status)


def _print_status(found: pb.GetStatusResponse) -> None:
    table(["", ""], overview(found).items())
    for problem in found.problems:
        say(f"Problem: {problem}", "red")
    for warning in found.warnings:
        say(warning, "yellow")
    say("\nLatest rounds" if found.rounds else "\nNo round has opened yet.", "bold")
    if found.rounds:
        table(
            ["Name", "Purpose", "State", ">Cohort", "Deadline", "Rejections"], map(_round_row, found.rounds)
        )
    for round_ in found.rounds:
        if round_.note:
            say(f"{round_.name}: {round_.note}", "yellow")


def _round_row(round_: pb.Round) -> list[str]:
    deadline = in_words(round_.deadline.seconds)
    refused = "\n".join(rejections(round_))
    return [round_.name, round_purpose(round_), state_of(round_), f"{round_.cohort:,}", deadline, refused]


@round_app.command("results")
def open_results(deployment: options.Deployment, key: options.Key = None) -> None:
    """Ask the coordinator to open a round of results now. Each extra round adds noise to campaigns' totals."""
    with connection.operator(deployment, key, start=False) as stub:
        opened = stub.OpenRound(pb.OpenRoundRequest(results=pb.OpenRoundRequest.Results())).round
    deadline = in_words(opened.deadline.seconds)
    say(
        f"Opened {opened.name}. It closes when all phones have reported or a day has passed, and by {deadline}."
    )


@round_app.command("close")
def close(
    name: Annotated[str, Argument(help="Such as rounds/7.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Close a round with the reports that it has. Below its least cohort, it releases nothing."""
    with connection.operator(deployment, key, start=False) as stub:
        closed = stub.CloseRound(pb.CloseRoundRequest(name=name)).round
    say(f"{closed.name} is {state_of(closed)}, with a cohort of {closed.cohort:,}. {closed.note}".strip())


@model_app.command("list")
def list_models(deployment: options.Deployment, key: options.Key = None) -> None:
    """List the stored versions, newest first."""
    with connection.operator(deployment, key) as stub:
        rows = [
            [model.version, in_words(model.create_time.seconds), model.schema_digest[:8], model_origin(model)]
            for model in connection.all_pages(stub.ListModels, pb.ListModelsRequest()).models
        ]
    table([">Version", "Created", "Schema", "From"], rows)


@model_app.command()
def rollback(
    version: Annotated[int, Argument(min=1, max=2**62, help="The version of the model to go back to.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Publish an earlier version again. The learning round under way is abandoned, and no budget returns."""
    with connection.operator(deployment, key) as stub:
        saved = stub.RollBackModel(pb.RollBackModelRequest(version=version)).model_version
    say(f"The latest model is version {saved}, with what version {version} had learned.")
