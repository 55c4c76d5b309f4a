"""The marketer's pages that show its invoices, its credit and what is carried for it."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from horoball.errors import NotFoundError
from horoball.v1.account_pb2 import Invoice
from horoball.v1.marketer_pb2 import MarketerServiceListInvoicesRequest
from horoball.wire.channel import pages
from horoball_console import coordinator
from horoball_console.display import tables
from horoball_wording.spreadsheets import invoice_table

blueprint = Blueprint("invoices", __name__, url_prefix="/invoices")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return render_template("invoices/index.html", invoices=_all())


@blueprint.get("/lines.csv")
def export() -> ResponseReturnValue:
    return tables.csv_download("invoices.csv", *invoice_table(_all()))


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    for invoice in _all():
        if invoice.name == f"invoices/{number}":
            return render_template("invoices/show.html", invoice=invoice)
    raise NotFoundError("UNKNOWN_INVOICE", f"You have no invoice {number}.")


def _all() -> list[Invoice]:
    found = pages(coordinator.marketer().ListInvoices, MarketerServiceListInvoicesRequest())
    return [invoice for page in found for invoice in page.invoices]
