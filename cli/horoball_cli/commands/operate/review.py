"""`horoball review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from horoball import limits
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.campaign import print_for_review
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_wording.operating import standing

app = Typer()

Etag = Annotated[str, Option(help="As `review show` printed it, so that you decide on what you have read.")]
Reason = Annotated[str, Option(help="The marketer sees it.")]


@app.command("list")
def list_campaigns(
    deployment: options.Deployment,
    everything: Annotated[bool, Option("--all", help="Also those that do not wait.")] = False,
    marketer: Annotated[str, Option(metavar="HOLDER", help="Only this marketer's.")] = "",
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """List the campaigns that wait for approval."""
    request = pb.ListAllCampaignsRequest(waiting=not everything, marketer=marketer)
    with connection.operator(deployment, key) as stub:
        pages = connection.pages(stub.ListAllCampaigns, request, limits.DEFAULT_PAGE_SIZE)
        found = [campaign for page in pages for campaign in page.campaigns]
    show(pb.ListAllCampaignsResponse(campaigns=found), as_json, _print_campaigns)


@app.command("show")
def show_campaign(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show all that a campaign would put before people, and its etag."""
    show(_call("ListAllCampaigns", name, deployment, key).campaigns[0], as_json, print_for_review)


@app.command()
def approve(
    name: options.CampaignName, deployment: options.Deployment, etag: Etag, key: options.Key = None
) -> None:
    """Let a campaign into the catalog, and give its marketer the sponsor's name."""
    say(f"Approved {_call('ApproveCampaign', name, deployment, key, etag=etag).campaign.name}.")


@app.command()
def reject(
    name: options.CampaignName,
    deployment: options.Deployment,
    etag: Etag,
    reason: Reason,
    key: options.Key = None,
) -> None:
    """Keep a campaign out of the catalog until it is edited and approved."""
    say(f"Rejected {_call('RejectCampaign', name, deployment, key, etag=etag, reason=reason).campaign.name}.")


@app.command()
def take_down(
    name: options.CampaignName, deployment: options.Deployment, reason: Reason, key: options.Key = None
) -> None:
    """End a campaign for good. It is billed for what it delivered."""
    say(f"Took down {_call('TakeDownCampaign', name, deployment, key, reason=reason).campaign.name}.")


def _call(rpc: str, name: str, deployment: Path, key: Path | None, **fields: str) -> Any:
    request = getattr(pb, f"{rpc}Request")(name=options.full_name("campaigns", name), **fields)
    with connection.operator(deployment, key) as stub:
        return getattr(stub, rpc)(request)


def _print_campaigns(response: pb.ListAllCampaignsResponse) -> None:
    rows = [
        [one.name, one.marketer, standing(one), one.sponsor, one.creative.title] for one in response.campaigns
    ]
    if rows:
        table(["Name", "Marketer", "State", "Sponsor", "Title"], rows)
    else:
        say("No campaigns to review.")
