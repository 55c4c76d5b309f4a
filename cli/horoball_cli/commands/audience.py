"""`horoball audience`: a marketer keeps audiences under names, for later campaigns."""

from typing import Annotated

from typer import Argument, Typer

from horoball_cli import connection, options
from horoball_cli.audience_options import AudienceOptions
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_marketer import Page, SavedAudience
from horoball_wording.audience import read_back
from horoball_wording.money import Currency

audience_app = Typer()

Title = Annotated[str, Argument(help="Your name for the audience.")]


@audience_app.command()
@options.grouped
def save(
    title: Title,
    deployment: options.Deployment,
    audience: AudienceOptions,
    size: options.Size = 0,
    key: options.Key = None,
) -> None:
    """Keep an audience, for `campaign create --saved` and the console."""
    stated = audience.read()
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        saved = client.audiences.save(title, stated, size=size)
    say(f"Saved {title}: {read_back(saved.audience_in_words, currency)}.")


@audience_app.command("list")
def list_audiences(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your saved audiences."""
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        found = client.audiences.list().whole()
    show(found, as_json, _print_saved, currency)


@audience_app.command()
def delete(title: Title, deployment: options.Deployment, key: options.Key = None) -> None:
    """Delete a saved audience. Campaigns keep their own copies."""
    with connection.marketer(deployment, key) as client:
        client.audiences.delete(client.audiences.get(title))
    say(f"Deleted {title}.")


def _print_saved(audiences: Page[SavedAudience], currency: Currency) -> None:
    rows = [
        [saved.title, read_back(saved.audience_in_words, currency), f"{saved.size:,}" if saved.size else ""]
        for saved in audiences
    ]
    table(["Title", "Audience", ">Size"], rows)
