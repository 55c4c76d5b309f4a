"""`horoball campaign`: a marketer launches, edits and stops campaigns, and reads their results."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from horoball import limits
from horoball.errors import InvalidError
from horoball.files import replacing
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative, FrequencyCap
from horoball_cli import connection, options
from horoball_cli.commands.audience import saved_audience
from horoball_cli.experiment_options import ExperimentOptions
from horoball_cli.render import campaign as render
from horoball_cli.render.messages import show
from horoball_readers.tables import write_table
from horoball_wording.billing import WHEN_ENDED
from horoball_wording.spreadsheets import results_table

DEFAULT_DAYS = 30

campaign_app = Typer()


@campaign_app.command()
@options.grouped
def create(
    *,
    deployment: options.Deployment,
    sponsor: Annotated[str, Option(help="Who the offer is from, as people will see it.")],
    title: Annotated[str, Option()],
    price: Annotated[
        int,
        Option(min=1, max=options.MAX_INT64, help="For each accepted offer, in minor units such as cents."),
    ],
    budget: Annotated[
        int,
        Option(
            min=1,
            max=options.MAX_INT64,
            help="The most that can be billed, in minor units. `horoball billing terms` shows the least.",
        ),
    ],
    body: str = "",
    link: Annotated[str, Option(help="An https address.")] = "",
    coupon_code: str = "",
    audience: options.AudienceOptions,
    size: options.Size = 0,
    saved: Annotated[
        str, Option(metavar="TITLE", help="A saved audience, in place of the audience options.")
    ] = "",
    start: options.Start = None,
    end: options.End = None,
    cap: Annotated[int, Option(min=1, max=options.MAX_INT32, help="The most views on one phone.")] = 1,
    daily: Annotated[bool, Option("--daily", help="Apply the cap to each day.")] = False,
    experiment: ExperimentOptions,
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
    if saved and audience.is_given:
        raise InvalidError("BAD_OPTION", "Name the audience with --saved or with options, not both.")
    creative = Creative(title=title, body=body, link=link, coupon_code=coupon_code)
    draft = Campaign(
        sponsor=sponsor,
        creative=creative,
        audience=audience.read(),
        size=size,
        frequency_cap=FrequencyCap(views=cap, daily=daily),
        price_minor=price,
        budget_minor=budget,
        experiment=experiment.read(creative),
    )
    if start:
        draft.start_time.FromDatetime(start)
    draft.end_time.FromDatetime(end or (start or datetime.now(UTC)) + timedelta(DEFAULT_DAYS))
    with connection.marketer(deployment, key) as stub:
        currency = connection.marketer_currency(stub)
        if saved:
            kept = saved_audience(stub, saved)
            draft.MergeFrom(Campaign(audience=kept.audience, size=size or kept.size))
        request = pb.CreateCampaignRequest(
            campaign=draft,
            request_id=request_id,
            validate_only=validate_only,
            base_rates=experiment.base_rates,
        )
        response = stub.CreateCampaign(request)
    show(response, as_json, render.print_created, currency)


@campaign_app.command()
@options.grouped
def update(
    *,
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
    audience: options.AudienceOptions,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Change what is named. Any audience option replaces the whole audience, until phones may hold it."""
    stated = audience.read() if audience.is_given else None
    fields = options.given(sponsor=sponsor, budget_minor=budget, size=size, end_time=end, audience=stated)
    creative = options.given(title=title, body=body, link=link, coupon_code=coupon_code)
    if not (fields or creative):
        raise InvalidError("BAD_OPTION", "Name something to change, such as --budget or --title.")
    changes: Any = {"name": options.full_name("campaigns", name), "creative": creative, **fields}
    mask: Any = {"paths": [*fields, *(f"creative.{field}" for field in creative)]}
    with connection.marketer(deployment, key) as stub:
        currency = connection.marketer_currency(stub)
        response = stub.UpdateCampaign(pb.UpdateCampaignRequest(campaign=changes, update_mask=mask))
    show(response.campaign, as_json, render.print_campaign, currency)


def _add_simple_command(verb: str, summary: str) -> None:
    """Add the command that calls the RPC named after a verb, such as PauseCampaign, and shows the campaign."""
    rpc = f"{verb.title()}Campaign"

    @campaign_app.command(verb, help=summary)
    def run(
        name: options.CampaignName,
        deployment: options.Deployment,
        key: options.Key = None,
        as_json: options.Json = False,
    ) -> None:
        request = getattr(pb, f"{rpc}Request")(name=options.full_name("campaigns", name))
        with connection.marketer(deployment, key) as stub:
            currency = connection.marketer_currency(stub)
            response = getattr(stub, rpc)(request)
        show(response.campaign, as_json, render.print_campaign, currency)


_add_simple_command("get", "Show one campaign.")
_add_simple_command("pause", "Stop showing a campaign for now.")
_add_simple_command("resume", "Show a paused campaign again.")
_add_simple_command("end", f"End a campaign for good. {WHEN_ENDED}")


@campaign_app.command("list")
def list_campaigns(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your campaigns."""
    with connection.marketer(deployment, key) as stub:
        currency = connection.marketer_currency(stub)
        found = connection.all_pages(stub.ListCampaigns, pb.ListCampaignsRequest(), limits.DEFAULT_PAGE_SIZE)
    show(found, as_json, render.print_campaigns, currency)


@campaign_app.command()
def results(
    name: options.CampaignName,
    deployment: options.Deployment,
    csv: Annotated[
        Path | None, Option(help="Also write every period's figures, and the bill, to this file.")
    ] = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show a campaign's results, each with its 95% interval."""
    with connection.marketer(deployment, key) as stub:
        response = stub.GetResults(pb.GetResultsRequest(name=options.full_name("campaigns", name)))
    if csv:
        with replacing(csv) as draft:
            write_table(draft, *results_table([response]))
    show(response, as_json, render.print_results)
