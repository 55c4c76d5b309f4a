"""`horoball campaign`: a marketer launches, edits and stops campaigns, and reads their results."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from horoball.errors import InvalidError
from horoball.files import replacing
from horoball_cli import connection, options
from horoball_cli.audience_options import AudienceOptions
from horoball_cli.creative_options import CreativeOptions, uploaded
from horoball_cli.experiment_options import ExperimentOptions
from horoball_cli.render import campaign as render
from horoball_cli.render.messages import print_json, show
from horoball_marketer import Creative, Draft, FrequencyCap, MarketerClient
from horoball_readers.tables import write_table
from horoball_wording.billing import WHEN_ENDED
from horoball_wording.spreadsheets import results_table

campaign_app = Typer()


@campaign_app.command()
@options.grouped
def create(
    *,
    deployment: options.Deployment,
    sponsor: Annotated[str, Option(help="Who the offer is from, as people will see it.")],
    title: Annotated[str, Option(help="The offer's headline.")],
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
    body: Annotated[str, Option(help="The text under the headline.")] = "",
    link: Annotated[str, Option(help="An https address.")] = "",
    coupon_code: Annotated[str, Option(help="Shown to people who accept. It is public.")] = "",
    extras: CreativeOptions,
    audience: AudienceOptions,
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
    creative = Creative(title=title, body=body, link=link, coupon_code=coupon_code, **extras.read())
    draft = Draft(
        sponsor=sponsor,
        creative=creative,
        audience=audience.read(),
        size=size,
        start_time=start,
        end_time=end,
        frequency_cap=FrequencyCap(views=cap, daily=daily),
        price_minor=price,
        budget_minor=budget,
        experiment=experiment.read(creative),
    )
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        if saved:
            kept = client.audiences.get(saved)
            draft = replace(draft, audience=kept.audience, size=size or kept.size)
        created = client.campaigns.create(
            _with_pictures_uploaded(client, draft),
            request_id=request_id,
            base_rates=experiment.base_rates or (),
            validate_only=validate_only,
        )
    if as_json:
        parts = options.given(campaign=created, forecast=created.forecast)
        print_json({field: part.to_dict() for field, part in parts.items()})
    else:
        render.print_created(created, currency)


def _with_pictures_uploaded(client: MarketerClient, draft: Draft) -> Draft:
    """Return a draft whose creatives name their pictures by digest, in place of the paths that the options gave."""
    digest_of = cache(partial(uploaded, client))

    def with_digest(creative: Creative) -> Creative:
        return replace(creative, picture=digest_of(creative.picture))

    if experiment := draft.experiment:
        variants = [
            replace(variant, creative=with_digest(variant.creative)) for variant in experiment.variants
        ]
        draft = replace(draft, experiment=replace(experiment, variants=variants))
    return replace(draft, creative=draft.creative and with_digest(draft.creative))


@campaign_app.command()
@options.grouped
def update(
    *,
    name: options.CampaignName,
    deployment: options.Deployment,
    sponsor: Annotated[str | None, Option(help="Who the offer is from.")] = None,
    title: Annotated[str | None, Option(help="The offer's headline.")] = None,
    body: Annotated[str | None, Option(help="The text under the headline.")] = None,
    link: Annotated[str | None, Option(help="An https address.")] = None,
    coupon_code: Annotated[str | None, Option(help="Shown to people who accept. It is public.")] = None,
    extras: CreativeOptions,
    budget: Annotated[
        int | None, Option(min=1, max=options.MAX_INT64, help="The most that it may cost, in minor units.")
    ] = None,
    size: Annotated[
        int | None, Option(min=0, max=options.MAX_INT32, help="Zero goes back to the audience as stated.")
    ] = None,
    end: options.End = None,
    audience: AudienceOptions,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Change what is named. Any audience option replaces the whole audience, until phones may hold it."""
    stated = audience.read() if audience.is_given else None
    changes: Any = options.given(
        sponsor=sponsor,
        title=title,
        body=body,
        link=link,
        coupon_code=coupon_code,
        budget_minor=budget,
        size=size,
        end_time=end,
        audience=stated,
        **extras.read(),
    )
    if not changes:
        raise InvalidError("BAD_OPTION", "Name something to change, such as --budget or --title.")
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        if "picture" in changes:
            changes["picture"] = uploaded(client, changes["picture"])
        campaign = client.campaigns.update(name, **changes)
    show(campaign, as_json, render.print_campaign, currency)


def _add_simple_command(verb: str, summary: str) -> None:
    """Add the command that calls the client's method of the same name, such as `pause`, and shows the campaign."""

    @campaign_app.command(verb, help=summary)
    def run(
        name: options.CampaignName,
        deployment: options.Deployment,
        key: options.Key = None,
        as_json: options.Json = False,
    ) -> None:
        with connection.marketer(deployment, key) as client:
            currency = connection.marketer_currency(client)
            campaign = getattr(client.campaigns, verb)(name)
        show(campaign, as_json, render.print_campaign, currency)


_add_simple_command("get", "Show one campaign.")
_add_simple_command("pause", "Stop showing a campaign for now.")
_add_simple_command("resume", "Show a paused campaign again.")
_add_simple_command("end", f"End a campaign for good. {WHEN_ENDED}")


@campaign_app.command("list")
def list_campaigns(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List your campaigns."""
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        found = client.campaigns.list().whole()
    show(found, as_json, render.print_campaigns, currency)


@campaign_app.command()
def picture(
    digest: Annotated[str, Argument(help="As `campaign get` prints it.")],
    out: Annotated[Path, Argument(help="The WebP file to write.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Save one of your pictures, exactly as phones show it."""
    with connection.marketer(deployment, key) as client, replacing(out) as draft:
        draft.write_bytes(client.pictures.get(digest).content)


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
    with connection.marketer(deployment, key) as client:
        currency = connection.marketer_currency(client)
        found = client.campaigns.results(name)
    if csv:
        with replacing(csv) as draft:
            write_table(draft, *results_table([found]))
    show(found, as_json, render.print_results, currency)
