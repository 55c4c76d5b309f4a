"""`horoball audience`."""

from typing import Annotated

from typer import Argument, Typer

from horoball.errors import NotFoundError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball_cli import connection, options
from horoball_cli.render.campaign import NO_WORDS
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table

app = Typer()

Title = Annotated[str, Argument(help="Your name for the audience.")]


@app.command()
def save(
    title: Title,
    deployment: options.Deployment,
    any_of: options.AnyOf = None,
    all_of: options.AllOf = None,
    any_files: options.AnyFiles = None,
    none_of: options.NoneOf = None,
    where: options.Where = None,
    size: options.Size = 0,
    key: options.Key = None,
) -> None:
    """Keep an audience, for `campaign create --saved` and the console."""
    audience = audience_to_proto(options.read_audience(any_of, all_of, any_files, none_of, where))
    draft = pb.SavedAudience(title=title, audience=audience, size=size)
    with connection.marketer(deployment, key) as stub:
        saved = stub.CreateSavedAudience(pb.CreateSavedAudienceRequest(saved_audience=draft)).saved_audience
    say(f"Saved {title}: {saved.audience_in_words}.")


@app.command("list")
def list_audiences(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your saved audiences."""
    with connection.marketer(deployment, key) as stub:
        show(pb.ListSavedAudiencesResponse(saved_audiences=_everything(stub)), as_json, _print_saved)


@app.command()
def delete(title: Title, deployment: options.Deployment, key: options.Key = None) -> None:
    """Delete a saved audience. Campaigns keep their own copies."""
    with connection.marketer(deployment, key) as stub:
        stub.DeleteSavedAudience(pb.DeleteSavedAudienceRequest(name=saved_audience(stub, title).name))
    say(f"Deleted {title}.")


def saved_audience(stub: MarketerServiceStub, title: str) -> pb.SavedAudience:
    for saved in _everything(stub):
        if saved.title == title:
            return saved
    raise NotFoundError("UNKNOWN_SAVED_AUDIENCE", f"You have no saved audience called {title!r}.")


def _everything(stub: MarketerServiceStub) -> list[pb.SavedAudience]:
    pages = connection.pages(stub.ListSavedAudiences, pb.ListSavedAudiencesRequest())
    return [saved for page in pages for saved in page.saved_audiences]


def _print_saved(response: pb.ListSavedAudiencesResponse) -> None:
    rows = [
        [one.title, one.audience_in_words or NO_WORDS, f"{one.size:,}" if one.size else ""]
        for one in response.saved_audiences
    ]
    table(["Title", "Audience", ">Size"], rows)
