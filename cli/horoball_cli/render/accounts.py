"""Marketers' terms, and their invoices."""

from collections.abc import Sequence
from typing import Protocol

from horoball.clock import in_words
from horoball.v1 import account_pb2 as pb
from horoball_cli.render.terminal import labelled, say, table


class _Invoices(Protocol):
    @property
    def invoices(self) -> Sequence[pb.Invoice]: ...


def terms_of(marketer: pb.Marketer) -> dict[str, str]:
    has_limit = marketer.HasField("credit_limit_minor")
    return {
        "Marketer": marketer.holder,
        "Campaigns": "trusted" if marketer.trusted else "wait for approval",
        "Credit limit": f"{marketer.credit_limit_minor:,}" if has_limit else "none",
        "Credit used": f"{marketer.credit_used_minor:,}",
        "Unpaid bills": f"{marketer.unpaid_minor:,}",
        "Sponsors": "\n".join(marketer.sponsors),
    }


def print_identity(identity: pb.Identity) -> None:
    labelled(terms_of(identity.marketer) | {"Least price": f"{identity.least_price_minor:,}"})
    say(f"Money is in minor units of {identity.currency}.")


def print_invoices(response: _Invoices) -> None:
    for invoice in response.invoices:
        print_invoice(invoice)
        say()
    if not response.invoices:
        say("No invoices.")


def print_invoice(invoice: pb.Invoice) -> None:
    state = f"paid {in_words(invoice.pay_time.seconds)}" if invoice.HasField("pay_time") else "not paid"
    say(f"{invoice.name} to {invoice.marketer}: {state}", "bold")
    say(f"Bills from {in_words(invoice.start_time.seconds)} to {in_words(invoice.end_time.seconds)}")
    rows = [[one.campaign, one.sponsor, one.title, f"{one.amount_minor:,}"] for one in invoice.lines]
    total = ["Total", "", "", f"{invoice.total_minor:,}"]
    table(["Campaign", "Sponsor", "Title", f">{invoice.currency}, minor units"], [*rows, total])
