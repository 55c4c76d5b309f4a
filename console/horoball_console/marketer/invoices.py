"""The marketer's pages that show its invoices, its credit and what is carried for it."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from horoball.errors import NotFoundError
from horoball_console import coordinator
from horoball_console.display import tables
from horoball_wording.spreadsheets import invoice_table

blueprint = Blueprint("invoices", __name__, url_prefix="/invoices")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return render_template("invoices/index.html", invoices=list(coordinator.marketer().invoices()))


@blueprint.get("/lines.csv")
def export() -> ResponseReturnValue:
    return tables.csv_download("invoices.csv", *invoice_table(coordinator.marketer().invoices()))


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    for invoice in coordinator.marketer().invoices():
        if invoice.name == f"invoices/{number}":
            return render_template("invoices/show.html", invoice=invoice)
    raise NotFoundError("UNKNOWN_INVOICE", f"You have no invoice {number}.")
