"""The operator's pages for invoices to marketers and payouts to people."""

from datetime import datetime, time, timedelta
from io import BytesIO

from flask import Blueprint, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename
from wtforms import DateField, Form, StringField
from wtforms.validators import InputRequired, Optional

from horoball.errors import InvalidError, NotFoundError
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball.wire.channel import pages
from horoball_console import coordinator
from horoball_console.display import tables, times
from horoball_console.failures import reported, shown_at
from horoball_console.forms import tidy
from horoball_console.operator import lists
from horoball_wording.operating import counted
from horoball_wording.spreadsheets import invoice_table, payout_table

blueprint = Blueprint("money", __name__, url_prefix="/operator/money")

NO_INVOICE = "No invoice was needed: no bill of that period is waiting for one."


class InvoiceForm(Form):
    """The form that invoices every marketer for its bills up to a day."""

    last_day = DateField("Last day of the period", [Optional()], description="Empty means every bill so far.")

    def request(self) -> pb.CreateInvoicesRequest:
        """Return the request for invoices up to the end of the chosen day, in the operator's time zone."""
        if not (day := self.last_day.data):
            return pb.CreateInvoicesRequest()
        zone = times.own_zone()
        if not (day.year > 1970 and day < datetime.now(zone).date()):
            raise InvalidError("BAD_PERIOD", "Choose a day that is over, or leave this empty.")
        end = datetime.combine(day + timedelta(days=1), time(), zone)
        return pb.CreateInvoicesRequest(end_time=timestamp(end.timestamp()))


class PayoutForm(Form):
    """The form that moves all that people are owed into a named payout."""

    payout_id = StringField(
        "Name of the payout", [InputRequired("Enter a name.")], filters=[tidy], description="Such as 2027-01."
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _page()


@blueprint.post("/invoices")
def create_invoices() -> ResponseReturnValue:
    form = InvoiceForm(request.form)
    if form.validate():
        with shown_at(form.last_day):
            made = len(coordinator.operator().CreateInvoices(form.request()).invoices)
            flash(
                f"{counted(made, 'invoice is', 'invoices are')} ready to send." if made else NO_INVOICE,
                "done",
            )
            return _back()
    return _page(invoice_form=form), 400


@blueprint.get("/invoices/lines.csv")
def export_invoices() -> ResponseReturnValue:
    return tables.csv_download("invoices.csv", *invoice_table(lists.invoices()))


@blueprint.get("/invoices/<int:number>")
def invoice(number: int) -> ResponseReturnValue:
    found = next((listed for listed in lists.invoices() if listed.name == f"invoices/{number}"), None)
    if found is None:
        raise NotFoundError("UNKNOWN_INVOICE", f"There is no invoice {number}.")
    return render_template("operator/invoice.html", invoice=found)


@blueprint.post("/invoices/<int:number>/paid")
def invoice_paid(number: int) -> ResponseReturnValue:
    with reported(f"Invoice {number} is marked as paid."):
        coordinator.operator().MarkInvoicePaid(pb.MarkInvoicePaidRequest(name=f"invoices/{number}"))
    return _back()


@blueprint.post("/payouts")
def create_payout() -> ResponseReturnValue:
    form = PayoutForm(request.form)
    if form.validate():
        with shown_at(form.payout_id):
            if any(payout.payout_id == form.payout_id.data for payout in lists.payouts()):
                raise InvalidError("PAYOUT_EXISTS", "There is a payout of this name already.")
            coordinator.operator().CreatePayout(
                pb.CreatePayoutRequest(payout_id=form.payout_id.data, page_size=1)
            )
            flash(
                "Once the payout shows its total, download it, send the money, and mark it as paid.", "done"
            )
            return _back()
    return _page(payout_form=form), 400


@blueprint.post("/payouts/lines")
def download_payout() -> ResponseReturnValue:
    """Send a payout's lines as a CSV file. Asking for them makes the payout if it is new, so this is a POST."""
    payout_id = request.form["payout_id"]
    found = pages(coordinator.operator().CreatePayout, pb.CreatePayoutRequest(payout_id=payout_id))
    content = BytesIO(tables.csv_bytes(*payout_table(payout_id, found)))
    response = send_file(
        content, "text/csv", as_attachment=True, download_name=secure_filename(f"payout-{payout_id}.csv")
    )
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.post("/payouts/paid")
def payout_paid() -> ResponseReturnValue:
    with reported("The payout is marked as paid."):
        coordinator.operator().MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id=request.form["payout_id"]))
    return _back()


def _back() -> ResponseReturnValue:
    return redirect(url_for(".index"), 303)


def _page(**posted: Form) -> str:
    return render_template(
        "operator/money.html",
        totals=coordinator.operator().GetAccounts(pb.GetAccountsRequest()),
        invoices=lists.invoices(),
        payouts=lists.payouts(),
        **{"invoice_form": InvoiceForm(), "payout_form": PayoutForm()} | posted,
    )
