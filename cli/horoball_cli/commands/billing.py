"""The commands for money: a marketer's `billing`, and the operator's `accounts`, `invoice` and `payout`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.clock import in_words
from horoball.files import replacing
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_cli import connection, options
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import labelled, say, table
from horoball_marketer import Identity, Invoice, Marketer
from horoball_readers.tables import write_table
from horoball_wording import billing as words
from horoball_wording import times
from horoball_wording.money import Currency
from horoball_wording.spreadsheets import invoice_table, payout_table

billing_app = Typer()
invoice_app = Typer()
payout_app = Typer()

PayoutArgument = Annotated[str, Argument(metavar="PAYOUT", help="Your name for the payout, such as 2027-01.")]
InvoicesCsv = Annotated[Path | None, Option(help="Also write the invoices' lines to this file.")]


@billing_app.command()
def terms(deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False) -> None:
    """Show your trust, your credit, what is carried for you, your sponsors' names, and the least price and budget."""
    with connection.marketer(deployment, key) as client:
        identity = client.identity()
    show(identity, as_json, _print_identity)


@billing_app.command()
def invoices(
    deployment: options.Deployment,
    csv: InvoicesCsv = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show your invoices, newest first."""
    with connection.marketer(deployment, key) as client:
        found = client.invoices().whole()
    _write_invoices(found.items, csv)
    show(found, as_json, lambda page: _print_invoices(page.items))


def accounts(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.operator(deployment, key) as stub:
        totals = stub.GetAccounts(pb.GetAccountsRequest())
        identity = stub.GetIdentity(pb.OperatorServiceGetIdentityRequest()).identity
    show(totals, as_json, _print_totals, Identity.from_message(identity))


def _print_totals(totals: pb.GetAccountsResponse, identity: Identity) -> None:
    currency = Currency.of(totals)
    rows = []
    for breakdown in words.breakdowns(totals):
        rows.append([breakdown.title, "", currency.write(breakdown.total_minor)])
        rows += [[f"  {label}", currency.write(amount), ""] for label, amount in breakdown.parts.items()]
    table(["", ">Part", ">Total"], rows)
    say(f"\n{words.people_share(identity)}")


@invoice_app.command()
def create(
    deployment: options.Deployment,
    end: options.End = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Invoice each marketer for its bills that are on no invoice: all so far, or those up to --end."""
    request = pb.CreateInvoicesRequest(end_time=timestamp(end.timestamp()) if end else None)
    with connection.operator(deployment, key) as stub:
        show(stub.CreateInvoices(request), as_json, _print_listed)


@invoice_app.command("list")
def list_invoices(
    deployment: options.Deployment,
    marketer: options.MarketerFilter = "",
    csv: InvoicesCsv = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show invoices, newest first."""
    with connection.operator(deployment, key) as stub:
        found = connection.all_pages(
            stub.ListInvoices, pb.OperatorServiceListInvoicesRequest(marketer=marketer)
        )
    _write_invoices(map(Invoice.from_message, found.invoices), csv)
    show(found, as_json, _print_listed)


@invoice_app.command("paid")
def mark_invoice_paid(
    name: Annotated[str, Argument(help="invoices/NUMBER, or the number alone.")],
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Record that an invoice's money has arrived. This frees as much credit, and divides the people's share."""
    request = pb.MarkInvoicePaidRequest(name=options.full_name("invoices", name))
    with connection.operator(deployment, key) as stub:
        show(Invoice.from_message(stub.MarkInvoicePaid(request).invoice), as_json, _print_invoice)


@payout_app.command()
def export(
    payout: PayoutArgument,
    deployment: options.Deployment,
    out: Annotated[Path, Option(help="The CSV file.")],
    key: options.Key = None,
) -> None:
    """Move all that people are owed into a payout, and write its lines. The same name gives the same lines."""
    with replacing(out) as draft, connection.operator(deployment, key) as stub:
        made = connection.all_pages(stub.CreatePayout, pb.CreatePayoutRequest(payout_id=payout))
        write_table(draft, *payout_table(payout, [made]))
    currency = Currency.of(made)
    total = currency.write(sum(line.amount_minor for line in made.lines))
    share = currency.write(sum(line.share_minor for line in made.lines))
    say(
        f"Wrote {out}: {total} for {len(made.lines):,} payees. Of that, {share} is their share of paid invoices."
    )


@payout_app.command("paid")
def mark_payout_paid(payout: PayoutArgument, deployment: options.Deployment, key: options.Key = None) -> None:
    """Record that a payout's money has been sent."""
    with connection.operator(deployment, key) as stub:
        stub.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id=payout))
    say(f"Marked {payout} as paid.")


