"""`horoball model`."""

from typing import Annotated

from typer import Argument, Typer

from horoball.clock import in_words
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.terminal import say, table

app = Typer()


@app.command("list")
def list_models(deployment: options.Deployment, key: options.Key = None) -> None:
    """List the stored versions, newest first."""
    with connection.operator(deployment, key) as stub:
        rows = [
            [model.version, in_words(model.create_time.seconds), model.schema_digest[:8], model.note]
            for page in connection.pages(stub.ListModels, pb.ListModelsRequest())
            for model in page.models
        ]
    table([">Version", "Created", "Schema", "From"], rows)


@app.command()
def rollback(
    version: Annotated[int, Argument(min=1, max=2**62)],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Publish an earlier version again. The learning round under way is abandoned, and no budget returns."""
    with connection.operator(deployment, key) as stub:
        saved = stub.RollBackModel(pb.RollBackModelRequest(version=version)).model_version
    say(f"The latest model is version {saved}, with what version {version} had learned.")
