"""`horoball marketer` and `horoball key`: the operator sets marketers' terms, and issues API keys."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from horoball import limits
from horoball.clock import in_words
from horoball.errors import InvalidError, NotFoundError
from horoball.files import replacing, write_secret
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball_cli import connection, options
from horoball_cli.commands.billing import terms_of
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import labelled, say, table, warn
from horoball_marketer import Marketer
from horoball_wording.billing import CARRY_LIMIT
from horoball_wording.money import Currency
from horoball_wording.operating import carried_in_full, rejected_among

marketer_app = Typer()
key_app = Typer()

LISTED_TERMS = ("Marketer", "Campaigns", "Credit limit", "Credit used", "Unpaid bills", "Carried", "Sponsors")
"""The terms that fit in a table of all marketers."""

Holder = Annotated[str, Argument(help="The holder of the marketer's keys.")]
Sponsor = Annotated[str, Argument(help="A sponsor's name, exactly as it is written.")]


class KeyRole(StrEnum):
    """The roles that an API key can be issued for."""

    MARKETER = "marketer"
    OPERATOR = "operator"


@marketer_app.command("list")
def list_marketers(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List marketers with their trust, their credit, what is carried for them and their sponsors' names."""
    with connection.operator(deployment, key) as stub:
        currency = connection.operator_currency(stub)
        found = connection.all_pages(stub.ListMarketers, pb.ListMarketersRequest())
    show(found, as_json, _print_marketers, currency)


