"""`horoball audience`: a marketer keeps audiences under names, for later campaigns."""

from typing import Annotated

from typer import Argument, Option, Typer

from horoball.errors import InvalidError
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


@audience_app.command()
@options.grouped
def update(
    *,
    title: Title,
    deployment: options.Deployment,
    rename: Annotated[str | None, Option(metavar="TITLE", help="Its new name.")] = None,
    audience: AudienceOptions,
    size: Annotated[
        int | None, Option(min=0, max=options.MAX_INT32, help="Zero goes back to the audience as stated.")
    ] = None,
    key: options.Key = None,
) -> None:
    """Change or rename a saved audience. Any audience option replaces the whole audience."""
    stated = audience.read() if audience.is_given else None
    if rename is None and stated is None and size is None:
        raise InvalidError("BAD_OPTION", "Name something to change, such as --rename or --any.")
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        saved = client.audiences.update(client.audiences.get(title), title=rename, audience=stated, size=size)
    say(f"Saved {saved.title}: {_in_words(saved, currency)}")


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


def _in_words(saved: SavedAudience, currency: Currency) -> str:
    return saved.problem or read_back(saved.audience_in_words, currency)


def _print_saved(audiences: Page[SavedAudience], currency: Currency) -> None:
    rows = [
        [saved.title, _in_words(saved, currency), f"{saved.size:,}" if saved.size else ""]
        for saved in audiences
    ]
    table(["Title", "Audience", ">Size"], rows)