@payout_app.command("list")
def list_payouts(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List the payouts, newest first."""
    with connection.operator(deployment, key) as stub:
        currency = connection.operator_currency(stub)
        found = connection.all_pages(stub.ListPayouts, pb.ListPayoutsRequest())
    show(found, as_json, _print_payouts, currency)


def _print_payouts(response: pb.ListPayoutsResponse, currency: Currency) -> None:
    def row(payout: pb.Payout) -> list[str]:
        created = in_words(payout.create_time.seconds)
        paid = in_words(payout.pay_time.seconds) if payout.HasField("pay_time") else "not yet"
        amounts = map(currency.write, (payout.total_minor, payout.share_minor))
        if payout.unfinished:
            paid = "still being made"
        return [payout.payout_id, created, paid, f"{payout.payees:,}", *amounts]

    table(["Payout", "Created", "Paid", ">Payees", ">Amount", ">Of which share"], map(row, response.payouts))


def terms_of(marketer: Marketer, currency: Currency) -> dict[str, str]:
    """Return a marketer's trust, credit, carried sum and sponsors' names as labelled lines."""
    limit = marketer.credit_limit_minor
    return {
        "Marketer": marketer.holder,
        "Campaigns": "trusted" if marketer.trusted else "wait for approval",
        "Credit limit": "none" if limit is None else currency.write(limit),
        "Credit used": currency.write(marketer.credit_used_minor),
        "Unpaid bills": currency.write(marketer.unpaid_minor),
        "Carried": words.carried(marketer, currency),
        "Carry limit": currency.write(marketer.carry_limit_minor),
        "Ranking price limit": f"{currency.write(marketer.ranking_price_limit_minor)}, {words.RANKING_PRICE_LIMIT}",
        "Sponsors": "\n".join(marketer.sponsors),
    }


def _print_identity(identity: Identity) -> None:
    currency = Currency.of(identity)
    least = {
        "Least price": currency.write(identity.least_price_minor),
        "Least budget": words.least_budget(identity),
    }
    labelled(terms_of(identity.marketer, currency) | least)
    say(f"\n{words.CARRYING}\n{words.people_share(identity)}")


def _write_invoices(found: Iterable[Invoice], csv: Path | None) -> None:
    if csv:
        with replacing(csv) as draft:
            write_table(draft, *invoice_table(found))


def _print_listed(response: pb.CreateInvoicesResponse | pb.OperatorServiceListInvoicesResponse) -> None:
    _print_invoices(list(map(Invoice.from_message, response.invoices)))


def _print_invoices(found: Sequence[Invoice]) -> None:
    for invoice in found:
        _print_invoice(invoice)
        say()
    if not found:
        say("No invoices.")


def _print_invoice(invoice: Invoice) -> None:
    currency = Currency.of(invoice)
    state = f"paid {times.minute(invoice.pay_time)}" if invoice.pay_time else "not paid"
    say(f"{invoice.name} to {invoice.marketer}: {state}", "bold")
    say(f"Bills from {times.minute(invoice.start_time)} to {times.minute(invoice.end_time)}")
    rows = [
        [
            line.campaign,
            line.sponsor,
            words.line_title(line),
            words.line_carried(line, currency),
            currency.write(line.amount_minor),
        ]
        for line in invoice.lines
    ]
    rows.append(["Total", "", "", "", currency.write(invoice.total_minor)])
    table(["Campaign", "Sponsor", "Title", ">Carried", ">Billed"], rows)
    for note in words.invoice_notes(invoice):
        say(note)