@marketer_app.command("show")
def show_marketer(
    holder: Holder, deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """Show all of one marketer's terms, with its carry limit and its ranking price limit."""
    with connection.operator(deployment, key) as stub:
        currency = connection.operator_currency(stub)
        found = _find(stub, holder)
    show(found, as_json, lambda marketer: labelled(terms_of(marketer, currency)))


@marketer_app.command()
def update(
    holder: Holder,
    deployment: options.Deployment,
    trusted: Annotated[
        bool | None, Option("--trusted/--untrusted", help="Trusting it also approves its waiting campaigns.")
    ] = None,
    credit_limit: Annotated[
        int | None,
        Option(
            min=0,
            max=limits.MAX_MONEY_MINOR,
            help="For budgets, unpaid bills and what is carried, in minor units.",
        ),
    ] = None,
    no_credit_limit: Annotated[bool, Option("--no-credit-limit", help="Lift the limit.")] = False,
    carry_limit: Annotated[
        int | None, Option(min=0, max=limits.MAX_MONEY_MINOR, help=f"In minor units. {CARRY_LIMIT}")
    ] = None,
    default_carry_limit: Annotated[
        bool, Option("--default-carry-limit", help="Go back to the default.")
    ] = False,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Change a marketer's trust, credit limit or carry limit."""
    if no_credit_limit and credit_limit is not None:
        raise InvalidError("BAD_OPTION", "Give --credit-limit or --no-credit-limit, not both.")
    if default_carry_limit and carry_limit is not None:
        raise InvalidError("BAD_OPTION", "Give --carry-limit or --default-carry-limit, not both.")
    changes = options.given(trusted=trusted, credit_limit_minor=credit_limit, carry_limit_minor=carry_limit)
    if default_carry_limit:
        changes["carry_limit_minor"] = None
    if no_credit_limit:
        changes["credit_limit_minor"] = None
    if not changes:
        raise InvalidError("BAD_OPTION", "Name something to change, such as --trusted or --credit-limit.")
    fields: Any = {"marketer": {"holder": holder, **changes}, "update_mask": {"paths": list(changes)}}
    with connection.operator(deployment, key) as stub:
        currency = connection.operator_currency(stub)
        done = stub.UpdateMarketer(pb.UpdateMarketerRequest(**fields))
    show(
        Marketer.from_message(done.marketer), as_json, lambda marketer: labelled(terms_of(marketer, currency))
    )
    for campaign in rejected_among(done):
        warn(f"{campaign.name} was rejected, not approved. {campaign.review.reason}")


@marketer_app.command()
def bill_carried(
    holder: Holder,
    deployment: options.Deployment,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be billed, and change nothing.")
    ] = False,
    key: options.Key = None,
) -> None:
    """Bill what is carried for a marketer that is leaving. All its campaigns must have settled."""
    with connection.operator(deployment, key) as stub:
        currency = connection.operator_currency(stub)
        marketer = _find(stub, holder)
        if not dry_run:
            stub.BillCarriedSum(
                pb.BillCarriedSumRequest(marketer=holder, amount_minor=marketer.billable_carried_minor)
            )
    amount = currency.write(marketer.billable_carried_minor)
    say(carried_in_full(marketer, currency))
    say(
        f"This would bill {amount}."
        if dry_run
        else f"Billed {amount}. `horoball invoice create` invoices it."
    )


@marketer_app.command()
def assign_sponsor(
    sponsor: Sponsor, holder: Holder, deployment: options.Deployment, key: options.Key = None
) -> None:
    """Give a sponsor's name to a marketer. Campaigns that run under it go on until you take them down."""
    if not holder:
        raise InvalidError("BAD_OPTION", "Name a holder. free-sponsor gives a name to nobody.")
    with connection.operator(deployment, key) as stub:
        stub.AssignSponsor(pb.AssignSponsorRequest(sponsor=sponsor, marketer=holder))
    say(f"{sponsor} belongs to {holder}.")


@marketer_app.command()
def free_sponsor(sponsor: Sponsor, deployment: options.Deployment, key: options.Key = None) -> None:
    """Take a sponsor's name from whoever holds it."""
    with connection.operator(deployment, key) as stub:
        stub.AssignSponsor(pb.AssignSponsorRequest(sponsor=sponsor))
    say(f"{sponsor} belongs to nobody.")


@marketer_app.command()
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
    say(f"The least price is {Currency.of(identity).write(identity.least_price_minor)}.")


def _find(stub: OperatorServiceStub, holder: str) -> Marketer:
    for marketer in connection.all_pages(stub.ListMarketers, pb.ListMarketersRequest()).marketers:
        if marketer.holder == holder:
            return Marketer.from_message(marketer)
    raise NotFoundError("UNKNOWN_MARKETER", f"There is no marketer {holder!r}.")


def _print_marketers(response: pb.ListMarketersResponse, currency: Currency) -> None:
    everyones = [terms_of(Marketer.from_message(marketer), currency) for marketer in response.marketers]
    table(LISTED_TERMS, [[terms[label] for label in LISTED_TERMS] for terms in everyones])


@key_app.command("create")
def create_key(
    role: Annotated[KeyRole, Argument(help="What the key may do.")],
    holder: Annotated[str, Argument(help="Keys with the same holder share its campaigns.")],
    deployment: options.Deployment,
    out: Annotated[Path | None, Option(help="Write the key to this file instead of printing it.")] = None,
    key: options.Key = None,
) -> None:
    """Issue an API key. It is not shown again. A new marketer's campaigns wait for approval until you trust it."""
    request = pb.CreateApiKeyRequest(role=role, holder=holder)
    with connection.operator(deployment, key) as stub:
        if out is None:
            print(stub.CreateApiKey(request).secret)
            return
        with replacing(out) as draft:
            created = stub.CreateApiKey(request)
            write_secret(draft, f"{created.secret}\n".encode())
    say(f"Wrote {created.api_key.name} to {out}.")


@key_app.command("list")
def list_keys(deployment: options.Deployment, key: options.Key = None) -> None:
    """List the API keys that are in force."""
    with connection.operator(deployment, key) as stub:
        found = connection.all_pages(stub.ListApiKeys, pb.ListApiKeysRequest()).api_keys
    rows = [
        [api_key.name, api_key.role, api_key.holder, in_words(api_key.create_time.seconds)]
        for api_key in found
    ]
    table(["Name", "Role", "Holder", "Created"], rows)


@key_app.command("revoke")
def revoke_key(
    name: Annotated[str, Argument(help="Such as apiKeys/3.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Revoke an API key."""
    with connection.operator(deployment, key) as stub:
        stub.RevokeApiKey(pb.RevokeApiKeyRequest(name=name))
    say(f"Revoked {name}.")
