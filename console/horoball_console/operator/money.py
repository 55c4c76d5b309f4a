"""Invoices to marketers, and payouts to people."""

import tempfile
from datetime import datetime, time, timedelta
from io import BytesIO
from pathlib import Path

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
from horoball_console.display import times
from horoball_console.failures import reported
from horoball_console.forms import tidy
from horoball_console.operator import lists
from horoball_console.operator.refusals import shown_at
from horoball_readers.tables import write_table

blueprint = Blueprint("money", __name__, url_prefix="/operator/money")


class InvoiceForm(Form):
    last_day = DateField("Last day of the period", [Optional()], description="Empty means every bill so far.")

    def request(self) -> pb.CreateInvoicesRequest:
        if not (day := self.last_day.data):
            return pb.CreateInvoicesRequest()
        if not (day.year > 1970 and day < datetime.now(zone := times.own_zone()).date()):
            raise InvalidError("BAD_PERIOD", "Choose a day that is over, or leave this empty.")
        end = datetime.combine(day + timedelta(days=1), time(), zone)
        return pb.CreateInvoicesRequest(end_time=timestamp(end.timestamp()))


class PayoutForm(Form):
    payout_id = StringField(
        "Name of the payout", [InputRequired()], filters=[tidy], description="Such as 2027-01."
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _page()


@blueprint.post("/invoices")
def create_invoices() -> ResponseReturnValue:
    if (form := InvoiceForm(request.form)).validate():
        with shown_at(form.last_day):
            made = len(coordinator.operator().CreateInvoices(form.request()).invoices)
            flash(
                f"Invoices issued: {made:,}." if made else "Every bill of that period is on an invoice.",
                "done",
            )
            return _back()
    return _page(invoice_form=form), 400


@blueprint.get("/invoices/<int:number>")
def invoice(number: int) -> ResponseReturnValue:
    if (found := next((one for one in lists.invoices() if one.name == f"invoices/{number}"), None)) is None:
        raise NotFoundError("UNKNOWN_INVOICE", f"There is no invoice {number}.")
    for line in found.lines:  # The page is the marketer's, and links each line by this.
        line.campaign = f"operator/{line.campaign}"
    return render_template("operator/invoice.html", invoice=found)


@blueprint.post("/invoices/<int:number>/paid")
def invoice_paid(number: int) -> ResponseReturnValue:
    with reported(f"Invoice {number} is marked as paid."):
        coordinator.operator().MarkInvoicePaid(pb.MarkInvoicePaidRequest(name=f"invoices/{number}"))
    return _back()


@blueprint.post("/payouts")
def create_payout() -> ResponseReturnValue:
    if (form := PayoutForm(request.form)).validate():
        with shown_at(form.payout_id):
            if any(one.payout_id == form.payout_id.data for one in lists.payouts()):
                raise InvalidError("PAYOUT_EXISTS", "There is a payout of this name already.")
            coordinator.operator().CreatePayout(
                pb.CreatePayoutRequest(payout_id=form.payout_id.data, page_size=1)
            )
            flash("The payout is made. Download it, send the money, and mark it as paid.", "done")
            return _back()
    return _page(payout_form=form), 400


@blueprint.post("/payouts/lines")
def download_payout() -> ResponseReturnValue:
    """Asking for a payout's lines makes the payout if it is new, so this is no GET."""
    payout_id = request.form["payout_id"]
    found = pages(coordinator.operator().CreatePayout, pb.CreatePayoutRequest(payout_id=payout_id))
    rows = (
        (payout_id, line.payee, line.amount_minor, page.currency) for page in found for line in page.lines
    )
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, "payout.csv"), ["payout", "payee", "amount_minor", "currency"], rows)
        content = BytesIO(path.read_bytes())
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
