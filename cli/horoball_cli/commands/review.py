"""`horoball review`: the operator approves, rejects and takes down campaigns."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball import limits
from horoball.files import replacing
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.campaign import print_for_review
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_marketer import Campaign
from horoball_wording.campaign import TAKEDOWN, state

review_app = Typer()

Etag = Annotated[str, Option(help="As `review show` printed it, so that you decide on what you have read.")]
Reason = Annotated[str, Option(help="The marketer sees it.")]


@review_app.command("list")
def list_campaigns(
    deployment: options.Deployment,
    everything: Annotated[bool, Option("--all", help="Also those that do not wait.")] = False,
    marketer: options.MarketerFilter = "",
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """List the campaigns that wait for approval."""
    request = pb.ListAllCampaignsRequest(waiting=not everything, marketer=marketer)
    with connection.operator(deployment, key) as stub:
        found = connection.all_pages(stub.ListAllCampaigns, request, limits.DEFAULT_PAGE_SIZE)
    show(found, as_json, _print_campaigns)


@review_app.command("show")
def show_campaign(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show all that a campaign would put before people, whom it is aimed at, and its etag."""
    request = pb.ListAllCampaignsRequest(name=options.full_name("campaigns", name))
    with connection.operator(deployment, key) as stub:
        [campaign] = stub.ListAllCampaigns(request).campaigns
        show(Campaign.from_message(campaign), as_json, print_for_review, connection.operator_currency(stub))


@review_app.command()
def picture(
    digest: Annotated[str, Argument(help="As `review show` prints it.")],
    out: Annotated[Path, Argument(help="The WebP file to write.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Save a campaign's picture exactly as phones would show it, to look at before you decide."""
    with connection.operator(deployment, key) as stub, replacing(out) as draft:
        draft.write_bytes(stub.GetPicture(pb.OperatorServiceGetPictureRequest(digest=digest)).picture.content)


@review_app.command()
def approve(
    name: options.CampaignName, deployment: options.Deployment, etag: Etag, key: options.Key = None
) -> None:
    """Let a campaign into the catalog, and give its marketer the sponsor's name."""
    say(f"Approved {_decide('ApproveCampaign', name, deployment, key, etag=etag)}.")


@review_app.command()
def reject(
    name: options.CampaignName,
    deployment: options.Deployment,
    etag: Etag,
    reason: Reason,
    key: options.Key = None,
) -> None:
    """Keep a campaign out of the catalog until it is edited and approved."""
    say(f"Rejected {_decide('RejectCampaign', name, deployment, key, etag=etag, reason=reason)}.")


@review_app.command()
def take_down(
    name: options.CampaignName, deployment: options.Deployment, reason: Reason, key: options.Key = None
) -> None:
    """Withdraw a campaign for good, from wallets too, even if it has ended. Its marketer is no longer trusted."""
    say(f"Took down {_decide('TakeDownCampaign', name, deployment, key, reason=reason)}. {TAKEDOWN}")


def _decide(rpc: str, name: str, deployment: Path, key: Path | None, **fields: str) -> str:
    """Send the operator's decision on a campaign through the named RPC, and return the campaign's full name."""
    request = getattr(pb, f"{rpc}Request")(name=options.full_name("campaigns", name), **fields)
    with connection.operator(deployment, key) as stub:
        return str(getattr(stub, rpc)(request).campaign.name)


def _print_campaigns(response: pb.ListAllCampaignsResponse) -> None:
    rows = [
        [campaign.name, campaign.marketer, state(campaign), campaign.sponsor, campaign.creative.title]
        for campaign in map(Campaign.from_message, response.campaigns)
    ]
    if rows:
        table(["Name", "Marketer", "State", "Sponsor", "Title"], rows)
    else:
        say("No campaigns to review.")
