"""`horoball marketer`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from horoball import limits
from horoball.errors import InvalidError
from horoball.v1 import operator_pb2 as pb
from horoball.v1.account_pb2 import Marketer
from horoball_cli import connection, options
from horoball_cli.render.accounts import terms_of
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import labelled, say, table

app = Typer()

Holder = Annotated[str, Argument(help="The holder of the marketer's keys.")]
Sponsor = Annotated[str, Argument(help="A sponsor's name, exactly as it is written.")]


@app.command("list")
def list_marketers(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List marketers with their trust, their credit in minor units, and their sponsors' names."""
    with connection.operator(deployment, key) as stub:
        pages = connection.pages(stub.ListMarketers, pb.ListMarketersRequest())
        found = [marketer for page in pages for marketer in page.marketers]
    show(pb.ListMarketersResponse(marketers=found), as_json, _print_marketers)


@app.command()
def update(
    holder: Holder,
    deployment: options.Deployment,
    trusted: Annotated[
        bool | None, Option("--trusted/--untrusted", help="Trusting it also approves its waiting campaigns.")
    ] = None,
    credit_limit: Annotated[
        int | None,
        Option(min=0, max=limits.MAX_MONEY_MINOR, help="For budgets and unpaid bills, in minor units."),
    ] = None,
    no_credit_limit: Annotated[bool, Option("--no-credit-limit", help="Lift the limit.")] = False,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Change a marketer's trust or credit limit."""
    if no_credit_limit and credit_limit is not None:
        raise InvalidError("BAD_OPTION", "Give --credit-limit or --no-credit-limit, not both.")
    changes = options.given(trusted=trusted, credit_limit_minor=credit_limit)
    if no_credit_limit:
        changes["credit_limit_minor"] = None
    if not changes:
        raise InvalidError("BAD_OPTION", "Name something to change, such as --trusted or --credit-limit.")
    fields: Any = {"marketer": {"holder": holder, **changes}, "update_mask": {"paths": list(changes)}}
    with connection.operator(deployment, key) as stub:
        changed = stub.UpdateMarketer(pb.UpdateMarketerRequest(**fields)).marketer
    show(changed, as_json, lambda marketer: labelled(terms_of(marketer)))


@app.command()
def assign_sponsor(
    sponsor: Sponsor, holder: Holder, deployment: options.Deployment, key: options.Key = None
) -> None:
    """Give a sponsor's name to a marketer. Campaigns that run under it go on until you take them down."""
    if not holder:
        raise InvalidError("BAD_OPTION", "Name a holder. free-sponsor gives a name to nobody.")
    with connection.operator(deployment, key) as stub:
        stub.AssignSponsor(pb.AssignSponsorRequest(sponsor=sponsor, marketer=holder))
    say(f"{sponsor} belongs to {holder}.")


@app.command()
def free_sponsor(sponsor: Sponsor, deployment: options.Deployment, key: options.Key = None) -> None:
    """Take a sponsor's name from whoever holds it."""
    with connection.operator(deployment, key) as stub:
        stub.AssignSponsor(pb.AssignSponsorRequest(sponsor=sponsor))
    say(f"{sponsor} belongs to nobody.")


@app.command()
def least_price(
    deployment: options.Deployment,
    price: Annotated[int | None, Argument(min=1, max=limits.MAX_MONEY_MINOR, help="In minor units.")] = None,
    key: options.Key = None,
) -> None:
    """Show or set the least price of an accepted offer in a new campaign."""
    with connection.operator(deployment, key) as stub:
        if price:
            stub.SetLeastPrice(pb.SetLeastPriceRequest(least_price_minor=price))
        identity = stub.GetIdentity(pb.OperatorServiceGetIdentityRequest()).identity
    say(f"The least price is {identity.least_price_minor:,} minor units of {identity.currency}.")


def _print_marketers(response: pb.ListMarketersResponse) -> None:
    rows = list(map(terms_of, response.marketers))
    table(list(terms_of(Marketer())), [list(row.values()) for row in rows])
