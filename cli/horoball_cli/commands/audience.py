"""`horoball audience`: a marketer keeps audiences under names, for later campaigns."""

from typing import Annotated

from typer import Argument, Typer

from horoball.errors import NotFoundError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_cli import connection, options
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_wording.campaign import NO_WORDS

audience_app = Typer()

Title = Annotated[str, Argument(help="Your name for the audience.")]


@audience_app.command()
@options.grouped
def save(
    title: Title,
    deployment: options.Deployment,
    audience: options.AudienceOptions,
    size: options.Size = 0,
    key: options.Key = None,
) -> None:
    """Keep an audience, for `campaign create --saved` and the console."""
    draft = pb.SavedAudience(title=title, audience=audience.read(), size=size)
    with connection.marketer(deployment, key) as stub:
        saved = stub.CreateSavedAudience(pb.CreateSavedAudienceRequest(saved_audience=draft)).saved_audience
    say(f"Saved {title}: {saved.audience_in_words}.")


@audience_app.command("list")
def list_audiences(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your saved audiences."""
    with connection.marketer(deployment, key) as stub:
        found = connection.all_pages(stub.ListSavedAudiences, pb.ListSavedAudiencesRequest())
    show(found, as_json, _print_saved)


@audience_app.command()
def delete(title: Title, deployment: options.Deployment, key: options.Key = None) -> None:
    """Delete a saved audience. Campaigns keep their own copies."""
    with connection.marketer(deployment, key) as stub:
        stub.DeleteSavedAudience(pb.DeleteSavedAudienceRequest(name=saved_audience(stub, title).name))
    say(f"Deleted {title}.")


def saved_audience(stub: MarketerServiceStub, title: str) -> pb.SavedAudience:
    """Return the marketer's saved audience with this title, or raise NotFoundError."""
    for saved in connection.all_pages(
        stub.ListSavedAudiences, pb.ListSavedAudiencesRequest()
    ).saved_audiences:
        if saved.title == title:
            return saved
    raise NotFoundError("UNKNOWN_SAVED_AUDIENCE", f"You have no saved audience called {title!r}.")


def _print_saved(response: pb.ListSavedAudiencesResponse) -> None:
    rows = [
        [saved.title, saved.audience_in_words or NO_WORDS, f"{saved.size:,}" if saved.size else ""]
        for saved in response.saved_audiences
    ]
    table(["Title", "Audience", ">Size"], rows)
