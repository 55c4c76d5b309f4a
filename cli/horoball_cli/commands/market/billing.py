"""`horoball billing`."""

from typer import Typer

from horoball.v1 import marketer_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render import accounts as render
from horoball_cli.render.messages import show

app = Typer()


@app.command()
def terms(deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False) -> None:
    """Show whether you are trusted, your credit, your sponsors' names and the least price."""
    with connection.marketer(deployment, key) as stub:
        identity = stub.GetIdentity(pb.MarketerServiceGetIdentityRequest()).identity
    show(identity, as_json, render.print_identity)


@app.command()
def invoices(deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False) -> None:
    """Show your invoices, newest first."""
    with connection.marketer(deployment, key) as stub:
        pages = connection.pages(stub.ListInvoices, pb.MarketerServiceListInvoicesRequest())
        found = [invoice for page in pages for invoice in page.invoices]
    show(pb.MarketerServiceListInvoicesResponse(invoices=found), as_json, render.print_invoices)
