"""`horoball invoice`."""

from typing import Annotated

from typer import Argument, Option, Typer

from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_cli import connection, options
from horoball_cli.render import accounts as render
from horoball_cli.render.messages import show

app = Typer()


@app.command()
def create(
    deployment: options.Deployment,
    end: options.End = None,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Invoice each marketer for its bills that are on no invoice: all so far, or those up to --end."""
    request = pb.CreateInvoicesRequest(end_time=timestamp(end.timestamp()) if end else None)
    with connection.operator(deployment, key) as stub:
        show(stub.CreateInvoices(request), as_json, render.print_invoices)


@app.command("list")
def list_invoices(
    deployment: options.Deployment,
    marketer: Annotated[str, Option(metavar="HOLDER", help="Only this marketer's.")] = "",
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show invoices, newest first."""
    with connection.operator(deployment, key) as stub:
        pages = connection.pages(stub.ListInvoices, pb.OperatorServiceListInvoicesRequest(marketer=marketer))
        found = [invoice for page in pages for invoice in page.invoices]
    show(pb.OperatorServiceListInvoicesResponse(invoices=found), as_json, render.print_invoices)


@app.command()
def paid(
    name: Annotated[str, Argument(help="invoices/NUMBER, or the number alone.")],
    deployment: options.Deployment,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Record that an invoice's money has arrived, which frees as much credit."""
    request = pb.MarkInvoicePaidRequest(name=options.full_name("invoices", name))
    with connection.operator(deployment, key) as stub:
        show(stub.MarkInvoicePaid(request).invoice, as_json, render.print_invoice)
