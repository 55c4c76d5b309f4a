"""`horoball campaign`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from horoball import limits
from horoball.errors import InvalidError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative
from horoball.wire.catalog import audience_to_proto
from horoball_cli import connection, options
from horoball_cli import experiment_options as arms
from horoball_cli.commands.market.audience import saved_audience
from horoball_cli.render import campaign as render
from horoball_cli.render.messages import show

DEFAULT_DAYS = 30

app = Typer()


@app.command()
def create(
    deployment: options.Deployment,
    sponsor: Annotated[str, Option(help="Who the offer is from, as people will see it.")],
    title: Annotated[str, Option()],
    price: Annotated[
        int,
        Option(min=1, max=options.MAX_INT64, help="For each accepted offer, in minor units such as cents."),
    ],
    budget: Annotated[
        int, Option(min=1, max=options.MAX_INT64, help="The most that can be billed, in minor units.")
    ],
    body: str = "",
    link: Annotated[str, Option(help="An https address.")] = "",
    coupon_code: str = "",
    any_of: options.AnyOf = None,
    all_of: options.AllOf = None,
    any_files: options.AnyFiles = None,
    none_of: options.NoneOf = None,
    where: options.Where = None,
    size: options.Size = 0,
    saved: Annotated[
        str, Option(metavar="TITLE", help="A saved audience, in place of the audience options.")
    ] = "",
    start: options.Start = None,
    end: options.End = None,
    cap: Annotated[int, Option(min=1, max=options.MAX_INT32, help="The most views on one phone.")] = 1,
    daily: Annotated[bool, Option("--daily", help="Apply the cap to each day.")] = False,
    holdout: arms.Holdout = 0,
    variants: arms.Variants = None,
    purchases: arms.Purchases = None,
    events: arms.Events = None,
    revenue_cap: arms.RevenueCap = 0,
    window: arms.Window = None,
    base_rates: arms.BaseRates = None,
    request_id: Annotated[str, Option(help="Makes the command safe to repeat. Needs --end.")] = "",
    validate_only: Annotated[
        bool, Option("--validate-only", help="Check and forecast, but launch nothing.")
    ] = False,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Launch a campaign. By default it starts now and runs for 30 days."""
    if request_id and not (start or end):
        raise InvalidError("BAD_OPTION", "--request-id needs --end, or a repeat would ask for other dates.")
    if saved and any((any_of, all_of, any_files, none_of, where)):
        raise InvalidError("BAD_OPTION", "Name the audience with --saved or with options, not both.")
    creative = Creative(title=title, body=body, link=link, coupon_code=coupon_code)
    frequency_cap: Any = {"views": cap, "daily": daily}
    draft = Campaign(
        sponsor=sponsor,
        creative=creative,
        audience=audience_to_proto(options.read_audience(any_of, all_of, any_files, none_of, where)),
        size=size,
        frequency_cap=frequency_cap,
        price_minor=price,
        budget_minor=budget,
        experiment=arms.read_experiment(
            creative,
            holdout=holdout,
            variants=variants or [],
            purchases=purchases or [],
            events=events or [],
            revenue_cap=revenue_cap,
            window=window,
        ),
    )
    if start:
        draft.start_time.FromDatetime(start)
    draft.end_time.FromDatetime(end or (start or datetime.now(UTC)) + timedelta(DEFAULT_DAYS))
    with connection.marketer(deployment, key) as stub:
        if saved:
            kept = saved_audience(stub, saved)
            draft.MergeFrom(Campaign(audience=kept.audience, size=size or kept.size))
        request = pb.CreateCampaignRequest(
            campaign=draft, request_id=request_id, validate_only=validate_only, base_rates=base_rates
        )
        response = stub.CreateCampaign(request)
    show(response, as_json, render.print_created)


@app.command()
def update(
    name: options.CampaignName,
    deployment: options.Deployment,
    sponsor: str | None = None,
    title: str | None = None,
    body: str | None = None,
    link: str | None = None,
    coupon_code: str | None = None,
    budget: Annotated[int | None, Option(min=1, max=options.MAX_INT64)] = None,
    size: Annotated[
        int | None, Option(min=0, max=options.MAX_INT32, help="Zero goes back to the audience as stated.")
    ] = None,
    end: options.End = None,
    any_of: options.AnyOf = None,
    all_of: options.AllOf = None,
    any_files: options.AnyFiles = None,
    none_of: options.NoneOf = None,
    where: options.Where = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Change what is named. Any audience option replaces the whole audience."""
    stated = any_of, all_of, any_files, none_of, where
    audience = audience_to_proto(options.read_audience(*stated)) if any(stated) else None
    fields = options.given(sponsor=sponsor, budget_minor=budget, size=size, end_time=end, audience=audience)
    creative = options.given(title=title, body=body, link=link, coupon_code=coupon_code)
    if not (fields or creative):
        raise InvalidError("BAD_OPTION", "Name something to change, such as --budget or --title.")
    changes: Any = {"name": options.full_name("campaigns", name), "creative": creative, **fields}
    mask: Any = {"paths": [*fields, *(f"creative.{field}" for field in creative)]}
    with connection.marketer(deployment, key) as stub:
        response = stub.UpdateCampaign(pb.UpdateCampaignRequest(campaign=changes, update_mask=mask))
    show(response.campaign, as_json, render.print_campaign)


@app.command()
def get(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show one campaign."""
    show(_call("GetCampaign", name, deployment, key).campaign, as_json, render.print_campaign)


@app.command()
def pause(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Stop showing a campaign for now."""
    show(_call("PauseCampaign", name, deployment, key).campaign, as_json, render.print_campaign)


@app.command()
def resume(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show a paused campaign again."""
    show(_call("ResumeCampaign", name, deployment, key).campaign, as_json, render.print_campaign)


@app.command("end")
def end_campaign(
    name: options.CampaignName,
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """End a campaign for good. It is billed after its last results."""
    show(_call("EndCampaign", name, deployment, key).campaign, as_json, render.print_campaign)


@app.command("list")
def list_campaigns(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your campaigns."""
    with connection.marketer(deployment, key) as stub:
        pages = connection.pages(stub.ListCampaigns, pb.ListCampaignsRequest(), limits.DEFAULT_PAGE_SIZE)
        campaigns = [campaign for page in pages for campaign in page.campaigns]
    show(pb.ListCampaignsResponse(campaigns=campaigns), as_json, render.print_campaigns)


@app.command()
def results(
    name: options.CampaignName,
    deployment: options.Deployment,
    csv: Annotated[Path | None, Option(help="Also write every period's figures to this file.")] = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show a campaign's results, each with its 95% interval."""
    response = _call("GetResults", name, deployment, key)
    if csv:
        render.write_results(response, csv)
    show(response, as_json, render.print_results)


def _call(rpc: str, name: str, deployment: Path, key: Path | None) -> Any:
    """Call one of the RPCs whose request is just a campaign's name."""
    with connection.marketer(deployment, key) as stub:
        return getattr(stub, rpc)(getattr(pb, f"{rpc}Request")(name=options.full_name("campaigns", name)))
