"""`horoball payout`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.clock import in_words
from horoball.files import replacing
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_readers.tables import write_table

app = Typer()

PayoutArgument = Annotated[str, Argument(metavar="PAYOUT", help="Your name for the payout, such as 2027-01.")]


@app.command()
def export(
    payout: PayoutArgument,
    deployment: options.Deployment,
    out: Annotated[Path, Option(help="The CSV file.")],
    key: options.Key = None,
) -> None:
    """Move all that people are owed into a payout, and write its lines. The same name gives the same lines."""
    with replacing(out) as draft, connection.operator(deployment, key) as stub:
        parts = list(connection.pages(stub.CreatePayout, pb.CreatePayoutRequest(payout_id=payout)))
        currency, lines = parts[0].currency, [line for part in parts for line in part.lines]
        rows = ((payout, line.payee, line.amount_minor, currency) for line in lines)
        write_table(draft, ["payout", "payee", "amount_minor", "currency"], rows)
    total = sum(line.amount_minor for line in lines)
    say(f"Wrote {out}: {total:,} minor units of {currency} for {len(lines):,} payees.")


@app.command()
def paid(payout: PayoutArgument, deployment: options.Deployment, key: options.Key = None) -> None:
    """Record that a payout's money has been sent."""
    with connection.operator(deployment, key) as stub:
        stub.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id=payout))
    say(f"Marked {payout} as paid.")


@app.command("list")
def list_payouts(
    deployment: options.Deployment, key: options.Key = None, as_json: options.Json = False
) -> None:
    """List the payouts, newest first."""
    with connection.operator(deployment, key) as stub:
        found = [
            one
            for page in connection.pages(stub.ListPayouts, pb.ListPayoutsRequest())
            for one in page.payouts
        ]
    show(pb.ListPayoutsResponse(payouts=found), as_json, _print_payouts)


def _print_payouts(response: pb.ListPayoutsResponse) -> None:
    def row(payout: pb.Payout) -> list[str]:
        paid_at = in_words(payout.pay_time.seconds) if payout.HasField("pay_time") else "not yet"
        return [
            payout.payout_id,
            in_words(payout.create_time.seconds),
            paid_at,
            f"{payout.payees:,}",
            f"{payout.total_minor:,}",
        ]

    table(["Payout", "Created", "Paid", ">Payees", ">Minor units"], map(row, response.payouts))
